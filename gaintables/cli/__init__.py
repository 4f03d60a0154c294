"""The `gaintables` command. Each module imports its machinery inside the command, so `--help` is quick."""

import sys

import typer

from gaintables.cli import audio, evaluate, export, fit, tables
from gaintables.cli.terminal import warn
from gaintables.errors import GaintablesError

app = typer.Typer(
    help="Enhance noisy speech; build, check and export gain tables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (audio, tables, export, evaluate, fit):
    app.add_typer(module.app)


def main() -> None:
    try:
        app(prog_name="gaintables")
    except (GaintablesError, OSError) as error:
        warn(f"error: {error}")
        sys.exit(1)
