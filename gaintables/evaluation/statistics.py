"""Intervals and significance for systems that were all scored on the same files."""

from functools import cache
from string import ascii_lowercase

import numpy as np

CONFIDENCE = 0.95


def interval(values: np.ndarray) -> np.ndarray:
    """Half the width of the 95 % Student interval for the mean of each column; NaN with one row."""
    from scipy.stats import t

    files = len(values)
    if files < 2:
        return np.full(values.shape[1:], np.nan)
    return t.ppf((1 + CONFIDENCE) / 2, files - 1) * values.std(axis=0, ddof=1) / np.sqrt(files)


def honest_difference(scores: np.ndarray) -> float:
    """Tukey's HSD for (files, systems) scores: two means further apart than this differ at the 5 % level.

    Files are blocks, so the error is what is left after the files' and the systems' means. A one-way test
    would count the spread between easy and hard files as error, and miss most real differences.
    """
    files, systems = scores.shape
    if files < 2 or systems < 2:
        return np.nan
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    freedom = (files - 1) * (systems - 1)
    standard_error = np.sqrt(np.sum(residuals**2) / freedom / files)
    return float(_critical_range(systems, freedom) * standard_error)


@cache  # SciPy finds it by numerical integration, slowly
def _critical_range(systems: int, freedom: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(CONFIDENCE, systems, freedom))


def group_letters(merits: np.ndarray, difference: float) -> list[str]:
    """Letters for each merit, "a" for the highest. Two share a letter if they are within `difference`."""
    groups: list[set[int]] = []
    for top in np.sort(merits)[::-1]:
        group = {index for index, merit in enumerate(merits) if 0 <= top - merit <= difference}
        if group and not (groups and group <= groups[-1]):
            groups.append(group)
    letters = [ascii_lowercase[index % 26] + "'" * (index // 26) for index in range(len(groups))]
    return [
        "".join(letter for letter, group in zip(letters, groups, strict=True) if index in group)
        for index in range(len(merits))
    ]
