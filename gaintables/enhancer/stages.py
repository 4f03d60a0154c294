"""The frame loop's stages one by one, for experiments that need the clean signal or other inside values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaintables.enhancer.plan import plan_for
from gaintables.enhancer.signals import as_audio, packed, refuse_bad_samples
from gaintables.enhancer.states import gain_floor
from gaintables.errors import GaintablesError
from gaintables.methods import MethodLike, as_method
from gaintables.runtime import samples
from gaintables.runtime.channel import channels_of
from gaintables.runtime.classic import Classic, decision_directed
from gaintables.runtime.estimator import TINY_POWER
from gaintables.runtime.framing import add_frames, take_frames
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.lookup import look_up_checked
from gaintables.runtime.loop import Loop, estimate
from gaintables.runtime.plan import Plan
from gaintables.runtime.stft import DFT, Batch, transform
from gaintables.runtime.trackers.tracker import FixedTracker


class Spectra(np.ndarray):
    """(frames, bins) that remember what `analyse` set aside: the DC offset, and where the audio was silent.

    Arithmetic and copies keep that knowledge while they keep the shape.
    """

    tags: np.ndarray | None = None

    def __array_finalize__(self, source: Any) -> None:
        self.tags = getattr(source, "tags", None) if np.shape(source) == self.shape else None

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if result.shape == self.shape:
            return super().__array_wrap__(result, context, return_scalar)
        return np.asarray(result)[()]


class Stages:
    """`analyse`, `estimate`, `look_up`, `apply` and `synthesise`, which in that order are `enhance`.

    They take one channel. Arrays are (frames, bins). Spectra are orthonormal, complex for the DFT and real
    for the DCT. A fitted model has no `estimate` or `look_up`.

    Args:
        method: A method or its name, or a table or its name or path.
        rate: The sample rate in Hz.
    """

    def __init__(self, method: MethodLike, rate: float) -> None:
        self.method, self.rate = as_method(method), rate
        self._plan = plan_for(self.method, rate)
        self._stft, self._floor = self._plan.stft, gain_floor(self.method.max_attenuation_db)
        self.hop: int = self._stft.hop
        self.bins: int = self._stft.bins

    def analyse(self, audio: ArrayLike) -> Spectra:
        """Take the STFT, without the DC offset.

        Args:
            audio: One channel, as (samples,).

        Returns:
            The spectrum of each frame that reaches the output. Frame i ends with sample (i + 1) * hop - 1.
        """
        audio = packed(as_audio(audio))
        if audio.ndim != 1:
            raise GaintablesError(f"the stages take one channel as (samples,), not {audio.shape}")
        count = (len(audio) + self._plan.latency) // self.hop
        hops, batch = np.zeros((count, self.hop), np.float32), Batch(self._stft, count)
        encoding = samples.ENCODINGS[audio.dtype]
        if samples.read(audio.view(np.uint8), encoding, 0, 1, hops.ravel()[: len(audio)]):
            refuse_bad_samples(audio)
        take_frames(self._plan, self._plan.initial_state.copy(), hops, batch)
        transform(self._stft, batch, count, True)
        return self._spectra_in(batch)

    def estimate(self, spectra: np.ndarray, noise: ArrayLike | None = None) -> tuple[Floats, Floats, Floats]:
        """The decision-directed ξ, γ and the noise PSD.

        Args:
            spectra: Of the noisy audio.
            noise: A noise PSD to use in place of the tracker's, on the scale of `abs(spectra) ** 2`:
                one number, one for each bin, or (frames, bins).

        Returns:
            ξ and γ as linear ratios, and the noise PSD, each (frames, bins).
        """
        plan, classic, width = self._plan, self._classic(), self._stft.width
        if noise is not None:
            if np.shape(noise) not in ((), (self.bins,), spectra.shape):
                raise GaintablesError(f"noise is a power here, for all bins, each bin or {spectra.shape}")
            psd = np.broadcast_to(noise, spectra.shape)
            if psd.dtype.kind not in "iuf" or not ((psd >= 0) & (psd < np.inf)).all():
                raise GaintablesError("noise must be finite powers, not spectra or dB: use abs(spectra) ** 2")
            known = self._padded(psd + TINY_POWER)
            plan = Plan(self._stft, classic.with_tracker(FixedTracker(self._stft)), linked=1)
        elif plan.needs_noise:
            raise GaintablesError("the fixed tracker needs the noise's PSD: give it as `noise`")
        loop = self._loop_over(spectra, plan)
        if plan.estimator.needs_samples:
            audio = self.synthesise(np.asarray(spectra), len(spectra) * self.hop)
            loop.batch.hops[:, : self.hop] = audio.reshape(-1, self.hop)
        kept_psd, spare_psd = (
            state[width : 2 * width] for state in (loop.states[0, plan.estimator_at :], loop.spare_state)
        )
        results = np.empty((3, len(spectra), width), np.float32)
        for row in range(len(spectra)):
            if noise is not None:
                kept_psd[:] = known[row]
            results[2, row] = kept_psd if estimate(loop, row) else spare_psd
            results[:2, row] = loop.scratch[: 2 * width].reshape(2, width)
        xi, gamma, noise_psd = results[:, :, : self.bins]
        return xi, gamma, noise_psd

    def decision_directed(self, speech_snr: ArrayLike, gamma: ArrayLike) -> NDArray[np.floating]:
        """Take one step of the method's recursion for ξ.

        Args:
            speech_snr: The previous frame's |X̂|²/σ², as linear ratios.
            gamma: This frame's γ, likewise.

        Returns:
            This frame's ξ.
        """
        classic = self._classic()
        return decision_directed(
            np.asarray(speech_snr), np.asarray(gamma), classic.xi_alpha, classic.xi_floor
        )

    def look_up(self, xi: ArrayLike, gamma: ArrayLike) -> Floats:
        """Look up the gain in the method's mask, if it has one, or else in its table.

        Args:
            xi: A priori SNRs, as linear power ratios.
            gamma: A posteriori SNRs, likewise.

        Returns:
            The linear gains, held to the method's `max_attenuation_db`.
        """
        classic = self._classic()
        cells = classic.mask if len(classic.mask) else classic.cells
        return np.clip(look_up_checked(cells, xi, gamma), self._floor, np.inf if self._floor < 1 else 1)

    def apply(self, spectra: np.ndarray, gain: ArrayLike, gamma: ArrayLike, noise: ArrayLike) -> Spectra:
        """Multiply by the gain, and make the method's change of polarity or phase.

        Args:
            spectra: Of the noisy audio.
            gain: Linear gains. This and the next two broadcast to the spectra's shape.
            gamma: The γ from `estimate`, which decides the polarity.
            noise: The noise PSD from `estimate`, which scales the phase compensation.

        Returns:
            The enhanced spectra.
        """
        gain, gamma, noise = (self._padded(np.broadcast_to(a, spectra.shape)) for a in (gain, gamma, noise))
        loop, power = self._loop_over(spectra, self._plan), self._padded(np.abs(spectra) ** 2)
        power[:, self.bins :] = 0
        # `Classic` finds γ and the noise PSD in the second row of its scratch space and of its state.
        scratch, state = np.tile(gamma, 4), np.tile(noise, 2)
        for row, spectrum in enumerate(loop.batch.spectra):
            loop.frame.gain[:], loop.frame.power[:] = gain[row], power[row]
            self._plan.estimator.apply(state[row], loop.frame, scratch[row], spectrum)
        return self._spectra_in(loop.batch)

    def synthesise(self, spectra: np.ndarray, length: int) -> Floats:
        """Invert the STFT. The DC offset that `analyse` set aside comes back at the method's lowest gain.

        Args:
            spectra: From `analyse` or `apply`.
            length: How many samples to return.

        Returns:
            The samples, aligned with those that were analysed.
        """
        lag = len(self._stft.synthesis_window) - self.hop
        count = len(spectra) + -(-lag // self.hop)  # empty frames push the last sums out
        batch, hops = Batch(self._stft, count), np.empty((count, self.hop), np.float32)
        self._fill(batch, spectra)
        batch.tags["first_gain"] = batch.tags["last_gain"] = max(self._floor, self._plan.estimator.min_gain)
        transform(self._stft, batch, len(spectra), False)
        add_frames(self._plan, self._plan.initial_state.copy(), batch, hops)
        return hops.ravel()[lag:][:length]

    def _classic(self) -> Classic:
        if not isinstance(self._plan.estimator, Classic):
            raise GaintablesError(
                "a fitted model has no single ξ, γ or noise estimate: use one of the papers' methods"
            )
        return self._plan.estimator

    def _loop_over(self, spectra: np.ndarray, plan: Plan) -> Loop:
        loop = Loop(plan, plan.initial_state[None].copy(), rows=len(spectra))
        loop.frame.gain_floor = channels_of(loop.states)["gain_floor"] = self._floor
        self._fill(loop.batch, spectra)
        return loop

    def _spectra_in(self, batch: Batch) -> Spectra:
        values = batch.complex_spectra if self._stft.transform == DFT else batch.spectra
        spectra = values[:, : self.bins].view(Spectra)
        spectra.tags = batch.tags
        return spectra

    def _fill(self, batch: Batch, spectra: np.ndarray) -> None:
        count, tags = len(self._checked(spectra)), getattr(spectra, "tags", None)
        self._spectra_in(batch)[:count] = spectra
        if tags is None:
            batch.tags["coverage"][:count] = np.any(spectra, axis=1)
        else:
            batch.tags[:count] = tags

    def _checked(self, values: np.ndarray) -> np.ndarray:
        if np.shape(values)[1:] != (self.bins,):
            raise GaintablesError(f"this method's arrays are (frames, {self.bins}), not {np.shape(values)}")
        return values

    def _padded(self, values: np.ndarray) -> Floats:
        spare = self._stft.width - self.bins
        return np.ascontiguousarray(np.pad(self._checked(values), ((0, 0), (0, spare)), "edge"), np.float32)
