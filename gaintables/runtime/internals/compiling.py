"""How the runtime is compiled and cached."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba import njit
from numba.core import event, serialize
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

# Without numba's runtime (_nrt) code cannot allocate, and spends nothing on reference counts.
# A function would inherit `forceinline` from its first caller.
_OPTIONS = {"_nrt": False, "forceinline": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_SOURCES = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))
).digest()


class _CacheFiles:
    """One file for each signature and CPU, which holds its own key and checksum.

    numba's index of numbered files can come to point at old machine code when a save fails halfway.
    """

    def __init__(self, stem: Path, stamp: Any) -> None:
        self._stem, self._stamp = stem, stamp

    def load(self, key: Any) -> Any:
        contents = self._path(key).read_bytes()
        seal, payload = contents[:32], contents[32:]
        return pickle.loads(payload) if seal == self._seal(key, payload) else None

    def save(self, key: Any, data: Any) -> None:
        payload = serialize.dumps(data)
        self._path(key).write_bytes(self._seal(key, payload) + payload)  # a torn write fails the checksum

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:12]}.nbc")

    def _seal(self, key: Any, payload: bytes) -> bytes:
        import rocket_fft

        versions = [library.__version__ for library in (numba, llvmlite, np, rocket_fft)]
        return hashlib.sha256(repr((key, self._stamp, _SOURCES, versions)).encode() + payload).digest()


class _Cache(FunctionCache):
    """Any fault is a miss. `cache=True` fails on a bad file or a full disk, and misses a callee's edits."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _CacheFiles(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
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
    return njit(no_cpython_wrapper=True, **_OPTIONS | {"forceinline": True})(function)


def viewing(function: Callable[..., Any]) -> Any:
    """`inlined`, for a function that returns a view of an array, which numba allows only in its caller."""
    return njit(inline="always", **_OPTIONS)(function)


def universal(function: Callable[..., Any]) -> Any:
    """`inlined`, for a formula that Python also runs as it stands, on NumPy arrays."""
    return register_jitable(**_OPTIONS | {"forceinline": True})(function)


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
