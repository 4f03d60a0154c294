"""Enhancing a stream block by block, and a whole signal."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaintables.enhancer.plan import new_stream
from gaintables.enhancer.signals import (
    Audio,
    as_audio,
    as_noise,
    channels_of,
    packed,
    refuse_bad_samples,
)
from gaintables.errors import GaintablesError
from gaintables.methods import as_method
from gaintables.runtime.classic import forget_speech
from gaintables.runtime.framing import clear_framing
from gaintables.runtime.loop import compiled_process
from gaintables.runtime.samples import ENCODINGS

_PRIMING_SECONDS = 0.5  # a fitted model takes this long to know a noise; more repeats make it too sure
_THREADED_SAMPLES = 200_000  # below this, starting threads costs more than it saves


class Enhancer:
    """A real-time stream: n samples in, n out, late by `latency` samples. Use each from one thread at a time.

    `max_attenuation_db` replaces the method's limit; `noise` is a recording of the noise alone, as the first
    estimate; `link_channels` gives all channels one gain, which keeps the stereo image.
    """

    def __init__(
        self,
        rate: float,
        channels: int = 1,
        method: Any = "default",
        *,
        max_attenuation_db: float | None = None,
        noise: ArrayLike | None = None,
        link_channels: bool = False,
    ) -> None:
        self.method = as_method(method)
        if max_attenuation_db is not None:
            self.method = replace(self.method, max_attenuation_db=max_attenuation_db)
        self._stream = stream = new_stream(self.method, rate, channels, link_channels)
        self.rate, self.channels = rate, int(channels)
        self.latency = len(stream.framing.synthesis_window) - 1
        self._expect(np.zeros((0, self.channels), np.float32), np.dtype(np.float32))
        self._kernel = compiled_process()
        if noise is not None:
            self._learn(packed(as_noise(noise, self.channels)))
        self._start = stream.memory.copy(), stream.frames_heard.copy()
        self.reset()

    @property
    def bad_samples(self) -> int:
        """How many samples were NaN, infinite or beyond 1e12, and so were read as zero."""
        return self._stream.bad_samples

    @property
    def speech_probability(self) -> float:
        """From 0 to 1: the mean over the channels and frames of the last block that completed a frame."""
        return self._stream.speech_probability

    def process(self, block: Any, out: Audio | None = None) -> Audio:
        """The next samples, in the shape and type of `block`. `out`, which may be `block`, receives them."""
        # A block like the last one goes straight to the kernel: the full checks would double a call's cost.
        dtype, shape = self._dtype, self._shape
        if type(block) is np.ndarray and block.dtype == dtype and block.shape == shape:
            target = np.empty(shape, dtype) if out is None else out
            fits = type(target) is np.ndarray and target.dtype == dtype and target.shape == shape
            plain = fits and target.flags.carray and block.flags.c_contiguous
            if plain and self._kernel(self._stream, block, target, shape[0], self.channels, self._encoding):
                return target

        block = as_audio(block, "a block")
        if channels_of(block) != self.channels:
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
        silence = 128 if self._dtype == np.uint8 else 0
        return self.process(np.full((self.latency, *self._shape[1:]), silence, self._given_dtype))

    def reset(self) -> None:
        """Start anew, from the `noise` recording if there was one."""
        stream = self._stream
        stream.memory[:], stream.frames_heard[:] = self._start
        stream.bad_samples = stream.speech_probability = 0
        self._break_off()
        self.process(np.zeros((0, self.channels) if self.channels > 1 else 0, np.float32))

    def _expect(self, block: Audio, given_dtype: np.dtype[Any]) -> None:
        self._shape, self._dtype, self._given_dtype = block.shape, block.dtype, given_dtype
        self._encoding = ENCODINGS[block.dtype]

    def _run(self, block: Audio, out: Audio) -> bool:
        return self._kernel(self._stream, block, out, len(block), self.channels, self._encoding)

    def _part(self, columns: slice) -> "Enhancer":
        """A stream for some of the channels, from the same start."""
        part = Enhancer(self.rate, columns.stop - columns.start, self.method)
        part._stream.memory[:-1], part._stream.frames_heard[:] = (state[columns] for state in self._start)
        return part

    def _run_columns(self, audio: Audio, late: Audio, columns: slice) -> None:
        """Enhance some channels of a whole signal where they lie, and flush."""
        self.process(audio[:0, columns])
        source, target = (array.ravel()[columns.start :] for array in (audio, late))
        self._kernel(self._stream, source, target, *audio.shape, self._encoding)
        late[len(audio) :, columns] = self.flush()

    def _break_off(self) -> None:
        """Forget the audio in the buffers, and keep what was learnt from it."""
        clear_framing(self._stream.framing)
        self._stream.pending = 0

    def _learn(self, noise: Audio) -> None:
        stream, classic = self._stream, self._stream.classic
        startup_frames = classic.startup_frames
        classic.startup_frames = math.inf  # the estimate is then the mean of all its frames
        while True:
            self._break_off()
            self.process(noise)
            heard = stream.frames_heard.max() * self.method.hop
            if not heard:
                least = math.ceil(1000 * (self.method.frame + self.method.hop))
                raise GaintablesError(f"noise must hold at least {least} ms that is not digital silence")
            if not stream.is_fitted or heard >= _PRIMING_SECONDS:
                break
        classic.startup_frames = startup_frames
        if not stream.is_fitted:
            stream.frames_heard[stream.frames_heard > 0] = startup_frames
            forget_speech(stream.memory)


def enhance(
    audio: ArrayLike,
    rate: float,
    method: Any = "default",
    *,
    max_attenuation_db: float | None = None,
    noise: ArrayLike | None = None,
    link_channels: bool = False,
) -> Audio:
    """`audio`, (samples,) or (samples, channels), with less noise: same shape and type, and time-aligned.

    This is an `Enhancer` with its delay removed. Long signals' channels are spread over the cores.
    """
    audio = as_audio(audio)
    channels = channels_of(audio)
    source = packed(audio).reshape(-1, channels)
    threads = 1
    if channels > 1 and not link_channels and audio.size >= _THREADED_SAMPLES:
        from loky import cpu_count

        threads = min(channels, cpu_count())
    groups = [slice(channels * i // threads, channels * (i + 1) // threads) for i in range(threads)]

    whole = Enhancer(
        rate,
        channels,
        method,
        max_attenuation_db=max_attenuation_db,
        noise=noise,
        link_channels=link_channels,
    )
    streams = [whole] if threads == 1 else list(map(whole._part, groups))
    latency = whole.latency
    late = np.empty((len(audio) + latency, channels), source.dtype)

    if threads == 1:
        streams[0]._run_columns(source, late, groups[0])
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda stream, group: stream._run_columns(source, late, group), streams, groups))
    if any(stream.bad_samples for stream in streams):
        refuse_bad_samples(audio)
    return late[latency:].reshape(audio.shape).astype(audio.dtype, copy=False)
