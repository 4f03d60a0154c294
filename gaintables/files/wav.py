"""Uncompressed WAV, RF64 and Wave64: their samples and their header.

libsndfile cannot write WAV to a pipe, stops reading one at 4 GiB, waits for whole blocks and drops chunks.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from gaintables.files.chunks import (
    RIFF,
    RIFX,
    UNKNOWN_SIZE,
    W64,
    Chunk,
    Contents,
    body_of,
    read_span,
)
from gaintables.files.pcm import LAYOUTS, decode_pieces, encode
from gaintables.files.source import Blocks, Source

_EXTENSIBLE = 0xFFFE
_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")  # KSDATAFORMAT_SUBTYPE, after the format's tag
_W64_RIFF = b"riff" + bytes.fromhex("2e91cf11a5d628db04c10000")
_BY_TAG = {(layout.wav_tag, layout.width): encoding for encoding, layout in LAYOUTS.items()} | {
    (1, width): "PCM_32" for width in range(5, 9)
}


def described_source(name: str, body: bytes, order: str = "<") -> tuple[Source, int] | None:
    """What a format chunk describes, and its bytes per sample; None if that is not uncompressed audio."""
    if len(body) < 16:
        return None
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from(f"{order}HHIIHH", body)
    container, speakers = "WAV", 0
    if tag == _EXTENSIBLE and len(body) >= 28:
        container, (speakers, tag) = "WAVEX", struct.unpack_from(f"{order}II", body, 20)
    # Some writers misstate the frame's size. ALSA's 24 bits in 32 are not taken here: see `reading`.
    width = -(-bits // 8)
    if not channels or not rate or (tag, width) not in _BY_TAG or (bits, frame_bytes) == (24, 4 * channels):
        return None
    if frame_bytes % channels == 0 and (tag, max(frame_bytes // channels, width)) in _BY_TAG and tag == 1:
        width = max(frame_bytes // channels, width)
    return Source(name, rate, channels, _BY_TAG[tag, width], container, speakers), width


def file_source(contents: Contents) -> Source | None:
    is_big_endian = contents.dialect is RIFX
    described = described_source(
        contents.name, body_of(contents.chunks, b"fmt "), ">" if is_big_endian else "<"
    )
    if described is None:
        return None
    source, width = described
    frame_bytes = source.channels * width
    spans = [(start, stop - (stop - start) % frame_bytes) for start, stop in contents.spans]
    source.length = sum(stop - start for start, stop in spans) // frame_bytes
    piece_bytes = source.block_length * frame_bytes
    pieces = (piece for span in spans for piece in read_span(contents.file, *span, piece_bytes))
    source.blocks = decode_pieces(pieces, source, width, is_big_endian)
    if contents.header[:4] in (b"RF64", b"BW64"):
        source.container = "RF64"
    return source


@dataclass
class Header:
    """All that precedes a WAV's audio. One that `can_grow` keeps its size when it has to become RF64."""

    rate: int
    channels: int
    encoding: str
    container: str = "WAV"
    speakers: int = 0
    chunks: Sequence[Chunk] = field(default_factory=list)
    can_grow: bool = False
    guid_tail: bytes = _GUID_TAIL  # ambisonic B-format has its own

    @property
    def frame_bytes(self) -> int:
        return self.channels * LAYOUTS[self.encoding].width

    def pack(self, length: int | None, trailing_bytes: int = 0) -> bytes:
        """For `length` samples, followed by `trailing_bytes` of padding and chunks."""
        chunks = [Chunk(b"fmt ", self._format()), *self.chunks]
        size = (length or 0) * self.frame_bytes
        if self.container == "W64":
            body = W64.pack_head(b"wave", 0)[:16] + W64.pack(chunks) + W64.pack_head(b"data", size)
            return W64.pack_head(_W64_RIFF, len(body) + size + trailing_bytes) + body
        can_grow = self.can_grow or self.container == "RF64"
        body = RIFF.pack([Chunk(b"JUNK", bytes(28))] * can_grow + chunks)
        kind, riff_size = b"RIFF", 12 + len(body) + size + trailing_bytes
        is_large = riff_size >= UNKNOWN_SIZE or self.container == "RF64"
        if is_large and can_grow and length is not None:  # EBU Tech 3306
            kind, sizes = b"RF64", struct.pack("<QQQI", riff_size, size, length, 0)
            body = RIFF.pack([Chunk(b"ds64", sizes), *chunks])
        if is_large or length is None:
            riff_size = size = UNKNOWN_SIZE
        return RIFF.pack_head(kind, riff_size) + b"WAVE" + body + RIFF.pack_head(b"data", size)

    def _format(self) -> bytes:
        _, tag, width = LAYOUTS[self.encoding]
        shape = self.channels, self.rate, self.rate * self.frame_bytes, self.frame_bytes, 8 * width
        if self.speakers or self.container == "WAVEX":
            extension = struct.pack("<HHIH", 22, 8 * width, self.speakers, tag) + self.guid_tail
            return struct.pack("<HHIIHH", _EXTENSIBLE, *shape) + extension
        return struct.pack("<HHIIHH", tag, *shape) + (b"" if tag == 1 else bytes(2))


def write_samples(file: BinaryIO, blocks: Blocks, encoding: str) -> int:
    """Write each block at once, and return the length."""
    length = 0
    for block in blocks:
        length += len(block)
        file.write(encode(block, encoding))
        file.flush()
    return length
