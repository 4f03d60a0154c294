"""A fitted model run in plain float64, from its file and the rules in docs/fitting.md alone."""

import json

import h5py
import numpy as np
from scipy.interpolate import interpn


def plain_gains(path, powers):
    """(frames, bins) gains for (frames, bins) powers."""
    with h5py.File(path) as file:
        statistics = [json.loads(line) for line in file.attrs["statistics"].split("\n")]
        arrays = {
            name: {key: np.float64(data[:]) for key, data in group.items()} for name, group in file.items()
        }
    now = {name: np.zeros(width) for name, _, _, width, _ in statistics}

    def table(array, x, y, width):
        points = [np.clip(now[name][:width], *array[name][[0, -1]]) for name in (x, y)]
        return interpn((array[x], array[y]), array["values"], np.transpose(points))

    gains = []
    for frame, power in enumerate(powers):
        now["power"] = power + 1e-8 * power.mean()
        for name, rule, inputs, width, _ in statistics:
            x = [now[source][:width] for source in inputs]
            if rule in ("tables", "probability"):
                pairs = enumerate(zip(inputs[::2], inputs[1::2], strict=True))
                total = sum(table(arrays[f"{name}.{k}"], *pair, width) for k, pair in pairs)
                now[name] = total if rule == "tables" else 1 / (1 + 2**-total)
            elif rule == "constant":
                now[name] = arrays[f"{name}.0"]["values"]
            elif rule == "mix":
                now[name] = now[inputs[0]] @ arrays[f"{name}.0"]["values"]
            elif rule == "follow":
                now[name] = now[name] + (x[0] - now[name]) * x[1]
            elif rule == "peak":
                now[name] = np.full(width, x[0].max())
            else:
                now[name] = {"difference": np.subtract, "log2": np.log2}[rule](*x)
            for follower, kind, sources, size, _ in statistics if frame == 0 else []:
                if kind == "follow" and sources[0] == name:
                    now[follower] = now[name][:size]
        gains.append(np.concatenate([now["gain"], now["upper_gain"]]))
    return np.array(gains)
