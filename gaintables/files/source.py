"""An open input, whichever reader opened it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.files.containers.chunks import Chunk
from gaintables.files.formats import FLOATS

# Over all channels: some seconds of speech, which keeps calls cheap and memory flat.
BLOCK_SAMPLES = 1 << 17
# Audio that was normalised to full scale may pass it by a rounding.
_FULL_SCALE = 1.001
STANDARD_STREAM = Path("-")

Blocks = Iterator[np.ndarray]


@dataclass
class Source:
    """Blocks are (samples, channels), in WAV's order: int16 for 16-bit encodings, otherwise float32."""

    name: str
    rate: int
    channels: int
    encoding: str
    container: str = "WAV"
    speakers: int = 0  # WAV's channel mask, or 0 if the channels have no stated places
    length: int | None = None  # samples per channel, where that is known exactly before reading
    rough_length: int | None = None  # otherwise an estimate, if there is one
    is_stream: bool = False
    blocks: Blocks = field(init=False)

    # What a writer needs to make its output like the input.
    path: Path | None = None  # None for a pipe or raw samples
    chunks: list[Chunk] = field(default_factory=list)  # of a WAV, AIFF or CAF
    is_big_endian: bool = False  # of a WAV's chunks
    codec: str = ""  # FFmpeg's name
    bit_rate: int | None = None  # of a lossy codec, in bit/s
    stream_index: int = 0
    is_joined: bool = False  # it is several files end to end
    origin: Fraction = Fraction(0)  # the first sample's time in the container, in s
    other_tracks: dict[int, str] = field(default_factory=dict)  # by stream index, until a writer takes them

    # Final once the blocks have been read.
    cut_off: bool = False
    holes: list[tuple[float, float]] = field(default_factory=list)  # start and duration, in s
    unread_bytes: int = 0  # that may be audio
    peak: float = 0.0  # of float samples
    notes: list[str] = field(default_factory=list)

    @property
    def expected_length(self) -> int | None:
        return self.rough_length if self.length is None else self.length

    @property
    def block_length(self) -> int:
        return max(BLOCK_SAMPLES // self.channels, 1)

    def cannot_fit(self, target: Path) -> GaintablesError:
        return GaintablesError(
            f"{target} cannot hold {self.channels} channel(s) at {self.rate} Hz: write .wav instead"
        )

    def note_unheld(self, **kinds: object) -> None:
        """Warn of each kind of metadata, such as `cover_art`, that is present and has no place."""
        if names := " or ".join(kind.replace("_", " ") for kind, present in kinds.items() if present):
            self.notes.append(f"this format has no place for the {names} of {self.name}")

    def faults(self, length: int) -> list[str]:
        """What was wrong with the input, now that it has ended after `length` samples."""
        faults = []
        if self.holes:
            count = "a hole" if len(self.holes) == 1 else f"{len(self.holes)} holes, the first"
            seconds = sum(duration for _, duration in self.holes)
            faults.append(f"has {count} at {self.holes[0][0]:.2f} s: filled with {seconds:.2f} s of silence")
        if self.unread_bytes:
            faults.append(f"holds {self.unread_bytes:,} bytes that could not be read as audio")
        elif self.cut_off:
            if not length:
                raise GaintablesError(f"{self.name} is cut off before its first sample")
            faults.append(f"is cut off or incomplete: using the {length / self.rate:.2f} s that are there")
        return [f"{self.name} {fault}" for fault in faults]


def gathered(pieces: Blocks, length: int) -> Blocks:
    """`pieces` joined into blocks of at least `length` samples, but for the last."""
    held, count = [], 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= length:
            yield np.ascontiguousarray(np.concatenate(held))
            held, count = [], 0
    if count:
        yield np.ascontiguousarray(np.concatenate(held))


def unclipped(blocks: Blocks, source: Source, encoding: str) -> Blocks:
    """`blocks`, unless `encoding` would clip peaks that a float `source` holds above full scale."""
    clips = False
    for block in blocks:
        if source.encoding in FLOATS and encoding not in FLOATS and source.peak > _FULL_SCALE:
            clips = clips or np.abs(block).max(initial=0) > 1
        # A file is read on, for its true peak. A live stream cannot be run again, so it is saturated.
        if source.is_stream or not clips:
            yield block
    if clips:
        peak_db = 20 * math.log10(source.peak)
        message = (
            f"{source.name} peaks at {source.peak:.5g} ({peak_db:+.1f} dB), which this output clips: "
            f"write float samples, as in a .wav, or turn the input down by {math.ceil(peak_db)} dB"
        )
        if not source.is_stream:
            raise GaintablesError(message)
        source.notes.append(message)


def lossy_bit_rate(source: Source, codec: str, kbps: float | None) -> int:
    """In bit/s: the one asked for, or else the input's. Another codec may need more for the same sound."""
    usual = source.channels * min(4 * source.rate, 96_000)
    if kbps is not None:
        return round(1000 * kbps)
    if source.bit_rate and codec == source.codec:
        return source.bit_rate
    return max(source.bit_rate or usual, usual // 2)
