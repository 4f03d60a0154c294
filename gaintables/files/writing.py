"""Writing audio as much like its source as the output's container allows."""

import errno
import os
import sys
from pathlib import Path
from typing import BinaryIO

from gaintables.errors import GaintablesError
from gaintables.files import sndfile, tagging
from gaintables.files.chunks import RIFF, W64, append_chunks, body_of
from gaintables.files.formats import CONTAINERS, stand_ins
from gaintables.files.metadata import WAV_FAMILY
from gaintables.files.pcm import LAYOUTS, Raw
from gaintables.files.reading import RARE_SUFFIXES, RAW_SUFFIXES, STANDARD_STREAM
from gaintables.files.source import Blocks, Source, lossy_bit_rate, unclipped
from gaintables.files.speakers import stated_mask, vorbis_order
from gaintables.files.wav import Header, write_samples

# AIFF and AU count bytes in 32 bits; 64 MiB are left for the header and tags.
_MAX_SMALL_CONTAINER_BYTES = 2**32 - 2**26
_CLOSED_PIPE = errno.EINVAL if sys.platform == "win32" else errno.EPIPE
_BLOCK_CODECS = ("IMA_ADPCM", "MS_ADPCM", "GSM610")
_TAGGERS = {
    "AIFF": tagging.tag_aiff,
    "AU": tagging.tag_au,
    "NIST": tagging.tag_sphere,
    "CAF": tagging.tag_caf,
    "FLAC": tagging.tag_flac,
    "MP3": tagging.tag_mp3,
    "OGG": tagging.tag_ogg,
}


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
                write_samples(file, unclipped(blocks, source, raw.encoding), raw.encoding)
            else:
                _write_piped_wav(file, blocks, source)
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
        encoding = (raw or Raw()).encoding
        with path.open("wb") as file:
            write_samples(file, unclipped(blocks, source, encoding), encoding)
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

    keeps_codec = source.codec == "opus" or (source.container, source.codec) == ("OGG", "flac")
    is_vorbis = container == "OGG" and suffix != ".opus" and not keeps_codec
    is_alac = (container, source.codec, source.encoding) == ("CAF", "alac", "PCM_16") and source.channels <= 2
    if is_vorbis or is_alac or container in ("FLAC", "MP3", "NIST") or suffix not in CONTAINERS:
        # libsndfile corrupts ALAC above 16 bits and cannot open FFmpeg's, so deeper ALAC in CAF becomes PCM.
        codec = {"OGG": "VORBIS", "MP3": "MPEG_LAYER_III", "CAF": "ALAC_16"}.get(container)
        choices = [codec] if codec else stand_ins(source.encoding)
        length = _write_with_libsndfile(path, target, blocks, source, container, choices, kbps)
    else:
        length = _write_with_ffmpeg(path, target, blocks, source, container, kbps)
    if not length and container not in ("AIFF", "CAF", "AU", "NIST"):
        raise GaintablesError(f"{source.name} has no samples, which {target} cannot express: write .wav")
    if container in _TAGGERS:
        _TAGGERS[container](path, source)


def _wav_header(source: Source, container: str) -> Header:
    encoding = next(name for name in stand_ins(source.encoding) if name in LAYOUTS)
    header = Header(source.rate, source.channels, encoding, container, stated_mask(source))
    if source.container in WAV_FAMILY and len(layout := body_of(source.chunks, b"fmt ")) >= 40:
        header.speakers = source.speakers
        if layout[:2] == b"\xfe\xff":
            header.guid_tail = layout[26:40]
    return header


def _write_piped_wav(file: BinaryIO, blocks: Blocks, source: Source) -> None:
    header = _wav_header(source, "WAVEX" if source.container == "WAVEX" else "WAV")
    header.chunks = tagging.wav_chunks(source)
    start = file.tell() if file.seekable() else None  # standard output may be a file
    file.write(header.pack(source.length, (source.length or 0) * header.frame_bytes % 2))
    file.flush()
    length = write_samples(file, blocks, header.encoding)
    padding = RIFF.padding(length * header.frame_bytes)
    if start is not None or length == source.length:
        file.write(padding)
    if start is not None and length != source.length:
        end, final = file.tell(), header.pack(length, len(padding))
        file.seek(start)
        file.write(final)
        file.flush()
        if os.fstat(file.fileno()).st_size > end:  # it was opened for appending
            file.truncate(end)
        file.seek(end)


def _write_wav(path: Path, blocks: Blocks, source: Source, container: str) -> None:
    dialect, chunks = W64 if container == "W64" else RIFF, tagging.wav_chunks(source)
    is_blocked = source.encoding in _BLOCK_CODECS and not (chunks and dialect is W64)
    if is_blocked and _keeps_length(source, container, source.encoding):
        sndfile.write(path, blocks, source, container, source.encoding)
        append_chunks(path, dialect, chunks)
        return
    header = _wav_header(source, container)
    # libsndfile takes whatever follows a Wave64's audio for more of it.
    header.chunks = [chunk for chunk in chunks if not chunk.is_trailing or dialect is W64]
    leading = set(header.chunks)
    header.can_grow = source.length is None or source.length * header.frame_bytes > _MAX_SMALL_CONTAINER_BYTES
    with path.open("wb") as file:
        file.write(header.pack(0))
        length = write_samples(file, blocks, header.encoding)
        if source.is_stream:  # its trailing chunks have only now arrived
            chunks = tagging.wav_chunks(source)
        trailer = dialect.padding(length * header.frame_bytes)
        trailer += dialect.pack(chunk for chunk in chunks if chunk not in leading)
        file.write(trailer)
        file.seek(0)
        file.write(header.pack(length, len(trailer)))


def _keeps_length(source: Source, container: str, encoding: str) -> bool:
    """ADPCM and GSM pad to whole blocks. Where that would change the length, the length wins."""
    step = sndfile.length_step(container, encoding, source.rate, source.channels)
    return bool(step and (source.length or 1) % step == 0)


def _cannot_hold(target: Path, source: Source) -> GaintablesError:
    return GaintablesError(
        f"{target} cannot hold {source.channels} channel(s) at {source.rate} Hz: write .wav instead"
    )


def _write_with_libsndfile(
    path: Path,
    target: Path,
    blocks: Blocks,
    source: Source,
    container: str,
    choices: list[str],
    kbps: float | None,
) -> int:
    encoding = next((name for name in choices if _keeps_length(source, container, name)), None)
    if encoding is None:
        raise _cannot_hold(target, source)
    if encoding == "VORBIS":
        order = vorbis_order(source)
        blocks = (block.take(order, axis=1) for block in blocks)
    codec = {"OGG": "vorbis", "MP3": "mp3"}.get(container)
    bit_rate = lossy_bit_rate(source, codec, kbps) if codec and (kbps or source.bit_rate) else None
    return sndfile.write(path, unclipped(blocks, source, encoding), source, container, encoding, bit_rate)


def _write_with_ffmpeg(
    path: Path, target: Path, blocks: Blocks, source: Source, container: str, kbps: float | None
) -> int:
    # A plain WAV does not load FFmpeg.
    from gaintables.files.encoding import PCM_CODECS, Coding, lossy_coding, write_sound
    from gaintables.files.ffmpeg import OPUS_RATES
    from gaintables.files.movies import MOVIE_MUXERS, write_movie

    if container in MOVIE_MUXERS:
        return write_movie(path, target, blocks, source, container, kbps)
    if (container, source.codec) == ("OGG", "flac") and target.suffix.lower() != ".opus":
        coding = Coding("flac", "PCM_16" if source.encoding == "PCM_16" else "PCM_24")
    elif container == "OGG":
        if source.rate not in OPUS_RATES:
            raise _cannot_hold(target, source)
        coding = lossy_coding(source, "opus", kbps)
    elif source.codec == "adpcm_ima_qt" and container != "AU":
        coding = Coding(source.codec, source.encoding)
    else:
        own = "PCM_S8" if source.encoding == "PCM_U8" else source.encoding
        encoding = next(name for name in stand_ins(own) if name in PCM_CODECS)
        coding = Coding(PCM_CODECS[encoding], encoding)
    if container in ("AIFF", "AU"):
        blocks = _within_4_gib(blocks, source, target, coding.encoding)
    return write_sound(path, target, blocks, source, container.lower(), coding)


def _within_4_gib(blocks: Blocks, source: Source, target: Path, encoding: str) -> Blocks:
    frame_bytes = source.channels * (LAYOUTS[encoding].width if encoding in LAYOUTS else 1)
    room = _MAX_SMALL_CONTAINER_BYTES // frame_bytes
    if (source.expected_length or 0) <= room:
        for block in blocks:
            if (room := room - len(block)) < 0:
                break
            yield block
        else:
            return
    raise GaintablesError(f"{target} would pass its format's 4 GiB: write .wav, .w64, .caf or .flac")
