"""Opening a table by its shipped name or its path."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from gaintables.errors import GaintablesError
from gaintables.table import container
from gaintables.table.base import GainTable, Stored
from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table
from gaintables.table.model import Model

KINDS: dict[str, type[Stored]] = {kind.kind: kind for kind in (Table, BinaryTable, Model)}

_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "tables"


def load(name_or_path: str | os.PathLike[str]) -> Any:
    """A shipped table by name, such as "l-lsa", or the one in a file. It is immutable and thread-safe."""
    path = locate(name_or_path)
    return load_shipped(path.stem) if name_or_path in shipped_names() else _load_file(path)


def as_table(table: GainTable | str | os.PathLike[str]) -> Table | BinaryTable:
    """A gain over ξ and γ, given as itself, by name or by path."""
    loaded = table if isinstance(table, Stored) else load(table)
    if not isinstance(loaded, Table | BinaryTable):
        raise GaintablesError(
            f"{table} is a fitted model, not a gain over xi and gamma: choose a table, such as l-lsa, "
            "or use the model as a method"
        )
    return loaded


def locate(name_or_path: str | os.PathLike[str]) -> Path:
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


@cache
def load_shipped(name: str) -> Any:
    if name not in shipped_names():
        raise GaintablesError(f"no table named {name!r} is shipped: upgrade gaintables")
    return _load_file(locate(name))


def _load_file(path: Path) -> Stored:
    try:
        contents = container.read(path)
        kind = str(contents.attributes["kind"])
        if kind not in KINDS:
            raise GaintablesError(f"the file holds a {kind!r}, which is unknown here: upgrade gaintables")
        return KINDS[kind].from_contents(contents)
    except GaintablesError as error:
        raise GaintablesError(f"{path}: {error}") from None
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise GaintablesError(f"{path}: {container.malformed(error)}") from error
