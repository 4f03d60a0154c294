"""Reading uncompressed WAV and raw samples, from a file or as they arrive in a pipe.

libsndfile stops reading a pipe at 4 GiB, and waits for whole blocks.
"""

import io
import math
import struct
from collections.abc import Iterator

from gaintables.errors import GaintablesError
from gaintables.files.containers import chunks as riff
from gaintables.files.containers.chunks import RIFF, RIFX, UNKNOWN_SIZE, Chunk, Contents, body_of
from gaintables.files.pcm import LAYOUTS, WAV_EXTENSIBLE, Raw, decode_pieces
from gaintables.files.source import Source

MAX_PIPED_CHUNK_BYTES = 1 << 24
_DOUBTFUL_SIZE = 1 << 26  # SoX rescales a placeholder that it was given into any large size
_BY_TAG = {(layout.wav_tag, layout.width): encoding for encoding, layout in LAYOUTS.items()} | {
    (1, width): "PCM_32" for width in range(5, 9)
}


def _described(name: str, body: bytes, order: str = "<") -> tuple[Source, int] | None:
    """What a format chunk describes, and its bytes per sample; None if that is not uncompressed audio."""
    if len(body) < 16:
        return None
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from(f"{order}HHIIHH", body)
    container, speakers = "WAV", 0
    if tag == WAV_EXTENSIBLE and len(body) >= 28:
        container, (speakers, tag) = "WAVEX", struct.unpack_from(f"{order}II", body, 20)
    # Some writers misstate the frame's size. ALSA's 24 bits in 32 are not taken here: see `opening`.
    width = -(-bits // 8)
    if not channels or not rate or (tag, width) not in _BY_TAG or (bits, frame_bytes) == (24, 4 * channels):
        return None
    if frame_bytes % channels == 0 and (tag, max(frame_bytes // channels, width)) in _BY_TAG and tag == 1:
        width = max(frame_bytes // channels, width)
    return Source(name, rate, channels, _BY_TAG[tag, width], container, speakers), width


def file_source(contents: Contents) -> Source | None:
    is_big_endian = contents.dialect is RIFX
    described = _described(contents.name, body_of(contents.chunks, b"fmt "), ">" if is_big_endian else "<")
    if described is None:
        return None
    source, width = described
    frame_bytes = source.channels * width
    spans = [(start, stop - (stop - start) % frame_bytes) for start, stop in contents.spans]
    source.length = sum(stop - start for start, stop in spans) // frame_bytes
    piece_bytes = source.block_length * frame_bytes
    pieces = (piece for span in spans for piece in riff.read_span(contents.file, *span, piece_bytes))
    source.blocks = decode_pieces(pieces, source, width, is_big_endian)
    if contents.header[:4] in (b"RF64", b"BW64"):
        source.container = "RF64"
    return source


class _Pipe:
    """Bytes that can be looked at before they are read."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file, self._held = file, b""

    def peek(self, count: int) -> bytes:
        self._held += self._file.read(max(count - len(self._held), 0))
        return self._held[:count]

    def read(self, count: int) -> bytes:
        data = self.peek(count)
        self._held = self._held[count:]
        return data

    def arriving(self, piece_bytes: int, limit: float = math.inf) -> Iterator[bytes]:
        """Up to `limit` bytes, as they come, so that no sample waits for a block to fill."""
        while limit:
            count = int(min(limit, len(self._held) or piece_bytes))
            if not (piece := self.read(count) if self._held else self._file.read1(count)):
                return
            limit -= len(piece)
            yield piece


def raw_source(file: io.BufferedIOBase, name: str, raw: Raw, size: int | None) -> Source:
    """`size` is a file's, in bytes; a pipe has none."""
    if raw.rate is None or raw.channels < 1:
        raise GaintablesError(f"{name} has no header: describe its samples with raw=Raw(...)")
    source = Source(name, raw.rate, raw.channels, raw.encoding, is_stream=size is None)
    width = LAYOUTS[raw.encoding].width
    source.length = None if size is None else size // (raw.channels * width)
    pieces = _Pipe(file).arriving(source.block_length * raw.channels * width)
    source.blocks = decode_pieces(pieces, source, width)
    return source


def piped_wav_source(file: io.BufferedIOBase, name: str) -> Source:
    pipe = _Pipe(file)
    chunks, size = _read_header(pipe)
    if size is None or (described := _described(name, body_of(chunks, b"fmt "))) is None:
        raise GaintablesError(
            f"{name} does not start with the header of an uncompressed WAV: "
            "pipe through `ffmpeg -i - -f wav -`, or describe raw samples with raw=Raw(...)"
        )
    source, width = described
    source.chunks, source.is_stream = chunks, True
    pieces = _audio(pipe, source, size, source.block_length * source.channels * width)
    source.blocks = decode_pieces(pieces, source, width)
    return source


def _read_header(pipe: _Pipe) -> tuple[list[Chunk], int | None]:
    """The chunks before the audio, and its stated size if this is a WAV."""
    if not RIFF.signature.match(pipe.read(12)):
        return [], None
    chunks = _read_chunks(pipe, is_trailing=False)
    if len(head := pipe.read(8)) < 8 or not head.startswith(b"data"):
        return [], None
    size, sizes = RIFF.unpack_head(head)[1], body_of(chunks, b"ds64")
    return chunks, int.from_bytes(sizes[8:16], "little") if sizes and size == UNKNOWN_SIZE else size


def _read_chunks(pipe: _Pipe, is_trailing: bool) -> list[Chunk]:
    chunks, room = [], MAX_PIPED_CHUNK_BYTES
    while _is_head(head := pipe.peek(8)) and head[:4] not in (b"data", b"RIFF", b"RF64"):
        label, size = RIFF.unpack_head(head)
        if (room := room - 8 - size) < 0:
            break
        chunks.append(Chunk(label, pipe.read(8 + size + size % 2)[8 : 8 + size], is_trailing))
    return chunks


def _is_head(head: bytes) -> bool:
    return len(head) >= 8 and bool(riff.LABEL.match(head))


def _audio(pipe: _Pipe, source: Source, size: int | None, piece_bytes: int) -> Iterator[bytes]:
    """The audio's bytes. As in a file, a stated size counts only if no more audio follows it."""
    while size is not None and not riff.is_placeholder(size):
        left = size
        for piece in pipe.arriving(piece_bytes, size):
            left -= len(piece)
            yield piece
        if left:
            source.cut_off = size < _DOUBTFUL_SIZE
            return
        if size % 2 and pipe.peek(1) == b"\0" and _is_head(pipe.peek(9)[1:]):
            pipe.read(1)
        source.chunks += (trailing := _read_chunks(pipe, is_trailing=True))
        if RIFF.signature.match(pipe.peek(12)):
            chunks, size = _read_header(pipe)
            if body_of(chunks, b"fmt ")[:16] != body_of(source.chunks, b"fmt ")[:16]:
                raise GaintablesError(f"{source.name} joins WAVs that differ in format: send one at a time")
        elif size and riff.is_tag_or_stray(pipe.peek(riff.LOOKAHEAD_BYTES)):
            return
        elif trailing:
            source.unread_bytes = sum(len(piece) for piece in pipe.arriving(piece_bytes) if any(piece))
            return
        else:
            break
    yield from pipe.arriving(piece_bytes)
