"""Pictures of tables and of what they do. Each function returns a matplotlib figure; `save` writes one."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError, import_extra
from gaintables.storage.atomic import atomic_write
from gaintables.storage.opening import NameOrPath
from gaintables.table import BinaryTable, Table
from gaintables.table.accuracy import error_db, midpoints
from gaintables.table.base import OCTAVE_DB
from gaintables.table.loading import as_table
from gaintables.table.verifying import estimator_of, truth_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gaintables.methods import MethodLike

TableLike = Table | BinaryTable | NameOrPath  # a table, a shipped table's name, or a table file

XI_LABEL, GAMMA_LABEL = "a priori SNR ξ (dB)", "a posteriori SNR γ (dB)"
# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
FORMATS = (".png", ".svg", ".pdf")
MAX_PANELS = 24
MIN_GAIN_DB = -40
SPECTROGRAM_RANGE_DB = 70
SPECTROGRAM_COLUMNS = 1500


def curves(*tables: TableLike, xi_db: Sequence[float] = (-15, -5, 5)) -> "Figure":
    """Gain against γ.

    Args:
        tables: Tables, or their shipped names or paths. Each gets a line.
        xi_db: Values of ξ in dB. Each gets a panel.
    """
    loaded = _loaded(tables)
    if not (np.abs(xi_db) <= 200).all():
        raise GaintablesError(f"xi_db must be numbers of dB within ±200, not {xi_db}")
    figure, panels = _panels([f"ξ = {xi:g} dB" for xi in xi_db], GAMMA_LABEL, "gain (dB)")
    gamma_db = np.linspace(-15, 25, 1601)
    for panel, xi in zip(panels, xi_db, strict=True):
        for number, table in enumerate(loaded):
            panel.plot(gamma_db, _gain_db(table, xi, gamma_db), **_style(number))
        panel.grid(alpha=0.3)
        panel.margins(x=0)
    _legend(figure, panels[0].lines, loaded)
    return figure


def surfaces(*tables: TableLike) -> "Figure":
    """Gain over ξ and γ, a panel for each table. A binary table shows where it passes and stops."""
    loaded = _loaded(tables)
    figure, panels = _panels([table.name for table in loaded], GAMMA_LABEL, XI_LABEL)
    for panel, table in zip(panels, loaded, strict=True):
        left, right, bottom, top = extent = _extent(table)
        gain_db = _gain_db(table, np.linspace(bottom, top, 600)[:, None], np.linspace(left, right, 600))
        image = panel.imshow(gain_db, extent=extent, vmin=MIN_GAIN_DB, vmax=10, origin="lower", aspect="auto")
        if isinstance(table, Table):
            lines = panel.contour(gain_db, [-30, -20, -10, -3], extent=extent, colors="white", linewidths=0.6)
            panel.clabel(lines, fontsize=7)
    figure.colorbar(image, ax=panels, label="gain (dB)", extend="both")
    return figure


def thresholds(*tables: TableLike) -> "Figure":
    """The thresholds of binary tables against ξ. Bins in the shaded region are attenuated."""
    loaded = _loaded(tables)
    figure, (panel,) = _panels(["bins in the shaded region are attenuated"], XI_LABEL, GAMMA_LABEL, width=6)
    xi_db = np.linspace(-25, 25, 4001)
    for number, table in enumerate(loaded):
        if not isinstance(table, BinaryTable):
            raise GaintablesError(
                f"{table.name} is continuous and has no thresholds: plot its curves or surface"
            )
        lower, upper = 10 * np.log10(np.clip(table.edges(10 ** (xi_db / 10)), 1e-5, 1e5))
        dips, style = lower < upper, _style(number)
        outline = np.append(xi_db[dips], xi_db[dips][::-1]), np.append(lower[dips], upper[dips][::-1])
        panel.plot(*outline, **style)
        panel.fill(*outline, color=style["color"], alpha=0.12, linewidth=0)
    panel.set(xlim=(-25, 25), ylim=(-25, 30))
    panel.grid(alpha=0.3)
    _legend(figure, panel.lines, loaded)
    return figure


def errors(*tables: TableLike) -> "Figure":
    """Each cell's worst error at its midpoints, against the exact gain."""
    loaded = _loaded(tables)
    figure, panels = _panels([table.name for table in loaded], GAMMA_LABEL, XI_LABEL)
    for panel, table in zip(panels, loaded, strict=True):
        if not (isinstance(table, Table) and estimator_of(table)):
            raise GaintablesError(
                f"{table.name} has no error map: that needs a continuous table with a formula"
            )
        xi, gamma = midpoints(table)
        rows, columns = table.xi_axis.nodes, table.gamma_axis.nodes
        cells = np.searchsorted(rows, xi, "right") - 1, np.searchsorted(columns, gamma, "right") - 1
        worst = np.full((len(rows) - 1, len(columns) - 1), 1e-9)
        np.maximum.at(worst, cells, error_db(table(xi, gamma), truth_of(table)(xi, gamma)))
        shading: dict[str, Any] = {
            "norm": "log",
            "vmin": 1e-4,
            "vmax": 0.1,
            "cmap": "cividis",
            "rasterized": True,
        }
        image = panel.pcolormesh(10 * np.log10(columns), 10 * np.log10(rows), worst, **shading)
        panel.axline((20, 0), slope=1, color="white", linewidth=0.8, linestyle="--")
        panel.axis(_extent(table))
    figure.colorbar(image, ax=panels, label="error (dB); dashed: ξ = γ/100", extend="both")
    return figure


def spectrograms(audio: ArrayLike, rate: int, *methods: "MethodLike") -> "Figure":
    """The first channel before and after each method, on one colour scale.

    Args:
        audio: Samples, as (samples,) or (samples, channels).
        rate: The sample rate in Hz.
        methods: Each gets a panel; with none, `default` does.
    """
    from gaintables.enhancer import enhance
    from gaintables.enhancer.signals import as_audio

    noisy = as_audio(audio)
    noisy = noisy if noisy.ndim == 1 else noisy[:, 0]
    methods = methods or ("default",)
    names = [str(m) if isinstance(m, str | os.PathLike) else getattr(m, "name", "enhanced") for m in methods]
    figure, panels = _panels(
        ["before", *(f"after {name}" for name in names)], "time (s)", "frequency (kHz)", 4.5
    )
    levels = [_level_db(signal, rate) for signal in (noisy, *(enhance(noisy, rate, m) for m in methods))]
    for panel, level in zip(panels, levels, strict=True):
        shading: dict[str, Any] = {
            "vmin": -SPECTROGRAM_RANGE_DB,
            "vmax": 0,
            "cmap": "magma",
            "origin": "lower",
            "aspect": "auto",
        }
        image = panel.imshow(
            level - levels[0].max(), extent=(0, len(noisy) / rate, 0, rate / 2000), **shading
        )
    figure.colorbar(image, ax=panels, label="level (dB)")
    return figure


def save(figure: "Figure", path: str | os.PathLike[str]) -> None:
    """Write `figure` to `path`, in the format that its extension names: .png, .svg or .pdf."""
    image_format = format_of(path)
    with atomic_write(path) as scratch:
        figure.savefig(scratch, format=image_format, dpi=120)


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that the extension of `path` names, if a figure can be drawn in it."""
    import_extra("matplotlib", "plot")
    extension = Path(path).suffix.lower()
    if extension not in FORMATS:
        raise GaintablesError(f"cannot draw into {path}: end the name with one of {', '.join(FORMATS)}")
    return extension[1:]


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure of this size in inches, apart from pyplot and its global state."""
    return import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


def _loaded(tables: Sequence[TableLike]) -> list[Table | BinaryTable]:
    if not tables:
        raise GaintablesError("there is nothing to draw: name a table")
    # A file goes by its own name, since it may hold a shipped estimator with other parameters.
    return [
        replace(as_table(table), name=Path(table).name)
        if isinstance(table, str | os.PathLike)
        else as_table(table)
        for table in tables
    ]


def _panels(
    titles: list[str], x_label: str, y_label: str, width: float = 3.3
) -> tuple["Figure", list["Axes"]]:
    if not 1 <= len(titles) <= MAX_PANELS:
        raise GaintablesError(f"a picture holds 1 to {MAX_PANELS} panels, not {len(titles)}")
    rows = -(-len(titles) // 4)
    columns = -(-len(titles) // rows)
    figure = new_figure(width * columns + 1, 3 * rows + 0.4)
    panels: list[Axes] = []
    for number, title in enumerate(titles):
        panel = figure.add_subplot(rows, columns, number + 1, sharey=panels[0] if panels else None)
        panel.set_title(title, fontsize=11, parse_math=False)  # a name's dollar signs are not TeX
        panel.set(xlabel=x_label, ylabel="" if number % columns else y_label)
        panels.append(panel)
    return figure, panels


def _legend(figure: "Figure", lines: Any, tables: list[Table | BinaryTable]) -> None:
    legend = figure.legend(lines, ["table"] * len(tables), loc="outside right center", frameon=False)
    for text, table in zip(legend.get_texts(), tables, strict=True):
        text.set(text=table.name, parse_math=False)


def _style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": DASHES[number % len(DASHES)]}


def _extent(table: Table | BinaryTable) -> tuple[float, float, float, float]:
    x, y = table.gamma_axis, table.xi_axis
    return OCTAVE_DB * x.low, OCTAVE_DB * x.high, OCTAVE_DB * y.low, OCTAVE_DB * y.high


def _gain_db(table: Table | BinaryTable, xi_db: Any, gamma_db: np.ndarray) -> np.ndarray:
    """A gain of 0 is drawn at the bottom of the scale."""
    gain = table(10 ** (xi_db / 10), 10 ** (gamma_db / 10))
    return 20 * np.log10(np.where(gain > 0, gain.astype(float), 10 ** (MIN_GAIN_DB / 20)))


def _level_db(signal: np.ndarray, rate: int) -> np.ndarray:
    """(bins, frames) of 32 ms frames, spaced so that a long signal costs no more than a short one."""
    size = round(0.032 * rate)
    if len(signal) < size:
        raise GaintablesError("the audio is shorter than one 32 ms frame: give a longer one")
    frames = np.lib.stride_tricks.sliding_window_view(signal, size)
    frames = frames[:: max(size // 4, len(frames) // SPECTROGRAM_COLUMNS)].astype(float)
    spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size))
    return 20 * np.log10(np.abs(spectra.T) + 1e-30)
