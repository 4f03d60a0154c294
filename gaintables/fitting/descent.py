"""Fitting a model's tables to mixtures by gradient descent, through the runtime's own frames and steps."""

from collections.abc import Iterator, Set
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from gaintables.enhancer.stages import Stages
from gaintables.enhancer.windows import windows
from gaintables.fitting.gradient import Trace, unpack
from gaintables.fitting.loss import RATE, loss
from gaintables.fitting.mixtures import Corpus, draw_volume
from gaintables.methods import as_method
from gaintables.model import Model
from gaintables.runtime.estimator import TINY_POWER
from gaintables.runtime.internals.lanes import Floats

BATCH = 4  # mixtures a step
DECAY = 0.01  # draws what the data say nothing about back to its start
_LENGTH = 81_920  # samples, about 5 s
_SKIPPED = 640  # samples at the start, where frames are not yet whole
_SPEECH_WEIGHT = 0.05


def mixture_gradient(
    model: Model, stages: Stages, clean: Floats, noisy: Floats, rng: np.random.Generator | None = None
) -> tuple[float, Floats]:
    """The loss on one mixture, and its derivative by the model's packed weights.

    With `rng` the model may hear the volume change. The loss does not, so quiet speech counts in full.
    """
    spectra, hop = stages.analyse(noisy), stages.hop
    analysis, synthesis = windows(stages.method, hop)
    first, bins = (len(analysis) - 1) // hop, model.program.bins
    whole = spectra[first:, :bins]
    volume = draw_volume(rng, np.arange(len(whole)) * hop / RATE)[:, None] if rng else 1
    trace = Trace(model.program, (whole.real**2 + whole.imag**2) * volume + TINY_POWER)
    estimate, floor = np.zeros_like(spectra), 10 ** (-stages.method.max_attenuation_db / 20)
    estimate[first:, :bins] = whole * np.maximum(trace.gains, floor)

    scored = slice(_SKIPPED, _SKIPPED + (len(clean) - _SKIPPED) // 256 * 256)
    value, by_output = loss(clean[scored], noisy[scored], stages.synthesise(estimate, len(clean))[scored])

    def frames_of(signal: Floats, start: int) -> Floats:
        """The part of each whole frame that is synthesised."""
        padded = np.pad(signal, (start + len(synthesis), 2 * len(analysis)))
        return sliding_window_view(padded, len(synthesis))[(first + 1) * hop :: hop][: len(whole)]

    by_frames = np.zeros((len(whole), len(analysis)), np.float32)
    by_frames[:, -len(synthesis) :] = frames_of(by_output, _SKIPPED) * synthesis
    by_gain = (fft.rfft(by_frames, norm="ortho")[:, :bins] * whole.conj()).real
    by_gain[:, 1:] *= 2  # for the mirrored bin
    by_gain *= (trace.gains > floor) | (by_gain < 0)  # a gain under the floor may still be drawn up

    # Speech is present where the clean frame is within 20 dB of the active level; the loss is cross-entropy.
    speech = frames_of(clean, 0)
    present = np.einsum("ij,ij->i", speech, speech) > 0.01 * len(synthesis)
    miss = np.where(present, trace.speech, trace.speech - 1) + np.where(present, 1e-4, -1e-4)
    value -= _SPEECH_WEIGHT * np.log(np.abs(miss)).mean()
    return value, trace.gradient(by_gain, (-_SPEECH_WEIGHT / len(miss) / miss).astype(np.float32))


def _basis(nodes: int) -> Floats:
    """(nodes, functions): tents of several widths, so that what one node learns reaches its neighbours."""
    place = np.linspace(0, 1, nodes)[:, None]
    tents = [
        np.maximum(0, 1 - np.abs(place - np.linspace(0, 1, count)) * (count - 1)) for count in (2, 4, nodes)
    ]
    return np.hstack([0.5 * tents[0], 0.6 * tents[1], 0.6 * tents[2]], dtype=np.float32)


class _Parameter:
    """One array's distance from where it started, moved by Adam (Kingma & Ba 2015)."""

    def __init__(self, start: Floats, is_table: bool) -> None:
        self.start = start
        self.left, self.right = (_basis(n) if is_table else np.eye(n, dtype=np.float32) for n in start.shape)
        self.scale = 1 if is_table else np.float32(0.3 * np.abs(start).max()) * (start != 0)
        self.offset, self.momentum, self.variance = np.zeros(
            (3, self.left.shape[1], self.right.shape[1]), np.float32
        )

    def moved(self, by_array: Floats, step: int, step_size: float) -> Floats:
        gradient = self.left.T @ by_array @ self.right
        self.momentum += max(0.1, 1 / (step + 1)) * (gradient - self.momentum)
        self.variance += max(0.005, 1 / (step + 1)) * (gradient**2 - self.variance)
        # The floor keeps nodes that are seldom visited from moving as fast as those that matter.
        spread = np.sqrt(self.variance + 0.01 * self.variance.mean() + 1e-20)
        self.offset -= step_size * (self.momentum / spread + DECAY * self.offset)
        return self.start + self.scale * (self.left @ self.offset @ self.right.T)


def descend(
    model: Model, fixed: Set[str], corpus: Corpus, steps: int, step_size: float, seed: int, executor: Executor
) -> Iterator[Model]:
    """The model after each step. Its tables move, and its mixes that are not named in `fixed`."""
    stages = Stages(replace(as_method(model), offset_time=None), RATE)
    parameters = {
        statistic.name: [_Parameter(array, statistic.is_tables) for array in statistic.weights]
        for statistic in model.statistics
        if statistic.is_tables or (statistic.rule == "mix" and statistic.name not in fixed)
    }
    of_tables = np.zeros(len(model.program.weights), bool)
    for statistic in model.statistics:
        of_tables[model.program.weights_of[statistic.name]] = statistic.is_tables

    def one_mixture(model: Model, step: int, index: int) -> Floats:
        # Some long ones, so that slow statistics are seen to settle.
        length = _LENGTH * (3 if step % 10 == 9 else 1)
        rng = np.random.default_rng([seed, step, index])
        # A draw may find only silence in the recordings, and is then left out.
        with np.errstate(all="ignore"):
            _, gradient = mixture_gradient(model, stages, *corpus.draw(rng, length), rng)
        return gradient if np.isfinite(gradient).all() else np.zeros_like(gradient)

    usual_norm = 0.0
    for step in range(steps):
        gradients = np.array(list(executor.map(partial(one_mixture, model, step), range(BATCH))))
        # A recursion's gradient now and then explodes; no mixture may outweigh the rest.
        norms = np.linalg.norm(gradients[:, of_tables], axis=1) + 1e-20
        usual_norm += max(0.02, 1 / (step + 1)) * (
            min(np.median(norms), 3 * usual_norm or np.inf) - usual_norm
        )
        by_weight = np.minimum(1, 1.5 * usual_norm / norms).astype(np.float32) @ gradients
        size = step_size * min((step + 1) / 30, 1, 1.5 * (1 - step / steps))

        statistics = []
        for statistic in model.statistics:
            if statistic.name in parameters:
                pairs = zip(
                    parameters[statistic.name], unpack(model.program, statistic, by_weight), strict=True
                )
                statistic = replace(statistic, weights=tuple(p.moved(by, step, size) for p, by in pairs))
            statistics.append(statistic)
        model = replace(model, statistics=tuple(statistics))
        yield model
