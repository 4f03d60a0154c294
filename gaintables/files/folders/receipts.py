"""Proof that a file is an earlier run's output, so that a folder can be resumed and none is enhanced twice.

A receipt is an empty file named by digests of the input's bytes, the output's bytes and the settings.
Times and sizes would not do: archives and copying tools preserve them.
"""

import hashlib
import io
import os
import pickle
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gaintables.errors import GaintablesError
from gaintables.files.enhancing import FileSettings
from gaintables.storage.opening import locate

RECEIPTS_FOLDER = ".gaintables"
DIGEST_DIGITS = 20  # three digests make a name, and Windows limits a path to 260 characters
IN_PLACE = "inplace"  # stands for the digest of an input that its output has replaced


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_DIGITS]


def settings_digest(settings: FileSettings) -> str:
    method = settings.enhancing.method
    pickler = pickle.Pickler(state := io.BytesIO(), protocol=4)
    pickler.fast = True  # equal values give equal bytes, whether or not they are the same object
    pickler.dump((settings, _contents(method.table), _contents(method.mask)))
    return hashlib.sha256(state.getvalue()).hexdigest()[:DIGEST_DIGITS]


def _contents(table: Any) -> str | None:
    """The digest of the file behind a table that is given by name or path."""
    if isinstance(table, str | os.PathLike):
        with suppress(GaintablesError):  # a mask may name a criterion instead
            return digest_of(locate(table))
    return None


@dataclass(frozen=True)
class Receipts:
    folder: Path
    settings: str

    def issue(self, source: str, output: str) -> None:
        self.folder.mkdir(exist_ok=True)
        self._path(source, output).touch()

    def exist_for(self, source: str, output: str) -> bool:
        return self._path(source, output).exists()

    def _path(self, source: str, output: str) -> Path:
        return self.folder / f"{source}-{output}-{self.settings}"


def origins(folder: Path) -> dict[str, set[str]]:
    """For the digest of each output that was made into `folder`, with any settings, those of its inputs."""
    found: dict[str, set[str]] = {}
    for receipt in (folder / RECEIPTS_FOLDER).glob("*-*-*"):
        source, output, _ = receipt.name.split("-", 2)
        found.setdefault(output, set()).add(source)
    return found
