"""A fitted model as a value, and its file."""

import json
import math
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.model import graph
from gaintables.model.graph import Node, Shape
from gaintables.model.program import Program
from gaintables.runtime.durations import check_durations, check_range
from gaintables.runtime.fitted import Fitted
from gaintables.runtime.stft import Stft
from gaintables.storage.container import Array, Attributes, Contents
from gaintables.storage.stored import Stored, frozen, split_header

_FORMAT_VERSION = 2
_MAX_BANDWIDTH = 192_000  # Hz
_PRIMING_SECONDS = 0.5  # a model takes this long to know a noise; more repeats make it too sure

# What format 1 left unsaid, and its names for two rules.
_FORMAT_1_ATTRIBUTES = {
    "bandwidth": 8000,
    "gains": '["gain", "upper_gain"]',
    "speech": "speech",
    "max_attenuation_db": 30,
}
_FORMAT_1_RULES = {"follow": "ema", "mix": "linear"}
_FORMAT_1_FIXED = {"band_power", "tilt", "envelope", "bin_rate", "upper_gain"}


@dataclass(frozen=True, eq=False, repr=False)
class Model(Stored):
    """A graph of recursive statistics, small layers and bilinear tables that gives each bin's gain."""

    name: str
    frame: float  # s
    hop: float  # s
    synthesis: float | None  # s; None for the whole frame
    nodes: tuple[Node, ...]
    gains: tuple[str, ...]  # the nodes that, end to end, are the gain from 0 Hz to the bandwidth
    speech: str  # the node whose first value is the probability that the frame holds speech
    bandwidth: float  # Hz
    max_attenuation_db: float  # unless the user sets another
    notes: Attributes = field(default_factory=dict)  # the data that it was fitted to, and their credit

    kind = "model"
    domain = "dft"

    def __post_init__(self) -> None:
        check_durations(self.frame, self.hop, self.synthesis)
        check_range("max_attenuation_db", self.max_attenuation_db, 0, math.inf)
        check_range("bandwidth", self.bandwidth, graph.WIDEBAND_HERTZ, _MAX_BANDWIDTH)
        graph.check(self.nodes, self.inputs)
        widths = {node.name: node.width for node in self.nodes if node.channels == 1}
        named = all(name in widths for name in (self.speech, *self.gains))
        if not (named and sum(widths[name] for name in self.gains) == round(self.frame * self.bandwidth)):
            raise GaintablesError("a model must name its speech probability, and gains that cover its bins")
        vars(self).update(notes=MappingProxyType(dict(self.notes)))

    def __repr__(self) -> str:
        return f"<Model {self.name!r} of {len(self.nodes)} nodes>"

    @property
    def inputs(self) -> dict[str, Shape]:
        return graph.input_shapes(self.frame, self.bandwidth)

    @property
    def spans(self) -> dict[str, tuple[float, float]]:
        """The axis of a table, for each thing that a table may read."""
        return {"phase_jitter": graph.JITTER_SPAN} | {node.name: node.span for node in self.nodes}

    @property
    def jitter_rate(self) -> float:
        """The fraction that the mean phase advance moves in one hop."""
        return -math.expm1(-self.hop / graph.JITTER_SECONDS)

    def gains_for(self, bins: int) -> tuple[str, ...]:
        """Those of `gains` that a spectrum of `bins` bins needs. All of the wide band's always run."""
        widths = {node.name: node.width for node in self.nodes}
        starts = np.cumsum([0, *(widths[name] for name in self.gains)])
        bins = max(bins - 1, self.inputs["power"][1])
        return tuple(name for name, start in zip(self.gains, starts, strict=False) if start < bins)

    def graph_for(self, bins: int) -> tuple[tuple[Node, ...], dict[str, Shape]]:
        """The nodes that a spectrum of `bins` bins needs, and the inputs that they read."""
        nodes = graph.needed_for([self.speech, *self.gains_for(bins)], self.nodes)
        read = {"power", *(name for node in nodes for name in node.inputs)}
        return nodes, {name: shape for name, shape in self.inputs.items() if name in read}

    def estimator(self, stft: Stft) -> Fitted:
        """The model as the frame loop runs it, on the spectra of `stft`."""
        gains, (nodes, inputs) = self.gains_for(stft.bins), self.graph_for(stft.bins)
        program = Program(nodes, inputs, [self.speech, *gains], self.spans)
        at, widths = program.layout.positions, {node.name: node.width for node in nodes}
        power, upper, jitter = (
            inputs.get(name, (1, 0))[1] for name in ("power", "upper_power", "phase_jitter")
        )
        return Fitted(
            initial_state=program.initial_state,
            scratch_size=program.layout.size + program.cell_floats,
            priming_frames=_PRIMING_SECONDS / self.hop,
            steps=program.steps,
            parts=program.parts,
            weights=program.weights,
            gains=np.array([(at[name], widths[name]) for name in gains], np.int32),
            wideband_bins=power,
            bins=power + upper,
            jitter_bins=jitter,
            jitter_rate=self.jitter_rate,
            power_at=at["power"],
            jitter_at=at.get("phase_jitter", 0),
            speech_at=at[self.speech],
            cells_at=program.layout.size,
        )

    def contents(self) -> Contents:
        spans = self.spans
        arrays = {
            f"{node.name}.{index}": Array(values, _axes(node, index, spans))
            for node in self.nodes
            for index, values in enumerate(node.weights)
        }
        lines = ([n.name, n.rule, n.inputs, n.width, n.span, n.channels, n.trainable] for n in self.nodes)
        attributes: Attributes = {
            "kind": self.kind,
            "name": self.name,
            "domain": self.domain,
            "frame": self.frame,
            "hop": self.hop,
            "synthesis": self.synthesis or self.frame,
            "bandwidth": float(self.bandwidth),
            "max_attenuation_db": float(self.max_attenuation_db),
            "gains": json.dumps(self.gains),
            "speech": self.speech,
            "nodes": "\n".join(map(json.dumps, lines)),
        }
        return Contents({**self.notes, **attributes}, arrays, _FORMAT_VERSION)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        name, _, notes = split_header(contents.attributes)
        if contents.version == 1:
            lines = [_from_format_1(*json.loads(line)) for line in notes.pop("statistics").split("\n")]
            # A user's note that has one of the newer names stays a note, under another.
            notes |= {f"note_{key}": notes[key] for key in (*_FORMAT_1_ATTRIBUTES, "nodes") if key in notes}
            notes |= _FORMAT_1_ATTRIBUTES
        else:
            lines = [json.loads(line) for line in notes["nodes"].split("\n")]
        notes.pop("nodes", None)
        frame, hop, synthesis = (float(notes.pop(key)) for key in ("frame", "hop", "synthesis"))
        return cls(
            name,
            frame,
            hop,
            None if synthesis == frame else synthesis,
            nodes=tuple(_read_node(contents, *line) for line in lines),
            gains=tuple(json.loads(notes.pop("gains"))),
            speech=notes.pop("speech"),
            bandwidth=float(notes.pop("bandwidth")),
            max_attenuation_db=float(notes.pop("max_attenuation_db")),
            notes=notes,
        )


def _axes(node: Node, index: int, spans: dict[str, tuple[float, float]]) -> dict[str, np.ndarray]:
    shape = node.weights[index].shape
    if node.is_tables:
        pair = node.inputs[2 * index : 2 * index + 2]
        return {name: np.linspace(*spans[name], n) for name, n in zip(pair, shape, strict=True)}
    names = ("output", "place")[: len(shape)] if index else ("input", "output")[-len(shape) :]
    return {name: np.arange(n, dtype=np.int32) for name, n in zip(names, shape, strict=True)}


def _from_format_1(name: str, rule: str, inputs: Any, width: int, span: Any) -> list[Any]:
    trainable = rule in graph.TABLE_RULES or (rule == "mix" and name not in _FORMAT_1_FIXED)
    return [name, _FORMAT_1_RULES.get(rule, rule), inputs, width, span, 1, trainable]


def _read_node(
    contents: Contents,
    name: str,
    rule: str,
    inputs: Any,
    width: int,
    span: Any,
    channels: int,
    trainable: bool,
) -> Node:
    weights: list[np.ndarray] = []
    while array := contents.arrays.get(f"{name}.{len(weights)}"):
        weights.append(frozen(array.values, np.float32))
    return Node(name, rule, tuple(inputs), width, tuple(weights), tuple(span), channels, bool(trainable))
