"""Fitting a model to recordings of speech and noise."""

import math
import os
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from gaintables.errors import GaintablesError, import_extra
from gaintables.files.corpora import Paths
from gaintables.fitting import recipe
from gaintables.fitting.batches import Batches
from gaintables.fitting.mixtures import FULLBAND_RATE, RATE, Corpus
from gaintables.fitting.recordings import read_noise, read_rooms, read_speech
from gaintables.jobs import progress_bar
from gaintables.methods import METHODS, MethodLike, as_method, loaded
from gaintables.model import Model
from gaintables.runtime.durations import check_range
from gaintables.storage.atomic import check_output
from gaintables.storage.container import plain_attributes

FRESH_STEP_SIZE, ADAPTING_STEP_SIZE = 0.008, 0.002
MAX_STEPS = 1_000_000
MIN_LATENCY_MS = 4
_BATCH = 8  # excerpts a step
_UPPER_BAND_SHARE = 1 / 20  # more steps, for the nodes above 8 kHz


def fit(
    speech: Paths,
    noise: Paths,
    method: MethodLike = "default",
    *,
    rooms: Paths | None = None,
    latency_ms: float | None = None,
    fresh: bool = False,
    steps: int = 1000,
    seed: int = 0,
    name: str = "fitted",
    credit: str = "",
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Model:
    """Fit a model to mixtures of clean speech and noise. This needs the `fit` extra.

    Args:
        speech: Clean speech: a folder, a file or a list of them.
        noise: Noise without speech, likewise.
        method: The model to start from: "default", "light", "low-latency", a model or its file.
        rooms: Impulse responses, which reverberate some of the speech.
        latency_ms: The new model's latency, from 4 ms to its frame's length. None keeps that of `method`.
        fresh: Take only the size and the times of `method`, and start from weights that have seen no data.
        steps: How many steps to take. Each learns from 20 s of mixtures.
        seed: Chooses the mixtures.
        name: The model's name.
        credit: Whose the recordings are. It is kept in the model's file.
        checkpoint: A file in which progress is kept. A fit that finds its own there goes on from it.
        progress: Whether to show a progress bar on a terminal.

    Returns:
        The fitted model, which `save` writes to a file.
    """
    if not (isinstance(steps, Integral) and 1 <= steps <= MAX_STEPS):
        raise GaintablesError(f"steps must be a whole number from 1 to {MAX_STEPS:,}, not {steps!r}")
    if not (isinstance(seed, Integral) and 0 <= seed < 2**63):
        raise GaintablesError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")
    plain_attributes({"name": name, "credit": credit})  # now, not when the work is to be saved
    if checkpoint is not None:
        check_output(checkpoint, force=True)
    model = _start(method, fresh, latency_ms)
    import_extra("optax", "fit")

    sources = read_speech(speech, progress), read_noise(noise, progress), read_rooms(rooms, progress)
    notes: dict[str, Any] = {"steps": steps, "seed": seed, "credit": credit}
    for source in sources:
        notes |= source.notes
    if not fresh:
        earlier = (model.notes.get(key) for key in ("credit", "started_from"))
        notes["started_from"] = "; ".join(map(str, filter(None, (model.name, *earlier))))
    model = replace(model, name=name, notes=notes)

    voices, noises, responses = sources
    stages = {"wide band": (Corpus(voices.wideband, noises.wideband, responses.wideband, RATE), steps)}
    # Speech without treble would teach the upper band that it never holds any.
    if "upper_power" in model.inputs and voices.fullband:
        corpus = Corpus(voices.fullband, noises.fullband, [], FULLBAND_RATE)
        stages["upper band"] = corpus, math.ceil(steps * _UPPER_BAND_SHARE)
    step_size = FRESH_STEP_SIZE if fresh else ADAPTING_STEP_SIZE
    return _train(model, stages, step_size, seed, None if checkpoint is None else Path(checkpoint), progress)


def _start(method: MethodLike, fresh: bool, latency_ms: float | None) -> Model:
    chosen = as_method(method)
    if (
        fresh and isinstance(method, str) and method in recipe.SIZES
    ):  # without its file, which this may be making
        size, times = recipe.SIZES[method], METHODS[method]
    elif isinstance(model := loaded(chosen.table), Model):
        size, times = recipe.size_like(model), chosen
    else:
        raise GaintablesError(
            f"{method} is a formula, not a fitted model: start from {', '.join(recipe.SIZES)}"
        )
    hop, synthesis = times.hop, times.synthesis
    if latency_ms is not None:
        check_range("latency_ms", latency_ms, MIN_LATENCY_MS, 1000 * times.frame)
        hop = math.floor(latency_ms / 2000 * RATE + 1e-6) / RATE
        synthesis = 2 * hop if 2 * hop < times.frame else None
    if fresh:
        return recipe.starting_model(size, times.frame, hop, synthesis)
    return _retimed(model, hop, synthesis)


def _retimed(model: Model, hop: float, synthesis: float | None) -> Model:
    """With the constant rates of its averages set for a new hop. Fitting adapts the other rates."""
    rates = {node.inputs[1] for node in model.nodes if node.rule == "ema" and hop != model.hop}
    nodes = (
        replace(node, weights=(1 - (1 - node.weights[0]) ** (hop / model.hop),))
        if node.rule == "constant" and node.name in rates
        else node
        for node in model.nodes
    )
    return replace(model, hop=hop, synthesis=synthesis, nodes=tuple(nodes))


def _train(
    model: Model,
    stages: dict[str, tuple[Corpus, int]],
    step_size: float,
    seed: int,
    path: Path | None,
    shown: bool,
) -> Model:
    from gaintables.fitting.checkpoints import Checkpoint
    from gaintables.fitting.parameters import model_at
    from gaintables.fitting.training import Trainer

    checkpoint = Checkpoint(path, model.contents().digest())
    try:
        for stage, (corpus, steps) in stages.items():
            trainer = Trainer(model, Batches(model, corpus, _BATCH, seed), steps, step_size)
            progress = start = checkpoint.resumed(stage, trainer.start())
            # BLAS's own threads would spin between the small products.
            with threadpool_limits(1), progress_bar(f"Fitting the {stage}" if shown else None) as show:
                for progress in trainer.rounds(start):
                    checkpoint.note(stage, progress)
                    show(progress.step, steps)
            model = model_at(model, progress.offsets)
    finally:
        checkpoint.save()
    return model
