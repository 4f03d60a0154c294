"""Containers and sample encodings, under libsndfile's names, and audio on its way in."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

# What each suffix writes: the input's own container if it is listed, otherwise the first.
CONTAINERS = {
    ".wav": ("WAV", "WAVEX", "RF64"),
    ".rf64": ("RF64",),
    ".w64": ("W64",),
    ".flac": ("FLAC",),
    ".caf": ("CAF",),
    ".mp3": ("MP3",),
    **dict.fromkeys((".aif", ".aiff", ".aifc"), ("AIFF",)),
    **dict.fromkeys((".au", ".snd"), ("AU",)),
    **dict.fromkeys((".sph", ".nist"), ("NIST",)),
    **dict.fromkeys((".ogg", ".oga", ".opus"), ("OGG",)),
}
# What only PyAV reads.
VIDEO_SUFFIXES = {
    *(".m4a", ".m4b", ".aac", ".ac3", ".amr", ".wma", ".mka", ".wv"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mpg", ".mts"),
}

# The integer encodings that are written, and the depth of the samples that each takes.
BITS = {
    **dict.fromkeys(("PCM_S8", "PCM_U8"), 8),
    **dict.fromkeys(("PCM_16", "ALAC_16", "ALAW", "ULAW", "IMA_ADPCM", "MS_ADPCM", "GSM610"), 16),
    "ALAC_20": 20,
    **dict.fromkeys(("PCM_24", "ALAC_24"), 24),
    **dict.fromkeys(("PCM_32", "ALAC_32"), 32),
}
FLOATS = ("FLOAT", "DOUBLE")

# Over all channels: some seconds of speech, which keeps calls cheap and memory flat.
BLOCK_SAMPLES = 1 << 17


@dataclass
class Source:
    """An open input. Its blocks are (samples, channels): int16 for 16-bit encodings, otherwise float32."""

    name: str
    rate: int
    channels: int
    encoding: str
    container: str = "WAV"
    length: int | None = None  # samples per channel, where the header gives them exactly
    rough_length: int | None = None  # otherwise an estimate, if there is one
    tags: dict[str, str] = field(default_factory=dict)
    is_stream: bool = False
    cut_off: bool = False  # final once the blocks have been read
    blocks: Iterator[np.ndarray] = field(init=False)

    @property
    def expected_length(self) -> int | None:
        return self.rough_length if self.length is None else self.length

    @property
    def block_length(self) -> int:
        return max(BLOCK_SAMPLES // self.channels, 1)


def as_float(block: np.ndarray) -> np.ndarray:
    """Signed integers as float32 with full scale at 1; floats as they are."""
    if block.dtype.kind == "f":
        return block
    return np.divide(block, -float(np.iinfo(block.dtype).min), dtype=np.float32)


def for_encoding(block: np.ndarray, encoding: str) -> np.ndarray:
    """`block` as floats, or rounded and saturated to the encoding's depth in the top bits of int16 or int32.

    Left to itself, libsndfile rounds floats down, and wraps them in A-law, µ-law and ADPCM.
    """
    if encoding in FLOATS:
        return as_float(block)
    bits = BITS.get(encoding)
    if bits is None:  # beyond full scale, Opus garbles the audio and LAME can abort the process
        return as_float(block).clip(-1, 1)
    if bits == 16 and block.dtype == np.int16:
        return block
    full_scale = 2.0 ** (bits - 1)
    # The narrowest float that holds every step exactly.
    steps: np.ndarray = as_float(block).astype(np.float32 if bits <= 24 else np.float64)
    steps.clip(-1, 1 - 1 / full_scale, out=steps)
    steps *= full_scale
    samples = np.rint(steps, out=steps).astype(np.int16 if bits <= 16 else np.int32)
    samples <<= 8 * samples.itemsize - bits
    return samples
