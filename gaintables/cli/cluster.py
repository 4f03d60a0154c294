"""The --scheduler option of the commands that spread jobs."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Annotated

import typer

from gaintables.errors import GaintablesError, import_extra

Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Run on the Dask cluster with this scheduler. Its workers need gaintables and the same paths.",
    ),
]


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    """The executor of the Dask scheduler at `address`, or None (this machine's cores) without one."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GaintablesError(
            f"no Dask scheduler answers at {address} ({error}): give the address that `dask scheduler` prints"
        ) from error
    with client:
        # Jobs read and write files, so equal arguments must not be answered from Dask's cache.
        yield client.get_executor(pure=False)
