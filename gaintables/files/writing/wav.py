"""Writing WAV, RF64, Wave64 and raw samples. libsndfile cannot write WAV to a pipe, and drops chunks."""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from gaintables.files.containers.chunks import RIFF, UNKNOWN_SIZE, W64, Chunk, body_of
from gaintables.files.formats import MAX_32_BIT_BYTES, WAV_FAMILY, stand_ins
from gaintables.files.pcm import LAYOUTS, WAV_EXTENSIBLE, encode
from gaintables.files.source import Blocks, Source, unclipped
from gaintables.files.speakers import stated_mask
from gaintables.files.writing.tagging import wav_chunks

_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")  # KSDATAFORMAT_SUBTYPE, after the format's tag
_W64_RIFF = b"riff" + bytes.fromhex("2e91cf11a5d628db04c10000")


@dataclass
class Header:
    """All that precedes a WAV's audio. One that `can_grow` keeps its size when it has to become RF64."""

    rate: int
    channels: int
    encoding: str
    container: str = "WAV"
    speakers: int = 0
    chunks: Sequence[Chunk] = ()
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
            return struct.pack("<HHIIHH", WAV_EXTENSIBLE, *shape) + extension
        return struct.pack("<HHIIHH", tag, *shape) + (b"" if tag == 1 else bytes(2))


def write_wav(file: BinaryIO, blocks: Blocks, source: Source, container: str, is_pipe: bool = False) -> None:
    encoding = next(name for name in stand_ins(source.encoding) if name in LAYOUTS)
    header = Header(source.rate, source.channels, encoding, container, stated_mask(source))
    if source.container in WAV_FAMILY and len(layout := body_of(source.chunks, b"fmt ")) >= 40:
        header.speakers = source.speakers
        if layout[:2] == WAV_EXTENSIBLE.to_bytes(2, "little"):
            header.guid_tail = layout[26:40]
    dialect, chunks = W64 if container == "W64" else RIFF, wav_chunks(source)
    # Readers take whatever follows the audio of a pipe or a Wave64 for more of it.
    header.chunks = [chunk for chunk in chunks if is_pipe or dialect is W64 or not chunk.is_trailing]
    size = (source.length or 0) * header.frame_bytes
    header.can_grow = not is_pipe and (source.length is None or size > MAX_32_BIT_BYTES)
    start = file.tell() if file.seekable() else None  # standard output may be a file
    file.write(header.pack(source.length, len(dialect.padding(size))))
    file.flush()
    length = write_samples(file, blocks, source, encoding)
    if start is None:
        file.write(dialect.padding(size))
        return
    if source.is_stream:  # its trailing chunks have only now arrived
        chunks = wav_chunks(source)
    trailer, leading = dialect.padding(length * header.frame_bytes), set(header.chunks)
    trailer += dialect.pack(chunk for chunk in chunks if chunk not in leading)
    file.write(trailer)
    end = file.tell()
    file.seek(start)
    file.write(header.pack(length, len(trailer)))
    file.seek(end)
    if os.fstat(file.fileno()).st_size > end:  # it was opened for appending
        file.truncate(end)


def write_samples(file: BinaryIO, blocks: Blocks, source: Source, encoding: str) -> int:
    """Write each block at once, and return the length."""
    length = 0
    for block in unclipped(blocks, source, encoding):
        length += len(block)
        file.write(encode(block, encoding))
        file.flush()
    return length
