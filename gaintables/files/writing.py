"""Writing audio as much like its source as the output's container allows."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from gaintables.errors import GaintablesError
from gaintables.files.formats import BITS, CONTAINERS, FLOATS, VIDEO_SUFFIXES, Source, for_encoding
from gaintables.files.id3 import id3_tag
from gaintables.files.pcm import LAYOUTS, Raw, encode, wav_header
from gaintables.files.reading import RAW_SUFFIXES, STANDARD_STREAM
from gaintables.files.sndfile import Sequential

Write = Callable[[np.ndarray], object]

# These containers count bytes in 32 bits; a mebibyte is left for the header.
_SMALL_CONTAINERS = ("WAV", "WAVEX", "AIFF", "AU")
_SMALL_CONTAINER_BYTES = 2**32 - 2**20
_LOSSY = {"MP3": ("MPEG_LAYER_III",), "OGG": ("VORBIS", "OPUS")}


def pipe_writer(target: Path, raw: Raw | None, source: Source) -> AbstractContextManager[Write]:
    """WAV, or `raw` samples, to standard output, a device or a named pipe."""
    if target == STANDARD_STREAM and (sys.stdout is None or sys.stdout.isatty()):
        raise GaintablesError(
            "standard output is a terminal or closed: pipe it into a player, or name a file"
        )
    return _pcm_writer(sys.stdout.fileno() if target == STANDARD_STREAM else target, source, raw)


def file_writer(
    scratch: Path, target: Path, raw: Raw | None, source: Source
) -> AbstractContextManager[Write]:
    """Audio to `scratch`, in the format that the name `target` asks for."""
    suffix = target.suffix.lower()
    if suffix in RAW_SUFFIXES:
        return _pcm_writer(scratch, source, raw or Raw())
    if suffix in CONTAINERS:
        container = source.container if source.container in CONTAINERS[suffix] else CONTAINERS[suffix][0]
    elif suffix == Path(source.name).suffix.lower() and suffix not in VIDEO_SUFFIXES:
        container = source.container  # a rarer one that libsndfile knows
    else:
        raise GaintablesError(
            f"cannot write {target}: end its name in {' '.join([*CONTAINERS, *RAW_SUFFIXES])}"
        )
    if container == "WAV" and source.is_stream:
        return _pcm_writer(scratch, source, None)  # its header can still become RF64 at the end
    return _sndfile_writer(scratch, target, source, container)


def _encodings(source: Source) -> list[str]:
    """The source's own encoding, then stand-ins for it, best first."""
    bits = 32 if source.encoding in FLOATS else BITS.get(source.encoding, 16)
    own = [source.encoding] if source.encoding in (*BITS, *FLOATS) else []
    return own + [f"PCM_{depth}" for depth in (32, 24) if bits > depth - 8] + ["PCM_16"]


@contextmanager
def _pcm_writer(where: int | Path, source: Source, raw: Raw | None) -> Iterator[Write]:
    encoding = raw.encoding if raw else next(name for name in _encodings(source) if name in LAYOUTS)
    with open(where, "wb", closefd=isinstance(where, Path)) as file:
        # Standard output may be a file opened for appending, where a new header would land at the end.
        can_revise = isinstance(where, Path) and file.seekable()
        length = 0

        def write(block: np.ndarray) -> None:
            nonlocal length
            length += len(block)
            file.write(encode(block, encoding))
            file.flush()

        if raw:
            yield write
            return
        file.write(wav_header(source.rate, source.channels, encoding, source.length, can_grow=can_revise))
        file.flush()
        yield write
        if can_revise or length == source.length:
            file.write(bytes(length * source.channels * LAYOUTS[encoding].width % 2))  # RIFF's pad byte
        if can_revise:
            file.seek(0)
            file.write(wav_header(source.rate, source.channels, encoding, length, can_grow=True))


@contextmanager
def _sndfile_writer(scratch: Path, target: Path, source: Source, container: str) -> Iterator[Write]:
    encoding = _choose_encoding(target, source, container)
    frame_bytes = source.channels * (LAYOUTS[encoding].width if encoding in LAYOUTS else 1)
    longest = _SMALL_CONTAINER_BYTES // frame_bytes
    if container.startswith("WAV") and (source.expected_length or 0) > longest:
        container = "RF64"
        encoding = _choose_encoding(target, source, container)

    def check_fits(length: int) -> None:
        if container in _SMALL_CONTAINERS and length > longest:
            raise GaintablesError(f"{target} would pass its format's 4 GiB: write .rf64, .w64, .caf or .flac")

    def write(block: np.ndarray) -> None:
        check_fits(file.frames + len(block))
        file.write(for_encoding(block, encoding))

    check_fits(source.expected_length or 0)
    with scratch.open("wb") as start:
        start.write(id3_tag(source.tags) if container == "MP3" else b"")
        descriptor = os.dup(start.fileno())
    try:
        with Sequential(descriptor, "w", source.rate, source.channels, encoding, format=container) as file:
            for tag, text in source.tags.items() if container != "MP3" else ():
                with suppress(soundfile.LibsndfileError):  # the container has no place for it
                    setattr(file, tag, text)
            yield write
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
        _check_room(scratch)
        raise GaintablesError(f"cannot write {target} ({error}): check the disk") from error
    if not file.frames and container in ("FLAC", *_LOSSY):
        raise GaintablesError(f"{source.name} has no samples, which {target} cannot express: write .wav")
    _check_room(scratch)


def _check_room(scratch: Path) -> None:
    """Raise the system's own error if the file cannot grow.

    libsndfile hides the cause of a failed write, and ignores one while it closes a compressed file.
    """
    with scratch.open("ab", buffering=0) as file:
        size = file.tell()
        file.write(b"\0")
        file.truncate(size)


def _choose_encoding(target: Path, source: Source, container: str) -> str:
    if target.suffix.lower() == ".opus":
        choices = ["OPUS"]
    elif container in _LOSSY:
        choices = sorted(_LOSSY[container], key=lambda encoding: encoding != source.encoding)
    else:
        choices = _encodings(source)
    for encoding in choices:
        step = _length_step(container, encoding, source.rate, source.channels)
        # ADPCM and GSM pad to whole blocks. Where that would change the length, the length wins.
        if step and (container in _LOSSY or (source.length or 1) % step == 0):
            return encoding
    raise GaintablesError(
        f"{target} cannot hold {source.channels} channel(s) at {source.rate} Hz: write .wav instead"
    )


@cache
def _length_step(container: str, encoding: str, rate: int, channels: int) -> int | None:
    """The length that one sample is padded to, found by trial; None if libsndfile cannot write this."""
    trial = io.BytesIO()
    try:
        soundfile.write(trial, np.zeros((1, channels)), rate, encoding, format=container)
        trial.seek(0)
        return 1 if container in _LOSSY else soundfile.info(trial).frames
    except (soundfile.LibsndfileError, ValueError):
        return None
