"""Results as a table to read, a CSV file and a plot."""

import csv
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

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
        summary, decimals = results.summary(measure), results.definitions[measure].decimals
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
            improvements = results.definitions[measure].sign * (merits - merits[:, :1])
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
        writer.writerow(map(_cell, [*labels, "rate", "system", *results.measures, "problem"]))
        for trial, rate, scores in zip(results.trials, results.rates.tolist(), results.scores, strict=True):
            for system, values in zip(results.systems, scores.tolist(), strict=True):
                why = reasons.get((str(trial), ""), []) + reasons.get((str(trial), system), [])
                writer.writerow(
                    map(_cell, [*trial.labels().values(), rate or "", system, *values, "; ".join(why)])
                )


def save_plot(results: "Results", path: PathLike) -> None:
    from gaintables import plots

    systems = results.systems[1:]
    columns = min(len(results.measures), 4)
    rows = math.ceil(len(results.measures) / columns)
    figure = plots.new_figure(2 + 2.8 * columns, 0.5 + rows * (0.9 + 0.28 * len(systems)))
    figure.supxlabel(
        "Improvement over the noisy input, with 95 % intervals and Tukey groups", fontsize="medium"
    )
    for index, measure in enumerate(results.measures):
        axes = figure.add_subplot(rows, columns, index + 1)
        summary = results.summary(measure)
        for height, system in enumerate(systems):
            if row := summary.rows.get(system):
                axes.errorbar(
                    row.improvement, height, xerr=row.interval, fmt="o", color=plots.COLOURS[0], capsize=3
                )
                end = row.improvement + np.nan_to_num(row.interval)
                axes.annotate(row.group, (end, height), (6, 0), textcoords="offset points", va="center")
        axes.axvline(0, color="0.4", linewidth=0.8)
        left, right = axes.get_xlim()
        axes.set_xlim(left, right + 0.15 * (right - left))  # room for the letters
        axes.set_title(_drawable(_title(results, measure)), fontsize="medium", parse_math=False)
        axes.set_ylim(len(systems) - 0.5, -0.5)
        axes.set_yticks(range(len(systems)), list(map(_drawable, systems)), parse_math=False)
        axes.tick_params(labelleft=index % columns == 0)
        axes.grid(axis="x", color="0.9")
    plots.save(figure, path)


def _title(results: "Results", measure: str) -> str:
    if (title := results.definitions[measure].title) != "PESQ":
        return title
    rates = results.rates[results.rates > 0]
    bands = sorted({"wide-band" if rate >= WIDE_BAND_RATE else "narrow-band" for rate in rates})
    return ", ".join(filter(None, ["PESQ", " mixed with ".join(bands)]))


def _drawable(text: str) -> str:
    """Spells out what a font cannot draw, and SVG cannot hold."""
    return repr(text)[1:-1]


def _cell(value: str | float) -> str | float:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if math.isnan(value) else value


def _aligned(cells: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *rest in cells:
        yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
