"""Encoding through PyAV: Opus, the sound of movies, and the PCM of AIFF, CAF and AU."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from gaintables.errors import GaintablesError
from gaintables.files.ffmpeg import explained
from gaintables.files.formats import LOSSY, MAX_32_BIT_BYTES, OPUS_RATES, for_encoding, stand_ins
from gaintables.files.pcm import LAYOUTS
from gaintables.files.source import Blocks, Source, lossy_bit_rate, unclipped
from gaintables.files.speakers import stated_mask, usual_mask, vorbis_order, with_back_pair

PCM_CODECS = {
    **{"PCM_S8": "pcm_s8", "PCM_16": "pcm_s16be", "PCM_24": "pcm_s24be", "PCM_32": "pcm_s32be"},
    **{"FLOAT": "pcm_f32be", "DOUBLE": "pcm_f64be", "ALAW": "pcm_alaw", "ULAW": "pcm_mulaw"},
}
_ALAC_MASKS = (0x4, 0x3, 0x7, 0x107, 0x37, 0x3F, 0x13F, 0xFF)  # for one to eight channels
_SAMPLE_FORMATS = {"int16": "s16", "int32": "s32", "float32": "flt"}


class Coding(NamedTuple):
    codec: str
    encoding: str  # what the samples are rounded to
    bit_rate: int | None = None

    @property
    def encoder(self) -> str:
        return "libopus" if self.codec == "opus" else self.codec

    def nearest_rate(self, rate: int) -> int:
        rates = [48_000] if self.codec == "opus" else av.Codec(self.encoder, "w").audio_rates or [rate]
        return min((legal for legal in rates if legal >= rate), default=max(rates))


def lossy_coding(source: Source, codec: str, kbps: float | None) -> Coding:
    bit_rate = lossy_bit_rate(source, codec, kbps)
    if codec == "opus":
        bit_rate = min(max(bit_rate, 6_000 * source.channels), 256_000 * source.channels)
    return Coding(codec, LOSSY, bit_rate)


def write_sound(
    path: Path, target: Path, blocks: Blocks, source: Source, container: str, kbps: float | None
) -> int:
    """Write the samples alone, and return their length."""
    if (container, source.codec) == ("OGG", "flac") and target.suffix.lower() != ".opus":
        coding = Coding("flac", "PCM_16" if source.encoding == "PCM_16" else "PCM_24")
    elif container == "OGG":
        if source.rate not in OPUS_RATES:
            raise source.cannot_fit(target)
        coding = lossy_coding(source, "opus", kbps)
    elif source.codec == "adpcm_ima_qt" and container != "AU":
        coding = Coding(source.codec, source.encoding)
    else:
        own = "PCM_S8" if source.encoding == "PCM_U8" else source.encoding
        encoding = next(name for name in stand_ins(own) if name in PCM_CODECS)
        coding = Coding(PCM_CODECS[encoding], encoding)
    if container in ("AIFF", "AU"):
        blocks = _within_4_gib(blocks, source, target, coding.encoding)
    # "bitexact" leaves FFmpeg's name out. In Ogg it would also fix the serial number, which must differ.
    options = {} if container == "OGG" else {"fflags": "bitexact"}
    with open_output(path, target, container.lower(), options) as output:
        encoder = Encoder(output, source, coding, source.rate)
        output.start_encoding()
        for packet in encoder.packets(blocks):
            output.mux_one(packet)
    return encoder.length


def _within_4_gib(blocks: Blocks, source: Source, target: Path, encoding: str) -> Blocks:
    room = MAX_32_BIT_BYTES // (source.channels * (LAYOUTS[encoding].width if encoding in LAYOUTS else 1))
    if (source.expected_length or 0) <= room:
        for block in blocks:
            if (room := room - len(block)) < 0:
                break
            yield block
        else:
            return
    raise GaintablesError(f"{target} would pass its format's 4 GiB: write .wav, .w64, .caf or .flac")


@contextmanager
def open_output(path: Path, target: Path, muxer: str, options: dict[str, str]) -> Iterator[Any]:
    output = av.open(f"file:{path}", "w", muxer, container_options=options)
    try:
        with explained(target, "cannot hold this input ({}): write .mkv, or .wav for the sound alone"):
            yield output
            output.close()
    finally:
        with suppress(av.FFmpegError):
            output.close()


class Encoder:
    def __init__(self, output: Any, source: Source, coding: Coding, rate: int) -> None:
        self.source, self.encoding, self.length = source, coding.encoding, 0
        mask, options = stated_mask(source), {}
        if output.format.name in ("aiff", "caf"):
            mask = 0  # `tagging` states it
        if coding.codec == "opus":
            vorbis_order(source)  # refuses other speakers; FFmpeg does the reordering
            mask, options = 0, {} if usual_mask(source.channels) else {"mapping_family": "255"}
        if source.channels <= 2 or not coding.codec.startswith(("pcm", "adpcm")):
            mask = mask or usual_mask(source.channels)
        if coding.codec in ("aac", "alac"):
            mask = with_back_pair(mask)
        self.layout = hex(mask) if mask else f"{source.channels} channels"
        self.stream = output.add_stream(coding.encoder, rate, options, layout=self.layout)
        context = self.stream.cctx
        if coding.bit_rate:
            context.bit_rate = coding.bit_rate
        if coding.codec in ("flac", "alac"):
            depth = "s16" if coding.encoding == "PCM_16" else "s32"
            context.format = f"{depth}p" if coding.codec == "alac" else depth
        elif coding.codec == "opus":
            context.format = "flt"
        if coding.codec == "alac" and mask not in _ALAC_MASKS:
            raise GaintablesError(f"ALAC lacks the speakers of {source.name}: write .mkv or .wav")

    def packets(self, blocks: Blocks) -> Iterator[av.Packet]:
        source = self.source
        for block in unclipped(blocks, source, self.encoding):
            samples = np.ascontiguousarray(for_encoding(block, self.encoding))
            # PCM would make a packet of a whole block, which interleaves badly with a picture.
            step = len(samples) if self.stream.cctx.frame_size else 4096
            for start in range(0, len(samples), step or 1):
                piece = samples[start : start + step]
                sample_format = _SAMPLE_FORMATS[piece.dtype.name]
                frame = av.AudioFrame.from_ndarray(piece.reshape(1, -1), sample_format, self.layout)
                frame.sample_rate, frame.time_base = source.rate, Fraction(1, source.rate)
                frame.pts = self.length
                self.length += len(piece)
                yield from self.stream.encode(frame)
        if self.length:
            yield from self.stream.encode(None)
