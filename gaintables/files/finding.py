"""What counts as audio in a folder."""

import os
from pathlib import Path

from gaintables.errors import GaintablesError

_SUFFIXES = {
    *(".wav", ".w64", ".rf64", ".flac", ".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".nist"),
    *(".mp3", ".ogg", ".oga", ".opus"),
    *(".m4a", ".m4b", ".aac", ".amr", ".wma", ".mka", ".mp4", ".mov", ".mkv", ".webm", ".avi", ".3gp"),
}


def find_audio(folder: str | os.PathLike[str]) -> list[Path]:
    """The audio and video files at any depth of `folder`, sorted, leaving out hidden files and folders."""
    if not Path(folder).is_dir():
        raise GaintablesError(f"{folder} is not a folder")
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in _SUFFIXES)
