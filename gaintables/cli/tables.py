"""The commands that build, describe, check and time tables."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gaintables.cli.terminal import say, warn
from gaintables.errors import GaintablesError, describe
from gaintables.storage.atomic import atomic_write, check_output

app = typer.Typer()

Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]
XiRange = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="The range of xi.  [default: -40 40]")
]
GammaRange = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="The range of gamma.  [default: -40 50]")
]
Tables = Annotated[list[str] | None, Argument(help="Shipped names or table files.  [default: all shipped]")]


@app.command()
def build(
    name: Annotated[str, Argument(help="An estimator, such as sg-lsa or bg2; `info` lists them.")],
    output: Output,
    nu: Annotated[float | None, Option(help="The shape of the speech prior.")] = None,
    beta: Annotated[float | None, Option(help="The order of beta-order.")] = None,
    p: Annotated[float | None, Option(help="The weighting exponent of beta-order.")] = None,
    q: Annotated[float | None, Option(help="The speech absence probability of om-lsa.")] = None,
    estimator: Annotated[
        str | None, Option(help="The gain that bg1 or bg2 rounds.  [default: cg-mmse]")
    ] = None,
    floor: Annotated[float | None, Option(help="The low gain of om-lsa, bg1 or bg2, linear.")] = None,
    xi_db: XiRange = None,
    gamma_db: GammaRange = None,
    tolerance_db: Annotated[
        float | None, Option(help="Holds everywhere.  [default: 0.01 where xi >= gamma/100, else 0.1]")
    ] = None,
    force: Force = False,
) -> None:
    """Build a table with your own parameters, range or tolerance."""
    from gaintables.table import building

    check_output(output, force)
    parameters = {"nu": nu, "beta": beta, "p": p, "q": q, "estimator": estimator, "floor": floor}
    grid = {"xi_db": xi_db, "gamma_db": gamma_db, "tolerance_db": tolerance_db}
    given: dict = {key: value for key, value in (parameters | grid).items() if value is not None}
    # Opening the output first finds a wrong path before the work, not after it.
    with atomic_write(output) as scratch:
        table = building.build(name, **given)
        table.save(scratch)
    say(f"Wrote {output}, with a worst error of {table.notes['worst_error_db']:.4f} dB")


@app.command()
def info(tables: Tables = None) -> None:
    """Describe tables, or list the shipped ones."""
    from gaintables.cli import describing
    from gaintables.loading import load
    from gaintables.storage import opening

    if not tables:
        for name in opening.shipped_names():
            table = load(name)
            parameters = str(table.notes.get("parameters", "")).strip("{}").replace('"', "")
            say(f"{name:13}{table.kind:12}{table.domain.upper()}  {parameters}".strip())
    for number, name in enumerate(tables or ()):
        rows = list(describing.describe(name))
        width = max(len(heading) for heading, _ in rows)
        if number:
            say("")
        for heading, value in rows:
            say(f"{heading:{width}}  {value}")


@app.command()
def verify(
    tables: Tables = None,
    samples: Annotated[int, Option(help="Nodes, and midpoints, to compare with mpmath itself.")] = 16,
) -> None:
    """Check tables: the checksum, then nodes and midpoints against the formula."""
    from gaintables.storage import opening
    from gaintables.verifying import verify as verify_file

    failed = False
    for name in tables or opening.shipped_names():
        try:
            for line in verify_file(name, samples):
                say(f"{name}: {line}")
        except (GaintablesError, OSError) as error:
            warn(f"error: {describe(error)}")
            failed = True
    raise typer.Exit(int(failed))


@app.command()
def bench(
    tables: Annotated[
        list[str] | None, Argument(help="Shipped names or table files.  [default: every estimator's]")
    ] = None,
) -> None:
    """Compare tables with nearest neighbour, exact gains and mpmath: speed, error and enhanced audio."""
    from gaintables.estimators.catalogue import NAMES
    from gaintables.evaluation.benchmark import benchmark
    from gaintables.table.loading import as_table

    loaded = {name: as_table(name) for name in tables or NAMES}
    line = partial(
        "{:{width}}{:14}{:>13}{:>8}{:>13}{:>13}{:>14}".format,
        width=max(12, *(len(name) + 2 for name in loaded)),
    )
    say(line("", "", "ns a bin", "paced", "loop error", "any error", "audio change"))
    for name, table in loaded.items():
        unit = "%" if table.kind == "binary" else "dB"
        for number, row in enumerate(benchmark(table)):
            errors = ("" if error is None else f"{error:.2g} {unit}" for error in (row.loop_error, row.error))
            change = "" if row.audio_change_db is None else f"{row.audio_change_db:.0f} dB"
            times = ("" if ns is None else f"{ns:,.1f}" for ns in (row.nanoseconds, row.paced_nanoseconds))
            say(line("" if number else name, row.way, *times, *errors, change).rstrip())
    say("")
    say("Each call has new SNRs. Paced calls come 10 ms apart, as in a real-time loop.")
    say("Errors are the worst found, or the share of wrong decisions. The loop is xi >= gamma/100.")
    say("`exact` is compared with mpmath, and the others with `exact`.")
    say("Audio change is the level of the difference from the demo clip enhanced with exact gains.")
