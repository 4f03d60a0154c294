"""One file of a folder, as a worker does it. Running a job again changes nothing."""

import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gaintables.enhancer import Enhancer
from gaintables.errors import GaintablesError
from gaintables.files.enhancing import FileSettings, transcode
from gaintables.files.folders.receipts import IN_PLACE, Receipts, digest_of
from gaintables.storage.atomic import atomic_write

# Each thread keeps its last enhancer: making one takes longer than enhancing a sentence, and holds the GIL.
_last = threading.local()


class Outcome(NamedTuple):
    written: bool
    warning: str | None = None


@dataclass(frozen=True)
class FileJob:
    settings: FileSettings
    receipts: Receipts
    force: bool
    in_place: bool
    stop: threading.Event | None

    def __call__(self, paths: tuple[Path, Path]) -> Outcome:
        source, target = paths
        before = IN_PLACE if source == target else digest_of(source)
        if self._is_done(before, target):
            return Outcome(written=False)
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as scratch:
            warning = transcode(source, target, scratch, self.settings, self._heed_stop, self._enhancer)
            # The receipt comes first: without its output it is harmless, whereas the reverse looks foreign.
            after = digest_of(scratch)
            self.receipts.issue(before, after)
            if self.in_place:  # an output of another name is an input too, once its own is deleted
                self.receipts.issue(IN_PLACE, after)
            if not self.force:
                self._is_done(before, target)  # refuses a file that appeared meanwhile
        return Outcome(True, warning)

    def _is_done(self, source_digest: str, target: Path) -> bool:
        if not target.is_file():
            return False
        if self.receipts.exist_for(source_digest, digest_of(target)):
            return True
        if not self.force:
            raise GaintablesError(
                f"{target} exists, and was not made from this input with these settings: "
                "replace it with force=True"
            )
        return False

    def _enhancer(self, rate: int, channels: int) -> Enhancer:
        purpose = self.receipts.settings, rate, channels
        if getattr(_last, "purpose", None) != purpose:
            _last.enhancer, _last.purpose = self.settings.enhancing.enhancer(rate, channels), purpose
        _last.enhancer.reset()
        return _last.enhancer

    def _heed_stop(self, done: int, total: int | None) -> None:
        if self.stop is not None and self.stop.is_set():
            raise CancelledError
