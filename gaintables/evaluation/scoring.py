"""Running systems over trials."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from gaintables.errors import GaintablesError, describe
from gaintables.evaluation.catalogue import Measure, Measures, labelled_measures
from gaintables.evaluation.external import OutputFolder
from gaintables.evaluation.results import Problem, Results
from gaintables.evaluation.systems import Systems, labelled_systems, needs_clean
from gaintables.evaluation.trials import Mixture, System, Trial, mixtures, pairs, unpaired
from gaintables.files.corpora import Paths
from gaintables.jobs import run_jobs


def evaluate(
    methods: Systems,
    clean: Paths | None = None,
    *,
    noise: Paths | None = None,
    noisy: Paths | None = None,
    snrs: Sequence[float] | None = None,
    utterances: int | None = None,
    snr_over: str | None = None,
    lead_in: float | None = None,
    rate: int | None = None,
    seed: int | None = None,
    measures: Measures | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Results:
    """Score systems on `clean` speech that is mixed with `noise`, or on `noisy` files.

    Audio is named by a folder, a file or a list of them.

    Args:
        methods: One or several of: a method's or an oracle system's name, a table or its file, a `Method`,
            an `Oracle`, a function `(noisy, rate) -> audio`, a folder of outputs named after the `noisy`
            files. A dict gives them labels.
        clean: The clean speech. Without it, only DNSMOS and functions can be measures.
        noise: Noise to mix with the clean speech.
        noisy: In place of `noise`, files that are noisy already. They are paired with `clean` by name.
        snrs: The SNRs in dB at which each noise is mixed; by default 0, 5, 10 and 15.
        utterances: The number of clean files for each noise and SNR; by default all.
        snr_over: Whether the SNR is over "active" speech (the default) or the "whole" file.
        lead_in: Seconds of noise before the speech.
        rate: The rate in Hz to mix at; by default each clean file's own.
        seed: Chooses the excerpts of noise.
        measures: Names, or functions `(clean, output, rate) -> float` for which higher is better.
            A dict gives them labels.
        executor: Runs the trials; by default one process for each core.
        progress: Whether to draw a progress bar on a terminal.

    Returns:
        The scores. Whatever could not be scored is listed in their `problems`, and the rest is done.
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
    if (noise is None) == (noisy is None):
        raise GaintablesError("give either noise to mix with clean speech, or noisy files")
    if noisy is not None and mixing:
        raise GaintablesError(f"noisy files are mixed already, so leave out {', '.join(mixing)}")
    if noise is not None and clean is None:
        raise GaintablesError("give clean speech to mix with the noise")

    systems = labelled_systems(methods)
    if clean is None and (oracles := [label for label, system in systems.items() if needs_clean(system)]):
        raise GaintablesError(f"{oracles[0]} is told the clean speech; give that too, or leave it out")
    outputs = [
        file for system in systems.values() if isinstance(system, OutputFolder) for file in system.files
    ]

    trials: Sequence[Trial]
    unmatched: dict[str, str] = {}
    if clean is not None and noise is not None:
        trials = mixtures(clean, noise, **mixing)
    elif clean is not None and noisy is not None:
        trials, unmatched = pairs(clean, noisy, outputs)
    elif noisy is not None:
        trials = unpaired(noisy, outputs)

    results = score(trials, systems, labelled_measures(measures, clean is not None), executor, progress)
    results.problems[:0] = [Problem(file, reason) for file, reason in unmatched.items()]
    return results


def score(
    trials: Sequence[Trial],
    systems: Mapping[str, System | OutputFolder],
    measures: dict[str, Measure],
    executor: Executor | None = None,
    progress: bool = True,
) -> Results:
    """Every measure of every system on every trial. The first system is the baseline."""
    columns = [_for_each(trials, system) for system in systems.values()]
    jobs = (
        (trial, dict(zip(systems, row, strict=True))) for trial, *row in zip(trials, *columns, strict=True)
    )
    rates = np.zeros(len(trials), int)
    scores = np.empty((len(trials), len(systems), len(measures)))
    problems = []
    outcomes = run_jobs(partial(_score_trial, measures), jobs, executor, "Scoring" if progress else None)
    for index, outcome in enumerate(outcomes):
        rates[index], scores[index], more_problems = outcome
        problems += more_problems
    return Results(list(trials), rates, list(systems), measures, scores, problems)


def _for_each(trials: Sequence[Trial], system: System | OutputFolder) -> Iterable[System]:
    if not isinstance(system, OutputFolder):
        return [system] * len(trials)
    noisy = [trial.noisy for trial in trials if not isinstance(trial, Mixture)]
    if len(noisy) < len(trials):
        raise GaintablesError(
            f"{system.name} holds outputs, so give the noisy files that they were made from"
        )
    return system.systems(noisy)


def _score_trial(
    measures: dict[str, Measure], job: tuple[Trial, dict[str, System]]
) -> tuple[int, np.ndarray, list[Problem]]:
    trial, systems = job
    scores = np.full((len(systems), len(measures)), np.nan)
    try:
        recording = trial.load()
    except (GaintablesError, OSError) as error:
        return 0, scores, [Problem(str(trial), describe(error))]

    # A user's function, as a system or a measure, may raise anything, and the others still count.
    problems: list[Problem] = []
    for row, (label, system) in enumerate(systems.items()):
        try:
            output = system(recording)
        except Exception as error:
            problems.append(Problem(str(trial), describe(error), label))
            continue
        for column, (name, measure) in enumerate(measures.items()):
            if row > 0 and np.isnan(scores[0, column]):
                continue  # the file is at fault, and is reported once
            try:
                scores[row, column] = measure.score(recording, output)
            except Exception as error:
                problems.append(Problem(str(trial), describe(error), label if row > 0 else "", name))
    return recording.rate, scores, problems
