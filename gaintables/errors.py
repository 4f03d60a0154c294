"""The errors that users are meant to read."""

from importlib import import_module
from types import ModuleType


class GaintablesError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


class MissingExtraError(GaintablesError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from the '{extra}' extra: "
            f'run pip install ".[{extra}]" in the gaintables checkout'
        ) from error
