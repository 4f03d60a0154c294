"""Running systems over trials."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from gaintables.errors import GaintablesError, import_extra
from gaintables.evaluation.catalogue import DEFAULT_MEASURES, MEASURES
from gaintables.evaluation.results import Problem, Results
from gaintables.evaluation.systems import System, labelled_systems
from gaintables.evaluation.trials import Trial, mixtures, pairs
from gaintables.files.corpora import Paths
from gaintables.jobs import run_jobs


def evaluate(
    methods: Any,
    clean: Paths,
    *,
    noise: Paths | None = None,
    noisy: Paths | None = None,
    snrs: Sequence[float] | None = None,
    utterances: int | None = None,
    snr_over: str | None = None,
    lead_in: float | None = None,
    rate: int | None = None,
    seed: int | None = None,
    measures: Iterable[str] | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Results:
    """Score `methods` on `clean` speech that is mixed with `noise`, or paired by name with `noisy` files.

    `methods` is one or several of: a method's or an oracle system's name, a table or its file, a `Method`,
    an `Oracle`, a function `(noisy, rate) -> audio`. A dict gives them labels. Audio is named by a folder,
    a file or a list of them.

    Each noise is mixed at each of `snrs` (0, 5, 10 and 15 dB) with every clean file, or with `utterances`
    of them. `snr_over` is "active" speech (the default) or the "whole" file, and `lead_in` is seconds of
    noise before it. Mixing is at `rate`, or each clean file's own, and `seed` chooses the noise's excerpts.

    Whatever cannot be scored is listed in the result's `problems`, and the rest is done.
    """
    given = {
        "snrs": snrs,
        "utterances": utterances,
        "snr_over": snr_over,
        "lead_in": lead_in,
        "rate": rate,
        "seed": seed,
    }
    mixing: dict = {name: value for name, value in given.items() if value is not None}
    trials: Sequence[Trial]
    unmatched: dict[str, str] = {}
    if noise is not None and noisy is None:
        trials = mixtures(clean, noise, **mixing)
    elif noisy is not None and noise is None:
        if mixing:
            raise GaintablesError(f"noisy files are mixed already, so leave out {', '.join(mixing)}")
        trials, unmatched = pairs(clean, noisy)
    else:
        raise GaintablesError(
            "give either noise to mix with the clean speech, or noisy files to pair with it"
        )

    measures = _checked(DEFAULT_MEASURES if measures is None else measures)
    systems = labelled_systems(methods)

    rates = np.zeros(len(trials), int)
    scores = np.empty((len(trials), len(systems), len(measures)))
    problems = [Problem(file, reason) for file, reason in unmatched.items()]
    job = partial(_score_trial, systems, measures)
    for index, outcome in enumerate(run_jobs(job, trials, executor, "Scoring" if progress else None)):
        rates[index], scores[index], more_problems = outcome
        problems += more_problems
    return Results(list(trials), rates, list(systems), measures, scores, problems)


def _checked(measures: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys([measures] if isinstance(measures, str) else measures))
    if not names or not set(names) <= set(MEASURES):
        raise GaintablesError(f"choose measures from {', '.join(MEASURES)}, not {names}")
    for name in names:
        for package in MEASURES[name].packages:
            import_extra(package, MEASURES[name].extra)
    return names


def _score_trial(
    systems: dict[str, System], measures: list[str], trial: Trial
) -> tuple[int, np.ndarray, list[Problem]]:
    scores = np.full((len(systems), len(measures)), np.nan)
    try:
        recording = trial.load()
    except (GaintablesError, OSError) as error:
        return 0, scores, [Problem(str(trial), str(error))]

    problems: list[Problem] = []
    for row, (label, system) in enumerate(systems.items()):
        try:
            output = system(recording)
        except Exception as error:  # a user's function may raise anything, and the other systems still count
            reason = str(error) if isinstance(error, GaintablesError) else repr(error)
            problems.append(Problem(str(trial), reason, label))
            continue
        for column, measure in enumerate(measures):
            if row > 0 and np.isnan(scores[0, column]):
                continue  # the file is at fault, and is reported once
            try:
                scores[row, column] = MEASURES[measure].score(recording, output)
            except GaintablesError as error:
                problems.append(Problem(str(trial), str(error), label if row > 0 else "", measure))
    return recording.rate, scores, problems
