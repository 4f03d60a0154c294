"""Opening a stored value by its shipped name or its path."""

import os
from functools import cache
from pathlib import Path
from typing import TypeVar

from gaintables.errors import GaintablesError
from gaintables.storage import container
from gaintables.storage.stored import Stored

NameOrPath = str | os.PathLike[str]
Kind = TypeVar("Kind", bound=Stored)

_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "tables"

_KINDS = {"continuous": "a continuous table", "binary": "a binary table", "model": "a fitted model"}
_opened_shipped: dict[NameOrPath, Stored] = {}


def open_stored(name_or_path: NameOrPath, *kinds: type[Kind]) -> Kind:
    """The value in a file, which must be of one of `kinds`. A shipped file is read only once."""
    path = locate(name_or_path)
    if isinstance(value := _opened_shipped.get(name_or_path), kinds):
        return value
    wanted = {kind.kind: kind for kind in kinds}
    try:
        contents = container.read(path)
        found = str(contents.attributes["kind"])
        if found not in _KINDS:
            raise GaintablesError(f"the file holds a {found!r}, which is unknown here: upgrade gaintables")
        opened = wanted[found].from_contents(contents) if found in wanted else None
    except GaintablesError as error:
        raise GaintablesError(f"{name_or_path}: {error}") from None
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise GaintablesError(f"{name_or_path}: {container.malformed(error)}") from error
    if opened is None:
        choices = " or ".join(map(_KINDS.__getitem__, wanted))
        raise GaintablesError(f"{name_or_path} is {_KINDS[found]}: give {choices} instead")
    if name_or_path in shipped_names():
        _opened_shipped[name_or_path] = opened
    return opened


def locate(name_or_path: NameOrPath) -> Path:
    if not isinstance(name_or_path, str | os.PathLike):
        raise GaintablesError(f"a table is given by name or path, not as {type(name_or_path).__name__}")
    path = SHIPPED / f"{name_or_path}.h5" if name_or_path in shipped_names() else Path(name_or_path)
    if not path.is_file():
        raise GaintablesError(
            f"there is no table '{name_or_path}': give a table file or one of {', '.join(shipped_names())}"
        )
    return path


@cache
def shipped_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in SHIPPED.glob("*.h5")))
