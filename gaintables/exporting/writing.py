"""`export`, which picks the format and checks the options against it."""

import os
from pathlib import Path

from gaintables.errors import GaintablesError
from gaintables.exporting.c_enhancer import c_enhancer
from gaintables.exporting.c_header import c_header
from gaintables.exporting.tables import Range, write_arrays
from gaintables.methods import METHODS, MethodLike, as_method, loaded
from gaintables.model import Model
from gaintables.storage.atomic import atomic_write
from gaintables.storage.opening import shipped_names
from gaintables.table import BinaryTable, Table

FORMATS = (".h", ".mat", ".npz", ".csv")


def export(
    table: MethodLike,
    path: str | os.PathLike[str],
    *,
    rate: float | None = None,
    budget_bytes: float | None = None,
    step_db: float | None = None,
    xi_db: Range | None = None,
    gamma_db: Range | None = None,
) -> None:
    """Write a whole enhancer as C, or a table as C or as arrays.

    Args:
        table: A table, or its name or path. With `rate`, any method that `Enhancer` takes.
        path: The output, whose extension is one of .h, .mat, .npz and .csv.
        rate: For .h: the sample rate in Hz of a whole enhancer. Without it, a header has only the lookup.
        budget_bytes: For .h: the most that the tables may take.
        step_db: For the others: the step of an even grid in dB, in place of the table's own nodes.
        xi_db: That grid's range of ξ, in dB.
        gamma_db: That grid's range of γ, in dB.
    """
    path = Path(path)
    extension = path.suffix.lower()
    if extension not in FORMATS:
        raise GaintablesError(f"cannot export to {path.name}: end the name with one of {', '.join(FORMATS)}")
    if step_db is None and (xi_db, gamma_db) != (None, None):
        raise GaintablesError("a range is for a grid in dB: give its step too")
    if (step_db is not None) if extension == ".h" else (rate, budget_bytes) != (None, None):
        raise GaintablesError(
            "a rate and a size budget are only for .h, and a grid in dB only for the other formats"
        )

    with atomic_write(path) as scratch, scratch.open("wb") as file:
        if rate is not None:
            file.write(c_enhancer(as_method(table), rate, path.stem, budget_bytes).encode("ascii"))
        elif extension == ".h":
            file.write(c_header(_lone_table(table), path.stem, budget_bytes).encode("ascii"))
        else:
            write_arrays(_lone_table(table), file, extension, step_db, xi_db, gamma_db)


def _lone_table(table: MethodLike) -> Table | BinaryTable:
    names_only_a_method = isinstance(table, str) and table in METHODS and table not in shipped_names()
    found = table if names_only_a_method else loaded(table)
    if isinstance(found, Table | BinaryTable):
        return found
    subject = table if isinstance(table, str | os.PathLike) else "this"
    raise GaintablesError(
        f"{subject} is a {'fitted model' if isinstance(found, Model) else 'method'}, not one table: "
        "to export the whole enhancer as C, give a .h file and a sample rate"
    )
