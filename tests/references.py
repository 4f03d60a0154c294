"""Gains and thresholds from the defining integrals at 30 digits, and seeded SNRs to try tables at."""

import csv
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
# The product of the SNRs along which a gain has its ridge.
RIDGES = {"l-lsa": 2.0, "l-stsa": 2.0, "cg-mmse": 0.24}
BINARY_CASES = [(name, floor) for name in ("cg-mmse", "chi-mmse", "em-stsa") for floor in (0, 0.1)]


def _columns(file, keep, *names):
    with (DATA / file).open() as lines:
        rows = [row for row in csv.DictReader(lines) if keep(row)]
    assert rows
    values = [np.array([float(row[name]) for row in rows]) for name in names]
    return [10 ** (v / 10) if name.endswith("_db") else v for name, v in zip(names, values, strict=True)]


def gains(name):
    """Linear xi and gamma, and the gain."""
    return _columns("gains.csv", lambda row: row["estimator"] == name, "xi_db", "gamma_db", "gain")


def thresholds(name, floor):
    """Linear xi, BG2's lower and upper threshold, and BG1's."""

    def keep(row):
        return (row["estimator"], float(row["floor"])) == (name, floor)

    return _columns("thresholds.csv", keep, "xi_db", "bg2_lower", "bg2_upper", "bg1")


def spread(count, ridge=None):
    """SNRs over the whole shipped grid; with `ridge`, half of them within a few dB of it, most far closer."""
    rng = np.random.default_rng(1)
    xi, gamma = 2 ** rng.uniform(-14, 14, count), 2 ** rng.uniform(-14, 17, count)
    if ridge:
        xi[::2] = 2 ** rng.uniform(-14, 0, count // 2)
        gamma[::2] = ridge / xi[::2] * 10 ** (0.3 * rng.uniform(-1, 1, count // 2) ** 3)
    return xi, gamma


def errors_db(gain, truth):
    return np.abs(20 * np.log10(gain / truth))
