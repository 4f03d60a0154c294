import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy import io

import gaintables as gt
from gaintables.exporting.spline import fit_spline
from gaintables.runtime.cells import Axis
from gaintables.table import Table
from gaintables.table.accuracy import is_clear
from tests import references

MAIN = """
#include <stdio.h>
#include "2nd gain.h"
#include "2nd gain.h"
int main(void) {
    float snr[2];
    while (fread(snr, sizeof snr, 1, stdin)) {
        float gain = table_2nd_gain_gain(snr[0], snr[1]);
        fwrite(&gain, sizeof gain, 1, stdout);
    }
    return 0;
}
"""


@pytest.fixture
def compiled(tmp_path):
    """Exports a table, and gives its C lookup as a function and the header's text."""
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")

    def compile_table(table, *more_flags, **options):
        gt.export(table, tmp_path / "2nd gain.h", **options)
        (tmp_path / "main.c").write_text(MAIN)
        flags = "-std=c99 -O2 -Wall -Wextra -Werror -pedantic -Wconversion -Wdouble-promotion -Wshadow"
        subprocess.run(["gcc", *flags.split(), *more_flags, "main.c", "-o", "main"], cwd=tmp_path, check=True)

        def gain(xi, gamma):
            pairs = np.float32([xi, gamma]).T.tobytes()
            return np.frombuffer(subprocess.check_output(tmp_path / "main", input=pairs), np.float32)

        return gain, (tmp_path / "2nd gain.h").read_text()

    return compile_table


def stated(pattern, header):
    return float(re.search(pattern, header)[1])


def test_c_agrees_with_the_kernel_on_any_input(compiled, small_table, small_binary):
    bits = np.random.default_rng(0).integers(2**32, size=(2, 20_000), dtype=np.uint32).view(np.float32)
    ends = np.reshape(np.meshgrid(*[[0, -0.0, np.inf, -np.inf, np.nan, 1]] * 2), (2, -1))
    xi, gamma = np.hstack([np.float32(references.spread(100_000, ridge=2.0)), bits, np.float32(ends)])
    for table in gt.load("l-lsa"), small_table, small_binary, gt.load("bg1"):
        gain, _ = compiled(table)
        np.testing.assert_allclose(gain(xi, gamma), gt.lookup(table.cells, xi, gamma), rtol=2e-6)


def test_a_whole_tables_header_and_file_find_the_same_worst_error_on_the_ridge(tmp_path):
    """They search from different points."""
    gt.export("l-lsa", tmp_path / "gain.h")
    worst = stated(r"(\S+) dB anywhere", (tmp_path / "gain.h").read_text())
    assert worst == pytest.approx(gt.load("l-lsa").notes["worst_error_db"], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "budget", "loop_error"), [("em-lsa", 16_000, 0.0012), ("l-lsa", 16_000, 0.01), ("l-lsa", 999, 1)]
)
def test_a_budget_is_kept_and_the_stated_errors_are_true(compiled, name, budget, loop_error):
    gain, header = compiled(name, budget_bytes=budget)
    assert 0.9 * budget < 2 * stated(r"codes\[(\d+)\]", header) == stated(r"Data: (\d+)", header) <= budget
    assert stated(r"(\S+) dB where", header) <= loop_error
    border = np.geomspace(2.0**-14, 1000, 5000) * [[1], [99.99]]  # the loop's nearest approach to the ridge
    xi, gamma = np.hstack([references.spread(200_000, ridge=2.0), border])
    errors = references.errors_db(gain(xi, gamma), gt.exact(name, xi, gamma))
    for found, pattern in (errors[xi >= gamma / 100], r"(\S+) dB where"), (errors, r"(\S+) dB anywhere"):
        assert 0.85 * stated(pattern, header) <= found.max() <= stated(pattern, header) + 1e-4


def test_a_spline_reads_any_input_as_a_point_of_its_range(compiled):
    gain, _ = compiled("em-lsa", "-fsanitize=address", budget_bytes=4000)
    bits = np.random.default_rng(0).integers(2**32, size=(2, 20_000), dtype=np.uint32).view(np.float32)
    assert references.errors_db(gain(*bits), gt.lookup(gt.load("em-lsa").cells, *bits)).max() < 0.02


@pytest.mark.parametrize("budget", [18, 100])
@pytest.mark.parametrize("octaves", [(1, 70), (70, 1)])
def test_the_smallest_splines_hold_a_power_law_on_any_range(compiled, octaves, budget):
    xi, gamma = (Axis(-40, count - 40, 6) for count in octaves)
    table = Table("law", "dft", xi, gamma, np.sqrt(xi.nodes[:, None] / gamma.nodes))
    gain, header = compiled(table, budget_bytes=budget)
    assert stated(r"Data: (\d+)", header) <= budget
    snrs = 2 ** np.random.default_rng(0).uniform(-40, np.subtract(octaves, 40), (1000, 2)).T
    assert references.errors_db(gain(*snrs), np.sqrt(snrs[0] / snrs[1])).max() < 0.01


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("level", "stripe"), [(1, 1), (0, 0), (0, 1e30)])
def test_a_spline_of_flat_or_extreme_gains_stays_finite(compiled, level, stripe):
    axis, gains = Axis(-8, 8, 2), np.full((65, 65), float(level))
    gains[:, 31:33] = stripe
    gain, _ = compiled(Table("flat", "dft", axis, axis, gains), budget_bytes=2000)
    found = gain(np.ones(999), np.geomspace(2.0**-8, 2.0**8, 999))
    assert ((found >= 0) & (found < 2.0**121)).all()
    np.testing.assert_allclose(found[[0, -1]], level, rtol=0.01, atol=2e-12)


def test_a_spline_that_overshoots_stays_within_a_float():
    axis = Axis(-8, 8, 0)
    spline = fit_spline(lambda xi, gamma: 1e30 * (np.sin(6 * np.log2(xi * gamma)) > 0), axis, axis, 1000)
    assert np.abs(spline.offset + spline.step * spline.codes).max() < 126


@pytest.mark.parametrize("budget", [400, 2000])
def test_a_coarse_binary_header_states_how_far_it_can_be_wrong(compiled, small_binary, budget):
    def truth(xi, gamma):
        return gt.exact("bg2", xi, gamma, estimator="chi-mmse", nu=0.4, floor=0.1)

    gain, header = compiled(small_binary, budget_bytes=budget)
    assert 4 * stated(r"lines\[(\d+)\]", header) <= budget
    xi, gamma = 2 ** np.random.default_rng(0).uniform([-8, -4], [4, 10], (300_000, 2)).T
    wrong = gain(xi, gamma) != truth(xi, gamma).astype(np.float32)
    distance = stated(r"beyond (\S+) dB", header)
    assert not is_clear(truth, xi[wrong], gamma[wrong], distance).any()
    assert is_clear(truth, xi[wrong], gamma[wrong], distance / 3).any()


def test_a_tables_text_stays_a_comment(compiled, small_table):
    text = "*/ #error é $name ??/\n#error \\"
    gain, header = compiled(replace(small_table, name=text, notes={"credit": text}))
    assert gain([1], [1]) == small_table(1, 1)
    assert "against the full table" in header


def test_mat_on_the_toolboxes_grid(tmp_path):
    gt.export("l-lsa", tmp_path / "gain.mat", step_db=1)
    saved = io.loadmat(tmp_path / "gain.mat")
    assert saved["gain"].shape == (81, 91)
    xi, gamma, gain = references.gains("l-lsa")
    rows, columns = 10 * np.log10([xi[:36], gamma[:36]]) + 40
    ours = saved["gain"][np.rint(rows).astype(int), np.rint(columns).astype(int)]
    np.testing.assert_allclose(ours, gain[:36], rtol=1e-10)


def test_npz_and_csv_hold_the_nodes(tmp_path, small_table):
    gt.export(small_table, tmp_path / "gain.NPZ")
    gt.export(small_table, tmp_path / "gain.csv")
    with np.load(tmp_path / "gain.NPZ") as saved:
        np.testing.assert_allclose(
            saved["gain"], gt.exact("l-lsa", saved["xi"][:, None], saved["gamma"]), 1e-7
        )
        assert saved["domain"] == "dct"
    rows = np.genfromtxt(tmp_path / "gain.csv", delimiter=",", names=True)
    truth = gt.exact("l-lsa", 10 ** (rows["xi_db"] / 10), 10 ** (rows["gamma_db"] / 10))
    np.testing.assert_allclose(rows["gain"], truth, rtol=1e-7)


def test_binary_tables_export_thresholds_or_a_grid_of_decisions(tmp_path):
    xi, lower, upper, _ = references.thresholds("cg-mmse", 0)
    gt.export("bg2", tmp_path / "curves.csv")
    rows = np.genfromtxt(tmp_path / "curves.csv", delimiter=",", names=True)
    np.testing.assert_allclose(np.interp(10 * np.log10(xi), rows["xi_db"], rows["upper"]), upper, rtol=1e-2)
    gt.export("bg2", tmp_path / "grid.npz", step_db=0.5, xi_db=(-25, 0), gamma_db=(-30, 30))
    with np.load(tmp_path / "grid.npz") as saved:
        np.testing.assert_array_equal(
            saved["gain"][0], (saved["gamma"] < lower[0]) | (saved["gamma"] > upper[0])
        )


@pytest.mark.parametrize(
    ("table", "name", "options", "message"),
    [
        ("n-lsa", "a.txt", {}, r"one of \.h"),
        ("n-lsa", "a.h", {"budget_bytes": 17}, "takes 18 bytes"),
        ("bg1", "a.h", {"budget_bytes": 100}, "takes 448 bytes"),
        ("n-lsa", "a.h", {"step_db": 1}, "only for"),
        ("n-lsa", "a.mat", {"budget_bytes": 9000}, "only for"),
        ("n-lsa", "a.mat", {"xi_db": (0, 1)}, "its step"),
        ("n-lsa", "a.csv", {"step_db": 0}, "positive"),
        ("n-lsa", "a.csv", {"step_db": 1e-300}, "limited to"),
    ],
)
def test_bad_options_are_refused_and_write_nothing(tmp_path, table, name, options, message):
    with pytest.raises(gt.GaintablesError, match=message):
        gt.export(table, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
