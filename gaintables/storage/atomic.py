"""Writing a file so that its name never holds a partial result."""

import errno
import os
import platform
import secrets
import shutil
import sys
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


def check_output(path: str | os.PathLike[str], force: bool) -> None:
    """Refuse now an output that long work would end by failing to write, or that exists without `force`."""
    path = Path(path)
    if not force and path.is_file():
        raise GaintablesError(f"{path} exists: choose another name, or replace it with force=True")
    if not is_special(path):
        with _scratch_for(path):  # permission bits do not tell of access lists, quotas or a network's rules
            pass


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty scratch file, which takes the place of `path` if the block succeeds.

    A replaced file's permissions are kept, and a symbolic link is written through.
    """
    path = Path(path)
    with _scratch_for(path) as scratch:
        yield scratch
        if is_special(path):
            with scratch.open("rb") as source, path.open("wb") as device:
                shutil.copyfileobj(source, device)
            return
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path.resolve())


@contextmanager
def _scratch_for(path: Path) -> Iterator[Path]:
    """An empty file that lasts for the block. Errors name `path`, since the user knows no other."""
    if path.is_dir():
        raise GaintablesError(f"{path} is a folder: name a file to write")
    folder = Path(tempfile.gettempdir()) if is_special(path) else path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, f"there is no folder {folder}: create it first", str(path))
    _remove_abandoned_once(folder)  # once, or writing n files into it would take n² steps
    scratch = folder / f"{_PREFIX}-{os.getpid()}-{secrets.token_hex(6)}.part"
    try:
        scratch.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        yield scratch
    except OSError as error:
        if error.errno in _NO_ROOM or _PREFIX in str(error.filename):
            raise OSError(error.errno, os.strerror(error.errno or 0), str(path)) from error
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files that killed processes of this machine left in `folder`."""
    for scratch in folder.glob(f"{_PREFIX}-*-*.part"):
        with suppress(OSError, ValueError):
            if not _may_be_running(int(scratch.name.split("-")[2])):
                scratch.unlink()


_remove_abandoned_once = lru_cache(remove_abandoned)


def _may_be_running(process: int) -> bool:
    if sys.platform == "win32":  # there, signal 0 is Ctrl-C and not a harmless question
        import psutil

        return psutil.pid_exists(process)
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True
