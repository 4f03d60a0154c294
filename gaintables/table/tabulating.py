"""Tabulating a continuous gain to a tolerance: a grid for the bulk, and patches in the cells that miss it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.jobs import tracked
from gaintables.runtime.cells import Axis
from gaintables.table.accuracy import (
    FEW_CLIMBERS,
    MANY_CLIMBERS,
    Gain,
    as_notes,
    error_db,
    in_loop,
    place,
    worst_errors,
)
from gaintables.table.base import MAX_BITS, MAX_CELLS
from gaintables.table.continuous import Patches, Table

# A kink can hide half of its error from a cell's midpoints, and a quarter from its quarter points.
SUSPECT_SHARE, KINKED_SHARE, SMOOTH_SHARE = 0.45, 0.75, 0.82  # of the tolerance
# Where the gain rises by this factor within a quarter step, the error in dB can peak close to the node.
STEEP_RISE = 1.25
NEARER = 0.5 ** np.arange(1, 13)[:, None]  # the shares of that quarter step to try
PATCHED_SHARE = 0.01  # of cells; more would cost the kernel its well-predicted branch
CACHED_CELLS = 2**18  # up to this size a finer grid is faster than patches where a loop goes
MAX_SPLITS = 4096
BATCH_POINTS = 2**16


@dataclass(frozen=True)
class Tabulator:
    gain: Gain
    loop_tolerance_db: float
    tolerance_db: float
    label: str | None  # of the progress bars
    smooth: bool  # known to have no kink
    cheap: bool  # evaluated on arrays, so that many more points can be tried

    @property
    def _accepted_share(self) -> float:
        return SMOOTH_SHARE if self.smooth else KINKED_SHARE

    def table(self, name: str, domain: str, xi: Axis, gamma: Axis) -> Table:
        """The table over the range of these axes, with its measured errors as notes."""
        xi, gamma = self._choose_grid(xi, gamma)
        gains, errors = self._survey(xi, gamma)
        loop_cells = in_loop(xi.nodes[1:, None], gamma.nodes[:-1])
        shares = errors / self._allowed(loop_cells)
        self._refuse_steps(_boxes(xi, gamma, _largest(shares)))
        corners = np.lib.stride_tricks.sliding_window_view(gains, (2, 2))
        steep = np.ptp(corners, axis=(2, 3)) / 4 > (STEEP_RISE - 1) * corners.min(axis=(2, 3))
        suspect = (shares > SUSPECT_SHARE) | steep
        for ranking in (errors, errors * loop_cells):
            suspect[*_largest(ranking).T] = True
        patches, worst_points = self._patch(xi, gamma, np.argwhere(suspect))

        table = Table(name, domain, xi, gamma, gains, patches)
        climbers = MANY_CLIMBERS if self.cheap else FEW_CLIMBERS
        loop, anywhere = worst_errors(table, self.gain, (xi, gamma), worst_points, climbers)
        for error, tolerance in ((loop, self.loop_tolerance_db), (anywhere, self.tolerance_db)):
            if error.db > tolerance:
                raise _too_rough(error.xi, error.gamma)
        notes = {"loop_tolerance_db": self.loop_tolerance_db, "tolerance_db": self.tolerance_db}
        return replace(
            table, notes=notes | as_notes("worst_loop_error", loop) | as_notes("worst_error", anywhere)
        )

    def _allowed(self, loop: np.ndarray) -> np.ndarray:
        return np.where(loop, self.loop_tolerance_db, self.tolerance_db)

    def _choose_grid(self, xi: Axis, gamma: Axis) -> tuple[Axis, Axis]:
        """Halve the steps of the axis that errs more, until few of a sample of cells need a patch."""
        axes = [replace(xi, bits=0), replace(gamma, bits=0)]
        rng = np.random.default_rng(0)
        probes = np.exp2([rng.uniform(axis.low, axis.high, 20_000 if self.cheap else 1500) for axis in axes])
        loop = in_loop(*probes)

        @cache
        def bow(along: int, axis: Axis) -> np.ndarray:
            """The signed error in dB halfway along each probe's cell."""
            right = np.searchsorted(axis.nodes, probes[along])
            points = np.repeat(probes[:, None], 3, axis=1)
            points[along] = np.linspace(axis.nodes[right - 1], axis.nodes[right], 3)
            first, middle, last = self.gain(*points)
            return error_db((first + last) / 2, middle) * np.sign(first + last - 2 * middle)

        while True:
            bows = [bow(along, axis) / self._allowed(loop) for along, axis in enumerate(axes)]
            shares = np.abs([*bows, sum(bows)])
            typical = np.quantile(shares, 1 - PATCHED_SHARE, axis=1)
            if self.smooth and axes[0].cells * axes[1].cells < CACHED_CELLS:
                typical = np.maximum(typical, (shares * loop).max(axis=1))
            if typical.max() <= 0.97 * self._accepted_share:
                return axes[0], axes[1]
            along = int(typical[:2].argmax())
            axes[along] = replace(axes[along], bits=axes[along].bits + 1)
            if axes[along].bits > MAX_BITS or axes[0].cells * axes[1].cells > MAX_CELLS:
                raise _too_large()

    def _survey(self, xi: Axis, gamma: Axis) -> tuple[np.ndarray, np.ndarray]:
        """The gains at the nodes, and each cell's worst error at its midpoints."""
        rows, columns = (replace(axis, bits=axis.bits + 1).nodes for axis in (xi, gamma))
        gains, errors = np.empty((xi.cells + 1, gamma.cells + 1)), np.empty((xi.cells, gamma.cells))
        strip = max(BATCH_POINTS // len(columns) // 2, 1)
        for start in tracked(range(0, xi.cells, strip), self.label):
            truth = self.gain(rows[2 * start : 2 * (start + strip) + 1, None], columns)
            gains[start : start + strip + 1] = truth[::2, ::2]
            errors[start : start + strip] = _cell_maxima(error_db(_bilinear(truth[::2, ::2], 2), truth))
        return gains, errors

    def _sample(self, boxes: np.ndarray, p: int, q: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes of a p × q grid in each box, and its errors at quarter steps with their points.

        Midpoints come first. The other errors stay 0 unless the midpoints leave the verdict open.
        """
        xi = np.linspace(boxes[0, 0], boxes[0, 1], 4 * p + 1, axis=1)[:, :, None]
        gamma = np.linspace(boxes[1, 0], boxes[1, 1], 4 * q + 1, axis=1)[:, None, :]
        points = np.array(np.broadcast_arrays(xi, gamma))
        truth = self.gain(xi[:, ::2], gamma[..., ::2])
        nodes, errors = truth[:, ::2, ::2], np.zeros(points.shape[1:])
        interpolated = _bilinear(nodes, 4)
        errors[:, ::2, ::2] = error_db(interpolated[:, ::2, ::2], truth)
        doubtful = _cell_maxima(errors[:, ::2, ::2]) > SUSPECT_SHARE * self._allowed_in(boxes)[:, None, None]
        doubtful &= self._passes(boxes, errors)[:, None, None]
        closer = np.zeros(errors.shape, bool)
        for i, j in np.ndindex(5, 5):
            if i % 2 or j % 2:
                closer[:, i : i + 4 * p : 4, j : j + 4 * q : 4] |= doubtful
        errors[closer] = error_db(interpolated[closer], self.gain(*points[:, closer]))
        self._approach_nodes(interpolated, errors, points, self._passes(boxes, errors))
        return nodes, errors, points

    def _approach_nodes(
        self, interpolated: np.ndarray, errors: np.ndarray, points: np.ndarray, passes: np.ndarray
    ) -> None:
        """In the boxes that pass so far, move each point on a steep edge towards its node if it errs more."""
        i, j = np.ogrid[: errors.shape[1], : errors.shape[2]]
        at_node = np.s_[..., (i + 1) // 4 * 4, (j + 1) // 4 * 4]
        steep = (interpolated > STEEP_RISE * interpolated[at_node]) & ((i % 4 == 0) | (j % 4 == 0))
        steep &= passes[:, None, None]
        xi, gamma, gain = (
            values[at_node][steep] * (1 - NEARER) + values[steep] * NEARER
            for values in (*points, interpolated)
        )
        tried = np.array([error_db(gain, self.gain(xi, gamma)), xi, gamma])
        tried = np.hstack([tried, np.array([errors[steep], *points[:, steep]])[:, None]])
        worst = tried[:, tried[0].argmax(axis=0), np.arange(steep.sum())]
        errors[steep], points[:, steep] = worst[0], worst[1:]

    def _allowed_in(self, boxes: np.ndarray) -> np.ndarray:
        return self._allowed(in_loop(boxes[0, 1], boxes[1, 0]))

    def _passes(self, boxes: np.ndarray, errors: np.ndarray) -> np.ndarray:
        return errors.max(axis=(1, 2)) <= self._accepted_share * self._allowed_in(boxes)

    def _refuse_steps(self, boxes: np.ndarray) -> None:
        """Follow the worst cells down to the finest patch, far quicker than failing to patch them."""
        for _ in range(MAX_SPLITS.bit_length() - 1):
            _, errors, points = self._sample(boxes, 2, 2)
            half = (boxes[:, 1] - boxes[:, 0]) / 2
            corner = boxes[:, 0] + half * (_worst_points(errors, points) > boxes[:, 0] + half)
            boxes = np.stack([corner, corner + half], axis=1)
        passes = self._passes(boxes, self._sample(boxes, 1, 1)[1])
        if not passes.all():
            raise _too_rough(*boxes[:, 0, passes.argmin()])

    def _patch(self, xi: Axis, gamma: Axis, suspects: np.ndarray) -> tuple[list[Patches], np.ndarray]:
        """Split each cell, along the axis that errs more, until it passes. Also gives their worst points."""
        waiting = {(1, 1): [suspects]}
        done, worst_points = defaultdict(list), []
        size = xi.cells * gamma.cells
        while waiting:
            p, q = shape = min(waiting, key=lambda shape: (shape[0] * shape[1], shape))
            cells = np.concatenate(waiting.pop(shape))
            if max(shape) > MAX_SPLITS:
                raise _too_rough(*_boxes(xi, gamma, cells)[:, 0, 0])
            batch = max(BATCH_POINTS // (16 * p * q), 1)
            for start in tracked(
                range(0, len(cells), batch), self.label and f"{self.label}, {p} × {q} patches"
            ):
                indices = cells[start : start + batch]
                boxes = _boxes(xi, gamma, indices)
                nodes, errors, points = self._sample(boxes, p, q)
                passes = self._passes(boxes, errors)
                worst_points.append(_worst_points(errors, points)[:, passes])
                if shape != (1, 1) and passes.any():
                    done[shape].append((indices[passes], nodes[passes]))
                xi_errs_more = errors[..., ::4].max((1, 2)) > errors[:, ::4].max((1, 2))
                for finer, chosen in (((2 * p, q), xi_errs_more), ((p, 2 * q), ~xi_errs_more)):
                    if (failed := indices[chosen & ~passes]).size:
                        waiting.setdefault(finer, []).append(failed)
                        size += len(failed) * p * q
                if size > MAX_CELLS:
                    raise _too_large()
        patches = [Patches(*map(np.concatenate, zip(*parts, strict=True))) for parts in done.values()]
        return patches, np.concatenate(worst_points, axis=1)


def _boxes(xi: Axis, gamma: Axis, indices: np.ndarray) -> np.ndarray:
    """The bounds of cells, as [axis, end, cell]."""
    return np.array([axis.nodes[[at, at + 1]] for axis, at in zip((xi, gamma), indices.T, strict=True)])


def _cell_maxima(errors: np.ndarray) -> np.ndarray:
    """The largest of each cell's 3 × 3 values, from values at half steps on the last two axes."""
    windows = np.lib.stride_tricks.sliding_window_view(errors, (3, 3), axis=(-2, -1))
    return windows[..., ::2, ::2, :, :].max(axis=(-2, -1))


def _largest(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values, axis=None, kind="stable")[-FEW_CLIMBERS:]
    return np.transpose(np.unravel_index(order, values.shape))


def _worst_points(errors: np.ndarray, points: np.ndarray) -> np.ndarray:
    count = len(errors)
    return points.reshape(2, count, -1)[:, np.arange(count), errors.reshape(count, -1).argmax(axis=1)]


def _bilinear(nodes: np.ndarray, factor: int) -> np.ndarray:
    """Interpolate the last two axes onto a grid that is `factor` times as fine."""
    for _ in range(2):
        steps = nodes[..., :-1, None] + np.diff(nodes)[..., None] * (np.arange(factor) / factor)
        nodes = np.concatenate([steps.reshape(*nodes.shape[:-1], -1), nodes[..., -1:]], axis=-1).swapaxes(
            -1, -2
        )
    return nodes


def _too_rough(xi: float, gamma: float) -> GaintablesError:
    return GaintablesError(
        f"the tolerance cannot be met near {place(xi, gamma)}, where the gain jumps, bends sharply or falls "
        "to 0: smooth it, give it a floor, or raise the tolerance"
    )


def _too_large() -> GaintablesError:
    return GaintablesError(
        f"the tolerance cannot be met within the limit of {MAX_CELLS:,} cells and {2**MAX_BITS} nodes "
        "an octave: raise it, or narrow the range"
    )
