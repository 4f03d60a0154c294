"""What counts as audio in a folder."""

import os
from collections.abc import Callable
from pathlib import Path

from gaintables.errors import GaintablesError
from gaintables.files.formats import CONTAINERS, READ_ONLY_SUFFIXES
from gaintables.storage.atomic import is_special


def _fail(error: OSError) -> None:
    raise error


def find_audio(folder: str | os.PathLike[str], on_error: Callable[[OSError], None] = _fail) -> list[Path]:
    """The audio and video files at any depth of `folder`, sorted, leaving out hidden files and folders.

    A folder that cannot be listed is an error, unless `on_error` takes it.
    """
    return list(filter(is_audio, visible_files(folder, on_error)))


def is_audio(path: Path) -> bool:
    suffix = path.suffix.lower()
    return (suffix in CONTAINERS or suffix in READ_ONLY_SUFFIXES) and not is_special(path)


def visible_files(folder: str | os.PathLike[str], on_error: Callable[[OSError], None]) -> list[Path]:
    if not Path(folder).is_dir():
        raise GaintablesError(f"{folder} is not a folder")
    found = []
    for name, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        here = Path(name)
        if here.is_symlink() and _leads_back(here, Path(folder)):
            folders.clear()
            continue
        folders[:] = [child for child in folders if not child.startswith(".")]
        found += [here / file for file in files if not file.startswith(".")]
    return sorted(found)


def _leads_back(link: Path, top: Path) -> bool:
    """Whether `link` points at or above a folder on the way to it, so that following it would loop."""
    way = (top / step for step in link.relative_to(top).parents)
    return any(step.resolve().is_relative_to(link.resolve()) for step in way)
