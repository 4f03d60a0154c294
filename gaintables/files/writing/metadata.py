"""Tags, chapters and cover art in one form, for an output whose container is not of the input's kind."""

import io
import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from gaintables.files.containers.chunks import RIFF, RIFX, Chunk, body_of, metadata_chunks
from gaintables.files.formats import WAV_FAMILY
from gaintables.files.source import Source

# These describe the old file's encoding, not the recording.
_TECHNICAL = re.compile(
    "encoder|major_brand|minor_version|compatible_brands|handler_name|vendor_id|duration|itunsmpb|tlen|"
    "bps.*|number_of_.*|_statistics_.*|waveformatextensible_channel_mask|id3v2_priv.*|"
    "sample_(min|max|checksum|sig_bits)"
)
_IMAGE_CODECS = ("mjpeg", "png", "bmp", "gif", "tiff", "webp")
# The texts that open a broadcast extension, with their sizes (EBU Tech 3285).
BEXT_TEXTS = {
    **{"description": 256, "originator": 32, "originator_reference": 32},
    **{"origination_date": 10, "origination_time": 8},
}
BEXT_DESCRIPTION = "bext_description"  # in FLAC and Ogg, where a "description" is read as the comment
XML_CHUNKS = {"ixml": b"iXML", "axml": b"axml", "xmp": b"_PMX"}  # by the tags that stand in for them


class Chapter(NamedTuple):
    start: float  # s
    stop: float
    title: str


class Picture(NamedTuple):
    media_type: str
    data: bytes
    title: str
    is_front: bool


@dataclass
class Metadata:
    tags: dict[str, str] = field(default_factory=dict)  # under FFmpeg's names, in lower case
    chapters: list[Chapter] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.tags or self.chapters or self.pictures)

    def apply_to(self, output: Any) -> None:
        """Give a PyAV container the tags and chapters."""
        output.metadata.update(self.tags)
        output.set_chapters(
            [
                {
                    "id": number,
                    "start": round(1e6 * start),
                    "end": round(1e6 * stop),
                    "time_base": Fraction(1, 10**6),
                    "metadata": {"title": title},  # even an empty one, or MP4 would lack the chapter
                }
                for number, (start, stop, title) in enumerate(self.chapters, 1)
            ]
        )


def text_of(text: str | bytes) -> str:
    """Text that is not UTF-8 is taken for Windows-1252. PyAV keeps such bytes as surrogates."""
    data = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def tags_of(tags: dict[str, str]) -> dict[str, str]:
    texts = {text_of(key).lower(): text_of(text) for key, text in tags.items()}
    return {key: text for key, text in texts.items() if text and not _TECHNICAL.fullmatch(key)}


def read_metadata(source: Source) -> Metadata:
    metadata, chunks = Metadata(), metadata_chunks(source.chunks)
    labels = {chunk.label for chunk in chunks}
    source.note_unheld(loop_points=b"smpl" in labels, cart_data=b"cart" in labels, markers=b"mark" in labels)
    if source.container in WAV_FAMILY and source.chunks:
        # FFmpeg would rename these texts, over the comment and the date. It gets the rest of their chunk.
        bext = io.BytesIO(body_of(chunks, b"bext"))
        texts = {key: text_of(bext.read(size).partition(b"\0")[0]) for key, size in BEXT_TEXTS.items()}
        metadata.tags, rest = tags_of(texts), Chunk(b"bext", bytes(bext.tell()) + bext.read())
        chunks = [rest if chunk.label == b"bext" else chunk for chunk in chunks]
        # FFmpeg ignores an ID3 chunk that stands beside other tags.
        for is_id3 in False, True:
            if kind := [chunk for chunk in chunks if (chunk.label.lower() == b"id3 ") == is_id3]:
                _read_into(metadata, _chunks_alone(source, kind), source)
    elif source.path:
        _read_into(metadata, source.path, source)
    if BEXT_DESCRIPTION in metadata.tags:
        metadata.tags["description"] = metadata.tags.pop(BEXT_DESCRIPTION)
    for key, label in XML_CHUNKS.items():
        if xml := body_of(chunks, label).rstrip(b"\0"):
            metadata.tags[key] = text_of(xml)
    starts = {chapter.start: chapter for chapter in (*_markers(chunks, source.rate), *metadata.chapters)}
    ends = [*sorted(starts)[1:], max((source.expected_length or 0) / source.rate, *starts, 0)]
    metadata.chapters = [
        # A cue point has no end of its own.
        Chapter(start, end if source.chunks or stop <= start else stop, title)
        for (start, stop, title), end in zip(sorted(starts.values()), ends, strict=False)
    ]
    return metadata


def _chunks_alone(source: Source, chunks: list[Chunk]) -> bytes:
    """A WAV of one sample with these chunks, so that even those of a pipe or a broken file are read."""
    chunks = sorted(chunks, key=lambda chunk: chunk.label != b"cue ")  # before their labels
    dialect, label, order = (RIFX, b"RIFX", ">") if source.is_big_endian else (RIFF, b"RIFF", "<")
    layout = struct.pack(f"{order}HHIIHH", 1, 1, source.rate, 2 * source.rate, 2, 16)
    body = b"WAVE" + dialect.pack([Chunk(b"fmt ", layout), *chunks, Chunk(b"data", bytes(2))])
    return dialect.pack_head(label, len(body)) + body


def _read_into(metadata: Metadata, file: Path | bytes, source: Source) -> None:
    import av  # a plain WAV does not load FFmpeg

    from gaintables.files.ffmpeg import is_cover, open_media, packets_of

    with (
        suppress(av.FFmpegError),  # it does not know every rare container
        open_media(file) if isinstance(file, Path) else av.open(io.BytesIO(file), "r", "wav") as media,
    ):
        for stream in media.streams:
            own = tags_of(stream.metadata)
            if source.container == "OGG" and stream.index == source.stream_index:
                metadata.tags |= own
            elif "timecode" in own:
                metadata.tags.setdefault("timecode", own["timecode"])
        metadata.tags |= tags_of(media.metadata)
        zero = float(source.origin) if source.container not in ("MP3", "OGG") else 0
        for chapter in media.chapters():
            times = [float(chapter[edge] * chapter["time_base"]) - zero for edge in ("start", "end")]
            title = tags_of(chapter.get("metadata", {})).get("title", "")
            metadata.chapters.append(Chapter(max(times[0], 0), max(times[1], 0), title))
        covers = [stream for stream in media.streams if is_cover(stream) and stream.name in _IMAGE_CODECS]
        # Covers are the first packets that a file gives.
        for _, packet in zip(covers, packets_of(media, *covers), strict=False):
            kind, own = f"image/{packet.stream.cctx.name.removeprefix('m')}", tags_of(packet.stream.metadata)
            is_front = not metadata.pictures or own.get("comment") == "Cover (front)"
            if packet.size:
                metadata.pictures.append(Picture(kind, bytes(packet), own.get("title", ""), is_front))


def _markers(chunks: list[Chunk], rate: int) -> list[Chapter]:
    """AIFF's markers, which FFmpeg does not read."""
    body, position, markers = body_of(chunks, b"MARK"), 2, []
    while position + 7 <= len(body):
        _, sample, size = struct.unpack_from(">HIB", body, position)
        markers.append(Chapter(sample / rate, sample / rate, text_of(body[position + 7 :][:size])))
        position += 7 + size + (size + 1) % 2
    return markers
