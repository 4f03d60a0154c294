"""How the runtime is compiled and cached."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

# Without numba's runtime (_nrt) code cannot allocate, and spends nothing on reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_SOURCES = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))
).digest()


class _Cache(FunctionCache):
    """`cache=True` does not serve: it misses edits to a callee's file, and fails on a full disk."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), _SOURCES)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: it releases the GIL, and is cached where that is possible."""
    dispatcher = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable folder
        dispatcher._cache = _Cache(function)
    return dispatcher


def shared(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """`shared`, for a function that must merge into its caller's loop."""
    return njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def viewing(function: Callable[..., Any]) -> Any:
    """`inlined`, for a function that returns a view of an array, which numba allows only in its caller."""
    return njit(inline="always", **_OPTIONS)(function)


def universal(function: Callable[..., Any]) -> Any:
    """`inlined`, for a formula that Python also runs as it stands, on NumPy arrays."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def summing(function: Callable[..., Any]) -> Any:
    """`shared`, for a sum that may be taken in any order, and so in vectors."""
    return njit(fastmath={"reassoc"}, no_cpython_wrapper=True, **_OPTIONS)(function)


def entry_point(dispatcher: Any, *argument_types: Any) -> Callable[..., Any]:
    """Compile now, and return the bare function. To save microseconds it checks no types: callers must."""
    return dispatcher.compile(argument_types)


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once, when compilation starts inside the block, if it does."""
    pending = [callback]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
