"""Enhancing one file or pipe, block by block."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gaintables.enhancer import Enhancer
from gaintables.enhancer.settings import Settings
from gaintables.enhancer.signals import first_bad_sample
from gaintables.errors import AudioWarning, GaintablesError
from gaintables.files.formats import Source
from gaintables.files.pcm import Raw
from gaintables.files.reading import is_pipe, is_raw, open_source, read_audio, shortfall
from gaintables.files.writing import Write, file_writer, pipe_writer
from gaintables.jobs import progress_bar
from gaintables.methods import as_method
from gaintables.storage.atomic import atomic_write, check_output

AnyPath = str | os.PathLike[str]


def settings_of(method: Any, max_attenuation_db: float | None, link_channels: bool, noise: Any) -> Settings:
    """`noise` may be a file."""
    samples, rate = read_audio(noise) if isinstance(noise, str | os.PathLike) else (noise, None)
    return Settings(as_method(method), max_attenuation_db, link_channels, samples, rate)


def enhance_file(
    source: AnyPath,
    target: AnyPath,
    method: Any = "default",
    *,
    max_attenuation_db: float | None = None,
    noise: AnyPath | np.ndarray | None = None,
    link_channels: bool = False,
    force: bool = False,
    raw: Raw | None = None,
    progress: bool = False,
) -> None:
    """Enhance `source` into `target`, whose suffix picks the format, in memory that ignores their length.

    The options are those of `enhance`; `noise` may also be a file. "-" is standard input or output, which
    carries WAV unless `raw` describes it. An existing `target` is replaced only with `force`, and only
    by a complete file. A recording that is cut off gives an `AudioWarning`.
    """
    source, target = Path(source), Path(target)
    if raw and not is_raw(source, raw) and (raw.rate or not is_raw(target, raw)):
        raise GaintablesError(f"{source} has a header: raw options describe a pipe, or a .raw or .pcm file")
    if not is_pipe(target):
        if target.exists() and source.exists() and source.samefile(target) and not force:
            raise GaintablesError(
                f"{target} is the input: choose another name, or replace it with force=True"
            )
        check_output(target, force)
    settings = settings_of(method, max_attenuation_db, link_channels, noise)
    with ExitStack() as stack:
        # In a pipeline the terminal is shared with other programs.
        label = "Enhancing" if progress and not is_pipe(source) and not is_pipe(target) else None
        show = stack.enter_context(progress_bar(label))
        if is_pipe(target):
            problem = transcode(source, partial(pipe_writer, target, raw), settings.enhancer, show, raw)
        else:
            scratch = stack.enter_context(atomic_write(target))
            problem = transcode(
                source, partial(file_writer, scratch, target, raw), settings.enhancer, show, raw
            )
            check_output(target, force)  # it may have appeared meanwhile
    if problem:
        warnings.warn(problem, AudioWarning, stacklevel=2)


def transcode(
    path: Path,
    writer: Callable[[Source], AbstractContextManager[Write]],
    enhancer_for: Callable[[int, int], Enhancer],
    show: Callable[[int, int | None], None],
    raw: Raw | None = None,
) -> str | None:
    """Read, enhance and write. Returns the warning that is due, if any."""
    with open_source(path, raw) as source:
        try:
            enhancer = enhancer_for(source.rate, source.channels)
        except GaintablesError as error:
            raise GaintablesError(f"{source.name}: {error}") from error
        length = 0
        with writer(source) as write:
            for block in _aligned(source, enhancer):
                write(block)
                length += len(block)
                show(length, source.expected_length)
            problems = [shortfall(source, length)]
    if enhancer.bad_samples:
        problems.append(
            f"{enhancer.bad_samples} samples of {source.name} were not finite, and were read as zero"
        )
    return "; ".join(filter(None, problems)) or None


def _aligned(source: Source, enhancer: Enhancer) -> Iterator[np.ndarray]:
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
        yield enhancer.process(block)[max(latency - position, 0) :]
        position += len(block)
    if position:
        yield enhancer.flush()[max(latency - position, 0) :]
