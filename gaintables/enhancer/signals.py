"""What counts as audio in an array, and the errors for what does not."""

from array import array as TypedArray
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaintables.enhancer.plan import MAX_CHANNELS
from gaintables.errors import GaintablesError
from gaintables.runtime.samples import DTYPES, ENCODINGS, LARGEST_SAMPLE

Audio = NDArray[Any]


def as_samples(audio: ArrayLike, name: str) -> Audio:
    """`audio` as an array of a supported type, uncopied if it is one."""
    try:
        array = np.asarray(audio)
    except ValueError:
        raise GaintablesError(f"{name} must have the same number of channels in every row") from None
    # NumPy reads any buffer of bytes as uint8, which turns 16-bit samples into full-scale noise.
    part = audio[0] if isinstance(audio, list | tuple) and audio else audio
    is_typed = hasattr(part, "__array__") or isinstance(part, list | tuple | TypedArray)
    if isinstance(part, bytes) or (array.dtype == np.uint8 and not is_typed):
        raise GaintablesError(
            f"{name} is bytes, whose sample type is unknown: convert it with np.frombuffer, "
            "or give it to `process_packet` with its encoding"
        )
    if array.dtype.kind == "i" and not isinstance(audio, np.ndarray) and array.dtype.itemsize == 8:
        array = array.astype(np.float64)  # Python's integers have no full scale
    if array.dtype.newbyteorder("=") not in ENCODINGS:
        raise GaintablesError(
            f"{name} must be real samples of type {', '.join(map(str, ENCODINGS))}, not {array.dtype}: "
            "convert it with astype"
        )
    return array


def as_audio(audio: ArrayLike, name: str = "audio") -> Audio:
    """`as_samples`, for (samples,) or (samples, channels)."""
    array = as_samples(audio, name)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise GaintablesError(f"{name} must be (samples,) or (samples, channels), not {array.shape}")
    if channel_count(array) > MAX_CHANNELS:
        raise GaintablesError(
            f"{name} has shape {array.shape}, which is over {MAX_CHANNELS} channels: "
            "if that is (channels, samples), transpose it"
        )
    return array


def channel_count(audio: Audio) -> int:
    return audio.shape[1] if audio.ndim == 2 else 1


def silence(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Audio:
    return np.full(shape, 128 if dtype == np.uint8 else 0, dtype)


def packed(audio: Audio) -> Audio:
    """The same samples as the runtime reads them: contiguous, in the machine's byte order."""
    dtype = DTYPES[ENCODINGS[audio.dtype.newbyteorder("=")]]
    return np.require(audio, dtype, ["C", "A"]).view(dtype)  # the runtime knows a dtype by its identity


def first_bad_sample(audio: Audio) -> tuple[int, int] | None:
    """The sample and channel of the first value that is NaN, infinite or beyond 1e12."""
    with np.errstate(over="ignore"):
        bad = ~(np.abs(audio.astype(np.float32)) <= np.float32(LARGEST_SAMPLE))
    return divmod(int(bad.argmax()), channel_count(audio)) if bad.any() else None


def refuse_bad_samples(audio: Audio, name: str = "audio") -> None:
    if place := first_bad_sample(audio):
        sample, channel = place
        raise GaintablesError(
            f"{name} holds {audio.reshape(len(audio), -1)[place]} at sample {sample} of channel {channel}: "
            f"samples must be finite and within ±{LARGEST_SAMPLE:g}, so repair or cut that part"
        )


def as_noise(noise: ArrayLike, channels: int) -> Audio:
    """A recording of the noise as (samples, channels). A mono one is used for every channel."""
    noise = as_audio(noise, "noise")
    if channel_count(noise) not in (1, channels):
        raise GaintablesError(
            f"noise has {channel_count(noise)} channels: give it 1, or {channels} like the audio"
        )
    refuse_bad_samples(noise, "noise")
    return np.broadcast_to(noise.reshape(-1, channel_count(noise)), (len(noise), channels))
