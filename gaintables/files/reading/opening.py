"""Opening any input: a file, a video's sound track or a pipe."""

import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gaintables.errors import AudioWarning, GaintablesError
from gaintables.files.containers.chunks import AIFF, CAF, RIFX, Contents, body_of, dialect_of
from gaintables.files.formats import RARE_SUFFIXES, RAW_SUFFIXES, as_float
from gaintables.files.pcm import Raw
from gaintables.files.reading.wav import file_source, piped_wav_source, raw_source
from gaintables.files.sndfile import sndfile_source
from gaintables.files.source import STANDARD_STREAM, Source
from gaintables.storage.atomic import is_special

# libsndfile reads the rare containers, and these codecs inside WAV and AIFF. FFmpeg reads all others.
_LIBSNDFILE_SUFFIXES = RARE_SUFFIXES - {".voc"}  # it reads the heads of a VOC's later blocks as audio
_RARE_MAGICS = (b"dns.",)  # little-endian AU
_LIBSNDFILE_WAV_TAGS = (0x01, 0x02, 0x11, 0x31, 0x38, 0x40)  # ALSA's PCM; MS, IMA, GSM, NMS and G.721
_LIBSNDFILE_AIFF_CODECS = (b"DWVW", b"GSM ")


def is_pipe(path: Path) -> bool:
    return path == STANDARD_STREAM or is_special(path)


def is_raw(path: Path, raw: Raw | None) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES or (raw is not None and is_pipe(path))


def read_audio(path: str | os.PathLike[str], *, track: int | None = None) -> tuple[NDArray[np.float32], int]:
    """Read a whole audio file, or a video's sound. One that is cut off or damaged gives an `AudioWarning`.

    Args:
        path: The file.
        track: Which of several sound tracks to read, from 1. The default is the one that players choose.

    Returns:
        The samples, (samples,) or (samples, channels) with full scale at 1, and their rate in Hz.
    """
    with open_source(Path(path), track=track) as source:
        audio = np.concatenate([np.empty((0, source.channels), np.float32), *map(as_float, source.blocks)])
    for problem in source.faults(len(audio)) + source.notes:
        warnings.warn(problem, AudioWarning, stacklevel=2)
    return audio[:, 0] if source.channels == 1 else audio, source.rate


@contextmanager
def open_source(path: Path, raw: Raw | None = None, track: int | None = None) -> Iterator[Source]:
    """`raw` describes the samples of a pipe or of a .raw or .pcm file."""
    is_standard, is_stream = path == STANDARD_STREAM, is_pipe(path)
    name = "standard input" if is_standard else str(path)
    if track is not None and track < 1:
        raise GaintablesError(f"there is no track {track}: sound tracks are counted from 1")
    if is_standard and (sys.stdin is None or sys.stdin.isatty()):
        raise GaintablesError("standard input is a terminal or closed: pipe audio into it, or name a file")
    with ExitStack() as stack:
        where = sys.stdin.fileno() if is_standard else path
        file = stack.enter_context(open(where, "rb", closefd=not is_standard))
        start = b"" if is_stream else file.peek(64)
        if not is_stream and not start:
            raise GaintablesError(f"{name} is empty")
        if is_raw(path, raw):
            source = raw_source(file, name, raw or Raw(), None if is_stream else path.stat().st_size)
        elif is_stream:
            source = piped_wav_source(file, name)
        elif dialect := dialect_of(start):
            source = stack.enter_context(_chunked_source(path, Contents(file, name, dialect)))
        elif path.suffix.lower() in _LIBSNDFILE_SUFFIXES or start.startswith(_RARE_MAGICS):
            source = stack.enter_context(sndfile_source(path, name))
        else:
            if start[:4] == b".snd" and start[8:12] == bytes(4):  # an AU whose size was never filled in
                path = _temporary(stack)
                with path.open("wb") as copy:
                    copy.write(file.read(12)[:8] + b"\xff" * 4)  # the mark for an unknown size
                    shutil.copyfileobj(file, copy)
            source = stack.enter_context(_demuxed_source(path, name, track))
        if (track or 1) > 1 and (source.chunks or not source.codec):
            raise GaintablesError(f"{name} has one sound track: there is no track {track}")
        yield source


def _temporary(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()), "mended")


def _demuxed_source(path: Path, name: str, track: int | None) -> AbstractContextManager[Source]:
    from gaintables.files.reading.demuxing import demuxed_source  # a plain WAV does not load FFmpeg

    return demuxed_source(path, name, track)


@contextmanager
def _chunked_source(path: Path, contents: Contents) -> Iterator[Source]:
    dialect, name = contents.dialect, contents.name
    is_wav, layout = dialect not in (AIFF, CAF), body_of(contents.chunks, dialect.format_label)
    with ExitStack() as stack:
        source = file_source(contents) if is_wav else None
        if source is None:
            if contents.is_misstated:
                path = _temporary(stack)
                contents.write_mended(path)
            tag = int.from_bytes(layout[:2], "big" if dialect is RIFX else "little")
            is_empty = all(start == stop for start, stop in contents.spans)
            if is_empty or (
                tag in _LIBSNDFILE_WAV_TAGS if is_wav else layout[18:22] in _LIBSNDFILE_AIFF_CODECS
            ):
                source = stack.enter_context(sndfile_source(path, name))
            else:
                source = stack.enter_context(_demuxed_source(path, name, None))
        if source.container not in ("WAVEX", "RF64") or dialect.container != "WAV":
            source.container = dialect.container
        source.path, source.chunks, source.is_big_endian = path, contents.chunks, dialect is RIFX
        source.cut_off, source.unread_bytes = contents.cut_off, contents.unread_bytes
        yield source
