"""A fitted model: tables over named recursive statistics, in one file."""

import json
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from gaintables.model.program import Program, Statistic
from gaintables.runtime.durations import check_durations
from gaintables.runtime.estimator import Estimator
from gaintables.runtime.stft import Stft
from gaintables.storage.container import Array, Attributes, Contents
from gaintables.storage.stored import Stored, frozen, split_header

TOP_HERTZ = 8000
_PRIMING_SECONDS = 0.5  # a model takes this long to know a noise; more repeats make it too sure


@dataclass(frozen=True, eq=False, repr=False)
class Model(Stored):
    """Times are in seconds. `runtime/program.py` defines the statistics."""

    name: str
    frame: float
    hop: float
    synthesis: float | None
    statistics: tuple[Statistic, ...]
    notes: Attributes = field(default_factory=dict)  # the data that it was fitted to, and their credit
    program: Program = field(init=False)

    kind = "model"
    domain = "dft"

    def __post_init__(self) -> None:
        check_durations(self.frame, self.hop, self.synthesis)
        program = Program(self.statistics, bins=round(self.frame * TOP_HERTZ))
        vars(self).update(program=program, notes=MappingProxyType(dict(self.notes)))

    def __repr__(self) -> str:
        return (
            f"<Model {self.name!r} of {sum(len(s.weights) for s in self.statistics if s.is_tables)} tables>"
        )

    def estimator(self, stft: Stft) -> Estimator:
        """The model as the frame loop runs it, on the spectra of `stft`."""
        return self.program.new_fitted(_PRIMING_SECONDS / self.hop)

    def contents(self) -> Contents:
        spans = {statistic.name: statistic.span for statistic in self.statistics}
        arrays = {}
        for statistic in self.statistics:
            for index, values in enumerate(statistic.weights):
                if statistic.is_tables:
                    names = statistic.inputs[2 * index : 2 * index + 2]
                    axes = {
                        name: np.linspace(*spans[name], n)
                        for name, n in zip(names, values.shape, strict=True)
                    }
                else:
                    names = ("input", "output")[-values.ndim :]
                    axes = {
                        name: np.arange(n, dtype=np.int32)
                        for name, n in zip(names, values.shape, strict=True)
                    }
                arrays[f"{statistic.name}.{index}"] = Array(values, axes)
        lines = (json.dumps([s.name, s.rule, s.inputs, s.width, s.span]) for s in self.statistics)
        header = {"kind": self.kind, "name": self.name, "domain": self.domain, "statistics": "\n".join(lines)}
        times = {"frame": self.frame, "hop": self.hop, "synthesis": self.synthesis or self.frame}
        return Contents({**self.notes, **header, **times}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        name, _, notes = split_header(contents.attributes)
        frame, hop, synthesis = (float(notes.pop(key)) for key in ("frame", "hop", "synthesis"))
        statistics = tuple(
            _read_statistic(contents, *json.loads(line)) for line in notes.pop("statistics").split("\n")
        )
        return cls(name, frame, hop, None if synthesis == frame else synthesis, statistics, notes)


def _read_statistic(
    contents: Contents, name: str, rule: str, inputs: Any, width: int, span: Any
) -> Statistic:
    weights: list[np.ndarray] = []
    while array := contents.arrays.get(f"{name}.{len(weights)}"):
        weights.append(frozen(array.values, np.float32))
    return Statistic(name, rule, tuple(inputs), width, tuple(weights), tuple(span))
