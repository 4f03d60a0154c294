"""A table and its lookup as one C99 header, with no allocation and no libm."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from string import Template

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.runtime.cells import Axis, pack_thresholds
from gaintables.runtime.lookup import look_up_checked
from gaintables.table.accuracy import error_db, in_loop, midpoints, place, worst_errors, worst_miss
from gaintables.table.base import span
from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table
from gaintables.table.verifying import estimator_of, truth_of

NEVER = 3e38  # stands for an infinite threshold, which C99 cannot write without <math.h>

HEADER = """\
/* $title
 *
 *     float gain = ${name}_gain(xi, gamma);
 *
 * The SNRs are linear: xi covers $xi_span and gamma $gamma_span.
 * Beyond that, the gain is the edge's; NaN and negative values read as the lower edge.
$facts
 * Written by gaintables. Needs IEEE 754 floats.
 */
#ifndef ${guard}_GAIN_H
#define ${guard}_GAIN_H

#include <stdint.h>

$data

typedef union { float value; int32_t bits; } ${name}_word;

/* Nodes are evenly spaced in each octave, so a float's top bits are its cell and the rest its fraction. */
static inline int32_t ${name}_locate(float snr, int32_t first, int32_t last, int shift, float *fraction)
{
    const int32_t steps = (int32_t)1 << shift;
    ${name}_word word;
    word.value = snr;
    if (word.bits < first || word.bits > 0x7f800000) word.bits = first;
    if (word.bits > last) word.bits = last;
    *fraction = (float)(word.bits & (steps - 1)) * (1.0f / (float)steps);
    return (word.bits - first) >> shift;
}

$lookup

#endif
"""

BILINEAR = """\
static inline float ${name}_gain(float xi, float gamma)
{
    float u, v, low, high;
    const int32_t row = ${name}_locate(xi, $xi_axis, &u);
    const int32_t column = ${name}_locate(gamma, $gamma_axis, &v);
    int32_t stride = $columns + 1;
    const float *node = ${name}_nodes + row * stride + column;
$patching    low = node[0] + (node[stride] - node[0]) * u;
    high = node[1] + (node[stride + 1] - node[1]) * u;
    return low + (high - low) * v;
}"""

PATCHING = """\
    /* A patched cell has its own p by q grid. Patches are {cell, first node, p, q}, sorted by cell. */
    const int32_t cell = row * $columns + column, *patch = ${name}_patches;
    for (int32_t count = $count; count > 1; count -= count / 2)
        if (patch[4 * (count / 2)] <= cell) patch += 4 * (count / 2);
    if (patch[0] == cell) {
        const float x = u * (float)patch[2], y = v * (float)patch[3];
        const int32_t i = (int32_t)x, j = (int32_t)y;
        u = x - (float)i;
        v = y - (float)j;
        stride = patch[3] + 1;
        node = ${name}_nodes + patch[1] + i * stride + j;
    }
"""

COMPARING = """\
/* Each cell of xi holds two straight thresholds: {lower, its rise, upper, its rise}. */
static inline float ${name}_gain(float xi, float gamma)
{
    float u;
    const float *line = ${name}_lines + 4 * ${name}_locate(xi, $xi_axis, &u);
    if (!(gamma >= $gamma_min)) gamma = $gamma_min;
    if (gamma > $gamma_max) gamma = $gamma_max;
    return gamma < line[0] + line[1] * u || gamma >= line[2] + line[3] * u ? 1.0f : $floor;
}"""


def c_header(table: Table | BinaryTable, stem: str, budget_bytes: float | None) -> str:
    """The header's text. Its identifiers start with `stem`, and its data fit `budget_bytes`."""
    name = re.sub(r"^(?![a-z])", "table_", re.sub(r"[^a-z0-9]+", "_", stem.lower())).rstrip("_")
    budget = np.inf if budget_bytes is None else budget_bytes
    arrays, lookup, facts = _gains(table, budget) if isinstance(table, Table) else _thresholds(table, budget)
    facts += [f"Data: {sum(values.nbytes for values in arrays.values())} bytes."]
    facts += [
        f"{key.title()}: {table.notes[key]}"
        for key in ("parameters", "credit")
        if table.notes.get(key, "{}") != "{}"
    ]
    return Template(HEADER).substitute(
        name=name,
        guard=name.upper(),
        title=_as_comment(f"The {table.name} gain, for {table.domain.upper()} coefficients."),
        xi_span=span(table.xi_axis),
        gamma_span=span(table.gamma_axis),
        facts="\n".join(f" * {_as_comment(fact)}" for fact in facts),
        data="\n\n".join(_array(f"{name}_{key}", values) for key, values in arrays.items()),
        lookup=Template(lookup).substitute(name=name),
    )


Parts = tuple[dict[str, np.ndarray], str, list[str]]  # data, the lookup's code, and facts for the comment


def _gains(source: Table, budget: float) -> Parts:
    table = (
        source if sum(a.nbytes for a in _node_arrays(source).values()) <= budget else _thinned(source, budget)
    )
    arrays = _node_arrays(table)
    patching = Template(PATCHING).safe_substitute(count=len(arrays["patches"])) if table.patches else ""
    lookup = Template(Template(BILINEAR).safe_substitute(patching=patching)).safe_substitute(
        xi_axis=_words(table.xi_axis), gamma_axis=_words(table.gamma_axis), columns=table.gamma_axis.cells
    )
    loop, anywhere = worst_errors(table, truth_of(source), *midpoints(table))
    facts = [
        f"Measured against {_yardstick(source)}, the worst error is",
        f"  {loop.db:.4f} dB where xi >= gamma/100, as in a decision-directed loop, and",
        f"  {anywhere.db:.4f} dB anywhere (at {place(anywhere.xi, anywhere.gamma)}).",
    ]
    return arrays, lookup, facts


def _node_arrays(table: Table) -> dict[str, np.ndarray]:
    nodes, patches, start = [table.gains.ravel()], [], table.gains.size
    for indices, fine in table.patches:
        for (row, column), gains in zip(indices, fine, strict=True):
            patches.append([row * table.gamma_axis.cells + column, start, *np.subtract(gains.shape, 1)])
            nodes.append(gains.ravel())
            start += gains.size
    return {"nodes": np.concatenate(nodes)} | (
        {"patches": np.array(sorted(patches), np.int32)} if patches else {}
    )


def _thinned(source: Table, budget: float) -> Table:
    """Of the grids that keep every 2ᵏ-th node and fit, the one that errs least where a loop goes."""
    candidates = []
    for xi_bits, gamma_bits in np.ndindex(source.xi_axis.bits + 1, source.gamma_axis.bits + 1):
        gains = source.gains[
            :: 2 ** (source.xi_axis.bits - xi_bits), :: 2 ** (source.gamma_axis.bits - gamma_bits)
        ]
        if gains.nbytes <= budget:
            axes = replace(source.xi_axis, bits=xi_bits), replace(source.gamma_axis, bits=gamma_bits)
            candidates.append(Table(source.name, source.domain, *axes, gains))
    if not candidates:
        raise _over_budget(gains[:: 2**source.xi_axis.bits, :: 2**source.gamma_axis.bits].nbytes)
    xi, gamma = source.xi_axis.nodes[:, None], source.gamma_axis.nodes
    return min(
        candidates, key=lambda table: (error_db(table(xi, gamma), source.gains) * in_loop(xi, gamma)).max()
    )


def _thresholds(table: BinaryTable, budget: float) -> Parts:
    axis = table.xi_axis
    while not 16 * axis.cells <= budget:
        if axis.bits == 0:
            raise _over_budget(16 * axis.cells)
        axis = replace(axis, bits=axis.bits - 1)
    ends = table.lines(axis)
    cells = pack_thresholds(axis, table.gamma_axis, ends[0], ends[1], table.floor)
    worst = worst_miss(partial(look_up_checked, cells), truth_of(table), table)
    start, end = np.minimum(ends, NEVER).astype(np.float32).T
    gamma_min, gamma_end = table.gamma_axis.nodes[[0, -1]].astype(np.float32)
    numbers = _floats([gamma_min, np.nextafter(gamma_end, 0), table.floor])
    lookup = Template(COMPARING).safe_substitute(
        dict(zip(("gamma_min", "gamma_max", "floor"), numbers, strict=True)), xi_axis=_words(axis)
    )
    facts = [
        f"The gain is 1 or {table.floor:g}. Feed a decision-directed xi with the continuous gain.",
        f"Measured against {_yardstick(table)}, decisions are right beyond {worst.db:.4f} dB of a boundary.",
    ]
    return {"lines": np.stack([start, end - start], axis=-1)}, lookup, facts


def _yardstick(table: Table | BinaryTable) -> str:
    return "the exact gain" if estimator_of(table) else "the full table"


def _over_budget(least: int) -> GaintablesError:
    return GaintablesError(
        f"the coarsest grid takes {least} bytes: raise the budget, or build a narrower range"
    )


def _words(axis: Axis) -> str:
    return "{:#x}, {:#x}, {}".format(*axis.header())


def _floats(values: Iterable[float]) -> list[str]:
    """The shortest literals that read back as the same float32."""
    return [np.format_float_scientific(np.float32(value), trim="-", exp_digits=1) + "f" for value in values]


def _array(name: str, values: np.ndarray) -> str:
    kind, items = (
        ("float", _floats(values.flat))
        if values.dtype.kind == "f"
        else ("int32_t", list(map(str, values.flat)))
    )
    rows = ",\n".join(", ".join(items[start : start + 8]) for start in range(0, len(items), 8))
    return f"static const {kind} {name}[{values.size}] = {{\n{textwrap.indent(rows, '    ')}\n}};"


def _as_comment(text: str) -> str:
    """Without what could end the comment or the line: asterisks, backslashes, trigraphs and non-ASCII."""
    return re.sub(r"[^ -~]|[*\\?]", "_", text)
