"""Saving a fit's progress, so that it can go on after an interruption."""

import time
import zipfile
from pathlib import Path

import jax
import numpy as np

from gaintables.errors import GaintablesError
from gaintables.fitting.training import Progress
from gaintables.storage.atomic import atomic_write

_INTERVAL_SECONDS = 30


class Checkpoint:
    """The progress of each stage of the fit that has this `identity`. Without a path, nothing is kept."""

    def __init__(self, path: Path | None, identity: bytes) -> None:
        self._path, self._saved_at = path, time.monotonic()
        self._arrays = {"identity": np.frombuffer(identity, np.uint8)}
        if path is None or not path.exists():
            return
        try:
            with np.load(path) as file:
                found = dict(file)
        except (zipfile.BadZipFile, ValueError, TypeError, EOFError):
            found = {}
        if not np.array_equal(found.get("identity", ()), self._arrays["identity"]):
            raise GaintablesError(
                f"{path} is not a checkpoint of this fit, with its data and settings: delete it to start anew"
            )
        self._arrays = found

    def resumed(self, stage: str, start: Progress) -> Progress:
        leaves, structure = jax.tree.flatten(start)
        leaves = [self._arrays.get(f"{stage}.{index}", leaf) for index, leaf in enumerate(leaves)]
        step, *rest = jax.tree.unflatten(structure, leaves)
        return Progress(int(step), *rest)

    def note(self, stage: str, progress: Progress) -> None:
        """Remember `progress`, and now and then write it down."""
        self._arrays |= {f"{stage}.{index}": leaf for index, leaf in enumerate(jax.tree.leaves(progress))}
        if time.monotonic() - self._saved_at > _INTERVAL_SECONDS:
            self.save()

    def save(self) -> None:
        if self._path is not None and len(self._arrays) > 1:
            with atomic_write(self._path) as scratch, scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **self._arrays)
        self._saved_at = time.monotonic()
