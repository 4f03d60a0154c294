"""Proof that an output is what this run would write, so that an interrupted folder can be resumed.

A receipt is an empty file named by a digest of the settings, the input's bytes and the output's bytes.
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

from gaintables.enhancer.settings import Settings
from gaintables.errors import GaintablesError
from gaintables.storage.opening import locate


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def settings_digest(settings: Settings) -> str:
    method = settings.method
    pickler = pickle.Pickler(state := io.BytesIO(), protocol=4)
    pickler.fast = True  # equal values give equal bytes, whether or not they are the same object
    pickler.dump((settings, _contents(method.table), _contents(method.mask)))
    return hashlib.sha256(state.getvalue()).hexdigest()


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
        return self.folder / hashlib.sha256(f"{self.settings} {source} {output}".encode()).hexdigest()[:32]
