"""libsndfile's share: ADPCM, GSM and the rare containers, and the writing of FLAC, MP3 and Vorbis."""

import io
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from gaintables.errors import GaintablesError
from gaintables.files.formats import BITS, LOSSY, for_encoding
from gaintables.files.source import Blocks, Source, gathered, lossy_bit_rate, unclipped
from gaintables.files.speakers import vorbis_order

_MP3_KBPS = {8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}
_MP3_TRIAL_SECONDS, _MP3_TRIAL_LEVEL = 10, 0.4
_MP3_SLOPE = 1.1  # the fall in the logarithm of a variable bit rate, from level 0 to level 1


class _Sequential(soundfile.SoundFile):
    """soundfile seeks after every block, which GSM and G.72x cannot do."""

    def seekable(self) -> bool:
        return False

    def flush(self) -> None:
        """soundfile would sync to the disk on closing. `atomic_write` does that for the finished file."""


def _name(path: Path) -> str | bytes:
    """Files are opened by name, because on Windows libsndfile never frees a descriptor that it is given."""
    return str(path.absolute()) if os.name == "nt" else os.fsencode(path.absolute())


@contextmanager
def sndfile_source(path: Path, name: str) -> Iterator[Source]:
    try:
        with _Sequential(_name(path)) as file:
            source = Source(name, file.samplerate, file.channels, file.subtype, file.format)
            source.length = file.frames
            source.blocks = _blocks(file, source)
            yield source
    except soundfile.LibsndfileError as error:
        raise GaintablesError(
            f"{name} is not audio in a known format, or is damaged ({error.error_string}): convert it to WAV"
        ) from error


def _blocks(file: soundfile.SoundFile, source: Source) -> Blocks:
    shape = source.block_length, source.channels
    dtype = np.int16 if BITS.get(source.encoding) == 16 else np.float32
    while len(block := file.read(out=np.empty(shape, dtype))):
        yield block


def can_write(source: Source, container: str, encoding: str) -> bool:
    """ADPCM and GSM pad to whole blocks. Where that would change the length, the length wins."""
    step = _length_step(container, encoding, source.rate, source.channels)
    return bool(step and (source.length or 1) % step == 0)


def write(
    path: Path, blocks: Blocks, source: Source, container: str, encoding: str, kbps: float | None = None
) -> int:
    """Write the samples alone, and return their length."""
    rate, channels, options = source.rate, source.channels, {}
    blocks, has_bit_rate = unclipped(blocks, source, encoding), kbps or source.bit_rate
    if container == "OGG":
        order = vorbis_order(source)
        blocks = (block.take(order, axis=1) for block in blocks)
        if has_bit_rate:
            options = _vorbis_options(rate, channels, lossy_bit_rate(source, "vorbis", kbps))
    elif container == "MP3" and has_bit_rate:
        blocks = gathered(blocks, _MP3_TRIAL_SECONDS * rate)
        if (opening := next(blocks, None)) is not None:
            options = _mp3_options(rate, lossy_bit_rate(source, "mp3", kbps), opening)
            blocks = chain([opening], blocks)
    try:
        with _Sequential(_name(path), "w", rate, channels, encoding, format=container, **options) as file:
            for block in blocks:
                file.write(for_encoding(block, encoding))
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
        _check_room(path)
        raise GaintablesError(
            f"cannot write the output of {source.name} ({error}): check the disk"
        ) from error
    _check_room(path)
    return int(file.frames)


def _check_room(path: Path) -> None:
    """Raise the system's own error if the file cannot grow.

    libsndfile hides the cause of a failed write, and ignores one while it closes a compressed file.
    """
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        file.write(b"\0")
        file.truncate(size)


def _trial(container: str, encoding: str, rate: int, samples: np.ndarray, **options: Any) -> bytes:
    trial = io.BytesIO()
    with _Sequential(trial, "w", rate, samples.shape[1], encoding, format=container, **options) as file:
        file.write(samples)
    return trial.getvalue()


@cache
def _length_step(container: str, encoding: str, rate: int, channels: int) -> int | None:
    """The length that one sample is padded to; None if libsndfile cannot write this."""
    try:
        trial = io.BytesIO(_trial(container, encoding, rate, np.zeros((1, channels))))
        return 1 if container in ("MP3", "OGG") else int(soundfile.info(trial).frames)
    except (soundfile.LibsndfileError, ValueError):
        return None


@cache
def _vorbis_options(rate: int, channels: int, bit_rate: int) -> dict[str, Any]:
    """The compression level whose nominal bit rate is nearest. Above 50 kHz, Vorbis states none."""

    def nominal(level: float) -> int:
        header = _trial("OGG", "VORBIS", rate, np.zeros((1, channels)), compression_level=level)
        return int(struct.unpack_from("<i", header, header.index(b"\1vorbis") + 20)[0])  # Vorbis I, 4.2.2

    rates = {level / 10: nominal(level / 10) for level in range(11)}
    nearest = min(rates, key=lambda level: abs(rates[level] - bit_rate))
    return {"compression_level": nearest} if rates[0] > 0 else {}


def _mp3_options(rate: int, bit_rate: int, opening: np.ndarray) -> dict[str, Any]:
    """A constant rate if MP3 has this one. Otherwise the quality at which the `opening` has about it."""
    low, high = (32_000, 320_000) if rate >= 32_000 else (8_000, 160_000 if rate >= 16_000 else 64_000)
    bit_rate = min(max(bit_rate, low), high)
    if bit_rate // 1000 in _MP3_KBPS:
        # At a low constant rate, a frame has no room for the header that states the encoder's delay.
        has_room = bit_rate / 8 * (1152 if rate >= 32_000 else 576) / rate >= 192
        level = min((high - bit_rate) / (high - low), 0.99)  # libsndfile spreads its levels evenly
        return {"compression_level": level, "bitrate_mode": "CONSTANT" if has_room else "AVERAGE"}
    samples = for_encoding(opening, LOSSY)
    trial = _trial("MP3", "MPEG_LAYER_III", rate, samples, compression_level=_MP3_TRIAL_LEVEL)
    excess = 8 * len(trial) * rate / max(len(opening), 1) / bit_rate
    return {"compression_level": min(max(_MP3_TRIAL_LEVEL + math.log(excess) / _MP3_SLOPE, 0), 0.99)}
