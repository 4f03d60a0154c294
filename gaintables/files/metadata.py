"""Tags, chapters and cover art in one form, for an output whose container is not of the input's kind."""

import io
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from gaintables.files.chunks import RIFX, Chunk, body_of, metadata_chunks
from gaintables.files.source import Source
from gaintables.files.wav import Header

# These describe the old file's encoding, not the recording.
_TECHNICAL = re.compile(
    "encoder|major_brand|minor_version|compatible_brands|handler_name|vendor_id|duration|itunsmpb|tlen|"
    "bps.*|number_of_.*|_statistics_.*|waveformatextensible_channel_mask|id3v2_priv.*|"
    "sample_(min|max|checksum|sig_bits)"
)
_IMAGE_CODECS = ("mjpeg", "png", "bmp", "gif", "tiff", "webp")
WAV_FAMILY = ("WAV", "WAVEX", "RF64", "W64")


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
                    "metadata": {"title": title} if title else {},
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
    chunks = metadata_chunks(source.chunks)
    if source.container in WAV_FAMILY and not chunks:  # a plain WAV does not load FFmpeg
        return Metadata()
    metadata = Metadata(tags_of(source.tags))
    if source.container not in WAV_FAMILY and source.path is None:
        return metadata

    import av

    from gaintables.files.ffmpeg import open_media

    openers: list[Callable[[], Any]]
    if source.container in WAV_FAMILY or source.path is None:
        # FFmpeg ignores an ID3 chunk that stands beside other tags.
        kinds = [
            [chunk for chunk in chunks if (chunk.label.lower() == b"id3 ") == is_id3] for is_id3 in (0, 1)
        ]
        openers = [
            partial(av.open, io.BytesIO(_chunks_alone(source, kind)), "r", "wav") for kind in kinds if kind
        ]
    else:
        openers = [partial(open_media, source.path)]
    for opener in openers:
        with suppress(av.FFmpegError), opener() as media:  # FFmpeg does not know every rare container
            _read_media(media, source, metadata)
    if xml := body_of(chunks, b"iXML").rstrip(b"\0"):
        metadata.tags["ixml"] = text_of(xml)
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
    if source.is_big_endian:
        layout = struct.pack(">HHIIHH", 1, 1, source.rate, 2 * source.rate, 2, 16)
        body = b"WAVE" + RIFX.pack([Chunk(b"fmt ", layout), *chunks, Chunk(b"data", bytes(2))])
        return RIFX.pack_head(b"RIFX", len(body)) + body
    return Header(source.rate, 1, "PCM_16", chunks=chunks).pack(1) + bytes(2)


def _read_media(media: Any, source: Source, metadata: Metadata) -> None:
    from gaintables.files.ffmpeg import is_cover

    own = media.streams[source.stream_index].metadata if source.container == "OGG" else {}
    metadata.tags |= tags_of(own) | tags_of(media.metadata)
    zero = float(source.origin) if source.container not in ("MP3", "OGG") else 0
    for chapter in media.chapters():
        start, stop = (
            max(float(chapter[edge] * chapter["time_base"]) - zero, 0) for edge in ("start", "end")
        )
        metadata.chapters.append(Chapter(start, stop, tags_of(chapter.get("metadata", {})).get("title", "")))
    covers = [stream for stream in media.streams.video if is_cover(stream) and stream.name in _IMAGE_CODECS]
    # Covers are the first packets that a file gives.
    for _, packet in zip(covers, media.demux(covers) if covers else (), strict=False):
        kind, tags = packet.stream.cctx.name.removeprefix("m"), tags_of(packet.stream.metadata)
        is_front = not metadata.pictures or tags.get("comment") == "Cover (front)"
        if packet.size:
            metadata.pictures.append(Picture(f"image/{kind}", bytes(packet), tags.get("title", ""), is_front))


def _markers(chunks: list[Chunk], rate: int) -> list[Chapter]:
    """AIFF's markers, which FFmpeg does not read."""
    body, position, markers = body_of(chunks, b"MARK"), 2, []
    while position + 7 <= len(body):
        _, sample, size = struct.unpack_from(">HIB", body, position)
        markers.append(Chapter(sample / rate, sample / rate, text_of(body[position + 7 :][:size])))
        position += 7 + size + (size + 1) % 2
    return markers
