"""Enhancing one file or pipe, block by block."""

import math
import os
import re
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from gaintables.enhancer import Enhancer
from gaintables.enhancer.settings import Settings
from gaintables.enhancer.signals import first_bad_sample
from gaintables.errors import AudioWarning, GaintablesError
from gaintables.files.formats import FLOATS, as_float
from gaintables.files.pcm import Raw
from gaintables.files.reading.opening import is_pipe, is_raw, open_source, read_audio
from gaintables.files.source import Blocks, Source
from gaintables.files.writing.outputs import write_file, write_pipe
from gaintables.jobs import progress_bar
from gaintables.methods import as_method
from gaintables.storage.atomic import atomic_write, check_output

AnyPath = str | os.PathLike[str]
Show = Callable[[int, int | None], None]  # takes the samples done, and their total if it is known

MAX_BIT_RATE_KBPS = 10_000
_TIME_RANGE = re.compile(r"(\d*\.?\d+|\d+\.|):(\d*\.?\d+|\d+\.|)")


def settings_of(method: Any, max_attenuation_db: float | None, link_channels: bool, noise: Any) -> Settings:
    """`noise` may be a file."""
    samples, rate = read_audio(noise) if isinstance(noise, str | os.PathLike) else (noise, None)
    return Settings(as_method(method), max_attenuation_db, link_channels, samples, rate)


@dataclass(frozen=True)
class FileSettings:
    """Everything but the input that decides an output file."""

    enhancing: Settings
    noise_range: tuple[float, float] | None = None  # the part of each input that is noise alone, in s
    track: int | None = None
    bit_rate_kbps: float | None = None
    raw: Raw | None = None

    def __post_init__(self) -> None:
        if self.bit_rate_kbps is not None and not 1 <= self.bit_rate_kbps <= MAX_BIT_RATE_KBPS:
            raise GaintablesError(f"the bit rate is {self.bit_rate_kbps:g}: give it in kbit/s, such as 128")

    @classmethod
    def of(
        cls, method: Any, max_attenuation_db: float | None, link_channels: bool, noise: Any, **options: Any
    ) -> "FileSettings":
        """`noise` may be a file or, if there is none of that name, a time range such as "0:1.5"."""
        match = _TIME_RANGE.fullmatch(os.fspath(noise)) if isinstance(noise, str | os.PathLike) else None
        if match and not os.path.lexists(noise):
            noise, options["noise_range"] = None, (float(match[1] or 0), float(match[2] or math.inf))
            if options["noise_range"][0] >= options["noise_range"][1]:
                raise GaintablesError(f"the noise's range {match[0]} is empty: give START:END in seconds")
        return cls(settings_of(method, max_attenuation_db, link_channels, noise), **options)


def enhance_file(
    source: AnyPath,
    target: AnyPath,
    method: Any = "default",
    *,
    max_attenuation_db: float | None = None,
    noise: AnyPath | np.ndarray | None = None,
    link_channels: bool = False,
    track: int | None = None,
    bit_rate_kbps: float | None = None,
    force: bool = False,
    raw: Raw | None = None,
    progress: bool = False,
) -> None:
    """Enhance an audio file, a video or a pipe, in memory that does not grow with its length.

    An input that is cut off or has holes, and anything that the output cannot hold, gives an `AudioWarning`.

    Args:
        source: The input, or "-" for standard input.
        target: The output, whose suffix picks the format, or "-" for standard output.
        method: A method's name, a `Method`, or a table.
        max_attenuation_db: The most that noise is turned down, in dB, in place of the method's own limit.
        noise: The noise alone, as the first estimate: samples, a file, or a time range of the input in
            seconds, such as "0:1.5".
        link_channels: Give all channels one gain, which keeps the stereo image.
        track: Which of several sound tracks to enhance, from 1. The default is the one that players choose.
        bit_rate_kbps: The bit rate of a lossy output, in kbit/s. The default is about the input's.
        force: Replace an existing `target`. It is only ever replaced by a complete file.
        raw: Describes headerless samples in a pipe or a .raw file. Without it, pipes carry WAV.
        progress: Show a progress bar on a terminal.
    """
    source, target = Path(source), Path(target)
    if raw and not is_raw(source, raw) and (raw.rate or not is_raw(target, raw)):
        raise GaintablesError(f"raw options describe a pipe, or a .raw or .pcm file: {source} is neither")
    if not is_pipe(target):
        if _is_same_file(source, target) and not force:
            raise GaintablesError(
                f"{target} is the input: choose another name, or replace it with force=True"
            )
        check_output(target, force)
    settings = FileSettings.of(
        method, max_attenuation_db, link_channels, noise, track=track, bit_rate_kbps=bit_rate_kbps, raw=raw
    )
    with ExitStack() as stack:
        # In a pipeline the terminal is shared with other programs.
        label = "Enhancing" if progress and not is_pipe(source) and not is_pipe(target) else None
        show = stack.enter_context(progress_bar(label))
        scratch = None if is_pipe(target) else stack.enter_context(atomic_write(target))
        problem = transcode(source, target, scratch, settings, show)
        if scratch:
            check_output(target, force)  # it may have appeared meanwhile
    if problem:
        warnings.warn(problem, AudioWarning, stacklevel=2)


def transcode(
    path: Path,
    target: Path,
    scratch: Path | None,
    settings: FileSettings,
    show: Show,
    enhancer_for: Callable[[int, int], Enhancer] | None = None,
) -> str | None:
    """Enhance `path` into `scratch`, which is to become `target`, or without one into the pipe `target`.

    `enhancer_for` may supply an enhancer that is already made. Returns the warning that is due, if any.
    """
    with open_source(path, settings.raw, settings.track) as source:
        if settings.noise_range:
            enhancer_for = replace(settings.enhancing, noise=_noise_in(source, path, settings)).enhancer
        try:
            enhancer = (enhancer_for or settings.enhancing.enhancer)(source.rate, source.channels)
        except GaintablesError as error:
            raise GaintablesError(f"{source.name}: {error}") from error
        length = 0

        def counted() -> Blocks:
            nonlocal length
            for block in _aligned(source, enhancer):
                yield block
                length += len(block)
                show(length, source.expected_length)
            source.faults(length)  # "cut off before its first sample" says more than a writer could

        if scratch is None:
            write_pipe(target, counted(), source, settings.raw)
        else:
            write_file(scratch, target, counted(), source, settings.raw, settings.bit_rate_kbps)
    if scratch and (source.unread_bytes or source.other_tracks) and _is_same_file(path, target):
        lost = [f"{source.unread_bytes:,} bytes that could not be read"] * bool(source.unread_bytes)
        lost += [f"its {track}" for track in source.other_tracks.values()]
        raise GaintablesError(f"replacing {path} would lose {' and '.join(lost)}: write to another name")
    problems = source.faults(length) + source.notes
    if enhancer.bad_samples:
        problems.append(
            f"{enhancer.bad_samples} samples of {source.name} were not finite, and were read as zero"
        )
    return "; ".join(dict.fromkeys(problems)) or None


def _is_same_file(source: Path, target: Path) -> bool:
    return target.exists() and source.exists() and source.samefile(target)


def _noise_in(source: Source, path: Path, settings: FileSettings) -> np.ndarray:
    """The samples in the noise's time range. A file is opened again for them, and a pipe is held back."""
    assert settings.noise_range is not None
    start, stop = (seconds * source.rate for seconds in settings.noise_range)
    position, parts = 0, []
    with ExitStack() as stack:
        if source.is_stream:
            source.blocks, blocks = tee(source.blocks)
        else:
            blocks = stack.enter_context(open_source(path, settings.raw, settings.track)).blocks
        for block in blocks:
            first, last = (round(min(max(edge - position, 0), len(block))) for edge in (start, stop))
            if first < last:
                parts.append(as_float(block[first:last]))
            if (position := position + len(block)) >= stop:
                break
    if not parts:
        raise GaintablesError(
            f"{source.name} lasts {position / source.rate:.2f} s: give a range of noise that lies within it"
        )
    return np.concatenate(parts)


def _aligned(source: Source, enhancer: Enhancer) -> Blocks:
    """The enhanced blocks with the delay removed: as many samples as came in."""
    position, latency = 0, enhancer.latency
    for block in source.blocks:
        # A file can be mended and run again. A live stream cannot, so it goes on.
        if block.dtype.kind == "f" and not source.is_stream and (bad := first_bad_sample(block)):
            index, channel = bad
            raise GaintablesError(
                f"sample {position + index} of channel {channel} in {source.name} is "
                f"{block[index, channel]}, which is not audio: repair the file"
            )
        if source.encoding in FLOATS:
            source.peak = float(np.abs(block).max(initial=source.peak, where=np.isfinite(block)))
        yield enhancer.process(block)[max(latency - position, 0) :]
        position += len(block)
    if position:
        yield enhancer.flush()[max(latency - position, 0) :]
