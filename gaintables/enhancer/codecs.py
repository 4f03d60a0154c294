"""16-bit samples as the bytes that packets and pipes carry. Encodings are named as by FFmpeg's -f."""

import io
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Encoding = Literal["s16le", "mulaw", "alaw"]
Bytes = bytes | bytearray | memoryview

# The one-byte encodings, and libsndfile's names for them.
_SUBTYPES = {"mulaw": "ULAW", "alaw": "ALAW", "u8": "PCM_U8"}


def decode(data: Bytes, encoding: str) -> NDArray[np.int16]:
    """The samples in `data`, in a new array. `encoding` is s16le, mulaw, alaw or u8."""
    if encoding == "s16le":
        return np.frombuffer(data, "<i2").astype(np.int16)
    return _values(encoding).take(np.frombuffer(data, np.uint8))


def encode(samples: NDArray[np.int16], encoding: str) -> bytes:
    """The reverse of `decode`."""
    if encoding == "s16le":
        return samples.astype("<i2", copy=False).tobytes()
    return _codes(encoding).take(samples.view(np.uint16)).tobytes()


@cache
def _values(encoding: str) -> NDArray[np.int16]:
    """The int16 that libsndfile reads for each byte."""
    import soundfile

    every_byte = io.BytesIO(bytes(range(256)))
    return soundfile.read(
        every_byte, dtype="int16", samplerate=8000, channels=1, format="RAW", subtype=_SUBTYPES[encoding]
    )[0]


@cache
def _codes(encoding: str) -> NDArray[np.uint8]:
    """The byte that libsndfile writes for each int16, indexed by its bits."""
    import soundfile

    codes, every_sample = io.BytesIO(), np.arange(1 << 16, dtype=np.uint16).view(np.int16)
    soundfile.write(codes, every_sample, 8000, _SUBTYPES[encoding], format="RAW")
    return np.frombuffer(codes.getvalue(), np.uint8)
