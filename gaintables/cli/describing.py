"""A table in words."""

import os
from collections.abc import Iterator
from typing import Any

from gaintables.loading import load
from gaintables.storage.opening import locate
from gaintables.table.accuracy import place
from gaintables.table.base import span
from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table

ERRORS = {"worst_loop_error": "worst error where xi >= gamma/100", "worst_error": "worst error"}


def describe(name_or_path: str | os.PathLike[str]) -> Iterator[tuple[str, object]]:
    """Pairs of a heading and its value, for a file of any kind."""
    table, path = load(name_or_path), locate(name_or_path)
    yield "name", table.name
    yield "file", f"{path} ({path.stat().st_size / 1e3:,.0f} kB)"
    yield "kind", f"{table.kind}, for {table.domain.upper()} coefficients"
    if isinstance(table, Table):
        for name, axis in ("xi", table.xi_axis), ("gamma", table.gamma_axis):
            yield name, f"{span(axis)}, {axis.cells + 1} nodes, {2**axis.bits} an octave"
        yield "patched cells", sum(len(indices) for indices, _ in table.patches)
    elif isinstance(table, BinaryTable):
        yield "xi", f"{span(table.xi_axis)}, {len(table.xi)} points on each threshold"
        yield "gamma", span(table.gamma_axis)
        yield "floor", table.floor
        yield "continuous table", table.source if isinstance(table.source, str) else "in this file"
    else:
        frame, hop, synthesis = (1e3 * t for t in (table.frame, table.hop, table.synthesis or table.frame))
        yield "frames", f"{frame:g} ms, every {hop:g} ms, with a synthesis window of {synthesis:g} ms"
        yield "bandwidth", f"{table.bandwidth / 1e3:g} kHz"
        yield "attenuation", f"at most {table.max_attenuation_db:g} dB, unless another limit is set"
        weights = sum(array.size for node in table.nodes if node.trainable for array in node.weights)
        yield "nodes", f"{len(table.nodes)}, with {weights:,} fitted weights"
        grids = [grid for node in table.nodes if node.is_tables for grid in node.weights]
        yield "tables", f"{len(grids)}, of {sum(grid.size for grid in grids):,} points"

    notes: dict[str, Any] = dict(sorted(table.notes.items()))
    for prefix, heading in ERRORS.items():
        if isinstance(notes.get(f"{prefix}_db"), float):
            error = f"{notes.pop(f'{prefix}_db'):.4f} dB"
            error += " from a boundary" if isinstance(table, BinaryTable) else ""
            keys = f"{prefix}_xi", f"{prefix}_gamma"
            if all(isinstance(notes.get(key), float) and notes[key] > 0 for key in keys):
                error += f" at {place(*map(notes.pop, keys))}"
            yield heading, error
    yield from notes.items()
