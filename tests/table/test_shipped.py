import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gaintables as gt
from gaintables.estimators.catalogue import BINARY, CONTINUOUS, NAMES
from gaintables.storage.opening import SHIPPED
from tests import references


@pytest.mark.parametrize("name", CONTINUOUS)
def test_errors_are_within_the_promise_and_the_files_own_figures(name):
    table = gt.load(name)
    xi, gamma, gain = references.gains(name)
    assert (references.errors_db(table(xi, gamma), gain) <= np.where(xi >= gamma / 100, 0.01, 0.1)).all()

    xi, gamma = references.spread(60_000, references.RIDGES.get(name))
    errors = references.errors_db(table(xi, gamma), gt.exact(name, xi, gamma))
    for found, key, promise in (
        (errors[xi >= gamma / 100], "worst_loop_error", 0.01),
        (errors, "worst_error", 0.1),
    ):
        stated, *where = (table.notes[f"{key}_{part}"] for part in ("db", "xi", "gamma"))
        assert found.max() <= stated + 1e-5 <= promise
        assert references.errors_db(table(*where), gt.exact(name, *where)) == pytest.approx(stated, rel=0.02)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_nodes_are_right_to_float32_rounding(name):
    table = gt.load(name)
    truth = gt.exact(name, table.xi_axis.nodes[::7, None], table.gamma_axis.nodes[::3])
    np.testing.assert_allclose(table.gains[::7, ::3], truth, rtol=2.0**-24 + 1e-12)


def test_thresholds_match_the_reference():
    xi, lower, upper, single = references.thresholds("cg-mmse", 0)
    np.testing.assert_allclose(gt.load("bg2").thresholds(xi), [lower, upper], rtol=3e-5)
    np.testing.assert_allclose(gt.load("bg1").thresholds(xi), single, rtol=3e-5)
    assert gt.load("bg2").thresholds(np.inf) == (0, 0)
    assert isinstance(gt.load("bg1").thresholds(1), float)
    with pytest.raises(gt.GaintablesError, match="dB"):
        gt.load("bg1").thresholds(-5)


@pytest.mark.parametrize("name", BINARY)
def test_decisions_are_right_beyond_two_hundredths_of_a_decibel(name):
    table, rng = gt.load(name), np.random.default_rng(0)
    assert table.continuous is gt.load("cg-mmse")
    # Along both thresholds, and crowded round BG1's jump and the merging of BG2's thresholds.
    xi_db = np.concatenate(
        [rng.uniform(-40, 8, 3000), rng.uniform(4.4, 4.5, 2000), rng.uniform(7, 7.15, 2000)]
    )
    xi = 10 ** (xi_db / 10)
    edge = rng.permuted(np.array(gt.load("bg2").thresholds(np.minimum(xi, 5.12))), axis=0)[0]
    gamma = edge * 10 ** (0.05 * rng.uniform(-1, 1, len(xi)) ** 3)
    step = 10**0.002
    around = gt.exact(
        name, np.outer(xi, [1, step, 1 / step, 1, 1]), np.outer(gamma, [1, 1, 1, step, 1 / step])
    )
    clear = np.ptp(around, axis=1) == 0
    assert 0.5 < clear.mean() < 0.95
    assert set(table(xi, gamma)) == {0, 1}
    np.testing.assert_array_equal(table(xi, gamma)[clear], around[clear, 0])


def test_the_generator_still_gives_the_shipped_tables():
    for name in "em-lsa", "l-stsa":
        np.testing.assert_allclose(gt.build(name).gains, gt.load(name).gains, rtol=2.0**-23)
    np.testing.assert_array_equal(gt.build("bg1").xi, gt.load("bg1").xi)
    assert sum(path.stat().st_size for path in SHIPPED.glob("*.h5")) < 10e6


@pytest.mark.parametrize("name", ["l-lsa", "bg1", "bg2"])
def test_tables_are_immutable_values(name):
    table = gt.load(name)
    copy = pickle.loads(pickle.dumps(table))
    assert (copy, hash(copy)) == (table, hash(table))
    assert table != gt.load("n-lsa")
    np.testing.assert_array_equal(copy.cells, table.cells)
    assert not any(v.flags.writeable for v in vars(copy).values() if isinstance(v, np.ndarray))
    with pytest.raises(AttributeError):
        table.cells = None
    with pytest.raises(TypeError):
        table.notes["estimator"] = "other"


def test_many_threads_share_one_table():
    table = gt.load("l-lsa")
    xi, gamma = np.float32(references.spread(32 * 4001, ridge=2.0)).reshape(2, 32, -1)
    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(lambda k: table(xi[k % 32], gamma[k % 32]), range(640)))
    np.testing.assert_array_equal(together, 20 * list(map(table, xi, gamma)))


def test_loading_imports_no_generator():
    code = f"""
import sys, gaintables as gt
for name in {NAMES}: gt.load(name)
gt.load("bg1").continuous
print([name for name in ("mpmath", "matplotlib", "rich", "typer") if name in sys.modules])"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
