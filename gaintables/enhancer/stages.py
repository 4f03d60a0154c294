"""The frame loop's stages one by one, for experiments that need the clean signal or other inside values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaintables.enhancer.plan import plan_for
from gaintables.enhancer.signals import as_audio, packed, refuse_bad_samples
from gaintables.enhancer.states import gain_floor
from gaintables.errors import GaintablesError
from gaintables.methods import MethodLike, as_method
from gaintables.runtime import samples, stages
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import HEADER_WORDS, channels_of
from gaintables.runtime.classic import Classic, decision_directed
from gaintables.runtime.estimator import TINY_POWER
from gaintables.runtime.framing import newest_hop
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.lookup import look_up_checked
from gaintables.runtime.loop import Loop, estimate
from gaintables.runtime.plan import Plan
from gaintables.runtime.stft import DFT
from gaintables.runtime.trackers.tracker import FixedTracker


class Spectra(np.ndarray):
    """(frames, bins) that remember what `analyse` set aside: the DC offset, and where the audio was silent.

    Arithmetic and copies keep that knowledge while they keep the shape.
    """

    headers: Floats | None = None  # the channel's record at each frame

    def __array_finalize__(self, source: Any) -> None:
        self.headers = getattr(source, "headers", None) if np.shape(source) == self.shape else None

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
        """The STFT of (samples,) without their DC offset, for every frame that reaches the output.

        Frame i ends with sample (i + 1) * hop - 1.
        """
        audio = packed(as_audio(audio))
        if audio.ndim != 1:
            raise GaintablesError(f"the stages take one channel as (samples,), not {audio.shape}")
        count = (len(audio) + self._plan.latency) // self.hop
        hops, headers = np.zeros((count, self.hop), np.float32), aligned_zeros(count, HEADER_WORDS)
        encoding = samples.ENCODINGS[audio.dtype]
        if samples.read(audio.view(np.uint8), encoding, 0, 1, hops.ravel()[: len(audio)]):
            refuse_bad_samples(audio)
        rows = aligned_zeros(count, self._stft.spectrum_size)
        stages.analyse(self._new_loop(self._plan), hops, rows, headers)
        return self._as_spectra(rows, headers)

    def estimate(
        self, spectra: NDArray[Any], noise: ArrayLike | None = None
    ) -> tuple[Floats, Floats, Floats]:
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
            known = self._padded(np.broadcast_to(noise, spectra.shape) + TINY_POWER)
            plan = Plan(self._stft, classic.with_tracker(FixedTracker(self._stft)), linked=1)
        elif plan.needs_noise:
            raise GaintablesError("the fixed tracker needs the noise's PSD: give it as `noise`")
        if needs_samples := plan.estimator.needs_samples:
            hops = self.synthesise(np.asarray(spectra), len(spectra) * self.hop).reshape(-1, self.hop)
        loop, rows = self._new_loop(plan), self._as_rows(spectra)
        channel, coverages = channels_of(loop.states), channels_of(self._headers_of(spectra))["coverage"]
        kept_psd, spare_psd = (
            state[width : 2 * width] for state in (loop.states[0, plan.estimator_at :], loop.spare_state)
        )
        results = np.empty((3, len(spectra), width), np.float32)
        for row in range(len(spectra)):
            if noise is not None:
                kept_psd[:] = known[row]
            if needs_samples:
                newest_hop.py_func(plan, loop.states[0])[:] = hops[row]
            loop.spectra[0], channel["coverage"] = rows[row], coverages[row]
            results[2, row] = kept_psd if estimate(loop, 0) else spare_psd
            results[:2, row] = loop.scratch[: 2 * width].reshape(2, width)
        xi, gamma, noise_psd = results[:, :, : self.bins]
        return xi, gamma, noise_psd

    def decision_directed(self, speech_snr: ArrayLike, gamma: ArrayLike) -> NDArray[np.floating]:
        """ξ by the method's rule, from the previous frame's |X̂|²/σ² and this frame's γ."""
        classic = self._classic()
        return decision_directed(
            np.asarray(speech_snr), np.asarray(gamma), classic.xi_alpha, classic.xi_floor
        )

    def look_up(self, xi: ArrayLike, gamma: ArrayLike) -> Floats:
        """The gain of the method's mask, if it has one, or of its table, held to `max_attenuation_db`."""
        classic = self._classic()
        cells = classic.mask if len(classic.mask) else classic.cells
        return np.clip(look_up_checked(cells, xi, gamma), self._floor, np.inf if self._floor < 1 else 1)

    def apply(self, spectra: NDArray[Any], gain: ArrayLike, gamma: ArrayLike, noise: ArrayLike) -> Spectra:
        """The spectra times the gain, with the method's change of polarity or phase."""
        gain, gamma, noise = (self._padded(np.broadcast_to(a, spectra.shape)) for a in (gain, gamma, noise))
        rows, frame = self._as_rows(spectra), self._new_loop(self._plan).frame
        power = np.pad(np.abs(np.asarray(spectra)) ** 2, ((0, 0), (0, self._stft.width - self.bins)))
        # `Classic` finds γ and the noise PSD in the second row of its scratch space and of its state.
        scratch, state = np.tile(gamma, 4), np.tile(noise, 2)
        for row, parts in enumerate(zip(*self._stft.parts_of(rows), strict=True)):
            frame.gain[:], frame.power[:] = gain[row], power[row]
            self._plan.estimator.apply(state[row], frame, scratch[row], *parts)
        return self._as_spectra(rows, getattr(spectra, "headers", None))

    def synthesise(self, spectra: NDArray[Any], length: int) -> Floats:
        """The first `length` samples, aligned with those that were analysed.

        As in `enhance`, the DC offset that `analyse` set aside comes back at the method's lowest gain.
        """
        lag = len(self._stft.synthesis_window) - self.hop
        # Empty frames push the last sums out.
        rows, headers = (
            np.pad(each, ((0, -(-lag // self.hop)), (0, 0)))
            for each in (self._as_rows(spectra), self._headers_of(spectra))
        )
        hops = np.empty((len(rows), self.hop), np.float32)
        offset_gain = np.float32(max(self._floor, self._plan.estimator.min_gain))
        stages.synthesise(self._new_loop(self._plan), rows, headers, offset_gain, hops)
        return hops.ravel()[lag:][:length]

    def _classic(self) -> Classic:
        if not isinstance(self._plan.estimator, Classic):
            raise GaintablesError(
                "a fitted model has no single ξ, γ or noise estimate: use one of the papers' methods"
            )
        return self._plan.estimator

    def _new_loop(self, plan: Plan) -> Loop:
        loop = Loop(plan, plan.initial_state[None].copy())
        loop.frame.gain_floor = channels_of(loop.states)["gain_floor"] = self._floor
        return loop

    def _as_spectra(self, rows: Floats, headers: Floats | None) -> Spectra:
        real, imag = (part[:, : self.bins] for part in self._stft.parts_of(rows))
        spectra = real.astype(np.complex64 if self._stft.transform == DFT else np.float32).view(Spectra)
        if self._stft.transform == DFT:
            spectra.imag = imag
        spectra.headers = headers
        return spectra

    def _as_rows(self, spectra: NDArray[Any]) -> Floats:
        rows = aligned_zeros(len(self._checked(spectra)), self._stft.spectrum_size)
        real, imag = self._stft.parts_of(rows)
        real[:, : self.bins] = np.real(spectra)
        if self._stft.transform == DFT:
            imag[:, : self.bins] = np.imag(spectra)
        return rows

    def _headers_of(self, spectra: NDArray[Any]) -> Floats:
        """Spectra from elsewhere have no offset, and each of their frames is whole unless it is zero."""
        if (headers := getattr(spectra, "headers", None)) is None:
            headers = aligned_zeros(len(spectra), HEADER_WORDS)
            channels_of(headers)["coverage"] = np.any(spectra, axis=1)
        return headers

    def _checked(self, values: NDArray[Any]) -> NDArray[Any]:
        if np.shape(values)[1:] != (self.bins,):
            raise GaintablesError(f"this method's arrays are (frames, {self.bins}), not {np.shape(values)}")
        return values

    def _padded(self, values: NDArray[Any]) -> Floats:
        spare = self._stft.width - self.bins
        return np.ascontiguousarray(np.pad(self._checked(values), ((0, 0), (0, spare)), "edge"), np.float32)
