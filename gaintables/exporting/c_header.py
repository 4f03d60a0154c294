"""A table and its lookup as one C99 header, with no allocation and no libm."""

from dataclasses import replace
from functools import partial
from string import Template
from typing import NamedTuple

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.exporting.c_source import NEVER, array, as_comment, credits_in, floats, prefix_for
from gaintables.exporting.spline import MIN_COEFFICIENTS, fit_spline
from gaintables.runtime.cells import Axis, pack_thresholds
from gaintables.runtime.lookup import look_up_checked
from gaintables.table.accuracy import WorstError, midpoints, place, worst_errors, worst_miss
from gaintables.table.base import span
from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table
from gaintables.table.verifying import estimator_of, truth_of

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

$lookup

#endif
"""

CLAMPING = """\
typedef union { float value; int32_t bits; } ${name}_word;

/* The bits of an SNR, held between those of an axis's ends. NaN and negative values give the first. */
static inline int32_t ${name}_clamp(float snr, int32_t first, int32_t last)
{
    ${name}_word word;
    word.value = snr;
    if (word.bits < first || word.bits > 0x7f800000) return first;
    return word.bits < last ? word.bits : last;
}"""

LOCATING = """\
/* Nodes are evenly spaced in each octave, so a float's top bits are its cell and the rest its fraction. */
static inline int32_t ${name}_locate(float snr, int32_t first, int32_t last, int shift, float *fraction)
{
    const int32_t steps = (int32_t)1 << shift, bits = ${name}_clamp(snr, first, last);
    *fraction = (float)(bits & (steps - 1)) * (1.0f / (float)steps);
    return (bits - first) >> shift;
}"""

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

SPLINE = """\
/* The first of the three quadratic B-splines that cover an SNR, and their weights. */
static inline int32_t ${name}_weigh(
    float snr, int32_t first, int32_t last, float per_octave, int32_t intervals, float *weight)
{
    const int32_t bits = ${name}_clamp(snr, first, last) - first;
    const float f = (float)(bits & 0x7fffff) * (1.0f / 8388608.0f);
    /* log2(1 + f) to 3e-6, a Chebyshev fit */
    const float octaves = (float)(bits >> 23) + 2.4434387e-6f + f * (1.4424535f + f * (-0.71731278f
        + f * (0.45450849f + f * (-0.27269756f + f * (0.11761308f - f * 0.024568535f)))));
    const float position = octaves * per_octave;
    const int32_t interval = (int32_t)position < intervals ? (int32_t)position : intervals - 1;
    const float t = position - (float)interval;
    weight[0] = 0.5f * (1.0f - t) * (1.0f - t);
    weight[2] = 0.5f * t * t;
    weight[1] = 1.0f - weight[0] - weight[2];
    return interval;
}

/* 2 to the power x, for x above -127; the polynomial is a Chebyshev fit, to 2e-7. */
static inline float ${name}_exp2(float x)
{
    const int32_t exponent = (int32_t)(x + 127.0f);
    const float f = x - (float)(exponent - 127);
    ${name}_word power;
    power.bits = exponent << 23;
    return power.value * (0.9999999f + f * (0.69315449f + f * (0.24014182f
        + f * (0.055860337f + f * (0.0089495904f + f * 0.0018937541f)))));
}

/* The gain's logarithm is a spline over the logarithms of xi and gamma. */
static inline float ${name}_gain(float xi, float gamma)
{
    float u[3], v[3], sum = 0.0f;
    const int32_t row = ${name}_weigh(xi, $xi_axis, u);
    const int32_t column = ${name}_weigh(gamma, $gamma_axis, v);
    const uint16_t *code = ${name}_codes + row * $columns + column;
    for (int i = 0; i < 3; i++, code += $columns)
        sum += u[i] * (v[0] * (float)code[0] + v[1] * (float)code[1] + v[2] * (float)code[2]);
    return ${name}_exp2($offset + $step * sum);
}"""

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


class CLookup(NamedTuple):
    """A table as C."""

    source: str  # the data, and `static inline float NAME_gain(float xi, float gamma)`; needs <stdint.h>
    facts: list[str]  # lines for a comment, with the measured errors
    data_bytes: int


def c_header(table: Table | BinaryTable, stem: str, budget_bytes: float | None) -> str:
    """The header's text. Its identifiers start with `stem`, and its data fit `budget_bytes`."""
    name = prefix_for(stem)
    lookup = c_lookup(table, name, budget_bytes)
    facts = [*lookup.facts, f"Data: {lookup.data_bytes} bytes.", *credits_in(table.notes)]
    return Template(HEADER).substitute(
        name=name,
        guard=name.upper(),
        title=as_comment(f"The {table.name} gain, for {table.domain.upper()} coefficients."),
        xi_span=span(table.xi_axis),
        gamma_span=span(table.gamma_axis),
        facts="\n".join(f" * {as_comment(fact)}" for fact in facts),
        lookup=lookup.source,
    )


def c_lookup(table: Table | BinaryTable, name: str, budget_bytes: float | None) -> CLookup:
    """The whole table if it fits `budget_bytes`, else a smaller form. Each identifier starts with `name`."""
    budget = np.inf if budget_bytes is None else budget_bytes
    if isinstance(table, BinaryTable):
        arrays, functions, facts = _thresholds(table, budget)
    elif _size(nodes := _node_arrays(table)) <= budget:
        arrays, functions, facts = _whole(table, nodes)
    else:
        arrays, functions, facts = _spline(table, budget)
    data = [array(f"{name}_{key}", values) for key, values in arrays.items()]
    code = [Template(function).substitute(name=name) for function in (CLAMPING, *functions)]
    return CLookup("\n\n".join(data + code), facts, _size(arrays))


Parts = tuple[dict[str, np.ndarray], list[str], list[str]]  # data, functions, and facts for the comment


def _whole(table: Table, arrays: dict[str, np.ndarray]) -> Parts:
    patching = Template(PATCHING).safe_substitute(count=len(arrays["patches"])) if table.patches else ""
    lookup = Template(Template(BILINEAR).safe_substitute(patching=patching)).safe_substitute(
        xi_axis=_words(table.xi_axis), gamma_axis=_words(table.gamma_axis), columns=table.gamma_axis.cells
    )
    errors = worst_errors(table, truth_of(table), (table.xi_axis, table.gamma_axis), midpoints(table))
    return arrays, [LOCATING, lookup], _error_facts(table, *errors)


def _spline(table: Table, budget: float) -> Parts:
    if not budget >= 2 * MIN_COEFFICIENTS:
        raise _over_budget(2 * MIN_COEFFICIENTS)
    spline = fit_spline(truth_of(table), table.xi_axis, table.gamma_axis, budget / 2)
    xi_axis, gamma_axis = (
        "{:#x}, {:#x}, {}, {}".format(*axis.header()[:2], *floats([count / (axis.high - axis.low)]), count)
        for axis, count in zip((table.xi_axis, table.gamma_axis), spline.intervals, strict=True)
    )
    offset, step = floats([spline.offset, spline.step])
    lookup = Template(SPLINE).safe_substitute(
        xi_axis=xi_axis, gamma_axis=gamma_axis, columns=spline.codes.shape[1], offset=offset, step=step
    )
    return {"codes": spline.codes}, [lookup], _error_facts(table, *spline.worst_errors(truth_of(table)))


def _error_facts(table: Table, loop: WorstError, anywhere: WorstError) -> list[str]:
    return [
        f"Measured against {_yardstick(table)}, the worst error is",
        f"  {loop.db:.4f} dB where xi >= gamma/100, as in a decision-directed loop, and",
        f"  {anywhere.db:.4f} dB anywhere (at {place(anywhere.xi, anywhere.gamma)}).",
    ]


def _size(arrays: dict[str, np.ndarray]) -> int:
    return sum(values.nbytes for values in arrays.values())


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
    numbers = floats([gamma_min, np.nextafter(gamma_end, 0), table.floor])
    lookup = Template(COMPARING).safe_substitute(
        dict(zip(("gamma_min", "gamma_max", "floor"), numbers, strict=True)), xi_axis=_words(axis)
    )
    facts = [
        f"The gain is 1 or {table.floor:g}. Feed a decision-directed xi with the continuous gain.",
        f"Measured against {_yardstick(table)}, decisions are right beyond {worst.db:.4f} dB of a boundary.",
    ]
    return {"lines": np.stack([start, end - start], axis=-1)}, [LOCATING, lookup], facts


def _yardstick(table: Table | BinaryTable) -> str:
    return "the exact gain" if estimator_of(table) else "the full table"


def _over_budget(min_bytes: int) -> GaintablesError:
    return GaintablesError(f"the table's smallest form takes {min_bytes} bytes: raise the budget")


def _words(axis: Axis) -> str:
    return "{:#x}, {:#x}, {}".format(*axis.header())
