import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.interpolate import RegularGridInterpolator

import gaintables as gt
from gaintables.runtime.cells import Axis, pack_gains, pack_thresholds

XI, GAMMA = Axis(-3, 2, 2), Axis(-2, 4, 1)
NODES = np.random.default_rng(0).uniform(0.1, 2, (XI.cells + 1, GAMMA.cells + 1))
CELLS = pack_gains(XI, GAMMA, NODES)


def snrs(count, seed=1):
    return np.float32(2 ** np.random.default_rng(seed).uniform(-5, 6, (2, count)))


def interpolated(xi, gamma):
    clamped = np.clip(xi, 2.0**-3, 4), np.clip(gamma, 0.25, 16)
    return RegularGridInterpolator((XI.nodes, GAMMA.nodes), NODES)(clamped)


@numba.njit
def compiled_arrays(cells, xi, gamma, out):
    gt.lookup(cells, xi, gamma, out)
    return out


@numba.njit
def compiled_bin(cells, xi, gamma):
    return gt.lookup(cells, xi, gamma)


@pytest.mark.parametrize("count", [0, 1, 15, 16, 17, 64, 80, 257, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_is_bilinear_and_clamped_at_any_length(count, dtype):
    xi, gamma = snrs(count).astype(dtype)
    expected = interpolated(xi, gamma)
    np.testing.assert_allclose(gt.lookup(CELLS, xi, gamma), expected, rtol=1e-5)
    np.testing.assert_allclose(compiled_arrays(CELLS, xi, gamma, np.empty(count, "f")), expected, rtol=1e-5)
    np.testing.assert_allclose(
        [compiled_bin(CELLS, *pair) for pair in zip(xi, gamma, strict=True)], expected, rtol=1e-5
    )


def test_a_patch_replaces_only_its_cell():
    fine = np.random.default_rng(2).uniform(3, 4, (3, 6))
    cells = pack_gains(XI, GAMMA, NODES, [([[12, 4]], fine[None])])  # ξ 1…1.25, γ 1…1.5
    xi, gamma = np.random.default_rng(3).uniform(0.9, 1.6, (2, 500)).astype(np.float32)
    patch = RegularGridInterpolator(
        (np.linspace(1, 1.25, 3), np.linspace(1, 1.5, 6)), fine, bounds_error=False
    )
    inside = patch((xi, gamma))
    assert 50 < np.isfinite(inside).sum() < 450
    expected = np.where(np.isfinite(inside), inside, interpolated(xi, gamma))
    np.testing.assert_allclose(gt.lookup(cells, xi, gamma), expected, rtol=1e-5)


def test_gains_of_zero_are_not_taken_for_patches_nor_patches_for_gains():
    """A patch is marked by a sign bit, which −0 has too, and which a neighbour must not read."""
    zeros = np.full_like(NODES, -0.0)
    last = [XI.cells - 1, GAMMA.cells - 1]
    cells = pack_gains(XI, GAMMA, zeros, [([[0, 0], last], np.ones((2, 2, 3)))])
    np.testing.assert_array_equal(gt.lookup(cells, [0, 1, 0, np.inf], [0, 1, np.inf, np.inf]), [1, 0, 0, 1])


def test_the_finest_and_farthest_grid_is_addressed_rightly():
    """Within the limits on tables, this origin comes nearest to the end of an int32's range."""
    xi, gamma = Axis(63, 64, 10), Axis(60, 64, 10)
    nodes = np.random.default_rng(0).uniform(1, 2, (xi.cells + 1, gamma.cells + 1)).astype(np.float32)
    gains = gt.lookup(pack_gains(xi, gamma, nodes), xi.nodes[:-1:37, None], gamma.nodes[:-1])
    np.testing.assert_array_equal(gains, nodes[:-1:37, :-1])


def test_thresholds_are_compared_not_interpolated():
    ends = np.stack([XI.nodes[:-1], XI.nodes[1:]], axis=1)
    cells = pack_thresholds(XI, GAMMA, ends / 2, np.where(ends[:, :1] < 1, np.inf, ends * 3), 0.25)
    xi, gamma = snrs(999)
    x, g = np.clip(xi, 2.0**-3, 4), np.clip(gamma, 0.25, 16)
    passes = (g < x / 2) | ((x >= 1) & (g >= 3 * x))
    np.testing.assert_array_equal(gt.lookup(cells, xi, gamma), np.where(passes, 1, 0.25))
    assert gt.lookup(cells, 2, [1, 6]).tolist() == [0.25, 1]  # on the thresholds themselves


@pytest.mark.parametrize("name", ["l-lsa", "bg2"])
@given(bits=arrays(np.uint32, (2, 19), elements=st.integers(0, 2**32 - 1), fill=st.nothing()))
def test_any_bit_pattern_reads_as_a_point_of_the_grid(name, bits):
    table, (xi, gamma) = gt.load(name), bits.view(np.float32)
    with np.errstate(invalid="ignore"):
        inside = np.fmin(np.fmax(xi + 0, 2.0**-14), 2.0**14), np.fmin(np.fmax(gamma + 0, 2.0**-14), 2.0**17)
    gain = gt.lookup(table.cells, xi, gamma)
    assert np.isfinite(gain).all()
    np.testing.assert_array_equal(gain, table(*inside))


@pytest.mark.parametrize("name", ["l-lsa", "bg2"])
def test_a_gain_does_not_depend_on_its_place_in_the_array(name):
    table, (xi, gamma) = gt.load(name), 10 ** np.random.default_rng(0).uniform(-4, 4, (2, 800))
    assert table(xi, gamma).tolist() == list(map(table, xi, gamma))


def test_zero_and_infinity_give_the_gain_at_the_edge():
    table = gt.load("em-lsa")
    np.testing.assert_allclose(
        table([[0], [np.inf]], [0, 1e300]), table.gains[[0, -1]][:, [0, -1]], rtol=1e-6
    )


@pytest.mark.parametrize("bad", [np.nan, -3.0])
@pytest.mark.parametrize("position", [0, 9, 18])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_table_refuses_nan_and_decibels(bad, position, dtype):
    good, wrong = np.ones((2, 19), dtype)
    wrong[position] = bad
    for pair in (good, wrong), (wrong, good):
        with pytest.raises(gt.GaintablesError, match="linear"):
            gt.load("em-lsa")(*pair)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x, g: (np.float64(x), g),
        lambda x, g: (x.astype(">f8"), g.astype(">f8")),
        lambda x, g: (x.astype(np.int32), g.astype(np.int32)),
        lambda x, g: (x[::-2], g[::2]),
        lambda x, g: (x[:40, None], g[:300]),
        lambda x, g: (x.astype(">f4"), g.tolist()),
        lambda x, g: (x.reshape(100, -1).T, g.reshape(-1, 100)),
        lambda x, g: (2, g),
        lambda x, g: (0.5, 3),
    ],
)
def test_any_layout_broadcasts_to_float32(arrange):
    xi, gamma = arrange(*snrs(20_000))
    gain = gt.lookup(CELLS, xi, gamma)
    assert gain.dtype == np.float32
    np.testing.assert_allclose(gain, interpolated(xi, gamma), rtol=1e-5)


@pytest.mark.parametrize("look_up", [gt.lookup, compiled_arrays])
def test_a_float64_out_is_filled(look_up):
    xi, gamma = np.float64(snrs(100))
    np.testing.assert_allclose(look_up(CELLS, xi, gamma, np.empty(100)), interpolated(xi, gamma), rtol=1e-5)


def test_compiled_code_takes_strided_float64_matrices():
    xi, gamma = np.float64(snrs(60)).reshape(2, 6, 10)[:, :, ::2]
    np.testing.assert_allclose(
        compiled_arrays(CELLS, xi, gamma, np.empty((6, 5))), interpolated(xi, gamma), rtol=1e-5
    )


@pytest.mark.parametrize("shift", [-300, -1, 0, 1, 300])
def test_an_overlapping_out_is_right_or_refused(shift):
    def arrays():
        memory, gamma = snrs(1600)
        return memory[300:1300], gamma[:1000], memory[300 + shift : 1300 + shift]

    expected = interpolated(*arrays()[:2])
    np.testing.assert_allclose(gt.lookup(CELLS, *arrays()), expected, rtol=1e-5)
    if shift:
        with pytest.raises(ValueError, match="overlaps"):
            compiled_arrays(CELLS, *arrays())
    else:
        np.testing.assert_allclose(compiled_arrays(CELLS, *arrays()), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "out", [np.empty(9, np.float32), np.empty(10, np.int32), [0.0] * 10, np.broadcast_to(np.float32(0), 10)]
)
def test_a_wrong_out_is_refused(out):
    with pytest.raises(gt.GaintablesError, match="out"):
        gt.load("em-lsa")(*snrs(10), out=out)


@pytest.mark.parametrize("choose_out", [lambda rows: rows[1:], lambda rows: rows[-2::-1]])
def test_compiled_code_refuses_an_out_that_overlaps_other_rows(choose_out):
    table, (xi, gamma) = gt.load("em-lsa"), np.float32(np.random.default_rng(0).exponential(size=(2, 9, 32)))
    with pytest.raises(ValueError, match="overlaps"):
        compiled_arrays(table.cells, xi[:-1], gamma[:-1], choose_out(xi))
    expected = table(xi, gamma)
    compiled_arrays(table.cells, xi, gamma, xi)
    np.testing.assert_array_equal(xi, expected)


@pytest.mark.parametrize("end", [0, 100])
def test_an_array_that_is_not_a_whole_table_is_refused(end):
    snrs = np.ones((3, 5), np.float32)
    for look_up in gt.lookup, compiled_arrays:
        with pytest.raises(gt.GaintablesError, match="cells"):
            look_up(gt.load("em-lsa").cells[:end], *snrs)


def test_mismatched_and_complex_inputs_are_refused():
    xi, gamma = snrs(10)
    for pair in (xi, gamma[:9]), (xi + 0j, gamma), ("loud", gamma):
        with pytest.raises(gt.GaintablesError, match="real numbers that broadcast"):
            gt.lookup(CELLS, *pair)
    with pytest.raises(ValueError, match="one shape"):
        compiled_arrays(CELLS, xi, gamma, np.empty(9, np.float32))
    with pytest.raises(gt.GaintablesError, match="cells"):
        gt.lookup(xi, gamma, CELLS)


def test_a_generic_cpu_gives_the_same_gains_and_audio(tmp_path):
    script = """if True:
        import sys, numpy as np, gaintables as gt
        rng = np.random.default_rng(0)
        snrs, audio = 10 ** rng.uniform(-5, 5, (2, 999)), rng.standard_normal(8000)
        gains = [gt.load(name)(*snrs) for name in ("l-lsa", "bg2")]
        enhanced = [gt.enhance(audio, 16000, method) for method in ("default", "l-lsa")]
        np.save(sys.argv[1], np.concatenate(gains + enhanced))
    """
    for name, cpu in ("native", {}), ("generic", {"NUMBA_CPU_NAME": "generic"}):
        subprocess.run([sys.executable, "-c", script, tmp_path / name], env=os.environ | cpu, check=True)
    np.testing.assert_allclose(
        *(np.load(tmp_path / f"{n}.npy") for n in ("generic", "native")), rtol=1e-5, atol=1e-4
    )
