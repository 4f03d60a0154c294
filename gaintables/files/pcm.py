"""WAV and raw PCM as they travel through pipes.

libsndfile cannot write WAV to a pipe, stops reading one at 4 GiB, and waits for whole blocks.
"""

import io
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaintables.enhancer import codecs
from gaintables.errors import GaintablesError
from gaintables.files.formats import BITS, Source, as_float, for_encoding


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
_BY_RAW_NAME = {layout.raw_name: encoding for encoding, layout in LAYOUTS.items()}
_BY_WAV_TAG = {(layout.wav_tag, layout.width): encoding for encoding, layout in LAYOUTS.items()}
_EXTENSIBLE = 0xFFFE
_UNKNOWN_SIZE = 0xFFFF_FFFF
_DOUBTFUL_SIZE = 1 << 26
_LONGEST_HEADER = 1 << 24  # bytes


@dataclass(frozen=True)
class Raw:
    """Headerless samples, named as by ffmpeg's -f. Only an input needs `rate` and `channels`."""

    format: str = "s16le"
    rate: int | None = None
    channels: int = 1

    def __post_init__(self) -> None:
        if self.format not in _BY_RAW_NAME:
            raise GaintablesError(f"unknown raw format {self.format!r}: use one of {', '.join(_BY_RAW_NAME)}")

    @property
    def encoding(self) -> str:
        return _BY_RAW_NAME[self.format]


def raw_source(file: io.BufferedIOBase, name: str, raw: Raw) -> Source:
    if raw.rate is None or raw.channels < 1:
        raise GaintablesError(f"{name} has no header: give its --rate, and its --channels unless it is mono")
    source = Source(name, raw.rate, raw.channels, raw.encoding)
    source.blocks = _blocks(file, source)
    return source


def wav_source(file: io.BufferedIOBase, name: str, is_stream: bool = True) -> Source | None:
    """The audio after the header at which `file` stands, or None if that is not uncompressed WAV."""
    start = file.read(12)
    if start[:4] not in (b"RIFF", b"RF64") or start[8:] != b"WAVE":
        return None
    (riff_size,) = struct.unpack_from("<I", start, 4)
    chunks, position = {}, len(start)
    try:
        while True:
            label, size = struct.unpack("<4sI", file.read(8))
            position += 8
            if label == b"data":
                break
            position += size + size % 2
            if position > _LONGEST_HEADER:
                return None
            chunks[label] = file.read(size + size % 2)
        tag, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", chunks[b"fmt "])
        if tag == _EXTENSIBLE:
            (tag,) = struct.unpack_from("<H", chunks[b"fmt "], 24)
        source = Source(name, rate, channels, _BY_WAV_TAG[tag, frame_bytes / channels])
        # Writers that cannot seek promise about 4 GiB (ffmpeg), about 2 GiB (sox, arecord, GStreamer) or 0.
        endless = size >= 0xFFFF_0000 or 0x7FFF_0000 <= size <= 0x8000_0000
        if start[:4] == b"RF64":
            riff_size, size = struct.unpack_from("<QQ", chunks[b"ds64"])
            endless = False
    except (struct.error, KeyError, ZeroDivisionError):
        return None
    # sox rescales a placeholder that it was given into any large size. Reading to the end is right anyway
    # unless a pad byte or another chunk follows.
    is_doubtful = size == 0 or (is_stream and size >= _DOUBTFUL_SIZE and size % 2 == 0)
    more_follows = position + size < riff_size + 8 < _UNKNOWN_SIZE
    if not endless and (more_follows or not is_doubtful):
        source.length = size // frame_bytes
    source.blocks = _blocks(file, source)
    return source if rate else None


def _blocks(file: io.BufferedIOBase, source: Source) -> Iterator[np.ndarray]:
    frame_bytes = source.channels * LAYOUTS[source.encoding].width
    left = math.inf if source.length is None else source.length * frame_bytes
    pending = b""
    # read1 returns whatever has arrived, so no sample waits for a block to fill.
    while left and (arrived := file.read1(int(min(left, source.block_length * frame_bytes)))):
        left -= len(arrived)
        pending += arrived
        whole = len(pending) - len(pending) % frame_bytes
        yield decode(pending[:whole], source.encoding).reshape(-1, source.channels)
        pending = pending[whole:]
    source.cut_off = bool(pending)


def wav_header(rate: int, channels: int, encoding: str, length: int | None, *, can_grow: bool) -> bytes:
    """The header for `length` samples. One that `can_grow` keeps its size when it has to become RF64."""
    _, tag, width = LAYOUTS[encoding]
    frame_bytes = channels * width
    layout = struct.pack("<HHIIHH", tag, channels, rate, rate * frame_bytes, frame_bytes, 8 * width)
    chunks = _chunk(b"fmt ", layout if tag == 1 else layout + bytes(2))
    kind, reserve = b"RIFF", _chunk(b"JUNK", bytes(28)) if can_grow else b""
    riff_size = size = _UNKNOWN_SIZE
    if length is not None:
        true_size = length * frame_bytes
        true_riff_size = 12 + len(reserve + chunks) + true_size + true_size % 2
        if true_riff_size < _UNKNOWN_SIZE:
            riff_size, size = true_riff_size, true_size
        elif can_grow:  # EBU Tech 3306
            kind, reserve = (
                b"RF64",
                _chunk(b"ds64", struct.pack("<QQQI", true_riff_size, true_size, length, 0)),
            )
    return (
        struct.pack("<4sI4s", kind, riff_size, b"WAVE")
        + reserve
        + chunks
        + struct.pack("<4sI", b"data", size)
    )


def _chunk(label: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", label, len(body)) + body


def decode(data: bytes, encoding: str) -> np.ndarray:
    name, _, width = LAYOUTS[encoding]
    if width <= 2:
        samples: np.ndarray = codecs.decode(data, name)
    elif width == 3:
        samples = np.pad(np.frombuffer(data, np.uint8).reshape(-1, 3), ((0, 0), (1, 0))).view("<i4")
    else:
        samples = np.frombuffer(bytearray(data), f"<{'i' if encoding in BITS else 'f'}{width}")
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
