"""The frame loop's stages one by one, for experiments that need the clean signal or other inside values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaintables.enhancer.plan import new_stream
from gaintables.enhancer.signals import as_audio, packed, refuse_bad_samples
from gaintables.errors import GaintablesError
from gaintables.methods import as_method
from gaintables.runtime import classic, framing, samples, shaping
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.lookup import look_up_checked
from gaintables.runtime.loop import Stream

Spectra = NDArray[Any]


class Stages:
    """analyse, estimate, look_up, apply and synthesise, which in that order are `enhance`.

    They take one channel. Arrays are (frames, bins); spectra are orthonormal, complex for the DFT and real
    for the DCT. The method's DC offset is removed by `analyse` and not restored.
    """

    def __init__(self, method: Any, rate: float) -> None:
        self.method, self.rate = as_method(method), rate
        self._stream = self._new_stream(1)
        self._framing = self._stream.framing
        self.hop, self.bins = self._framing.hop, self._framing.bins

    def analyse(self, audio: ArrayLike) -> Spectra:
        """Frame i ends with sample (i + 1) * hop - 1. Every frame that reaches the output is there."""
        audio = packed(as_audio(audio))
        if audio.ndim != 1:
            raise GaintablesError(f"the stages take one channel as (samples,), not {audio.shape}")
        count = (len(audio) + len(self._framing.synthesis_window) - 1) // self.hop
        frames = self._new_stream(count).framing
        new = frames.signal[0, len(frames.analysis_window) :][: len(audio)]
        if samples.read(audio.view(np.uint8), samples.ENCODINGS[audio.dtype], 0, 1, new):
            refuse_bad_samples(audio)
        framing.analyse(frames, count)
        return self._spectra_of(frames)[:count]

    def estimate(self, spectra: Spectra, noise: ArrayLike | None = None) -> tuple[Floats, Floats, Floats]:
        """ξ, γ and the noise power, which is tracked unless `noise` gives it."""
        stream, estimator = self._stream, self._classic()
        powers = self._padded(np.abs(spectra) ** 2 + shaping.TINY_POWER)
        if noise is not None and np.shape(noise) not in ((), (self.bins,), spectra.shape):
            raise GaintablesError(f"noise is a power here, for all bins, each bin or {spectra.shape}")
        known = (
            None
            if noise is None
            else self._padded(np.broadcast_to(noise, spectra.shape) + shaping.TINY_POWER)
        )
        xi, gamma, tracked = np.empty((3, *powers.shape), np.float32)
        # As in the loop, nothing is learnt from a frame that overlaps an end or a silent frame.
        reach = (len(self._framing.analysis_window) - 1) // self.hop
        silent = np.concatenate([[True], ~spectra.any(axis=1), [True]])
        partial = np.convolve(silent, np.ones(2 * reach + 1))[reach + 1 :]
        kept, heard = stream.memory[0].copy(), 0
        for frame, power in enumerate(powers):
            memory = kept.copy() if partial[frame] else kept
            if known is None:
                classic.track_noise(estimator, memory, np.float32(heard), power)
            else:
                memory[: len(power)] = known[frame]
            classic.estimate_gain(estimator, memory, power, stream.gain)
            xi[frame], gamma[frame], tracked[frame] = estimator.xi, estimator.gamma, memory[: len(power)]
            heard += not partial[frame]
        return xi[:, : self.bins], gamma[:, : self.bins], tracked[:, : self.bins]

    def look_up(self, xi: ArrayLike, gamma: ArrayLike) -> Floats:
        """The gain of the method's mask, if it has one, or its table, held to its floor."""
        estimator = self._classic()
        cells = estimator.cells if self.method.mask is None else estimator.mask
        return np.maximum(look_up_checked(cells, xi, gamma), estimator.gain_floor)

    def apply(self, spectra: Spectra, gain: ArrayLike, gamma: ArrayLike, noise: ArrayLike) -> Spectra:
        """The spectra times the gain, with the method's change of polarity or phase."""
        gain, gamma, noise = (self._padded(np.broadcast_to(a, spectra.shape)) for a in (gain, gamma, noise))
        frames = self._holding(spectra)
        for row in range(len(spectra)):
            if self.method.polarity:
                shaping.flip_polarity(gain[row], gamma[row])
            if self.method.phase_compensation:
                shaping.compensate_phase(frames, row, noise[row], np.float32(self.method.phase_compensation))
            shaping.apply_gain(frames, row, gain[row])
        return self._spectra_of(frames)

    def synthesise(self, spectra: Spectra, length: int) -> Floats:
        """The first `length` samples, aligned with those that were analysed."""
        frames = self._holding(spectra)
        framing.synthesise(frames, len(spectra))
        return frames.output[0, len(frames.analysis_window) :][:length]

    def _new_stream(self, frames: int) -> Stream:
        return new_stream(self.method, self.rate, 1, batch=frames)

    def _classic(self) -> classic.Classic:
        if self._stream.is_fitted:
            raise GaintablesError(
                "a fitted model has no single ξ, γ or noise estimate: use one of the papers' methods"
            )
        return self._stream.classic

    def _spectra_of(self, frames: framing.Framing) -> Spectra:
        return (frames.complex_spectra if frames.transform == framing.DFT else frames.spectra)[:, : self.bins]

    def _holding(self, spectra: Spectra) -> framing.Framing:
        frames = self._new_stream(len(self._checked(spectra))).framing
        self._spectra_of(frames)[: len(spectra)] = spectra
        return frames

    def _checked(self, values: NDArray[Any]) -> NDArray[Any]:
        if np.shape(values)[1:] != (self.bins,):
            raise GaintablesError(f"this method's arrays are (frames, {self.bins}), not {np.shape(values)}")
        return values

    def _padded(self, values: NDArray[Any]) -> Floats:
        spare = len(self._stream.gain) - self.bins
        return np.ascontiguousarray(np.pad(self._checked(values), ((0, 0), (0, spare)), "edge"), np.float32)
