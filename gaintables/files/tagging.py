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

from gaintables.files import ogg
from gaintables.files.chunks import AIFF, CAF, RIFF, Chunk, Contents, append_chunks, metadata_chunks
from gaintables.files.joins import leading_id3, trailing_tags
from gaintables.files.metadata import WAV_FAMILY, Metadata, Picture, read_metadata
from gaintables.files.source import Source
from gaintables.files.speakers import stated_mask

# What FFmpeg puts in a WAV's INFO list and broadcast extension. Other tags need an ID3 chunk.
_INFO_TAGS = {"title", "artist", "album", "comment", "copyright", "date", "genre", "track", "language"}
_BEXT_TAGS = {
    *("description", "originator", "originator_reference", "origination_date", "origination_time"),
    *("time_reference", "umid", "coding_history"),
}
_AIFF_LABELS = {"title": b"NAME", "artist": b"AUTH", "copyright": b"(c) ", "comment": b"ANNO"}
_MAX_AIFF_TEXT_BYTES = 2000  # libsndfile refuses a file with much more; the ID3 chunk has it all
_VORBIS_NAMES = {"track": "tracknumber", "disc": "discnumber", "album_artist": "albumartist"}
_FLAC_COMMENTS, _FLAC_PICTURE, _FLAC_LAST = 4, 6, 0x80
_FLAC_ENCODING_BLOCKS = (0, 1, 3)  # stream information, padding and seek table
_FLAC_MASK = b"WAVEFORMATEXTENSIBLE_CHANNEL_MASK="


def wav_chunks(source: Source) -> list[Chunk]:
    if source.container in WAV_FAMILY and not source.is_big_endian:
        return metadata_chunks(source.chunks)
    if not (metadata := read_metadata(source)):
        return []
    tags = metadata.tags
    options = {"write_bext": str(int("time_reference" in tags))}
    empty = _empty_file("wav", "pcm_s16le", Metadata(tags), options)
    chunks = metadata_chunks(Contents(io.BytesIO(empty), source.name, RIFF).chunks)
    if "ixml" in tags:
        chunks.append(Chunk(b"iXML", tags.pop("ixml").encode()))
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
        note_unheld(source, Metadata({}, metadata.chapters, metadata.pictures))
    append_chunks(path, CAF, _channel_layout(b"chan", source) + chunks)


def _channel_layout(label: bytes, source: Source) -> list[Chunk]:
    """Core Audio's layout, as a mask. FFmpeg would name a layout of 7.1 whose order is not WAV's."""
    mask, uses_bitmap = stated_mask(source), 1 << 16
    return [Chunk(label, struct.pack(">III", uses_bitmap, mask, 0))] if mask else []


def note_unheld(source: Source, unheld: Metadata) -> None:
    kinds = {"tags": unheld.tags, "chapters": unheld.chapters, "cover art": unheld.pictures}
    if names := " or ".join(name for name, held in kinds.items() if held):
        source.notes.append(f"this format has no place for the {names} of {source.name}: .flac and .mkv do")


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
        fields = _unpack_comments(comments)
    else:
        metadata = read_metadata(source)
        fields = _comment_fields(metadata)
        fields += [b"METADATA_BLOCK_PICTURE=" + base64.b64encode(_picture(p)) for p in metadata.pictures]
    if fields:
        with _rewriting(path) as (old, new):
            ogg.replace_comments(old, new, _pack_comments(fields))


def tag_flac(path: Path, source: Source) -> None:
    id3 = b""
    if source.container == "FLAC" and source.path:
        with source.path.open("rb") as file:
            id3 = leading_id3(file)
            blocks = [block for block in _flac_blocks(file) if block[0] not in _FLAC_ENCODING_BLOCKS]
        fields = [
            field for kind, body in blocks if kind == _FLAC_COMMENTS for field in _unpack_comments(body)
        ]
        blocks = [block for block in blocks if block[0] != _FLAC_COMMENTS]
    else:
        metadata = read_metadata(source)
        fields, blocks = _comment_fields(metadata), [(_FLAC_PICTURE, _picture(p)) for p in metadata.pictures]
        if mask := stated_mask(source):
            fields.append(_FLAC_MASK + b"0x%04X" % mask)
    if not (id3 or fields or blocks):
        return
    with _rewriting(path) as (old, new):
        blocks = [_flac_blocks(old)[0], (_FLAC_COMMENTS, _pack_comments(fields)), *blocks]
        if any(len(body) >> 24 for _, body in blocks):
            source.notes.append(f"FLAC has no room for a tag or picture of over 16 MiB in {source.name}")
            blocks = [block for block in blocks if not len(block[1]) >> 24]
        new.write(id3 + b"fLaC")
        for number, (kind, body) in enumerate(blocks, 1):
            new.write(bytes([kind | _FLAC_LAST * (number == len(blocks))]) + len(body).to_bytes(3) + body)
        shutil.copyfileobj(old, new)


def tag_au(path: Path, source: Source) -> None:
    """AU has only free text, between its header's 24 bytes and its audio."""
    if source.container != "AU" or not source.path:
        note_unheld(source, read_metadata(source))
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
        note_unheld(source, read_metadata(source))
        return
    with source.path.open("rb") as file:
        lines = [line for line in _sphere_fields(file) if not line.startswith((b"sample_", b"channel_count"))]
    if lines:
        with _rewriting(path) as (old, new):
            text = b"".join([*_sphere_fields(old), *lines, b"end_head\n"])
            size = -(-(16 + len(text)) // 1024) * 1024
            new.write((b"NIST_1A\n%7d\n" % size + text).ljust(size))
            shutil.copyfileobj(old, new)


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


def _flac_blocks(file: BinaryIO) -> list[tuple[int, bytes]]:
    """The type and body of each metadata block (RFC 9639, section 8), leaving `file` at the audio."""
    file.read(len(b"fLaC"))
    blocks, kind = [], 0
    while not kind & _FLAC_LAST and (head := file.read(4)):
        kind = head[0]
        blocks.append((kind & ~_FLAC_LAST, file.read(int.from_bytes(head[1:]))))
    return blocks


def _picture(picture: Picture) -> bytes:
    """A FLAC picture block, which Ogg borrows. The picture's dimensions are optional."""
    media_type, title, data = (
        len(part).to_bytes(4) + part
        for part in (picture.media_type.encode(), picture.title.encode(), picture.data)
    )
    return (3 if picture.is_front else 0).to_bytes(4) + media_type + title + bytes(16) + data


def _comment_fields(metadata: Metadata) -> list[bytes]:
    fields = [f"{_VORBIS_NAMES.get(key, key).upper()}={text}" for key, text in metadata.tags.items()]
    for number, (start, _, title) in enumerate(metadata.chapters):
        minutes, milliseconds = divmod(round(1000 * start), 60_000)
        time = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        fields += [f"CHAPTER{number:03}={time}", f"CHAPTER{number:03}NAME={title}"]
    return [field.encode() for field in fields]


def _pack_comments(fields: list[bytes]) -> bytes:
    """Vorbis I, section 5.2.1."""
    vendor, *rest = (len(field).to_bytes(4, "little") + field for field in (b"gaintables", *fields))
    return vendor + len(rest).to_bytes(4, "little") + b"".join(rest)


def _unpack_comments(comments: bytes) -> list[bytes]:
    file = io.BytesIO(comments)

    def number() -> int:
        return int.from_bytes(file.read(4), "little")

    file.read(number())  # the encoder's name
    return [field for _ in range(min(number(), len(comments) // 4)) if (field := file.read(number()))]
