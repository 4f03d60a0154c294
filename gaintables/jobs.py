"""Spreading independent jobs over cores or a cluster, with a progress bar."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def tracked(items: Iterable[Item], label: str | None, total: int | None = None) -> Iterable[Item]:
    """`items`, with a progress bar on a terminal's standard error unless `label` is None."""
    if label is None:
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, escape(label), total, console=console, transient=True, disable=not console.is_terminal)


def run_jobs(
    job: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None = None,
    label: str | None = None,
) -> Iterator[Result]:
    """`job` of each item, in order; by default in one process per core."""
    if executor is None:
        # loky pickles lambdas and notebook functions, and needs no __main__ guard in the user's script.
        from loky import get_reusable_executor

        executor = get_reusable_executor()
    futures = [executor.submit(job, item) for item in items]
    try:
        for future in tracked(futures, label):
            yield future.result()
    finally:
        for future in futures:
            future.cancel()
