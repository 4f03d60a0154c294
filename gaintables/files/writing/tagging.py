"""Giving an output its input's metadata: byte for byte within a kind of container, and translated between."""

import base64
import io
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gaintables.files.containers import flac, ogg
from gaintables.files.containers.chunks import (
    AIFF,
    CAF,
    RIFF,
    Chunk,
    Contents,
    append_chunks,
    metadata_chunks,
)
from gaintables.files.containers.id3 import leading_id3, trailing_tags
from gaintables.files.formats import WAV_FAMILY
from gaintables.files.source import Source
from gaintables.files.speakers import has_unusual_speakers, stated_mask
from gaintables.files.writing.metadata import (
    BEXT_DESCRIPTION,
    BEXT_TEXTS,
    XML_CHUNKS,
    Metadata,
    read_metadata,
)

# What FFmpeg puts in a WAV's INFO list and broadcast extension. Other tags need an ID3 chunk.
_INFO_TAGS = {"title", "artist", "album", "comment", "copyright", "date", "genre", "track", "language"}
_BEXT_TAGS = {*BEXT_TEXTS, "time_reference", "umid", "coding_history"}
_AIFF_LABELS = {"title": b"NAME", "artist": b"AUTH", "copyright": b"(c) ", "comment": b"ANNO"}
_MAX_AIFF_TEXT_BYTES = 2000  # libsndfile refuses a file with much more; the ID3 chunk has it all
_VORBIS_NAMES = {"track": "tracknumber", "disc": "discnumber", "album_artist": "albumartist"}
_FLAC_MASK = b"WAVEFORMATEXTENSIBLE_CHANNEL_MASK="


def wav_chunks(source: Source) -> list[Chunk]:
    if source.container in WAV_FAMILY and source.chunks and not source.is_big_endian:
        return metadata_chunks(source.chunks)
    if not (metadata := read_metadata(source)):
        return []
    tags = metadata.tags
    options = {"write_bext": str(int("time_reference" in tags))}
    empty = _empty_file("wav", "pcm_s16le", Metadata(tags), options)
    chunks = metadata_chunks(Contents(io.BytesIO(empty), source.name, RIFF).chunks)
    chunks += [Chunk(label, tags.pop(key).encode()) for key, label in XML_CHUNKS.items() if key in tags]
    if metadata.chapters:
        points = [(round(start * source.rate), title) for start, _, title in metadata.chapters]
        cues, labels = struct.pack("<I", len(points)), []
        for number, (sample, title) in enumerate(points, 1):
            cues += struct.pack("<II4sIII", number, sample % 2**32, b"data", 0, 0, sample % 2**32)
            labels.append(Chunk(b"labl", struct.pack("<I", number) + title.encode() + b"\0"))
        chunks += [Chunk(b"cue ", cues, True), Chunk(b"LIST", b"adtl" + RIFF.pack(labels), True)]
    if metadata.pictures or tags.keys() - _INFO_TAGS - (_BEXT_TAGS if "time_reference" in tags else set()):
        chunks.append(Chunk(b"id3 ", _id3(Metadata(tags, [], metadata.pictures)), True))
    return chunks


def tag_aiff(path: Path, source: Source) -> None:
    chunks = metadata_chunks(source.chunks) if source.container == "AIFF" else []
    if source.container != "AIFF" and (metadata := read_metadata(source)):
        texts = {label: metadata.tags.get(key, "").encode() for key, label in _AIFF_LABELS.items()}
        chunks = [
            Chunk(label, text) for label, text in texts.items() if 0 < len(text) <= _MAX_AIFF_TEXT_BYTES
        ]
        markers = b""
        for number, (start, _, title) in enumerate(metadata.chapters[:0x7FFF], 1):
            name = title.encode()[:255]
            markers += struct.pack(">HIB", number, round(start * source.rate), len(name))
            markers += name + bytes((len(name) + 1) % 2)
        if markers:
            chunks.append(Chunk(b"MARK", len(metadata.chapters[:0x7FFF]).to_bytes(2) + markers))
        chunks.append(Chunk(b"ID3 ", _id3(metadata)))
    append_chunks(path, AIFF, _channel_layout(b"CHAN", source) + chunks)


def tag_caf(path: Path, source: Source) -> None:
    chunks = metadata_chunks(source.chunks) if source.container == "CAF" else []
    if source.container != "CAF" and (metadata := read_metadata(source)):
        texts = b"".join(f"{key}\0{text}\0".encode() for key, text in metadata.tags.items())
        chunks = [Chunk(b"info", len(metadata.tags).to_bytes(4) + texts)]
        source.note_unheld(chapters=metadata.chapters, cover_art=metadata.pictures)
    append_chunks(path, CAF, _channel_layout(b"chan", source) + chunks)


def _channel_layout(label: bytes, source: Source) -> list[Chunk]:
    """Core Audio's layout, as a mask. FFmpeg would name a layout of 7.1 whose order is not WAV's."""
    mask, uses_bitmap = stated_mask(source), 1 << 16
    return [Chunk(label, struct.pack(">III", uses_bitmap, mask, 0))] if mask else []


def tag_mp3(path: Path, source: Source) -> None:
    start = end = b""
    if source.container == "MP3" and source.path:
        with source.path.open("rb") as file:
            start, end = leading_id3(file), trailing_tags(file)
    elif metadata := read_metadata(source):
        start = _id3(metadata)
    if start or end:
        with _rewriting(path) as (old, new):
            new.write(start)
            shutil.copyfileobj(old, new)
            new.write(end)


def tag_ogg(path: Path, source: Source) -> None:
    comments = None
    if source.container == "OGG" and source.path and not source.other_tracks:
        with source.path.open("rb") as file:
            comments = ogg.read_comments(file)
    if comments is not None:
        fields = flac.unpack_comments(comments)
    else:
        metadata = read_metadata(source)
        fields = _comment_fields(metadata)
        for picture in metadata.pictures:
            fields.append(b"METADATA_BLOCK_PICTURE=" + base64.b64encode(flac.pack_picture(*picture)))
    if fields:
        with _rewriting(path) as (old, new):
            ogg.replace_comments(old, new, flac.pack_comments(fields))


def tag_flac(path: Path, source: Source) -> None:
    id3 = b""
    if source.container == "FLAC" and source.path:
        with source.path.open("rb") as file:
            id3, blocks = leading_id3(file), flac.read_blocks(file)
        fields = flac.unpack_comments(dict(blocks).get(flac.COMMENTS, b""))
        rewritten = flac.STREAM_INFO, flac.PADDING, flac.SEEK_TABLE, flac.COMMENTS
        blocks = [block for block in blocks if block[0] not in rewritten]
    else:
        metadata = read_metadata(source)
        fields = _comment_fields(metadata)
        blocks = [(flac.PICTURE, flac.pack_picture(*picture)) for picture in metadata.pictures]
        if mask := stated_mask(source):
            fields.append(_FLAC_MASK + b"0x%04X" % mask)
    if id3 or fields or blocks:
        blocks.insert(0, (flac.COMMENTS, flac.pack_comments(fields)))
        fitting = [block for block in blocks if len(block[1]) <= flac.MAX_BLOCK_BYTES]
        source.note_unheld(metadata_over_16_MiB=fitting != blocks)
        with _rewriting(path) as (old, new):
            new.write(id3 + flac.pack_blocks(flac.read_blocks(old)[:1] + fitting))
            shutil.copyfileobj(old, new)


def tag_au(path: Path, source: Source) -> None:
    """AU has only free text, between its header's 24 bytes and its audio."""
    if source.container != "AU" or not source.path:
        _note_all_unheld(source)
        return
    with source.path.open("rb") as file:
        text = file.read(max(int.from_bytes(file.read(24)[4:8]) - 24, 0))
    if text.strip(b"\0"):
        with _rewriting(path) as (old, new):
            header = old.read(24)
            old.seek(int.from_bytes(header[4:8]))
            new.write(header[:4] + (24 + len(text)).to_bytes(4) + header[8:] + text)
            shutil.copyfileobj(old, new)


def tag_sphere(path: Path, source: Source) -> None:
    """NIST SPHERE has a header of text, with a corpus's own fields, such as the speaker."""
    if source.container != "NIST" or not source.path:
        _note_all_unheld(source)
        return
    with source.path.open("rb") as file:
        lines = [line for line in _sphere_fields(file) if not line.startswith((b"sample_", b"channel_count"))]
    if lines:
        with _rewriting(path) as (old, new):
            text = b"".join([*_sphere_fields(old), *lines, b"end_head\n"])
            size = -(-(16 + len(text)) // 1024) * 1024
            new.write((b"NIST_1A\n%7d\n" % size + text).ljust(size))
            shutil.copyfileobj(old, new)


def _note_all_unheld(source: Source) -> None:
    metadata = read_metadata(source)
    source.note_unheld(
        tags=metadata.tags,
        chapters=metadata.chapters,
        cover_art=metadata.pictures,
        loudspeakers=has_unusual_speakers(source),
    )


def _sphere_fields(file: BinaryIO) -> list[bytes]:
    """The header's lines, leaving `file` at the audio."""
    file.readline()
    size = int(file.readline())
    return file.read(size - file.tell()).partition(b"end_head")[0].splitlines(keepends=True)


@contextmanager
def _rewriting(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """A copy of the file to read, and the file itself, emptied, to write."""
    with path.open("rb+") as new, tempfile.TemporaryFile(dir=path.parent) as old:
        shutil.copyfileobj(new, old)
        old.seek(0)
        new.truncate(new.seek(0))
        yield old, new


def _empty_file(muxer: str, codec: str, metadata: Metadata, options: dict[str, str]) -> bytes:
    """What FFmpeg writes for `metadata` and no audio."""
    import av

    with av.open(
        file := io.BytesIO(), "w", muxer, container_options=options | {"fflags": "bitexact"}
    ) as output:
        output.add_stream(codec, 48_000)
        metadata.apply_to(output)
        packets = []
        for picture in metadata.pictures:
            codec = picture.media_type.removeprefix("image/").replace("jpeg", "mjpeg")
            stream = output.add_mux_stream(codec, width=1, height=1)
            stream.disposition = av.stream.Disposition.attached_pic
            stream.metadata.update(
                title=picture.title, comment="Cover (front)" if picture.is_front else "Other"
            )
            packets.append(packet := av.Packet(picture.data))
            packet.stream, packet.pts, packet.dts = stream, 0, 0
        output.start_encoding()
        output.mux(packets)
    return file.getvalue()


def _id3(metadata: Metadata) -> bytes:
    return _empty_file("mp3", "libmp3lame", metadata, {"write_xing": "0"})


def _comment_fields(metadata: Metadata) -> list[bytes]:
    names = _VORBIS_NAMES | ({"description": BEXT_DESCRIPTION} if "time_reference" in metadata.tags else {})
    fields = [f"{names.get(key, key).upper()}={text}" for key, text in metadata.tags.items()]
    for number, (start, _, title) in enumerate(metadata.chapters):
        minutes, milliseconds = divmod(round(1000 * start), 60_000)
        time = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        fields += [f"CHAPTER{number:03}={time}", f"CHAPTER{number:03}NAME={title}"]
    return [field.encode() for field in fields]


# Each adds the source's metadata to a finished file. WAV and the movies get theirs while they are written.
TAGGERS = {
    **{"AIFF": tag_aiff, "AU": tag_au, "CAF": tag_caf, "FLAC": tag_flac},
    **{"MP3": tag_mp3, "NIST": tag_sphere, "OGG": tag_ogg},
}
