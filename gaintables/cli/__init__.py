"""The `gaintables` command. Each module imports its machinery inside the command, so `--help` is quick."""

import atexit
import gc
import glob
import io
import os
import signal
import sys
import warnings

import typer

from gaintables.cli import audio, evaluate, export, fit, tables
from gaintables.cli.terminal import warn, with_flags
from gaintables.errors import GaintablesError, describe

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
    # Importing numba makes a million lasting objects. Searching them for garbage, during the import and
    # again at exit, would be a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Unwinding, where the default is to die on the spot, lets writers remove their scratch files.
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_DFL:  # nohup stays in force
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *where, **more: warn(f"warning: {message}")
    try:
        app(_expanded(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:], prog_name="gaintables")
    except (GaintablesError, OSError, MemoryError) as error:
        warn(f"error: {with_flags(describe(error))}")
        sys.exit(1)


def _expanded(arguments: list[str]) -> list[str]:
    """The arguments with `*`, `?` and a folder `~` expanded, which Windows shells leave to the program.

    Typer's own expansion also takes `[1]`, `$a` and `~a` for patterns, though they can be in a file's name.
    """
    expanded = []
    for argument in arguments:
        if argument == "~" or argument.startswith(("~/", "~\\")):
            argument = os.path.expanduser(argument)  # noqa: PTH111  # Path would drop a final slash
        is_pattern = "*" in argument or "?" in argument
        found = glob.glob(argument.replace("[", "[[]"), recursive=True) if is_pattern else []  # noqa: PTH207
        expanded += sorted(found) or [argument]
    return expanded
