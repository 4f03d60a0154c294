"""Containers and sample encodings, under libsndfile's names, and the rounding of samples to them."""

import numpy as np

# What each suffix writes: the input's own container if it is listed, otherwise the first.
CONTAINERS = {
    **dict.fromkeys((".wav", ".bwf"), ("WAV", "WAVEX", "RF64")),
    ".rf64": ("RF64",),
    ".w64": ("W64",),
    ".flac": ("FLAC",),
    ".caf": ("CAF",),
    ".mp3": ("MP3",),
    **dict.fromkeys((".aif", ".aiff", ".aifc"), ("AIFF",)),
    **dict.fromkeys((".au", ".snd"), ("AU",)),
    **dict.fromkeys((".sph", ".nist"), ("NIST",)),
    **dict.fromkeys((".ogg", ".oga", ".opus"), ("OGG",)),
    **dict.fromkeys((".mp4", ".m4v"), ("MP4",)),
    **dict.fromkeys((".m4a", ".m4b"), ("M4A",)),
    ".mov": ("MOV",),
    **dict.fromkeys((".mkv", ".mka"), ("MATROSKA",)),
    ".webm": ("WEBM",),
}
# Audio and video that is read, and cannot be written.
READ_ONLY_SUFFIXES = {
    *(".aac", ".ac3", ".eac3", ".dts", ".mp2", ".mpa", ".mpga", ".amr", ".awb", ".wma", ".spx", ".weba"),
    *(".wv", ".ape", ".tta", ".dss", ".gsm", ".g722", ".3ga", ".3gp", ".3g2", ".ogv", ".avi", ".wmv"),
    *(".asf", ".flv", ".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv"),
}
# These are libsndfile's, and are written only from their own kind.
RARE_SUFFIXES = {
    *(".voc", ".paf", ".mat", ".mat4", ".mat5", ".htk", ".sf", ".ircam", ".pvf", ".avr"),
    *(".svx", ".8svx", ".iff", ".sds", ".wve", ".xi", ".mpc", ".mpc2k", ".sd2"),
}
RAW_SUFFIXES = (".raw", ".pcm")
WAV_FAMILY = ("WAV", "WAVEX", "RF64", "W64")
# WAV, AIFF and AU count bytes in 32 bits; 64 MiB are left for the header and tags.
MAX_32_BIT_BYTES = 2**32 - 2**26

# The integer encodings that are written, and the depth of the samples that each takes.
BITS = {
    **dict.fromkeys(("PCM_S8", "PCM_U8"), 8),
    **dict.fromkeys(("PCM_16", "ALAC_16", "ALAW", "ULAW", "IMA_ADPCM", "MS_ADPCM", "GSM610"), 16),
    "PCM_24": 24,
    "PCM_32": 32,
}
FLOATS = ("FLOAT", "DOUBLE")
LOSSY = "LOSSY"  # MP3, AAC, Opus and the like, which take and give floats
OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)


def stand_ins(encoding: str) -> list[str]:
    """`encoding`, then what can take its place, best first."""
    bits = 32 if encoding in FLOATS else BITS.get(encoding, 16)
    own = [encoding] if encoding in (*BITS, *FLOATS) else []
    floats = ["FLOAT"] if encoding in FLOATS else []
    return own + floats + [f"PCM_{depth}" for depth in (32, 24) if bits > depth - 8] + ["PCM_16"]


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
