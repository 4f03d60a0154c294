"""Results as a table to read, a CSV file and a plot."""

import csv
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gaintables.errors import GaintablesError, import_extra
from gaintables.evaluation.catalogue import MEASURES
from gaintables.evaluation.perceptual import WIDE_BAND_RATE
from gaintables.evaluation.trials import Mixture
from gaintables.files.corpora import PathLike
from gaintables.storage.atomic import atomic_write

if TYPE_CHECKING:
    from gaintables.evaluation.results import Results


def table(results: "Results") -> Iterator[str]:
    """The lines of one block for each measure."""
    snrs = np.array([trial.snr_db for trial in results.trials if isinstance(trial, Mixture)])
    for measure in results.measures:
        summary, decimals = results.summary(measure), MEASURES[measure].decimals
        _, common, merits = results.common_scores(measure)
        heading = f"{_title(results, measure)}: {summary.files} of {len(results.trials)} files"
        yield heading + (f", HSD {summary.hsd:.{decimals}f}" if math.isfinite(summary.hsd) else "")

        cells = [["", "mean", "improvement", "95 %", "Tukey"]]
        for system, row in summary.rows.items():
            interval = f"±{row.interval:.{decimals}f}" if summary.files > 1 else ""
            cells.append(
                [system, f"{row.mean:.{decimals}f}", f"{row.improvement:+.{decimals}f}", interval, row.group]
            )
        if len(set(snrs)) > 1:
            improvements = MEASURES[measure].sign * (merits - merits[:, :1])
            for snr in np.unique(snrs[common]):
                column = improvements[snrs[common] == snr].mean(axis=0)
                for line, cell in zip(
                    cells, [f"at {snr:g} dB", *(f"{x:+.{decimals}f}" for x in column)], strict=True
                ):
                    line.append(cell)
        if summary.rows:
            cells[1][2:] = ["", "", cells[1][4], *[""] * (len(cells[1]) - 5)]  # the input against itself
            yield from _aligned(cells)
        yield ""
    yield "A positive improvement is better. Systems that share a letter do not differ at the 5 % level."


def save_csv(results: "Results", path: PathLike) -> None:
    reasons: dict[tuple[str, str], list[str]] = {}
    for problem in results.problems:
        reason = f"{problem.measure}: {problem.reason}" if problem.measure else problem.reason
        reasons.setdefault((problem.file, problem.system), []).append(reason)

    with (
        atomic_write(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        # Quoting all text keeps it in one cell where a spreadsheet also splits at semicolons or tabs.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        labels = results.trials[0].labels() if results.trials else {}
        writer.writerow([*labels, "rate", "system", *results.measures, "problem"])
        for trial, rate, scores in zip(results.trials, results.rates.tolist(), results.scores, strict=True):
            for system, values in zip(results.systems, scores.tolist(), strict=True):
                why = reasons.get((str(trial), ""), []) + reasons.get((str(trial), system), [])
                writer.writerow(
                    map(_cell, [*trial.labels().values(), rate or "", system, *values, "; ".join(why)])
                )


def plot_format(path: PathLike) -> str:
    """The format that the path's extension names, if a plot can be written in it."""
    import_extra("matplotlib", "evaluate")
    extension = Path(path).suffix[1:].lower()
    if extension not in ("png", "svg", "pdf"):
        raise GaintablesError(f"cannot write a plot to {path}; end the name in .png, .svg or .pdf")
    return extension


def save_plot(results: "Results", path: PathLike) -> None:
    extension = plot_format(path)
    from matplotlib.figure import Figure

    systems = results.systems[1:]
    columns = min(len(results.measures), 4)
    rows = math.ceil(len(results.measures) / columns)
    figure = Figure(
        figsize=(2 + 2.8 * columns, 0.5 + rows * (0.9 + 0.28 * len(systems))), layout="constrained"
    )
    figure.supxlabel(
        "Improvement over the noisy input, with 95 % intervals and Tukey groups", fontsize="medium"
    )
    for index, measure in enumerate(results.measures):
        axes = figure.add_subplot(rows, columns, index + 1)
        summary = results.summary(measure)
        for height, system in enumerate(systems):
            if row := summary.rows.get(system):
                axes.errorbar(row.improvement, height, xerr=row.interval, fmt="o", color="#0072B2", capsize=3)
                end = row.improvement + np.nan_to_num(row.interval)
                axes.annotate(row.group, (end, height), (6, 0), textcoords="offset points", va="center")
        axes.axvline(0, color="0.4", linewidth=0.8)
        left, right = axes.get_xlim()
        axes.set_xlim(left, right + 0.15 * (right - left))  # room for the letters
        axes.set_title(_title(results, measure), fontsize="medium")
        axes.set_ylim(len(systems) - 0.5, -0.5)
        # repr spells out what a font cannot draw, and SVG cannot hold.
        axes.set_yticks(range(len(systems)), [repr(system)[1:-1] for system in systems], parse_math=False)
        axes.tick_params(labelleft=index % columns == 0)
        axes.grid(axis="x", color="0.9")
    with atomic_write(path) as scratch:
        figure.savefig(scratch, format=extension, dpi=150)


def _title(results: "Results", measure: str) -> str:
    if measure != "pesq":
        return MEASURES[measure].title
    rates = results.rates[results.rates > 0]
    bands = sorted({"wide-band" if rate >= WIDE_BAND_RATE else "narrow-band" for rate in rates})
    return ", ".join(filter(None, ["PESQ", " mixed with ".join(bands)]))


def _cell(value: str | float) -> str | float:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if math.isnan(value) else value


def _aligned(cells: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *rest in cells:
        yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
