"""M4A, videos' sound tracks and whatever else libsndfile cannot read, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gaintables.errors import GaintablesError, import_extra
from gaintables.files.formats import Source

# Self-contained formats only: a playlist or a concat script would have FFmpeg open other files and URLs.
_ONLY_THIS_FILE = {
    "format_whitelist": (
        "mov,matroska,avi,asf,flv,mpeg,mpegts,aac,ac3,eac3,amr,wv,mp3,ogg,flac,wav,w64,aiff,caf"
    ),
    "protocol_whitelist": "none",
}
_TAGS = {
    "track": "tracknumber",
    **{name: name for name in ("title", "artist", "album", "date", "genre", "comment", "copyright")},
}
_DURATION_SLACK = 0.25  # s; encoders' priming and padding stay under it


@contextmanager
def video_source(path: Path) -> Iterator[Source]:
    av = import_extra("av", "video")
    try:
        with (
            path.open("rb") as file,
            av.open(file, container_options=_ONLY_THIS_FILE) as container,
        ):
            yield _first_sound_track(av, container, str(path))
    except av.FFmpegError as error:
        raise GaintablesError(
            f"{path} is not audio in a known format, or is damaged ({error.strerror}): convert it to WAV"
        ) from error


def _first_sound_track(av: Any, container: Any, name: str) -> Source:
    if not container.streams.audio:
        raise GaintablesError(f"{name} has no sound track")
    track = container.streams.audio[0]
    frames = _frames(av, container, track)
    # Headers can misstate the rate and the channels (HE-AAC); a decoded frame does not.
    first = next(frames, None)
    if first is None:
        raise GaintablesError(f"{name} holds no audio that can be decoded")
    is_deep = first.format.name.startswith(("s32", "s64", "dbl")) or track.codec_context.name.startswith(
        "pcm_f"
    )
    source = Source(name, first.sample_rate, first.layout.nb_channels, "PCM_24" if is_deep else "PCM_16")
    tags = {key.lower(): text for key, text in (track.metadata | container.metadata).items()}
    source.tags = {
        # PyAV keeps bytes that are not UTF-8 as surrogates, which no writer takes.
        ours: tags[theirs].encode(errors="surrogateescape").decode(errors="replace")
        for theirs, ours in _TAGS.items()
        if theirs in tags
    }
    seconds = float(
        track.duration * track.time_base if track.duration else (container.duration or 0) / av.time_base
    )
    source.rough_length = round(seconds * source.rate) or None
    # Other formats' durations are guesses from the bit rate, or the picture's.
    is_stated = container.format.name.startswith("mov") or (
        container.format.name.startswith("matroska") and len(container.streams) == 1
    )
    source.blocks = _blocks(av, chain([first], frames), source, seconds if is_stated else 0)
    return source


def _frames(av: Any, container: Any, track: Any) -> Iterator[Any]:
    """Decoded frames. A bad last packet is a cut-off recording; one with more after it is an error."""
    damage = None
    for packet in container.demux(track):
        if damage and packet.size:
            raise damage
        try:
            yield from packet.decode()
        except av.InvalidDataError as error:
            damage = error


def _blocks(av: Any, frames: Iterator[Any], source: Source, stated_seconds: float) -> Iterator[np.ndarray]:
    interleave = av.AudioResampler("flt", frame_size=source.block_length)
    done = 0
    for frame in chain(frames, [None]):
        try:
            gathered = interleave.resample(frame)
        except ValueError as error:
            raise GaintablesError(
                f"{source.name} changes its rate or channels midway: convert it to WAV with ffmpeg"
            ) from error
        for block in gathered:
            done += block.samples
            yield block.to_ndarray().reshape(-1, source.channels)
    source.cut_off = done / source.rate < stated_seconds - _DURATION_SLACK
