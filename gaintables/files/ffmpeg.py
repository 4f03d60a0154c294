"""Opening files with FFmpeg's libraries, through PyAV, and facts about their streams."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from gaintables.errors import GaintablesError

# Self-contained formats only: a playlist or a concat script would have FFmpeg open other files and URLs.
# QuickTime's references to other files are followed only with the option "enable_drefs", which is not given.
_FORMATS = (
    "mov,matroska,avi,asf,flv,mpeg,mpegts,mxf,dv,ogg,flac,wav,w64,aiff,caf,au,nistsphere,voc,ircam,"
    "mp3,aac,loas,ac3,eac3,dts,amr,wv,ape,tta,dss,gsm,g722"
)
_CONTAINERS = {"mov": "MP4", "nistsphere": "NIST"}


def open_media(path: Path, span: tuple[int, int] | None = None, **options: str) -> InputContainer:
    """`span` limits it to those bytes."""
    name = f"file:{path}"  # so that no name can pass for a URL
    if span and span != (0, path.stat().st_size):
        name = f"subfile,,start,{span[0]},end,{span[1]},,:{name}"
    options |= {"format_whitelist": _FORMATS, "protocol_whitelist": "file,subfile"}
    return av.open(name, "r", container_options=options)


def packets_of(media: InputContainer, *streams: Any) -> Iterator[Any]:
    """The packets up to the end, or to a point past which FFmpeg cannot go. A survey tells which it was."""
    with suppress(av.InvalidDataError, av.EOFError):
        yield from media.demux(*streams)


def max_gap_of(container: str) -> float:
    """In s. As in ffmpeg, a larger step in a broadcast's clock is a splice and not a pause."""
    return 10 if container.startswith("MPEG") else math.inf


def container_of(media: InputContainer) -> str:
    name = media.format.name.split(",")[0]
    return _CONTAINERS.get(name, name.upper())


def is_cover(stream: Any) -> bool:
    return bool(stream.disposition & Disposition.attached_pic and not is_chapter_art(stream))


def is_chapter_art(stream: Any) -> bool:
    return bool(stream.disposition & Disposition.timed_thumbnails)


def is_metadata(stream: Any) -> bool:
    """Whether this is a cover, or a track that FFmpeg has turned into chapters or a time code tag."""
    if stream.type == "data" and "timecode" in stream.metadata and not stream.name:
        return all(entry.size <= 4 for entry in stream.index_entries)  # Sony's has lens and motion data too
    return is_cover(stream) or (stream.discard == Discard.all and stream.type != "video")


def describe_track(stream: Any) -> str:
    kind = {"video": "picture", "audio": "sound"}.get(stream.type, stream.type)
    name = stream.cctx.codec.canonical_name if stream.cctx else stream.metadata.get("handler_name")
    return f"{kind} track ({name})" if name else f"{kind} track"


def discard_all_but(media: InputContainer, sound: Any) -> None:
    for stream in media.streams:
        if stream is not sound:
            stream.discard = Discard.all


@contextmanager
def explained(name: object, message: str) -> Iterator[None]:
    """Turn FFmpeg's errors into the system's, or else into `message` with the cause in place of "{}"."""
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, OSError) and error.errno not in (1, 22):  # FFmpeg's -1 and EINVAL mean bad data
            raise OSError(error.errno, error.strerror, str(name)) from error
        raise GaintablesError(f"{name} {message.format(error.strerror)}") from error
