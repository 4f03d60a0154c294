"""Enhancing a stream block by block, and a whole signal."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gaintables.enhancer import codecs
from gaintables.enhancer.blocks import decode_packet, run_block, silence_like_last
from gaintables.enhancer.plan import MAX_CHANNELS, plan_for
from gaintables.enhancer.signals import Audio, as_audio, channel_count, packed, refuse_bad_samples, silence
from gaintables.enhancer.states import set_limit, starting_states
from gaintables.errors import GaintablesError
from gaintables.methods import Method, MethodLike, as_method
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import channels_of
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.loop import Loop, compiled_process
from gaintables.runtime.plan import Plan
from gaintables.runtime.samples import FLOAT32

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

    # Slots make a misspelt setting an error.
    __slots__ = (
        "__weakref__",
        "_address",
        "_channels",
        "_kernel",
        "_leaders",
        "_loop",
        "_method",
        "_rate",
        "_start",
    )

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
        chosen = as_method(method)
        plan = plan_for(chosen, rate, int(channels) if link_channels else 1)
        limit_db = chosen.max_attenuation_db if max_attenuation_db is None else max_attenuation_db
        self._begin(chosen, rate, plan, starting_states(plan, channels, limit_db, noise))

    def _begin(self, method: Method, rate: float, plan: Plan, start: Floats) -> None:
        states = aligned_zeros(*start.shape)
        states[:] = start
        self._method, self._rate, self._start, self._loop = method, rate, start, Loop(plan, states)
        self._kernel, self._address = compiled_process(), self._loop.address
        self._channels = channels_of(states)
        self._leaders = self._channels[:: plan.linked]

    @property
    def rate(self) -> float:
        """The sample rate in Hz."""
        return self._rate

    @property
    def channels(self) -> int:
        return len(self._channels)

    @property
    def method(self) -> Method:
        return replace(self._method, max_attenuation_db=self.max_attenuation_db)

    @property
    def latency(self) -> int:
        """How many samples the output is late by."""
        return self._loop.plan.latency

    @property
    def max_attenuation_db(self) -> float:
        """The most that is removed, in dB. Set it at any time: it fades within 50 ms, and 0 is a bypass."""
        return self._channels["max_attenuation_db"].item(0)

    @max_attenuation_db.setter
    def max_attenuation_db(self, limit_db: float) -> None:
        set_limit(self._channels, limit_db)

    @property
    def bad_samples(self) -> int:
        """How many samples were NaN, infinite or beyond 1e12, and so were read as zero."""
        return sum(self._channels["bad_samples"].tolist())

    @property
    def speech_probability(self) -> float:
        """From 0 to 1: the mean over the channels and frames of the last block that completed a frame."""
        return sum(self._leaders["speech_probability"].tolist()) / len(self._leaders)

    @property
    def speaking(self) -> bool:
        """Whether any channel held speech in the last 0.4 s, so that pauses between words do not end it."""
        return any(self._leaders["hangover"].tolist())

    def process(self, block: ArrayLike, out: Audio | None = None) -> Audio:
        """Enhance the next block.

        Args:
            block: (samples,) or (samples, channels), of any length.
            out: An array like `block`, which it may be, that receives the result.

        Returns:
            As many samples as came in, in the same shape and type.
        """
        if out is None and type(block) is np.ndarray:
            out = np.empty(block.shape, block.dtype)
        # The kernel takes well-formed arrays at once: the checks below would double a short block's cost.
        if self._kernel(self._address, block, out):
            return out  # type: ignore[return-value]

        block = as_audio(block, "a block")
        if channel_count(block) != self.channels:
            raise GaintablesError(
                f"this stream takes blocks of (samples, {self.channels}), not {block.shape}: "
                "transpose the block, or set `channels`"
            )
        return run_block(self._loop, block, out)

    def process_packet(self, packet: codecs.Bytes, encoding: codecs.Encoding) -> bytes:
        """Enhance the next block, given as bytes.

        Args:
            packet: Whole samples, with the channels interleaved.
            encoding: "s16le" for 16-bit PCM, or "mulaw" or "alaw" for G.711.

        Returns:
            As many bytes, in the same encoding.
        """
        block = decode_packet(packet, encoding, len(self._channels))
        return codecs.encode(self.process(block, block), encoding)

    def flush(self) -> Audio:
        """The last `latency` samples, pushed out by silence, in the type of the last block."""
        return self.process(silence_like_last(self._loop, (self.latency, self.channels)[: self._loop.ndim]))

    def reset(self) -> None:
        """Start anew, from the `noise` recording if there was one, at the present `max_attenuation_db`."""
        loop, limit_db = self._loop, self.max_attenuation_db
        loop.states[:] = self._start
        self.max_attenuation_db = limit_db
        loop.encoding, loop.ndim, loop.is_swapped = FLOAT32, min(self.channels, 2), False

    def __copy__(self) -> Self:
        """A stream that goes on from the same point, and shares nothing that changes."""
        twin, loop = object.__new__(type(self)), self._loop
        twin._begin(self._method, self._rate, loop.plan, self._start)
        twin._loop.states[:] = loop.states
        twin._loop.encoding, twin._loop.ndim, twin._loop.is_swapped = (
            loop.encoding,
            loop.ndim,
            loop.is_swapped,
        )
        return twin

    def __deepcopy__(self, _: Any) -> Self:
        return self.__copy__()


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
    method = as_method(method)
    plan = plan_for(method, rate, channels if link_channels else 1)
    limit_db = method.max_attenuation_db if max_attenuation_db is None else max_attenuation_db
    states = starting_states(plan, channels, limit_db, noise)

    source, kernel = packed(audio).reshape(-1, channels), compiled_process()
    late = np.empty((len(audio) + plan.latency, channels), source.dtype)
    tail = late[len(audio) :]
    tail[:] = silence(tail.shape, tail.dtype)

    def run(first: int, end: int) -> None:
        """Enhance some of the channels where they lie."""
        loop = Loop(plan, states, range(first, end))
        kernel(loop.address, source, late[: len(audio)])
        kernel(loop.address, tail, tail)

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
