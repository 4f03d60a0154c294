"""Writing a file so that its name never holds a partial result."""

import errno
import os
import platform
import secrets
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from gaintables.errors import GaintablesError

# A scratch file's name says which machine and process write it, so that a dead writer's can be removed.
_PREFIX = f".gaintables-{zlib.crc32(platform.node().encode()):08x}"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_special(path: Path) -> bool:
    """Whether `path` is a device or a named pipe, which is written to and never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def refuse_existing(path: str | os.PathLike[str], force: bool) -> None:
    if not force and Path(path).is_file():
        raise GaintablesError(f"{path} exists: choose another name, or replace it with --force")


def check_output(path: Path, force: bool) -> None:
    """Refuse now an output that long work would end by failing to write."""
    refuse_existing(path, force)
    if path.is_dir() or not path.parent.is_dir():
        raise GaintablesError(f"cannot write {path}: name a file in a folder that exists")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty scratch file, which takes the place of `path` if the block succeeds.

    A replaced file's permissions are kept, and a symbolic link is written through.
    """
    path = Path(path)
    if path.is_dir():
        raise GaintablesError(f"{path} is a folder: name a file to write")
    try:
        with _copied_into(path) if is_special(path) else _renamed_to(path.resolve()) as scratch:
            yield scratch
    except OSError as error:
        if error.errno in _NO_ROOM or _PREFIX in str(error.filename):
            raise OSError(error.errno, os.strerror(error.errno or 0), str(path)) from error
        raise


@contextmanager
def _renamed_to(final: Path) -> Iterator[Path]:
    # Once a folder, or writing n files into it would take n² steps.
    _remove_abandoned_once(final.parent)
    scratch = final.with_name(f"{_PREFIX}-{os.getpid()}-{secrets.token_hex(6)}.part")
    mode = stat.S_IMODE(final.stat().st_mode) if final.exists() else None
    try:
        scratch.touch(0o666 if mode is None else 0o600, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if mode is not None:
            scratch.chmod(mode)
        scratch.replace(final)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _copied_into(device: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, _PREFIX)
        scratch.touch()
        yield scratch
        with scratch.open("rb") as source, device.open("wb") as target:
            shutil.copyfileobj(source, target)


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files that killed processes of this machine left in `folder`."""
    for scratch in folder.glob(f"{_PREFIX}-*-*.part"):
        with suppress(OSError, ValueError):
            if not _may_be_running(int(scratch.name.split("-")[2])):
                scratch.unlink()


_remove_abandoned_once = lru_cache(remove_abandoned)


def _may_be_running(process: int) -> bool:
    if os.name == "posix":  # elsewhere, signal 0 is not a harmless question
        try:
            os.kill(process, 0)
        except ProcessLookupError:
            return False
    return True
