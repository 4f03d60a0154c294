"""A fitted model's graph as C: its weights, and a call of `c/layers.h` for each node.

Every node is computed in the scratch space. One that the next frame reads is then copied to the state, if
this frame is learnt from, so a frame that is not learnt from needs no spare copy of the whole state.
"""

import math

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.exporting.c_scratch import scratch_positions
from gaintables.exporting.c_source import Part, aligned_array, credits_in, defines, floats, slug, template
from gaintables.model import Model
from gaintables.model.graph import DENSE_RULES, Node, averages_of, banded_blocks, stateful
from gaintables.runtime import fitted
from gaintables.runtime.internals.lanes import WIDTH
from gaintables.runtime.layers import LINEAR_GROUP
from gaintables.runtime.stft import Stft

_ELEMENTWISE = {"difference": "difference", "ema": "ema", "log2": "levels", "peak": "peak"}
_ACTIVATIONS = {"probability": "sigmoid", "sigmoid": "sigmoid", "softsign": "softsign"}
# Floating-point operations for each value of a node, beside those with its weights.
_OPERATIONS = {
    "difference": 1,
    "ema": 3,
    "log2": 12,
    "peak": 1,
    "probability": 16,
    "sigmoid": 16,
    "softsign": 3,
}
_TABLE_OPERATIONS = 22
_SPARSE_SAVING = 6  # a matrix that it shrinks this many times is worth a product without SIMD
_STEP_SIGNATURE = (
    "static inline float gt_enhance_spectrum(gt_estimator_state *state, const gt_frame *frame)\n"
)


def c_fitted(model: Model, stft: Stft, budget_bytes: float | None) -> Part:
    code = _Code(model, stft)
    if budget_bytes is not None and not code.data_bytes <= budget_bytes:
        raise GaintablesError(
            f"this model's weights take {code.data_bytes} bytes and have no smaller form: "
            "raise the budget, or choose a smaller model"
        )
    settings = {
        "POWER_FLOOR": fitted.POWER_FLOOR,
        "JITTER_FLOOR": fitted.JITTER_FLOOR,
        "JITTER_RATE": model.jitter_rate,
    }
    fields = [f"float {name}[{size}];" for name, size in code.state.items()]
    sections = [
        defines(settings),
        template("fitted"),
        template("layers"),
        "/* ---- The model ---- */",
        *code.data,
        _braced("typedef struct ", fields) + " gt_estimator_state;",
        _braced(_STEP_SIGNATURE, code.lines),
    ]
    return Part(
        "\n\n".join(sections),
        data_bytes=code.data_bytes,
        scratch_floats=code.scratch_floats,
        operations=code.operations,
        state_floats=sum(code.state.values()),
        facts=tuple(credits_in(model.notes)),
    )


class _Code:
    """The statements of one frame, with the data and the state that they name."""

    def __init__(self, model: Model, stft: Stft) -> None:
        nodes, inputs = model.graph_for(stft.bins)
        gains = model.gains_for(stft.bins)
        self._spans, self._shapes = model.spans, inputs | {node.name: node.shape for node in nodes}
        # The number keeps apart names that look alike, and keeps any from being a keyword or a macro.
        self._ids = {name: f"n{index}_{slug(name)[:40]}" for index, name in enumerate(self._shapes)}
        self._constants = {node.name for node in nodes if node.rule == "constant"}
        lasting = [node.name for node in stateful(nodes) if node.name not in self._constants]

        jitter_bins = inputs.get("phase_jitter", (1, 0))[1]
        self.state = {"jitter": fitted.JITTER_ROWS * jitter_bins or 1}
        self.state |= {self._ids[name]: self._size(name) for name in lasting}
        # The frame's gain, under a name that is longer than any node's.
        whole = Node(max(self._ids, key=len) + "s", "join", gains, stft.width)
        self._ids[whole.name] = "gain"
        self._positions, self.scratch_floats = scratch_positions([*nodes, whole], inputs, [model.speech])
        self.data: list[str] = []
        self.data_bytes, self.operations = 0, 10 * stft.width + 40 * jitter_bins
        self.lines = ["if (frame->count == 0.0f) memset(state, 0, sizeof *state);"]

        # Where each node's latest value is.
        self._places = {name: f"state->{self._ids[name]}" for name in lasting}
        for node in nodes:
            if node.name in self._constants:
                self._places[node.name] = self._add_floats(node, "values", node.weights[0])
        self._read_inputs(list(inputs))
        for node in nodes:
            if node.name not in self._constants:
                self._add_node(node)
            for average in averages_of(node, nodes):
                self._start(average.name, node.name)
        self._write_gain(whole)
        self.lines.append(f"return {self._places[model.speech]}[0];")

    def _size(self, name: str) -> int:
        return math.prod(self._shapes[name])

    def _declare(self, name: str) -> str:
        self.lines.append(f"float *const {self._ids[name]} = frame->scratch + {self._positions[name]};")
        return self._ids[name]

    def _read_inputs(self, inputs: list[str]) -> None:
        self._places |= {name: self._declare(name) for name in inputs}
        power, bins = (
            self._places["power"],
            sum(self._size(name) for name in inputs if name != "phase_jitter"),
        )
        self._call("read_power", "frame", power, self._size("power"), bins)
        if jitter := self._places.get("phase_jitter"):
            self._call("read_jitter", "frame", power, "state->jitter", jitter, self._size("phase_jitter"))

    def _add_node(self, node: Node) -> None:
        self.lines.append("")
        out, size = self._declare(node.name), self._size(node.name)
        operands = [self._places[name] for name in node.inputs]
        if node.is_tables:
            self._add_tables(node, out, operands)
        elif node.rule == "linear":
            self._add_linear(node, out, operands[0])
        elif node.rule in DENSE_RULES:
            self._add_dense(node, out, operands)
        else:
            last = [self._places[node.name]] if node.rule == "ema" else []
            self._call(_ELEMENTWISE[node.rule], out, *last, *operands, size)
        if node.rule in _ACTIVATIONS:
            self._call(_ACTIVATIONS[node.rule], out, size)
        if out in self.state:
            self._call("copy", f"state->{out}", out, size, when="frame->learns")
        self._places[node.name] = out
        self.operations += _OPERATIONS.get(node.rule, 0) * size

    def _start(self, average: str, source: str) -> None:
        """On the first frame, an average takes its source's value."""
        for place in sorted({self._places[average], f"state->{self._ids[average]}"}):
            self._call("copy", place, self._places[source], self._size(average), when="frame->count == 0.0f")

    def _add_tables(self, node: Node, out: str, operands: list[str]) -> None:
        self._call("fill", out, "0.0f", node.width)
        for index, grid in enumerate(node.weights):
            pair, axes = slice(2 * index, 2 * index + 2), []
            for name, count in zip(node.inputs[pair], grid.shape, strict=True):
                low, high = self._spans[name]
                scale = (count - 1) / (high - low)
                axes.append([*floats([scale, -low * scale]), count])
            axes_name = self._add_structs(node, f"axes_{index}", "gt_axis", axes)
            points = self._add_floats(node, f"points_{index}", grid)
            self._call("add_table", out, *operands[pair], axes_name, points, node.width)
            self.operations += _TABLE_OPERATIONS * node.width

    def _add_linear(self, node: Node, out: str, source: str) -> None:
        matrix = node.weights[0]
        banded, sparse = _runs(matrix, WIDTH, LINEAR_GROUP), _runs(matrix, 1, 1)
        is_sparse = _SPARSE_SAVING * sparse[1].size < banded[1].size
        runs, weights = sparse if is_sparse else banded
        data = self._add_structs(node, "runs", "gt_run", runs), self._add_floats(node, "weights", weights)
        rows, columns = matrix.shape
        # A matrix that spans one channel serves each in turn.
        for turn in range(self._size(node.name) // columns):
            places = (f"{out} + {turn * columns}", f"{source} + {turn * rows}") if turn else (out, source)
            self._call("sparse" if is_sparse else "banded", *places, *data, columns)
            self.operations += 2 * weights.size

    def _add_dense(self, node: Node, out: str, operands: list[str]) -> None:
        matrix, bias = node.weights
        bias = np.broadcast_to(bias.reshape(node.channels, -1), node.shape)
        data = self._add_floats(node, "weights", matrix), self._add_floats(node, "bias", bias)
        inputs = [[place, self._shapes[name][0]] for place, name in zip(operands, node.inputs, strict=True)]
        self.lines += [
            "{",
            f"    const gt_input inputs[] = {_initialiser(inputs)};",
            f"    static const gt_layer layer = {_initialiser([*data, len(inputs), *node.shape])};",
            f"    gt_dense({out}, inputs, &layer);",
            "}",
        ]
        self.operations += 2 * matrix.size * node.width

    def _write_gain(self, whole: Node) -> None:
        self.lines.append("")
        gain, done = self._declare(whole.name), 0
        for name in whole.inputs:
            count = min(self._size(name), whole.width - done)
            self._call("copy", f"{gain} + {done}", self._places[name], count)
            done += count
        self._call("finish_gain", "frame", gain, done)

    def _call(self, function: str, *arguments: object, when: str = "") -> None:
        self.lines.append(f"{when and f'if ({when}) '}gt_{function}({', '.join(map(str, arguments))});")

    def _add_floats(self, node: Node, role: str, values: np.ndarray) -> str:
        name = f"gt_{self._ids[node.name]}_{role}"
        self.data.append(aligned_array(name, values if values.size else np.zeros(1)))
        self.data_bytes += 4 * values.size
        return name

    def _add_structs(self, node: Node, role: str, kind: str, rows: list[list]) -> str:
        name = f"gt_{self._ids[node.name]}_{role}"
        self.data.append(f"static const {kind} {name}[] = {_initialiser(rows)};")
        self.data_bytes += 4 * sum(map(len, rows))
        return name


def _runs(matrix: np.ndarray, columns: int, group: int) -> tuple[list[list], np.ndarray]:
    """For each block of `columns`, the first row and the count, in whole groups, that hold its weights."""
    blocks = list(banded_blocks(matrix, columns, group))
    return [[first, len(rows)] for first, rows in blocks], np.concatenate([rows for _, rows in blocks], None)


def _initialiser(value: object) -> str:
    return f"{{{', '.join(map(_initialiser, value))}}}" if isinstance(value, list) else str(value)


def _braced(head: str, lines: list[str]) -> str:
    return "\n".join([f"{head}{{", *(line and f"    {line}" for line in lines), "}"])
