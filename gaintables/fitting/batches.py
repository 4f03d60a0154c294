"""Mixtures cut into excerpts, as the frame loop would show them to a model.

A mixture lasts one to four excerpts. The model's state runs on from each to the next, so slow statistics are
seen to settle, while the gradient stops at an excerpt's start.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from gaintables.enhancer.stages import Stages
from gaintables.enhancer.windows import windows
from gaintables.fitting.mixtures import LABEL_HOP, RATE, Corpus, draw_volume, label
from gaintables.methods import as_method
from gaintables.model import Model

EXCERPT_SECONDS = 2.56
ROUND = 4  # steps, after which every mixture of a batch has ended
_CUTS = (4,), (2, 2), (1, 3), (3, 1), (1, 2, 1), (1, 1, 2)  # of a round into mixtures
_SPEECH_POWER = 0.01  # a frame holds speech if it is within 20 dB of the active level


class Excerpt(NamedTuple):
    """NumPy arrays, or JAX's within a step. In a batch, each has a first axis for the mixture."""

    # By frame.
    spectra: Any  # of the noisy signal
    clean_spectra: Any
    volume: Any  # what the model hears them multiplied by; the loss does not, so quiet speech counts
    starting: Any  # the frame has no past
    is_speech: Any
    # At 16 kHz only: the samples that the frames complete, and their labels.
    clean: Any = np.zeros(0)
    noisy: Any = np.zeros(0)
    pause: Any = np.zeros(0)
    clear: Any = np.zeros(0)


class Batches:
    def __init__(self, model: Model, corpus: Corpus, size: int, seed: int) -> None:
        self.corpus, self.size, self.seed = corpus, size, seed
        self.stages = Stages(replace(as_method(model), offset_time=None), corpus.rate)
        self.hop = hop = self.stages.hop
        self._frames = int(EXCERPT_SECONDS * corpus.rate) // hop
        analysis, synthesis = windows(self.stages.method, hop)
        self._partial = (len(analysis) - 1) // hop  # frames that reach before the start
        self._late = len(synthesis) - hop  # samples that an excerpt's last frames leave unfinished
        self._bins = round(model.frame * min(model.bandwidth, corpus.rate / 2)) + (corpus.rate == RATE)

    def round(self, number: int) -> list[Excerpt]:
        """A batch for each step of a round, which depends only on the seed and the round's number."""
        rng = np.random.default_rng([self.seed, number])
        cuts = (_CUTS[rng.integers(len(_CUTS))] for _ in range(self.size))
        rows = [[excerpt for count in cut for excerpt in self._mixture(rng, count)] for cut in cuts]
        return [Excerpt(*map(np.stack, zip(*batch, strict=True))) for batch in zip(*rows, strict=True)]

    def _mixture(self, rng: Generator, excerpts: int) -> list[Excerpt]:
        hop, frames = self.hop, excerpts * self._frames
        clean, noisy = self.corpus.draw(rng, excerpts * round(EXCERPT_SECONDS * self.corpus.rate))
        spectra = [np.asarray(self.stages.analyse(x))[:frames, : self._bins] for x in (noisy, clean)]
        volume = draw_volume(rng, np.arange(frames) * hop / self.corpus.rate)
        starting = np.arange(frames) <= self._partial
        hop_power = np.square(clean[: frames * hop]).reshape(frames, hop).mean(axis=1)
        overlap = self._partial + 1
        is_speech = np.convolve(hop_power, np.ones(overlap))[:frames] > overlap * _SPEECH_POWER
        by_frame = [np.split(x, excerpts) for x in (*spectra, volume, starting, is_speech)]
        if self.corpus.rate != RATE:
            return [Excerpt(*parts) for parts in zip(*by_frame, strict=True)]

        hops = (self._frames * hop - self._late) // LABEL_HOP
        starts = range(0, frames * hop, self._frames * hop)
        by_sample = [[x[start : start + hops * LABEL_HOP] for start in starts] for x in (clean, noisy)]
        labels = [[x[start // LABEL_HOP :][:hops] for start in starts] for x in label(clean, noisy)]
        return [Excerpt(*parts) for parts in zip(*by_frame, *by_sample, *labels, strict=True)]
