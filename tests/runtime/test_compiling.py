import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gaintables.runtime.internals.compiling import compiled, on_compile

LOOK_UP = "import gaintables as gt; print(round(float(gt.load('em-lsa')(100, 100)), 2))"


def start(script, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | variables, stdout=subprocess.PIPE, text=True
    )


def test_it_works_with_nowhere_to_cache():
    # Permissions do not bind root, so every cache folder is made to fail numba's own check for one.
    unwritable = """if True:
        from numba.core import caching
        def refuse(self): raise PermissionError
        caching._CacheLocator.ensure_cache_path = refuse
    \n"""
    assert start(unwritable + LOOK_UP).communicate()[0] == "0.99\n"


def test_several_first_starts_at_once_leave_a_working_cache(tmp_path):
    starts = [start(LOOK_UP, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    assert [process.communicate()[0] for process in starts] == ["0.99\n"] * 3
    watched = f"""if True:
        from gaintables.runtime.internals.compiling import on_compile
        with on_compile(lambda: print("compiled")): {LOOK_UP}
    """
    assert start(watched, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0] == "0.99\n"


def test_on_compile_reports_once():
    namespace, calls = {}, []
    exec("def first(values): return values[0]", namespace)
    first = compiled(namespace["first"])
    with on_compile(lambda: calls.append(1)):
        assert first(np.ones(1)) == first(np.ones(1, np.float32)) == 1
    assert calls == [1]


@pytest.fixture
def module(tmp_path):
    """Imports a function that returns a number afresh, as a new process would."""

    def fresh(number=None):
        if number is not None:
            (tmp_path / "source.py").write_text(f"def answer():\n    return {number}\n")
        return compiled(runpy.run_path(str(tmp_path / "source.py"), run_name=__name__)["answer"])

    return fresh


def was_cached(function):
    return bool(function.stats.cache_hits)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: data[:999] + bytes(99) + data[1098:]]
)
def test_a_damaged_cache_file_is_a_miss_and_is_replaced(module, damage):
    first = module(1)
    assert first() == 1
    [file] = Path(first.stats.cache_path).glob("*.nb*")
    file.write_bytes(damage(file.read_bytes()))
    for expected in False, True:
        assert (again := module())() == 1
        assert was_cached(again) == expected


def test_a_failed_save_does_not_revive_old_code(module, monkeypatch):
    def refuse(*_):
        raise OSError("the disk is full")

    assert module(1)() == 1
    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert module(22)() == module()() == 22


@pytest.mark.parametrize(
    "changed", ["rocket_fft.__version__", "gaintables.runtime.internals.compiling._SOURCES"]
)
def test_a_change_to_what_the_code_calls_is_a_miss(module, monkeypatch, changed):
    assert module(1)() == 1
    monkeypatch.setattr(changed, "other")
    assert (again := module())() == 1
    assert not was_cached(again)
