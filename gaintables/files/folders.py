"""Enhancing a tree of files on many cores or machines."""

import threading
import warnings
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaintables.atomic import atomic_write, remove_abandoned
from gaintables.errors import AudioWarning, GaintablesError, describe
from gaintables.files.enhancing import AnyPath, Settings, transcode
from gaintables.files.finding import find_audio
from gaintables.files.formats import CONTAINERS
from gaintables.files.receipts import Receipts, digest_of, settings_digest
from gaintables.files.writing import file_writer
from gaintables.jobs import submitted, tracked


@dataclass
class FolderReport:
    """The inputs that were enhanced, that an earlier run had enhanced, and that failed, with the reason."""

    done: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)


class _Outcome(NamedTuple):
    written: bool
    warning: str | None = None


def enhance_folder(
    source: AnyPath,
    target: AnyPath,
    method: Any = "default",
    *,
    max_attenuation_db: float | None = None,
    noise: AnyPath | np.ndarray | None = None,
    link_channels: bool = False,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> FolderReport:
    """Enhance all audio under `source` into the same tree under `target`; by default on every core.

    A file that fails is listed in the report, and the rest are done. An output that an earlier run made from
    the same bytes with the same settings is skipped; any other existing one is replaced only with `force`.
    """
    source, target = Path(source), Path(target)
    if target.exists() and not target.is_dir():
        raise GaintablesError(f"{target} is not a folder, which a folder's output must be")
    report = FolderReport()
    in_place = source.resolve() == target.resolve()
    if in_place and not force:
        raise GaintablesError(
            f"{target} is the input: choose another folder, or replace its files with --force"
        )
    outputs = _plan(source, target, in_place, report)
    settings = Settings.of(method, max_attenuation_db, link_channels, noise)
    # A bad option is one error now, and not one for each file.
    replace(settings, noise=None, noise_rate=None).enhancer(16_000, 1)
    target.mkdir(parents=True, exist_ok=True)

    # Another executor's workers may run elsewhere: they need absolute paths, and cannot share an Event.
    stop = threading.Event() if executor is None else None
    locate = Path if executor is None else Path.absolute
    receipts = Receipts(locate(target) / ".gaintables", settings_digest(settings))
    job = partial(_enhance_one, settings, receipts, force, stop)
    # Largest first, so that no core is left alone with a long file at the end.
    order = sorted(outputs, key=lambda path: path.stat().st_size if path.exists() else 0, reverse=True)
    pairs = [(locate(path), locate(outputs[path])) for path in order]
    with ExitStack() as stack:
        if stop is not None:
            from loky import cpu_count  # heeds a container's quota

            # The kernel and libsndfile release the GIL, and threads need no start-up.
            executor = stack.enter_context(ThreadPoolExecutor(cpu_count()))
            stack.callback(stop.set)
        assert executor is not None
        inputs = dict(zip(stack.enter_context(submitted(job, pairs, executor)), order, strict=True))
        for future in tracked(as_completed(inputs), "Enhancing" if progress else None, len(inputs)):
            path = inputs[future]
            try:
                outcome = future.result()
            except Exception as error:  # whatever one file does, a lost worker included, the rest go on
                report.failed[path] = describe(error)
                continue
            (report.done if outcome.written else report.skipped).append(path)
            if outcome.warning:
                warnings.warn(outcome.warning, AudioWarning, stacklevel=2)
    for folder in {output.parent for output in outputs.values()}:
        remove_abandoned(folder)
    return FolderReport(sorted(report.done), sorted(report.skipped), dict(sorted(report.failed.items())))


def _plan(source: Path, target: Path, in_place: bool, report: FolderReport) -> dict[Path, Path]:
    """Each input's output. What cannot have one is entered in `report`."""
    inputs = find_audio(source, lambda error: report.failed.update({Path(error.filename): describe(error)}))
    real = {path: path.parent.resolve() / path.name for path in inputs}
    real_target = target.resolve()
    if not source.resolve().is_relative_to(real_target):  # earlier outputs are not inputs
        inputs = [path for path in inputs if not real[path].is_relative_to(real_target)]
    if not inputs and not report.failed:
        raise GaintablesError(f"{source} holds no audio files")

    # Many disks ignore case, so names are compared without it.
    taken = {str(path).casefold() for path in inputs}
    protected = set() if in_place else {path.resolve() for path in inputs if path.exists()}
    outputs = {}
    for path in inputs:
        name = path
        if path.suffix.lower() not in CONTAINERS:
            name, longer = path.with_suffix(".wav"), path
            while str(name).casefold() in taken:
                name = longer = longer.with_name(f"{longer.name}.wav")
            taken.add(str(name).casefold())
        output = target / name.relative_to(source)
        if output.exists() and output.resolve() in protected:
            report.failed[path] = f"its output {output} is one of the inputs: choose another folder"
        else:
            outputs[path] = output
    return outputs


def _enhance_one(
    settings: Settings, receipts: Receipts, force: bool, stop: threading.Event | None, pair: tuple[Path, Path]
) -> _Outcome:
    source, target = pair
    before = digest_of(source)
    in_place = target.exists() and source.samefile(target)

    def is_done() -> bool:
        if not target.is_file():
            return False
        if receipts.exist_for(before, digest_of(target)):
            return True
        if not force:
            raise GaintablesError(
                f"{target} exists, and was not made from this input with these settings: "
                "replace it with --force"
            )
        return False

    def heed_stop(done: int, total: int | None) -> None:
        if stop is not None and stop.is_set():
            raise CancelledError

    if is_done():
        return _Outcome(written=False)
    target.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(target) as scratch:
        warning = transcode(source, partial(file_writer, scratch, target, None), settings, heed_stop)
        # The receipt comes first: without its output it is harmless, whereas the reverse looks foreign.
        after = digest_of(scratch)
        receipts.issue(after if in_place else before, after)
        if not force:
            is_done()  # refuses a file that appeared meanwhile
    return _Outcome(True, warning)
