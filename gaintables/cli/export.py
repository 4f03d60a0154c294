"""The commands that take enhancers and tables into other tools and into pictures."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gaintables.cli.tables import Force, GammaRange, Output, XiRange
from gaintables.cli.terminal import say
from gaintables.errors import GaintablesError
from gaintables.storage.atomic import check_output

app = typer.Typer()


class Kind(StrEnum):
    curves = "curves"
    surfaces = "surfaces"
    thresholds = "thresholds"
    errors = "errors"
    spectrograms = "spectrograms"


@app.command()
def export(
    table: Annotated[str, Argument(help="A shipped name or a table file; with --rate, any method.")],
    output: Output,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="For .h: write the whole enhancer, for this sample rate.")
    ] = None,
    budget_kb: Annotated[
        float | None, Option(min=0, max=1e6, help="For .h: the most for tables, in units of 1,000 bytes.")
    ] = None,
    step_db: Annotated[
        float | None, Option(help="For the others: an even grid in dB. MATLAB toolboxes index one of 1 dB.")
    ] = None,
    xi_db: XiRange = None,
    gamma_db: GammaRange = None,
    force: Force = False,
) -> None:
    """Write an enhancer or a table as a C header (.h), or a table as .mat, .npz or .csv."""
    from gaintables import exporting

    check_output(output, force)
    budget = None if budget_kb is None else 1000 * budget_kb
    exporting.export(
        table, output, rate=rate, budget_bytes=budget, step_db=step_db, xi_db=xi_db, gamma_db=gamma_db
    )
    say(f"Wrote {output}")


@app.command()
def plot(
    output: Output,
    tables: Annotated[
        list[str] | None, Argument(help="Shipped names or table files; for spectrograms, methods.")
    ] = None,
    kind: Annotated[Kind | None, Option(help="[default: curves, or with --audio spectrograms]")] = None,
    xi_db: Annotated[
        list[float] | None,
        Option(help="For curves: a panel's xi; repeat it for more.  [default: -15, -5, 5]"),
    ] = None,
    audio: Annotated[
        Path | None, Option(metavar="FILE", help="For spectrograms.  [default: the demo clip]")
    ] = None,
    force: Force = False,
) -> None:
    """Draw gains, thresholds, a table's error or spectrograms, as .png, .svg or .pdf."""
    from gaintables import demo, plots
    from gaintables.files import read_audio

    check_output(output, force)
    kind, tables = kind or (Kind.spectrograms if audio else Kind.curves), tables or []
    if (xi_db and kind != Kind.curves) or (audio and kind != Kind.spectrograms):
        raise GaintablesError("--xi-db is only for curves, and --audio only for spectrograms")
    if kind == Kind.spectrograms:
        noisy, rate = read_audio(audio) if audio else demo.clip()[1:]
        figure = plots.spectrograms(noisy, rate, *tables)
    else:
        figure = plots.curves(*tables, xi_db=xi_db) if xi_db else getattr(plots, kind)(*tables)
    plots.save(figure, output)
    say(f"Wrote {output}")
