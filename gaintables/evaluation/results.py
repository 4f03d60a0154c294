"""The scores of an evaluation, and what follows from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.evaluation import report
from gaintables.evaluation.catalogue import Measure
from gaintables.evaluation.statistics import group_letters, honest_difference, interval
from gaintables.evaluation.trials import Trial
from gaintables.files.corpora import PathLike


class Problem(NamedTuple):
    """Why something has no score. The system and the measure are empty where it concerns all of them."""

    file: str
    reason: str
    system: str = ""
    measure: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.file, self.system, self.measure, self.reason)))


class Row(NamedTuple):
    mean: float
    improvement: float  # over the noisy input; positive is better, also where lower scores are
    interval: float  # the improvement's 95 % interval is ± this
    group: str  # systems that share a letter do not differ by Tukey's HSD; "a" is the best


class Summary(NamedTuple):
    rows: dict[str, Row]
    files: int
    hsd: float


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """`scores[trial, system, measure]`, with NaN for each score that `problems` explains.

    The first system is the noisy input.
    """

    trials: list[Trial]
    rates: np.ndarray
    systems: list[str]
    definitions: dict[str, Measure]
    scores: np.ndarray
    problems: list[Problem]

    @property
    def measures(self) -> list[str]:
        return list(self.definitions)

    def where(self, wanted: Callable[[Trial], bool]) -> "Results":
        """The results of some trials, as in `results.where(lambda trial: trial.snr_db == 5)`."""
        chosen = [index for index, trial in enumerate(self.trials) if wanted(trial)]
        trials = [self.trials[index] for index in chosen]
        names = set(map(str, trials))
        problems = [problem for problem in self.problems if problem.file in names]
        return replace(
            self, trials=trials, rates=self.rates[chosen], scores=self.scores[chosen], problems=problems
        )

    def only(self, systems: Iterable[str]) -> "Results":
        """The results of some systems and the noisy input. Tukey's HSD shrinks with the number compared."""
        kept = list(dict.fromkeys([self.systems[0], *systems]))
        if not set(kept) <= set(self.systems):
            raise GaintablesError(f"choose systems from {', '.join(self.systems)}, not {kept[1:]}")
        scores = self.scores[:, [self.systems.index(system) for system in kept]]
        problems = [problem for problem in self.problems if problem.system in ("", *kept)]
        return replace(self, systems=kept, scores=scores, problems=problems)

    def common_scores(self, measure: str) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The systems that a measure scored, which trials all of them have, and their scores on those.

        Means over different files cannot be compared, so a file that one system lacks is left out for all.
        """
        if measure not in self.measures:
            raise GaintablesError(f"{measure!r} was not scored; choose from {', '.join(self.measures)}")
        scores = self.scores[:, :, self.measures.index(measure)]
        scored = np.isfinite(scores) & np.isfinite(scores[:, :1])
        systems = np.flatnonzero(scored.any(axis=0))
        common = scored[:, systems].all(axis=1) & scored[:, 0]
        return [self.systems[index] for index in systems], common, scores[common][:, systems]

    def means(self, measure: str) -> dict[str, float]:
        """Each system's mean score, over the files that all of them have."""
        systems, _, scores = self.common_scores(measure)
        return dict(zip(systems, scores.mean(axis=0).tolist(), strict=True)) if len(scores) else {}

    def summary(self, measure: str) -> Summary:
        """Each system's mean, improvement, interval and Tukey group, over the files that all of them have."""
        systems, _, scores = self.common_scores(measure)
        if len(scores) == 0:
            return Summary({}, 0, np.nan)
        merits = self.definitions[measure].sign * scores
        improvements = merits - merits[:, :1]
        hsd = honest_difference(scores)
        columns = [
            column.tolist() for column in (scores.mean(0), improvements.mean(0), interval(improvements))
        ]
        rows = map(Row, *columns, group_letters(merits.mean(axis=0), hsd))
        return Summary(dict(zip(systems, rows, strict=True)), len(scores), hsd)

    def save_csv(self, path: PathLike) -> None:
        """One line for each file and system, with every measure."""
        report.save_csv(self, path)

    def save_plot(self, path: PathLike) -> None:
        """The improvements and their intervals, in the format that the extension names."""
        report.save_plot(self, path)

    def __str__(self) -> str:
        return "\n".join([*report.table(self), *(f"not scored: {problem}" for problem in self.problems)])

    def __repr__(self) -> str:
        return f"<Results of {len(self.trials)} files for {', '.join(self.systems)}>"
