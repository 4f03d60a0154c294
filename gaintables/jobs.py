"""Spreading independent jobs over cores or a cluster, with a progress bar."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def progress_bar(label: str | None) -> Iterator[Callable[[int, int | None], None]]:
    """Yield `show(done, total)`, which draws a bar on a terminal's standard error unless `label` is None."""
    if label is None or not (sys.stderr and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # Rich would otherwise send what is printed meanwhile to standard error, even when it is piped.
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def tracked(items: Iterable[Item], label: str | None, total: int | None = None) -> Iterable[Item]:
    """`items`, under a progress bar."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with progress_bar(label) as show:
        show(0, total)
        for done, item in enumerate(items, 1):
            yield item
            show(done, total)


@contextmanager
def submitted(
    job: Callable[[Item], Result], items: Iterable[Item], executor: Executor
) -> Iterator[list[Future[Result]]]:
    """The futures of `job` of each item. Those that have not started when the block ends never do."""
    futures: list[Future[Result]] = []
    try:
        futures.extend(executor.submit(job, item) for item in items)
        yield futures
    finally:
        for future in reversed(futures):
            future.cancel()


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
    with submitted(job, items, executor) as futures:
        for future in tracked(futures, label):
            yield future.result()
