"""Checking a file of any kind."""

from gaintables.errors import GaintablesError
from gaintables.loading import load
from gaintables.storage.opening import NameOrPath
from gaintables.table.verifying import check_values

MAX_SAMPLES = 100_000


def verify(name_or_path: NameOrPath, samples: int = 16, progress: bool = True) -> list[str]:
    """Check a file's checksum and format, and its values against the formula that it names, if any.

    Args:
        name_or_path: A shipped table or model's name, or the path of a file.
        samples: How many nodes, and midpoints, to compare with mpmath itself. All are compared with `exact`.
        progress: Whether to show progress bars on a terminal.

    Returns:
        A line for each check that was made. A check that fails raises `GaintablesError`.
    """
    if not (isinstance(samples, int) and 1 <= samples <= MAX_SAMPLES):
        raise GaintablesError(f"samples must be a whole number from 1 to {MAX_SAMPLES:,}, not {samples!r}")
    table = load(name_or_path)
    try:
        return ["checksum and format: right", *check_values(table, samples, table.name if progress else None)]
    except GaintablesError as error:
        raise GaintablesError(f"{name_or_path}: {error}") from None
