"""What the command says after enhancing a folder."""

from collections import defaultdict
from typing import TYPE_CHECKING

from gaintables.cli.terminal import say, warn, with_flags

if TYPE_CHECKING:
    from gaintables.files import FolderReport


def show_report(report: "FolderReport") -> None:
    """Every failure has a line. Ignored files, such as a corpus's transcripts, have one for each kind."""
    kinds = defaultdict(list)
    for path, reason in report.ignored.items():
        kinds[reason, path.suffix.lower()].append(path)
    for (reason, suffix), (first, *others) in kinds.items():
        more = f" and {len(others)} more {suffix or 'without a suffix'}" if others else ""
        warn(f"ignored: {first}{more}: {reason}")
    for path, reason in report.failed.items():
        warn(with_flags(f"failed: {reason}" if str(path) in reason else f"failed: {path}: {reason}"))
    say(f"{len(report.done)} enhanced, {len(report.skipped)} already done, {len(report.failed)} failed")
