"""Which files of a folder are enhanced, and into which names."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gaintables.errors import GaintablesError, describe
from gaintables.files.folders.finding import is_audio, visible_files
from gaintables.files.folders.receipts import IN_PLACE, digest_of, origins
from gaintables.files.formats import CONTAINERS

NOT_AUDIO = "not known as audio"
EARLIER_OUTPUT = "made by an earlier run"
SAME_FILE = "a link to another input"

Origins = Callable[[Path], dict[str, set[str]]]


@dataclass
class FolderPlan:
    """Every visible file outside the output folder is in one of these, the last two with the reason."""

    outputs: dict[Path, Path] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)
    ignored: dict[Path, str] = field(default_factory=dict)


def plan_folder(source: Path, target: Path) -> FolderPlan:
    """The output of each file under `source`. For a run in place, `target` is equal to `source`."""
    plan, in_place = FolderPlan(), source == target
    real_folder, origins_in = cache(Path.resolve), cache(origins)

    files = visible_files(source, lambda error: plan.failed.update({Path(error.filename): describe(error)}))
    if not real_folder(source).is_relative_to(real_folder(target)):
        files = [path for path in files if not real_folder(path.parent).is_relative_to(real_folder(target))]
    inputs = []
    for path in files:
        if not is_audio(path):
            plan.ignored[path] = NOT_AUDIO
        elif _is_in_an_output_folder(path, source, origins_in):
            plan.ignored[path] = EARLIER_OUTPUT
        else:
            inputs.append(path)
    if not inputs and not plan.failed:
        causes = [f"; {path} is {reason}" for path, reason in plan.ignored.items()]
        raise GaintablesError(f"{source} holds no audio files to enhance{causes[0] if causes else ''}")

    names = _output_names(inputs, origins_in(source) if in_place else {})
    plan.ignored |= {path: EARLIER_OUTPUT for path in inputs if path not in names}

    def real(path: Path) -> Path:
        with suppress(RuntimeError):  # a loop of links, which fails when it is opened
            if path.is_symlink():
                return path.resolve()
        return real_folder(path.parent) / path.name

    protected = set() if in_place else set(map(real, files))
    writers: dict[Path, Path] = {}
    outputs = {path: target / name.relative_to(source) for path, name in names.items()}
    for path, output in sorted(outputs.items(), key=lambda pair: pair[1].is_symlink()):  # links give way
        written = real(output)
        # A linked folder among the outputs is the user's way to put them on another disk.
        if (in_place or output.is_symlink()) and not written.is_relative_to(real_folder(target)):
            plan.failed[path] = f"{output} is linked to {written}, outside {target}: choose another folder"
        elif written in protected:
            plan.failed[path] = f"its output {output} is one of the inputs: choose another folder"
        elif (first := writers.setdefault(written, path)) == path:
            plan.outputs[path] = output
        elif in_place and real(first) == real(path):
            plan.ignored[path] = SAME_FILE
        else:
            plan.failed[path] = f"its output {output} is linked to that of {first}: remove the link"
    return plan


def _is_in_an_output_folder(path: Path, top: Path, origins_in: Origins) -> bool:
    """Whether a run into a folder below `top` made this file, other than in place as its only copy."""
    for step in path.relative_to(top).parents[:-1]:
        known = origins_in(top / step)
        if known and (sources := known.get(_digest(path))) and IN_PLACE not in sources:
            return True
    return False


def _output_names(inputs: list[Path], known: dict[str, set[str]]) -> dict[Path, Path]:
    """Each input's own name or, if its format cannot be written, a free WAV name.

    An input that `known` shows to be another's output is left out, and its name is that other's again.
    """
    names = {path: path for path in inputs}
    taken = {str(path).casefold() for path in inputs}  # many disks ignore case
    for path in (path for path in inputs if path.suffix.lower() not in CONTAINERS):
        for name in _wav_names(path):
            if str(name).casefold() not in taken:
                break
            if known and name in names and _digest(path) in known.get(_digest(name), ()):
                del names[name]
                break
        names[path] = name
        taken.add(str(name).casefold())
    return names


def _wav_names(path: Path) -> Iterator[Path]:
    """a.wav, a.aac.wav, a.aac.wav.wav..."""
    yield path.with_suffix(".wav")
    while True:
        yield (path := path.with_name(f"{path.name}.wav"))


def _digest(path: Path) -> str:
    try:
        return digest_of(path)
    except OSError:  # the file's own job will report it
        return ""
