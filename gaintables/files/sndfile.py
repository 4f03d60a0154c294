"""Reading through libsndfile, and noticing when it gives less than the file holds."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from gaintables.errors import GaintablesError
from gaintables.files.formats import BITS, Source
from gaintables.files.id3 import HEADER_BYTES, id3_length

_UNKNOWN_LENGTH = 2**63 - 1
# libsndfile shortens a cut-off file's length to what is there, and says so only in its log.
_SHORTFALL = re.compile(
    r"^\s*(?:data|SSND|riff|Riff size|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_TRAILING_TAG_BYTES = 1024
_FIRST_OGG_PAGE = b"OggS\0\2"  # RFC 3533: version 0, beginning of stream


class Sequential(soundfile.SoundFile):
    """soundfile seeks after every block, which upsets the MP3 decoder and fails on FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


class _Reader(Sequential):
    def __init__(self, path: Path) -> None:
        # Given a name, libsndfile would take any bytes in a .au or .snd file for µ-law.
        with path.open("rb") as file:
            self.descriptor = os.dup(file.fileno())
        super().__init__(self.descriptor)

    def unread_bytes(self) -> int:
        return os.fstat(self.descriptor).st_size - os.lseek(self.descriptor, 0, os.SEEK_CUR)


def reads_whole(path: Path) -> bool:
    """Whether libsndfile knows the format and will not stop early.

    It stops after the first link of a chained Ogg, and in an MP3 at a length that may be only a guess.
    """
    try:
        with _Reader(path) as file:
            if file.format == "MP3":
                file.seek(max(file.frames - 1, 0))
                file.read(1)
                return file.unread_bytes() <= _TRAILING_TAG_BYTES
            return not (file.format == "OGG" and _has_second_stream(path))
    except soundfile.LibsndfileError:
        return False


@contextmanager
def sndfile_source(path: Path) -> Iterator[Source]:
    with _Reader(path) as file:
        source = Source(str(path), file.samplerate, file.channels, file.subtype, file.format)
        source.tags = file.copy_metadata()
        if file.format == "MP3" and not _states_length(path):
            source.rough_length = file.frames
        elif file.frames != _UNKNOWN_LENGTH:
            source.length = file.frames
        log = file.extra_info
        # A missing pad byte is common and loses nothing.
        source.cut_off = "lacks an end-of-stream bit" in log or any(
            int(promised) > int(present) + 1 for promised, present in _SHORTFALL.findall(log)
        )
        source.blocks = _blocks(file, source)
        yield source


def _blocks(file: _Reader, source: Source) -> Iterator[np.ndarray]:
    dtype = np.int16 if BITS.get(source.encoding) == 16 else np.float32
    done = 0
    while True:
        block = np.empty((source.block_length, source.channels), dtype)
        try:
            block = file.read(out=block)
        except soundfile.LibsndfileError as error:
            if file.unread_bytes():
                raise GaintablesError(
                    f"{source.name} is damaged after sample {done} ({error.error_string}): "
                    "ffmpeg may be able to convert the rest"
                ) from error
            source.cut_off = True
            yield block[: file.tell() - done]
            return
        if not len(block):
            return
        done += len(block)
        yield block


def _states_length(mp3: Path) -> bool:
    """Whether the first frame, after any ID3v2 tag, is a Xing or Info header."""
    with mp3.open("rb") as file:
        file.seek(id3_length(file.read(HEADER_BYTES)))
        return re.search(b"Xing|Info", file.read(64)) is not None


def _has_second_stream(ogg: Path) -> bool:
    with ogg.open("rb") as file:
        file.seek(1)
        window = b""
        while more := file.read(1 << 20):
            window = window[-len(_FIRST_OGG_PAGE) :] + more
            if _FIRST_OGG_PAGE in window:
                return True
    return False
