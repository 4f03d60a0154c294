"""Writing audio as much like its source as the output's container allows."""

import errno
import os
import sys
from pathlib import Path

from gaintables.errors import GaintablesError
from gaintables.files import sndfile
from gaintables.files.containers.chunks import RIFF, W64, append_chunks
from gaintables.files.formats import CONTAINERS, RARE_SUFFIXES, RAW_SUFFIXES, WAV_FAMILY, stand_ins
from gaintables.files.pcm import Raw
from gaintables.files.source import STANDARD_STREAM, Blocks, Source
from gaintables.files.writing.tagging import TAGGERS, wav_chunks
from gaintables.files.writing.wav import write_samples, write_wav

_CLOSED_PIPE = errno.EINVAL if sys.platform == "win32" else errno.EPIPE
_BLOCK_CODECS = ("IMA_ADPCM", "MS_ADPCM", "GSM610")
_MOVIES = ("MP4", "M4A", "MOV", "MATROSKA", "WEBM")


def write_pipe(target: Path, blocks: Blocks, source: Source, raw: Raw | None) -> None:
    """WAV, or `raw` samples, to standard output, a device or a named pipe."""
    is_standard = target == STANDARD_STREAM
    if is_standard and (sys.stdout is None or sys.stdout.isatty()):
        raise GaintablesError(
            "standard output is a terminal or closed: pipe it into a player, or name a file"
        )
    try:
        with open(sys.stdout.fileno() if is_standard else target, "wb", closefd=not is_standard) as file:
            if raw:
                write_samples(file, blocks, source, raw.encoding)
            else:
                write_wav(file, blocks, source, "WAVEX" if source.container == "WAVEX" else "WAV", True)
    except OSError as error:
        if error.errno == _CLOSED_PIPE:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def write_file(
    path: Path, target: Path, blocks: Blocks, source: Source, raw: Raw | None, kbps: float | None
) -> None:
    """Audio to `path`, in the format that the name `target` asks for."""
    suffix = target.suffix.lower()
    if suffix in RAW_SUFFIXES:
        with path.open("wb") as file:
            write_samples(file, blocks, source, (raw or Raw()).encoding)
        return
    if suffix in CONTAINERS:
        container = source.container if source.container in CONTAINERS[suffix] else CONTAINERS[suffix][0]
    elif suffix in RARE_SUFFIXES and suffix == Path(source.name).suffix.lower():
        container = source.container
    else:
        raise GaintablesError(
            f"cannot write {target}: end its name in {' '.join([*CONTAINERS, *RAW_SUFFIXES])}"
        )
    if container in WAV_FAMILY:
        _write_wav(path, blocks, source, container)
        return

    if choices := _libsndfile_encodings(source, container, suffix):
        encoding = next((name for name in choices if sndfile.can_write(source, container, name)), None)
        if encoding is None:
            raise source.cannot_fit(target)
        length = sndfile.write(path, blocks, source, container, encoding, kbps)
    else:
        from gaintables.files.writing.encoding import write_sound  # a plain WAV does not load FFmpeg
        from gaintables.files.writing.movies import write_movie

        write = write_movie if container in _MOVIES else write_sound
        length = write(path, target, blocks, source, container, kbps)
    if not length and container not in ("AIFF", "CAF", "AU", "NIST"):
        raise GaintablesError(f"{source.name} has no samples, which {target} cannot express: write .wav")
    if container in TAGGERS:
        TAGGERS[container](path, source)


def _write_wav(path: Path, blocks: Blocks, source: Source, container: str) -> None:
    if source.encoding in _BLOCK_CODECS and sndfile.can_write(source, container, source.encoding):
        chunks = wav_chunks(source)
        if container != "W64" or not chunks:  # libsndfile would read a Wave64's trailing chunks as audio
            sndfile.write(path, blocks, source, container, source.encoding)
            append_chunks(path, W64 if container == "W64" else RIFF, chunks)
            return
    with path.open("wb") as file:
        write_wav(file, blocks, source, container)


def _libsndfile_encodings(source: Source, container: str, suffix: str) -> list[str]:
    """The encodings to try, best first, if the output is libsndfile's to write. All others are FFmpeg's."""
    if container == "MP3":  # FFmpeg's use of LAME fails at high bit rates, and misstates the delay
        return ["MPEG_LAYER_III"]
    if container == "OGG":  # PyAV comes without libvorbis
        keeps_codec = source.codec == "opus" or (source.container, source.codec) == ("OGG", "flac")
        return [] if keeps_codec or suffix == ".opus" else ["VORBIS"]
    # libsndfile corrupts ALAC above 16 bits and cannot open FFmpeg's, so deeper ALAC in CAF becomes PCM.
    if (container, source.codec, source.encoding) == ("CAF", "alac", "PCM_16") and source.channels <= 2:
        return ["ALAC_16"]
    return stand_ins(source.encoding) if container in ("FLAC", "NIST") or suffix in RARE_SUFFIXES else []
