"""The errors that users are meant to read."""

from importlib import import_module
from types import ModuleType


class GaintablesError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


class MissingExtraError(GaintablesError, ImportError):
    """An optional dependency is not installed."""


class AudioWarning(UserWarning):
    """The work was done, but the input was cut off or held samples that are not audio."""


def describe(error: BaseException) -> str:
    """What went wrong, for a user rather than a programmer."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, GaintablesError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from the '{extra}' extra: "
            f'run pip install ".[{extra}]" in the gaintables checkout'
        ) from error
