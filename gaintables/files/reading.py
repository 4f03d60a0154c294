"""Opening any input: a file, a video's sound track or a pipe."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gaintables.errors import AudioWarning, GaintablesError, MissingExtraError
from gaintables.files.formats import Source, as_float
from gaintables.files.pcm import LAYOUTS, Raw, raw_source, wav_source
from gaintables.files.sndfile import reads_whole, sndfile_source
from gaintables.files.video import video_source
from gaintables.storage.atomic import is_special

STANDARD_STREAM = Path("-")
RAW_SUFFIXES = (".raw", ".pcm")


def is_pipe(path: Path) -> bool:
    return path == STANDARD_STREAM or is_special(path)


def is_raw(path: Path, raw: Raw | None) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES or (raw is not None and is_pipe(path))


def read_audio(path: str | os.PathLike[str]) -> tuple[np.ndarray, int]:
    """A whole file as float32, (samples,) or (samples, channels), and its rate in Hz."""
    with open_source(Path(path)) as source:
        audio = np.concatenate([np.empty((0, source.channels), np.float32), *map(as_float, source.blocks)])
    if problem := shortfall(source, len(audio)):
        warnings.warn(problem, AudioWarning, stacklevel=2)
    return audio[:, 0] if source.channels == 1 else audio, source.rate


def shortfall(source: Source, length: int) -> str | None:
    """The warning, if any, that is due now that `source` has ended after `length` samples."""
    if not source.cut_off and length >= (source.length or 0):
        return None
    if not length:
        raise GaintablesError(f"{source.name} is cut off before its first sample")
    return f"{source.name} is cut off or incomplete: using the {length / source.rate:.2f} s that are there"


@contextmanager
def open_source(path: Path, raw: Raw | None = None) -> Iterator[Source]:
    """`raw` describes the samples of a pipe or of a .raw or .pcm file."""
    is_standard, is_stream = path == STANDARD_STREAM, is_pipe(path)
    name = "standard input" if is_standard else str(path)
    if is_standard and (sys.stdin is None or sys.stdin.isatty()):
        raise GaintablesError("standard input is a terminal or closed: pipe audio into it, or name a file")
    with open(sys.stdin.fileno() if is_standard else path, "rb", closefd=not is_standard) as file:
        if not is_stream and not file.peek(1):
            raise GaintablesError(f"{name} is empty")
        source = (
            raw_source(file, name, raw or Raw()) if is_raw(path, raw) else wav_source(file, name, is_stream)
        )
        if is_stream:
            if source is None:
                raise GaintablesError(
                    f"{name} does not start with the header of an uncompressed WAV: "
                    "pipe through `ffmpeg -i - -f wav -`, or describe raw samples with --raw and --rate"
                )
            source.is_stream = True
            yield source
            return
        if source is not None:
            frame_bytes = source.channels * LAYOUTS[source.encoding].width
            present = (path.stat().st_size - file.tell()) // frame_bytes
            # Raw samples, or a WAV whose header was never finished or whose 32-bit size has wrapped round.
            if source.length is None or present - source.length >= 2**32 // frame_bytes:
                source.length = present
                yield source
                return
    try:
        with sndfile_source(path) if reads_whole(path) else video_source(path) as source:
            yield source
    except MissingExtraError as error:
        raise MissingExtraError(
            f"{name} is not audio that libsndfile can read in full; if it is audio or video at all, {error}"
        ) from error
