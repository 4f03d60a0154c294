"""The chunks of WAV, Wave64, AIFF and CAF files, and where their audio really lies.

A recorder that is killed leaves a stale length in its header, which the decoding libraries believe.
Here a length counts only if what follows it is another chunk, another header, a tag or nothing.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from struct import Struct
from typing import BinaryIO, NamedTuple

from gaintables.errors import GaintablesError

UNKNOWN_SIZE = 0xFFFF_FFFF
LABEL = re.compile(rb"[ -~]{4}")
_W64_TAIL = bytes.fromhex("f3acd3118cd100c04f8edb8a")  # makes a GUID of a four-letter label
LOOKAHEAD_BYTES = 256
_READ_BYTES = 1 << 20
_STRAY_BYTES = 64  # fewer than this after the audio are a writer's slip, not more audio
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN|TAG.{125}\Z|TAG\+.{223}TAG", re.DOTALL)
_TRAILING_LABEL = re.compile(rb"LIST|[iI][dD]3 |cue |bext|iXML|_PMX|smpl|MARK|NAME|ANNO|COMT|info")
# These describe the samples' format or values, or only fill space, so they are not carried over.
_NOT_METADATA = {
    *(b"fmt ", b"fact", b"ds64", b"JUNK", b"junk", b"PAD ", b"FLLR", b"PEAK", b"levl", b"MD5 "),
    *(b"COMM", b"FVER", b"CHAN", b"wave", b"desc", b"pakt", b"kuki", b"chan", b"free", b"peak", b"ovvw"),
}


class Chunk(NamedTuple):
    label: bytes
    body: bytes
    is_trailing: bool = False  # it follows the audio


@dataclass(frozen=True)
class Dialect:
    container: str
    signature: re.Pattern[bytes]  # the whole of the file's own header
    head: Struct  # a chunk's label and size
    alignment: int
    format_label: bytes = b"fmt "
    data_label: bytes = b"data"
    data_prefix: int = 0  # bytes between the data chunk's head and the audio

    @property
    def _counted_head(self) -> int:
        return self.head.size if self.container == "W64" else 0

    def pack_head(self, label: bytes, size: int) -> bytes:
        # The struct cuts the label back to four bytes, except in Wave64.
        return self.head.pack(label + _W64_TAIL, size + self._counted_head)

    def unpack_head(self, head: bytes) -> tuple[bytes, int]:
        label, size = self.head.unpack(head)
        return label.removesuffix(_W64_TAIL), size - self._counted_head

    def padding(self, size: int) -> bytes:
        return bytes(-size % self.alignment)

    def pack(self, chunks: Iterable[Chunk]) -> bytes:
        return b"".join(
            self.pack_head(label, len(body)) + body + self.padding(len(body))
            for label, body, _ in chunks
            if len(label) == 4 or self.container == "W64"
        )


RIFF = Dialect("WAV", re.compile(b"(?s)(?:RIFF|RF64|BW64)....WAVE"), Struct("<4sI"), 2)
RIFX = Dialect("WAV", re.compile(b"(?s)RIFX....WAVE"), Struct(">4sI"), 2)
W64 = Dialect("W64", re.compile(b"(?s)riff.{20}wave.{12}"), Struct("<16sQ"), 8)
AIFF = Dialect("AIFF", re.compile(b"(?s)FORM....AIF[FC]"), Struct(">4sI"), 2, b"COMM", b"SSND", 8)
CAF = Dialect("CAF", re.compile(b"caff\0\1\0\0"), Struct(">4sq"), 1, b"desc", b"data", 4)


def dialect_of(start: bytes) -> Dialect | None:
    return next((dialect for dialect in (RIFF, RIFX, W64, AIFF, CAF) if dialect.signature.match(start)), None)


def metadata_chunks(chunks: list[Chunk]) -> list[Chunk]:
    return [chunk for chunk in chunks if chunk.label not in _NOT_METADATA]


def body_of(chunks: list[Chunk], label: bytes) -> bytes:
    return next((chunk.body for chunk in chunks if chunk.label == label), b"")


def is_placeholder(size: int) -> bool:
    """Writers that cannot seek promise about 4 GiB (FFmpeg), about 2 GiB (SoX, arecord, GStreamer) or -1."""
    return size < 0 or 0xFFFF_0000 <= size <= 2**32 or 0x7F00_0000 <= size <= 0x8000_0100 or size >= 2**62


def is_tag_or_stray(start: bytes) -> bool:
    """Whether what starts with these `LOOKAHEAD_BYTES` is too short to matter, or a tag that was appended."""
    return len(start) < _STRAY_BYTES or bool(_TAG.match(start))


def is_filler(file: BinaryIO, start: int, stop: int) -> bool:
    """Whether these bytes are stray, a tag or all zero."""
    file.seek(start)
    return is_tag_or_stray(file.read(min(stop - start, LOOKAHEAD_BYTES))) or all(
        block.count(0) == len(block) for block in read_span(file, start, stop)
    )


def read_span(file: BinaryIO, start: int, stop: int, piece_bytes: int = _READ_BYTES) -> Iterator[bytes]:
    file.seek(start)
    while start < stop and (block := file.read(min(stop - start, piece_bytes))):
        start += len(block)
        yield block


def places_of(pattern: re.Pattern[bytes], file: BinaryIO, start: int, stop: int) -> Iterator[int]:
    """Where `pattern`, which spans at most `LOOKAHEAD_BYTES`, is found."""
    for position in range(start, stop, _READ_BYTES):
        file.seek(position)
        block = file.read(min(_READ_BYTES + LOOKAHEAD_BYTES, stop - position))
        yield from (
            position + match.start() for match in pattern.finditer(block) if match.start() < _READ_BYTES
        )


@dataclass
class Contents:
    """Everything in a chunked file, from one walk through it."""

    file: BinaryIO
    name: str
    dialect: Dialect
    header: bytes = b""
    chunks: list[Chunk] = field(default_factory=list)  # all but the audio
    spans: list[tuple[int, int]] = field(default_factory=list)  # of the audio: several in joined files
    is_misstated: bool = False  # the header does not describe `spans`
    cut_off: bool = False
    unread_bytes: int = 0

    def __post_init__(self) -> None:
        self._end = self.file.seek(0, 2)
        self._is_first_part = True
        self._part: list[Chunk] = []  # the chunks since the last header
        position = 0
        while position < self._end:
            position = self._read_from(position)
        if not self.spans or not body_of(self.chunks, self.dialect.format_label):
            raise GaintablesError(f"{self.name} is cut off or damaged in its header, and holds no audio")

    def write_mended(self, path: Path) -> None:
        """A copy whose header is true, for a library to decode."""
        dialect, size = self.dialect, sum(stop - start for start, stop in self.spans)
        with path.open("wb") as copy:
            copy.write(self.header.replace(b"RF64", b"RIFF"))
            copy.write(dialect.pack(chunk for chunk in self.chunks if chunk.label not in (b"fact", b"ds64")))
            stated = size + dialect.data_prefix
            copy.write(
                dialect.pack_head(dialect.data_label, stated if dialect is CAF else min(stated, 2**32 - 2))
            )
            copy.write(bytes(dialect.data_prefix))
            for span in self.spans:
                copy.writelines(read_span(self.file, *span))
        append_chunks(path, dialect, [])

    def _bytes_at(self, position: int, count: int) -> bytes:
        self.file.seek(position)
        return self.file.read(count)

    def _header_at(self, position: int) -> bytes:
        match = self.dialect.signature.match(self._bytes_at(position, 40))
        return match[0] if match else b""

    def _next_header(self, position: int) -> int:
        places = places_of(re.compile(self.header[:4]), self.file, position, self._end)
        return next(filter(self._header_at, places), self._end)

    def _head_at(self, position: int) -> tuple[bytes, int] | None:
        """The label and size of the chunk that starts here, if one does."""
        head = self._bytes_at(position, self.dialect.head.size)
        if len(head) < self.dialect.head.size:
            return None
        label, size = self.dialect.unpack_head(head)
        fits = 0 <= size <= self._end - position - len(head)
        looks_right = LABEL.fullmatch(label) or (len(label) > 4 and size > 0) or (not self.spans and size > 0)
        return (label, size) if label == self.dialect.data_label or (fits and looks_right) else None

    def _after(self, stop: int, size: int) -> int:
        """Where the next chunk starts. Some writers leave out the padding."""
        padded = stop + len(self.dialect.padding(size))
        is_unpadded = padded > stop and not self._starts_something(padded) and self._starts_something(stop)
        return stop if is_unpadded else padded

    def _starts_something(self, position: int) -> bool:
        return bool(
            self._header_at(position)
            or self._head_at(position)
            or _TAG.match(self._bytes_at(position, LOOKAHEAD_BYTES))
        )

    def _read_from(self, position: int) -> int:
        if header := self._header_at(position):
            self.header, self._part = self.header or header, []
            self._is_first_part = position == 0
            return position + len(header)
        if not (head := self._head_at(position)):
            if not self.spans:  # a chunk has misstated its size
                data = re.compile(self.dialect.data_label)
                return next(places_of(data, self.file, position + 1, self._end), self._end)
            stop = self._next_header(position)
            if not is_filler(self.file, position, stop) and not self._is_cut_chunk(position):
                self.unread_bytes += stop - position
            return stop
        (label, size), start = head, position + self.dialect.head.size
        if label == self.dialect.data_label:
            return self._read_audio(start, size)
        chunk = Chunk(label, self._bytes_at(start, size), bool(self.spans))
        self._part.append(chunk)
        if self._is_first_part:
            self.chunks.append(chunk)
        elif label == self.dialect.format_label and not self._has_format(chunk.body):
            raise GaintablesError(
                f"{self.name} is several files joined, which differ in rate, channels or encoding: "
                "enhance each by itself"
            )
        return self._after(start + size, size)

    def _has_format(self, body: bytes) -> bool:
        own = body_of(self.chunks, self.dialect.format_label)
        if self.dialect is AIFF:  # leave out its count of frames
            return body[:2] + body[6:22] == own[:2] + own[6:22]
        return body.rstrip(b"\0") == own.rstrip(b"\0")  # a WAV's may end in an empty extension

    def _is_cut_chunk(self, position: int) -> bool:
        return bool(_TRAILING_LABEL.match(self._bytes_at(position, 4)))

    def _read_audio(self, start: int, size: int) -> int:
        if size == UNKNOWN_SIZE and len(sizes := body_of(self._part, b"ds64")) >= 16:
            size = int.from_bytes(sizes[8:16], "little")
        elif self.dialect.head.size == 8 and not is_placeholder(size):
            size += max(self._end - start - size, 0) >> 32 << 32  # 32 bits wrap round
        first = start + self.dialect.data_prefix
        if self.dialect is AIFF:
            first += int.from_bytes(self._bytes_at(start, 4))
        first, stop = min(first, self._end), start + size
        following = self._after(stop, size) if first <= stop <= self._end else None
        if following is None or not (
            self._starts_something(following)
            or self._is_cut_chunk(following)
            or (stop > first and is_filler(self.file, min(following, self._end), self._end))
        ):
            found = self._end_of_audio(first)
            self.cut_off |= found < stop and not is_placeholder(size)
            self.is_misstated = True
            stop = following = found
        self.is_misstated |= bool(self.spans)
        self.spans.append((first, stop))
        return following

    def _end_of_audio(self, start: int) -> int:
        """The start of the next header, or of chunks that run exactly to the end, or else the end."""
        stop = self._next_header(start)
        for candidate in places_of(_TRAILING_LABEL, self.file, max(start, stop - _READ_BYTES), stop):
            position = candidate
            while position < stop and (head := self._head_at(position)) and head[1] >= 0:
                position = self._after(position + self.dialect.head.size + head[1], head[1])
            if 0 <= position - stop < self.dialect.alignment:
                return candidate
        return stop


def append_chunks(path: Path, dialect: Dialect, chunks: list[Chunk]) -> None:
    """Add `chunks` to a finished file, and bring the size in its header up to date."""
    with path.open("rb+") as file:
        file.write(dialect.padding(file.seek(0, 2)) + dialect.pack(chunks))
        if dialect is not CAF:
            size = file.tell() - dialect.head.size
            file.seek(0)
            label, _ = dialect.unpack_head(file.read(dialect.head.size))
            file.seek(0)
            file.write(dialect.pack_head(label, size if dialect is W64 else min(size, UNKNOWN_SIZE)))
