"""Enhancing a stream block by block, and a whole signal."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaintables.enhancer.plan import MAX_CHANNELS, gain_floor, plan_for
from gaintables.enhancer.priming import starting_states
from gaintables.enhancer.signals import Audio, as_audio, channel_count, packed, refuse_bad_samples, silence
from gaintables.errors import GaintablesError
from gaintables.methods import Method, MethodLike, as_method
from gaintables.runtime.channel import channels_of
from gaintables.runtime.loop import Loop, compiled_process
from gaintables.runtime.samples import ENCODINGS

_THREADED_SAMPLES = 200_000  # below this, starting threads costs more than it saves


class Enhancer:
    """A real-time stream: n samples in, n out, late by `latency` samples. Use each from one thread at a time.

    Args:
        rate: The sample rate in Hz.
        channels: How many channels each block has.
        method: A method or its name, or a table or model, or its name or path.
        max_attenuation_db: The most that is removed, in dB, in place of the method's own limit.
        noise: A recording of the noise alone, at the audio's rate and level, as the first estimate.
        link_channels: Give all channels one gain, which keeps the stereo image.
    """

    def __init__(
        self,
        rate: float,
        channels: int = 1,
        method: MethodLike = "default",
        *,
        max_attenuation_db: float | None = None,
        noise: ArrayLike | None = None,
        link_channels: bool = False,
    ) -> None:
        if not (isinstance(channels, int | np.integer) and 1 <= channels <= MAX_CHANNELS):
            raise GaintablesError(f"there must be 1 to {MAX_CHANNELS} channels, not {channels!r}")
        self.rate, self.method = rate, as_method(method)
        self.channels: int = int(channels)
        plan = plan_for(self.method, rate, self.channels if link_channels else 1)
        if max_attenuation_db is not None:
            self.method = replace(self.method, max_attenuation_db=max_attenuation_db)
        self.latency: int = plan.latency
        self._kernel = compiled_process()
        floor = gain_floor(self.method.max_attenuation_db)
        self._start = starting_states(plan, self.channels, floor, noise)
        self._loop = Loop(plan, starting_states(plan, self.channels, floor))
        self._channels = channels_of(self._loop.states)
        self.reset()

    @property
    def bad_samples(self) -> int:
        """How many samples were NaN, infinite or beyond 1e12, and so were read as zero."""
        return int(self._channels["bad_samples"].sum())

    @property
    def speech_probability(self) -> float:
        """From 0 to 1: the mean over the channels and frames of the last block that completed a frame."""
        return float(self._channels["speech_probability"][:: self._loop.plan.linked].mean())

    def process(self, block: ArrayLike, out: Audio | None = None) -> Audio:
        """Enhance the next block.

        Args:
            block: (samples,) or (samples, channels), of any length.
            out: An array like `block`, which it may be, that receives the result.

        Returns:
            As many samples as came in, in the same shape and type.
        """
        # A block like the last one goes straight to the kernel: the full checks would double a call's cost.
        dtype, shape = self._dtype, self._shape
        if type(block) is np.ndarray and block.dtype == dtype and block.shape == shape:
            target = np.empty(shape, dtype) if out is None else out
            fits = type(target) is np.ndarray and target.dtype == dtype and target.shape == shape
            plain = fits and target.flags.carray and block.flags.c_contiguous
            if plain and self._kernel(self._loop, block, target, self._encoding, shape[0], self.channels, 1):
                return target

        block = as_audio(block, "a block")
        if channel_count(block) != self.channels:
            raise GaintablesError(
                f"this stream takes blocks of (samples, {self.channels}), not {block.shape}: "
                "transpose the block, or set `channels`"
            )
        if out is None:
            out = np.empty(block.shape, block.dtype)
        elif not (isinstance(out, np.ndarray) and (out.shape, out.dtype) == (block.shape, block.dtype)):
            raise GaintablesError(f"`out` must be an array like the block: {block.shape} of {block.dtype}")
        elif not out.flags.writeable:
            raise GaintablesError("`out` is read-only")
        source = packed(block)
        self._expect(source, block.dtype)
        if not (out.flags.carray and out.dtype.isnative and self._run(source, out)):
            self._run(source, result := np.empty_like(source))
            out[...] = result
        return out

    def flush(self) -> Audio:
        """The last `latency` samples, pushed out by silence, in the type of the last block."""
        return self.process(silence((self.latency, *self._shape[1:]), self._given_dtype))

    def reset(self) -> None:
        """Start anew, from the `noise` recording if there was one."""
        self._loop.states[:] = self._start
        empty = np.zeros((0, self.channels) if self.channels > 1 else 0, np.float32)
        self._expect(empty, empty.dtype)

    def _expect(self, block: Audio, given_dtype: np.dtype[Any]) -> None:
        self._shape, self._dtype, self._given_dtype = block.shape, block.dtype, given_dtype
        self._encoding = ENCODINGS[block.dtype]

    def _run(self, block: Audio, out: Audio) -> bool:
        return self._kernel(self._loop, block, out, self._encoding, len(block), self.channels, 1)


def enhance(
    audio: ArrayLike,
    rate: float,
    method: MethodLike = "default",
    *,
    max_attenuation_db: float | None = None,
    noise: ArrayLike | None = None,
    link_channels: bool = False,
) -> Audio:
    """Reduce the noise in a whole signal. This is an `Enhancer` with its delay removed.

    Args:
        audio: (samples,) or (samples, channels). A long signal's channels are spread over the cores.
        rate: The sample rate in Hz.
        method: A method or its name, or a table or model, or its name or path.
        max_attenuation_db: The most that is removed, in dB, in place of the method's own limit.
        noise: A recording of the noise alone, at the audio's rate and level, as the first estimate.
        link_channels: Give all channels one gain, which keeps the stereo image.

    Returns:
        The enhanced audio, in the same shape and type, and aligned to the sample.
    """
    audio = as_audio(audio)
    channels = channel_count(audio)
    chosen: Method = as_method(method)
    plan = plan_for(chosen, rate, channels if link_channels else 1)
    if max_attenuation_db is not None:
        chosen = replace(chosen, max_attenuation_db=max_attenuation_db)
    states = starting_states(plan, channels, gain_floor(chosen.max_attenuation_db), noise)

    source, kernel = packed(audio).reshape(-1, channels), compiled_process()
    late = np.empty((len(audio) + plan.latency, channels), source.dtype)
    tail = late[len(audio) :]
    tail[:] = silence(tail.shape, tail.dtype)

    def run(first: int, end: int) -> None:
        """Enhance some of the channels where they lie."""
        loop = Loop(plan, states[first:end])
        for block, out in (source, late), (tail, tail):
            kernel(loop, block.ravel()[first:], out.ravel()[first:], ENCODINGS[out.dtype], *block.shape, 1)

    if channels > 1 and not link_channels and audio.size >= _THREADED_SAMPLES:
        from loky import cpu_count

        threads = min(channels, cpu_count())
        edges = [channels * i // threads for i in range(threads + 1)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(run, edges[:-1], edges[1:]))
    else:
        run(0, channels)
    if channels_of(states)["bad_samples"].any():
        refuse_bad_samples(audio)
    return late[plan.latency :].reshape(audio.shape).astype(audio.dtype, copy=False)
