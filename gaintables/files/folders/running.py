"""Enhancing a tree of files on many cores or machines."""

import threading
import warnings
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gaintables.errors import AudioWarning, GaintablesError, describe
from gaintables.files.enhancing import AnyPath, FileSettings
from gaintables.files.folders.job import FileJob
from gaintables.files.folders.planning import plan_folder
from gaintables.files.folders.receipts import RECEIPTS_FOLDER, Receipts, settings_digest
from gaintables.jobs import submitted, tracked
from gaintables.methods import MethodLike
from gaintables.storage.atomic import remove_abandoned


@dataclass
class FolderReport:
    """What became of each file under the input folder."""

    done: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # an earlier run had enhanced them
    failed: dict[Path, str] = field(default_factory=dict)  # with the reason
    ignored: dict[Path, str] = field(default_factory=dict)  # they are not inputs, for this reason


def enhance_folder(
    source: AnyPath,
    target: AnyPath,
    method: MethodLike = "default",
    *,
    max_attenuation_db: float | None = None,
    noise: AnyPath | np.ndarray | None = None,
    link_channels: bool = False,
    track: int | None = None,
    bit_rate_kbps: float | None = None,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> FolderReport:
    """Enhance all audio under `source` into the same tree under `target`; by default on every core.

    A file that fails is listed in the report, and the rest are done. An output that an earlier run made from
    the same bytes with the same settings is skipped; any other existing one is replaced only with `force`.

    Args:
        source: The input folder.
        target: The output folder. It may lie inside `source` or, with `force`, be `source`.
        method, max_attenuation_db, noise, link_channels, track, bit_rate_kbps: As for `enhance_file`.
        force: Whether to replace outputs that exist.
        executor: Runs the files; by default two threads for each core.
        progress: Whether to draw a progress bar on a terminal.

    Returns:
        The files that were enhanced, done already, failed or ignored.
    """
    source, target = Path(source), Path(target)
    if target.exists() and not target.is_dir():
        raise GaintablesError(f"{target} is not a folder, which a folder's output must be")
    in_place = source.resolve() == target.resolve()
    if in_place and not force:
        raise GaintablesError(
            f"{target} is the input: choose another folder, or replace its files with force=True"
        )
    target = source if in_place else target
    plan = plan_folder(source, target)
    outputs, report = plan.outputs, FolderReport(failed=plan.failed)
    settings = FileSettings.of(
        method, max_attenuation_db, link_channels, noise, track=track, bit_rate_kbps=bit_rate_kbps
    )
    # A bad option is one error now, and not one for each file. The real noise must match each file's rate.
    trial_noise = None if noise is None else np.sin(np.arange(16_000))
    replace(settings.enhancing, noise=trial_noise, noise_rate=None).enhancer(16_000, 1)
    target.mkdir(parents=True, exist_ok=True)

    # Another executor's workers may run elsewhere: they need absolute paths, and cannot share an Event.
    stop = threading.Event() if executor is None else None
    locate = Path if executor is None else Path.absolute
    receipts = Receipts(locate(target) / RECEIPTS_FOLDER, settings_digest(settings))
    job = FileJob(settings, receipts, force, in_place, stop)
    # Largest first, so that no core is left alone with a long file at the end.
    order = sorted(outputs, key=lambda path: path.stat().st_size if path.exists() else 0, reverse=True)
    pairs = [(locate(path), locate(outputs[path])) for path in order]
    with ExitStack() as stack:
        if stop is not None:
            from loky import cpu_count  # heeds a container's quota

            # The kernel and libsndfile release the GIL, and threads need no start-up.
            # With two a core, one computes while the other waits for the disk.
            executor = stack.enter_context(ThreadPoolExecutor(2 * cpu_count()))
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
    failed, ignored = (dict(sorted(reasons.items())) for reasons in (report.failed, plan.ignored))
    return FolderReport(sorted(report.done), sorted(report.skipped), failed, ignored)
