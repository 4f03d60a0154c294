"""Writing a model's statistics down, with its tables as functions to start from."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaintables.model.program import Statistic

Start = Callable[[Any, Any], Any]


class Builder:
    """`axes` gives the (low, high, nodes) of each statistic that a table reads."""

    def __init__(self, bins: int, axes: dict[str, tuple[float, float, int]]) -> None:
        self._axes, self._widths = axes, {"power": bins}
        self._statistics: list[Statistic] = []

    def add(
        self, name: str, rule: str, *inputs: str, weights: ArrayLike | None = None, width: int = 0
    ) -> None:
        """Unless given, the width is that of the weights' last axis, or of the first input made so far."""
        arrays = () if weights is None else (np.asarray(weights, np.float32),)
        known = (self._widths[source] for source in inputs if source in self._widths)
        self._widths[name] = width or (arrays[0].shape[-1] if arrays else next(known))
        self._statistics.append(
            Statistic(name, rule, inputs, self._widths[name], arrays, self._axes.get(name, (0, 1))[:2])
        )

    def tables(self, name: str, pairs: dict[str, Start | None], width: int = 0, rule: str = "tables") -> None:
        """A table for each "x y" pair of statistics, which starts from a function of them, or from zero."""
        arrays = []
        for pair, start in pairs.items():
            x, y = np.meshgrid(*(np.linspace(*self._axes[axis]) for axis in pair.split()), indexing="ij")
            arrays.append(np.broadcast_to(start(x, y) if start else 0, x.shape).astype(np.float32))
        inputs = " ".join(pairs).split()
        self.add(
            name, rule, *inputs, width=width or min(self._widths[i] for i in inputs if i in self._widths)
        )
        self._statistics[-1] = replace(self._statistics[-1], weights=tuple(arrays))

    def probability(self, name: str, pairs: dict[str, Start | None], width: int = 0) -> None:
        self.tables(name, pairs, width, "probability")

    def statistics(self) -> tuple[Statistic, ...]:
        return tuple(self._statistics)
