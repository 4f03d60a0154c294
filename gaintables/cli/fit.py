"""`gaintables fit`."""

from pathlib import Path
from typing import Annotated

import typer

from gaintables.cli.terminal import say
from gaintables.storage.atomic import check_output

app = typer.Typer()


@app.command()
def fit(
    speech: Annotated[list[Path], typer.Option("--speech", "--clean", metavar="PATH", help="Clean speech.")],
    noise: Annotated[list[Path], typer.Option(metavar="PATH", help="Noise without speech.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The model's .h5 file.")],
    method: Annotated[
        str,
        typer.Option(
            "--method", "-m", help="The model to start from: default, light, low-latency or a file."
        ),
    ] = "default",
    rooms: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Impulse responses, for reverberant speech.")
    ] = None,
    latency_ms: Annotated[
        float | None, typer.Option(help="From 4 to the frame's length.  [default: that of --method]")
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start from weights that have seen no data.")
    ] = False,
    steps: Annotated[int, typer.Option(help="Each step learns from 20 s of mixtures.")] = 1000,
    seed: Annotated[int, typer.Option(help="Chooses the mixtures.")] = 0,
    credit: Annotated[str, typer.Option(help="Whose the recordings are; kept in the file.")] = "",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing output file.")] = False,
) -> None:
    """Fit a model to your speech and noise, for enhance and evaluate to use as --method.

    A PATH is a folder or a file. For several, repeat the option. After an interruption, the same command
    goes on from FILE.checkpoint.
    """
    from gaintables import fitting

    check_output(output, force)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    model = fitting.fit(
        speech,
        noise,
        method,
        rooms=rooms or None,
        latency_ms=latency_ms,
        fresh=fresh,
        steps=steps,
        seed=seed,
        name=output.stem,
        credit=credit,
        checkpoint=checkpoint,
    )
    model.save(output)
    checkpoint.unlink()
    say(f"Wrote {output}")
