import errno
import os
import random
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from gaintables.errors import GaintablesError
from gaintables.storage.atomic import atomic_write, check_output
from tests.files.support import CHECKOUT, names

ENDLESS_WRITER = """
import itertools, sys
from gaintables.storage.atomic import atomic_write
for turn in itertools.count():
    with atomic_write(sys.argv[1]) as scratch, scratch.open("wb", buffering=0) as file:
        for _ in range(200):
            file.write(bytes([turn % 256]) * 1000)
    if not turn:
        print(flush=True)
"""


def save(path, content=b"new"):
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)


def test_writers_killed_at_random_moments(tmp_path):
    path, moments = tmp_path / "file", random.Random(0)
    for _ in range(15):
        with subprocess.Popen(
            [sys.executable, "-c", ENDLESS_WRITER, path], stdout=subprocess.PIPE, cwd=CHECKOUT
        ) as writer:
            assert writer.stdout.readline()
            time.sleep(moments.uniform(0, 0.02))
            writer.kill()
        content = path.read_bytes()
        assert content == content[:1] * 200_000 != b""
        assert len(names(tmp_path)) <= 2  # each writer clears up after the last
    save(path)
    assert names(tmp_path) == ["file"]


def test_living_writers_scratch_is_left_alone(tmp_path):
    with atomic_write(tmp_path / "slow") as scratch:
        scratch.write_bytes(b"slow")
        other = "import sys, gaintables.storage.atomic as a\nwith a.atomic_write(sys.argv[1]): pass"
        subprocess.run([sys.executable, "-c", other, tmp_path / "quick"], check=True, cwd=CHECKOUT)
    assert (tmp_path / "slow").read_bytes() == b"slow"


def test_failure_keeps_the_old_file_and_names_it(tmp_path):
    save(path := tmp_path / "file", b"old")
    with pytest.raises(OSError, match="No space") as caught, atomic_write(path) as scratch:
        scratch.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "full")
    assert (caught.value.filename, path.read_bytes(), names(tmp_path)) == (str(path), b"old", ["file"])


@pytest.mark.parametrize("attempt", [save, partial(check_output, force=True)])
def test_bad_places_are_named_as_the_user_gave_them(tmp_path, attempt):
    (tmp_path / "link").symlink_to("missing/file")
    for name in ("missing/file", "link"):
        with pytest.raises(FileNotFoundError, match="no folder") as caught:
            attempt(tmp_path / name)
        assert caught.value.filename == str(tmp_path / name)
    with pytest.raises(GaintablesError, match="is a folder"):
        attempt(tmp_path)


def test_the_check_finds_a_folder_that_takes_no_file(tmp_path, monkeypatch):
    def refuse(path, *_, **__):  # permission bits would not stop root
        raise PermissionError(errno.EACCES, "refused", str(path))

    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(PermissionError) as caught:
        check_output(tmp_path / "file", force=False)
    assert caught.value.filename == str(tmp_path / "file")


def test_the_check_changes_nothing(tmp_path):
    save(tmp_path / "old", b"old")
    with pytest.raises(GaintablesError, match="exists"):
        check_output(tmp_path / "old", force=False)
    check_output(tmp_path / "old", force=True)
    check_output(tmp_path / "new", force=False)
    assert (names(tmp_path), (tmp_path / "old").read_bytes()) == (["old"], b"old")


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
def test_permissions_are_kept_and_never_wider_meanwhile(tmp_path, mode):
    (path := tmp_path / "file").touch()
    path.chmod(mode)
    with atomic_write(path) as scratch:
        assert not scratch.stat().st_mode & 0o077
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_new_file_has_the_usual_permissions_even_with_the_longest_name(tmp_path):
    (tmp_path / "plain").touch()
    save(path := tmp_path / ("x" * 255))
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_links_and_special_files_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to("file")
    save(tmp_path / "link")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "file").read_bytes()) == (True, b"new")
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(fifo.read_bytes)
        save(fifo)
    assert (received.result(), fifo.is_fifo()) == (b"new", True)
