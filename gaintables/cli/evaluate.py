"""`gaintables evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gaintables.cli.cluster import Scheduler, executor_at
from gaintables.cli.terminal import say, warn
from gaintables.errors import GaintablesError
from gaintables.storage.atomic import check_output

app = typer.Typer()


def _option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


@app.command()
def evaluate(
    clean: Annotated[
        list[Path] | None, _option("--clean", "--speech", metavar="PATH", help="Clean speech.")
    ] = None,
    noise: Annotated[list[Path] | None, _option(metavar="PATH", help="Noise to mix with the speech.")] = None,
    noisy: Annotated[
        list[Path] | None,
        _option(metavar="PATH", help="Instead of --noise: noisy files, named after any clean ones."),
    ] = None,
    method: Annotated[
        list[str] | None,
        _option(
            "--method",
            "-m",
            metavar="NAMES",
            help="Methods, oracle systems, table files or folders of outputs [default].",
        ),
    ] = None,
    snr: Annotated[list[str] | None, _option(metavar="DB", help="SNRs to mix at [0,5,10,15].")] = None,
    snr_over: Annotated[
        str | None,
        _option(metavar="active|whole", help="The SNR is over active speech or the file [active]."),
    ] = None,
    utterances: Annotated[
        int | None, _option(metavar="N", help="Clean files for each noise and SNR [all].")
    ] = None,
    lead_in: Annotated[float | None, _option(metavar="SECONDS", help="Noise before the speech [0].")] = None,
    rate: Annotated[int | None, _option(metavar="HZ", help="Mix at this rate [each clean file's].")] = None,
    seed: Annotated[int | None, _option(metavar="N", help="Chooses the excerpts of noise [0].")] = None,
    measure: Annotated[
        list[str] | None,
        _option(
            metavar="NAMES",
            help="The default is pesq, stoi, segsnr, si-sdr, phase-deviation, d-magn and polarity, or dnsmos "
            "without --clean. There are also estoi, dnsmos-sig and dnsmos-bak.",
        ),
    ] = None,
    csv: Annotated[Path | None, _option(metavar="FILE", help="Write every file's scores.")] = None,
    plot: Annotated[
        Path | None, _option(metavar="FILE", help="Draw the improvements: .png, .svg or .pdf.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace existing output files.")] = False,
    scheduler: Scheduler = None,
) -> None:
    """Score methods or other programs' outputs, against clean speech or without it.

    A PATH is a folder or a file. For several values, repeat an option; names and numbers also take commas.
    """
    from gaintables import evaluation, plots
    from gaintables.evaluation import report

    for path in filter(None, (csv, plot)):
        check_output(path, force)
    if plot:
        plots.format_of(plot)
        if csv and csv.resolve() == plot.resolve():
            raise GaintablesError(f"--csv and --plot both name {plot}: give each a file of its own")
    try:
        snrs = [float(value) for value in _split(snr)]
    except ValueError:
        raise GaintablesError(f"--snr takes decibels such as 0,5,10, not {snr}") from None

    with executor_at(scheduler) as executor:
        results = evaluation.evaluate(
            _split(method) or "default",
            clean or None,
            noise=noise or None,
            noisy=noisy or None,
            snrs=snrs or None,
            utterances=utterances,
            snr_over=snr_over,
            lead_in=lead_in,
            rate=rate,
            seed=seed,
            measures=_split(measure) or None,
            executor=executor,
        )
    for line in report.table(results):
        say(line)
    for problem in results.problems:
        warn(f"not scored: {problem}")
    if csv:
        results.save_csv(csv)
    if plot:
        results.save_plot(plot)
    if results.problems:
        raise typer.Exit(1)


def _split(values: list[str] | None) -> list[str]:
    """The values, divided at commas, except for the name of a file or folder."""
    return [
        part for value in values or [] for part in ([value] if Path(value).exists() else value.split(","))
    ]
