"""Taking a gain table as itself, by name or by path."""

from gaintables.errors import GaintablesError
from gaintables.storage.opening import NameOrPath, open_stored
from gaintables.storage.stored import Stored
from gaintables.table.base import GainTable
from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table


def as_table(table: GainTable | NameOrPath) -> Table | BinaryTable:
    """The table itself, or the one of that shipped name or path. A fitted model is refused."""
    if not isinstance(table, Stored):
        kinds: tuple[type[Table | BinaryTable], ...] = Table, BinaryTable
        return open_stored(table, *kinds)
    if not isinstance(table, Table | BinaryTable):
        raise GaintablesError(
            f"{table} is a fitted model, not a gain over xi and gamma: choose a table, such as l-lsa, "
            "or use the model as a method"
        )
    return table
