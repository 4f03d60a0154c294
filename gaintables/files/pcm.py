"""Uncompressed samples as bytes, in WAV files and in pipes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaintables.enhancer import codecs
from gaintables.errors import GaintablesError
from gaintables.files.formats import BITS, FLOATS, as_float, for_encoding
from gaintables.files.source import Blocks, Source


class Layout(NamedTuple):
    raw_name: str  # as in ffmpeg's -f
    wav_tag: int
    width: int  # bytes


LAYOUTS = {
    "PCM_U8": Layout("u8", 1, 1),
    "PCM_16": Layout("s16le", 1, 2),
    "PCM_24": Layout("s24le", 1, 3),
    "PCM_32": Layout("s32le", 1, 4),
    "FLOAT": Layout("f32le", 3, 4),
    "DOUBLE": Layout("f64le", 3, 8),
    "ALAW": Layout("alaw", 6, 1),
    "ULAW": Layout("mulaw", 7, 1),
}
WAV_EXTENSIBLE = 0xFFFE  # the tag of a format chunk that goes on to name its speakers
_BY_RAW_NAME = {layout.raw_name: encoding for encoding, layout in LAYOUTS.items()}


@dataclass(frozen=True)
class Raw:
    """Headerless samples.

    Args:
        format: The encoding, named as by ffmpeg's -f: s16le, s24le, s32le, f32le, f64le, u8, alaw or mulaw.
        rate: The sample rate in Hz. Only an input needs it.
        channels: The number of interleaved channels of an input.
    """

    format: str = "s16le"
    rate: int | None = None
    channels: int = 1

    def __post_init__(self) -> None:
        if self.format not in _BY_RAW_NAME:
            raise GaintablesError(f"unknown raw format {self.format!r}: use one of {', '.join(_BY_RAW_NAME)}")

    @property
    def encoding(self) -> str:
        return _BY_RAW_NAME[self.format]


def decode_pieces(pieces: Iterable[bytes], source: Source, width: int, is_big_endian: bool = False) -> Blocks:
    """The samples in `pieces`, which may end anywhere. A part of a frame at the very end is left out."""
    pending = b""
    for piece in pieces:
        pending += piece
        whole = len(pending) - len(pending) % (source.channels * width)
        data, pending = pending[:whole], pending[whole:]
        if is_big_endian:
            data = np.frombuffer(data, np.uint8).reshape(-1, width)[:, ::-1].tobytes()
        yield _decode(data, source.encoding, width).reshape(-1, source.channels)
    source.cut_off |= bool(pending) and (source.is_stream or not source.chunks)


def _decode(data: bytes, encoding: str, width: int) -> np.ndarray:
    if width <= 2:
        samples: np.ndarray = codecs.decode(data, LAYOUTS[encoding].raw_name)
    elif width in (4, 8):
        samples = np.frombuffer(bytearray(data), f"<{'f' if encoding in FLOATS else 'i'}{width}")
    else:  # into the top of the next wider integer
        wider = 4 if width < 4 else 8
        padded = np.zeros((len(data) // width, wider), np.uint8)
        padded[:, -width:] = np.frombuffer(data, np.uint8).reshape(-1, width)
        samples = padded.view(f"<i{wider}")
    if BITS.get(encoding) == 16:
        return samples
    with np.errstate(over="ignore"):  # a double beyond float32 becomes infinity, and is reported as that
        return as_float(samples).astype(np.float32, copy=False)


def encode(block: np.ndarray, encoding: str) -> bytes:
    name, _, width = LAYOUTS[encoding]
    samples = for_encoding(block, encoding)
    if width <= 2:
        return codecs.encode(samples, name)
    if width == 3:
        return samples.astype("<i4").reshape(-1, 1).view(np.uint8)[:, 1:].tobytes()
    return samples.astype(f"<{samples.dtype.kind}{width}", copy=False).tobytes()
