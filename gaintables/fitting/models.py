"""Fitting a model to recordings of speech and noise."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from loky import cpu_count
from threadpoolctl import threadpool_limits

from gaintables.errors import GaintablesError
from gaintables.files.corpora import Paths, active_power, find_files, read_mono, resample
from gaintables.fitting.descent import BATCH, descend
from gaintables.fitting.loss import RATE
from gaintables.fitting.mixtures import Corpus
from gaintables.fitting.recipe import FIXED_MIXES, starting_model
from gaintables.jobs import tracked
from gaintables.methods import as_method, loaded
from gaintables.model import Model
from gaintables.runtime.internals.lanes import Floats
from gaintables.storage.container import plain_attributes

FRESH_STEP_SIZE, ADAPTING_STEP_SIZE = 0.035, 0.01
MOST_STEPS = 1_000_000
_LONGEST_PIECE = 8 * RATE


def fit(
    speech: Paths,
    noise: Paths,
    method: Any = "default",
    *,
    fresh: bool = False,
    steps: int = 1000,
    seed: int = 0,
    name: str = "fitted",
    credit: str = "",
    progress: bool = True,
) -> Model:
    """A model fitted to mixtures of clean speech and noise, each a folder, a file or a list of them.

    It starts from the tables of `method`, which is "default", "low-latency" or a model, or with `fresh` from
    tables that have seen no data. `credit` says in the file whose the recordings are.
    """
    if not (isinstance(steps, Integral) and 1 <= steps <= MOST_STEPS):
        raise GaintablesError(f"steps must be a whole number from 1 to {MOST_STEPS:,}, not {steps!r}")
    if not (isinstance(seed, Integral) and 0 <= seed < 2**63):
        raise GaintablesError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")
    plain_attributes({"name": name, "credit": credit})  # now, not when the work is to be saved
    model = _start(method, fresh)
    utterances, speech_notes = _read(speech, "speech", _utterances, progress)
    noises, noise_notes = _read(noise, "noise", lambda audio: [audio] if audio.any() else [], progress)
    notes: dict[str, Any] = {"steps": steps, "seed": seed, "credit": credit, **speech_notes, **noise_notes}
    if not fresh:
        earlier = (model.notes.get(key) for key in ("credit", "started_from"))
        notes["started_from"] = "; ".join(map(str, filter(None, (model.name, *earlier))))
    model = replace(model, name=name, notes=notes)

    corpus, step_size = Corpus(utterances, noises), FRESH_STEP_SIZE if fresh else ADAPTING_STEP_SIZE
    # BLAS's own threads would spin between the small products, and halve the speed.
    with threadpool_limits(1), ThreadPoolExecutor(min(BATCH, cpu_count())) as threads:
        descent = descend(model, FIXED_MIXES, corpus, steps, step_size, seed, threads)
        for moved in tracked(descent, f"Fitting {name}" if progress else None, steps):
            model = moved
    return model


def _start(method: Any, fresh: bool) -> Model:
    chosen = as_method(method)
    if fresh and method in ("default", "low-latency"):  # without their files, which this may be making
        return starting_model("start", chosen.frame, chosen.hop, chosen.synthesis)
    model = loaded(chosen.table)
    if not isinstance(model, Model):
        raise GaintablesError(f"{method} is a formula, not a fitted model: start from default or low-latency")
    return starting_model("start", model.frame, model.hop, model.synthesis) if fresh else model


def _read(
    paths: Paths, kind: str, pieces_of: Callable[[Floats], list[Floats]], progress: bool
) -> tuple[list[Floats], dict[str, Any]]:
    """The recordings at 16 kHz, and notes that identify them without giving their names away."""
    files, pieces, digest = find_files(paths), [], hashlib.sha256()
    for file in tracked(files, f"Reading {kind}" if progress else None):
        audio, rate = read_mono(file.path)
        digest.update(audio.data)
        audio = resample(audio - audio.mean(), rate, RATE).astype(np.float32)
        if not (found := pieces_of(audio / (np.abs(audio).max() or 1))):
            raise GaintablesError(f"{file.name} is silent: leave it out of the {kind}")
        pieces += found
    seconds = round(sum(map(len, pieces)) / RATE, 1)
    if seconds < 1:
        raise GaintablesError(
            f"there is only {seconds} s of {kind}: give a second at least, or better minutes"
        )
    return pieces, {
        f"{kind}_files": len(files),
        f"{kind}_seconds": seconds,
        f"{kind}_sha256": digest.hexdigest(),
    }


def _utterances(recording: Floats) -> list[Floats]:
    """Pieces at an active level of 1, without the long silences before and after their speech."""
    level = np.float32(np.sqrt(active_power(recording, RATE)))
    utterances = []
    for piece in np.array_split(recording, -(-len(recording) // _LONGEST_PIECE)):
        if (loud := np.flatnonzero(np.abs(piece) > level / 2)).size:
            utterances.append(piece[max(loud[0] - RATE // 2, 0) : loud[-1] + RATE // 2] / level)
    return utterances
