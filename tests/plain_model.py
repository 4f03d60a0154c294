"""A fitted model run in plain float64, from its file and the manual alone."""

import json

import h5py
import numpy as np
from scipy.interpolate import interpn

ACTIVATIONS = {
    "dense": lambda x: x,
    "softsign": lambda x: x / (1 + abs(x)),
    "sigmoid": lambda x: 1 / (1 + 2**-x),
}


def plain_results(path, spectra):
    """The gains and the speech probabilities, for (frames, bins) spectra of the whole bandwidth."""
    with h5py.File(path) as file:
        attributes = dict(file.attrs)
        arrays = {
            name: {key: np.float64(data[:]) for key, data in group.items()} for name, group in file.items()
        }
    nodes = [json.loads(line) for line in attributes["nodes"].split("\n")]
    now = {name: np.zeros((channels, width)) for name, _, _, width, _, channels, _ in nodes}
    lower, phasor, mean_advance = round(attributes["frame"] * 8000), 0, 0

    def table(array, x, y, width):
        points = [np.clip(now[name][0, :width], *array[name][[0, -1]]) for name in (x, y)]
        return interpn((array[x], array[y]), array["values"], np.transpose(points))[None]

    gains, speech = [], []
    for frame, spectrum in enumerate(np.complex128(spectra)):
        power = abs(spectrum) ** 2 + 1e-8 * np.mean(abs(spectrum[:lower]) ** 2)
        last, phasor = phasor, spectrum / np.sqrt(power)
        miss = phasor * np.conj(last) - mean_advance
        mean_advance = mean_advance + miss * (1 - np.exp(-attributes["hop"] / 0.04))
        now["power"], now["upper_power"] = power[None, :lower], power[None, lower:]
        now["phase_jitter"] = np.log2(abs(miss[None]) ** 2 + 2**-12)
        for name, rule, inputs, width, _, channels, _ in nodes:
            x = [now[source][:, :width] for source in inputs]
            weights = [arrays[f"{name}.{k}"]["values"] for k in range(2) if f"{name}.{k}" in arrays]
            if rule in ("tables", "probability"):
                pairs = enumerate(zip(inputs[::2], inputs[1::2], strict=True))
                total = sum(table(arrays[f"{name}.{k}"], *pair, width) for k, pair in pairs)
                now[name] = total if rule == "tables" else ACTIVATIONS["sigmoid"](total)
            elif rule in ACTIVATIONS:
                now[name] = ACTIVATIONS[rule](weights[0].T @ np.vstack(x) + weights[1].reshape(channels, -1))
            elif rule == "constant":
                now[name] = weights[0][None]
            elif rule == "linear":
                now[name] = (now[inputs[0]].reshape(-1, len(weights[0])) @ weights[0]).reshape(
                    channels, width
                )
            elif rule == "ema":
                now[name] = now[name] + (x[0] - now[name]) * x[1]
            elif rule == "peak":
                now[name] = np.full((1, width), x[0].max())
            else:
                now[name] = {"difference": np.subtract, "log2": np.log2}[rule](*x)
            for average, kind, sources, size, *_ in nodes if frame == 0 else []:
                if kind == "ema" and sources[0] == name:
                    now[average] = now[name][:, :size]
        gains.append(np.concatenate([now[name][0] for name in json.loads(attributes["gains"])]))
        speech.append(now[attributes["speech"]][0, 0])
    return np.array(gains), np.array(speech)
