import os
import subprocess
import sys

import numpy as np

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
