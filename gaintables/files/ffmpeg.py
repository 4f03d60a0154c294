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
_FORMATS = (
    "mov,matroska,avi,asf,flv,mpeg,mpegts,mxf,dv,ogg,flac,wav,w64,aiff,caf,au,nistsphere,voc,ircam,"
    "mp3,aac,loas,ac3,eac3,dts,amr,wv,ape,tta,dss,gsm,g722"
)
_CONTAINERS = {"mov": "MP4", "nistsphere": "NIST"}
OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)


def open_media(path: Path, span: tuple[int, int] | None = None, **options: str) -> InputContainer:
    """`span` limits it to those bytes."""
    name = (
        f"file:{path}"
        if span in (None, (0, path.stat().st_size))
        else "subfile,,start,{},end,{},,:file:{}".format(*span or (), path)
    )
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
