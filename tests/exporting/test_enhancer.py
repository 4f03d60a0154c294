"""The exported C against `Enhancer`."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaintables as gt
from gaintables.fitting import recipe
from gaintables.methods import METHODS, SHI_AS_RUN
from gaintables.model import Model
from gaintables.model.graph import Node
from tests.exporting.support import DRIVER, QUICK, assert_matches, build, exported, play_c, ragged
from tests.signals import RATE, agreement_db, noisy_speech

FITTED = [name for name, method in METHODS.items() if isinstance(gt.load(method.table), Model)]
SANITIZED = "-O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
ROUNDING_DB = 85  # agreement where no decision can go the other way


@pytest.fixture(scope="module")
def coarse():
    """Tables that compile quickly."""
    return {name: gt.build(name, tolerance_db=0.5) for name in ("em-lsa", "n-lsa")}


def odd_model(name="odd", credit="Zoë"):
    """What the recipe never does: an average before its source, a constant named early, unruly names."""
    rng = np.random.default_rng(0)

    def weights(*shapes):
        return tuple(np.float32(rng.normal(0, shape[0] ** -0.5, shape)) for shape in shapes)

    nodes = (
        Node("*/ float", "ema", ("level", "rate"), 256),
        Node("late mean", "ema", ("Level", "rate"), 256),
        Node("trend", "difference", ("late mean", "*/ float"), 256, span=(-9, 9)),
        Node("level", "log2", ("power",), 256),
        Node("rate", "constant", (), 256, (np.linspace(0.1, 0.9, 256, dtype=np.float32),)),
        Node("Level", "difference", ("level", "*/ float"), 256, span=(-5, 5)),
        Node("jitter", "tables", ("phase_jitter", "gain"), 64, (np.float32([[0, 0.2], [0.7, 1]]),)),
        Node("speech", "peak", ("jitter",), 16),
        Node("bands", "linear", ("Level",), 48, weights((256, 48))),
        Node("nothing", "linear", ("bands",), 48, (np.zeros((48, 48), np.float32),)),
        Node("gt_load", "softsign", ("bands", "nothing", "mean"), 48, weights((15, 13), (13,)), channels=13),
        Node("gate", "sigmoid", ("gt_load",), 48, weights((13, 13), (13, 48)), channels=13),
        Node("mean", "ema", ("gt_load", "gate"), 48, channels=13),
        Node("mix", "dense", ("mean", "gt_load"), 48, weights((26, 1), (1,))),
        Node("odds", "linear", ("mix",), 256, weights((48, 256)), span=(-1, 1)),
        Node("gain", "probability", ("odds", "Level", "gain", "trend"), 256, weights((2, 9), (5, 2))),
    )
    return Model(name, 0.032, 0.016, None, nodes, ("gain",), "speech", 8000, 30, {"credit": credit})


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
@pytest.mark.parametrize("method", FITTED)
def test_shipped_models_match(tmp_path, method, rate):
    assert_matches(exported(tmp_path, method, rate), method, rate, ROUNDING_DB)


@pytest.mark.parametrize(
    ("method", "rate"), [("l-poe", 16_000), ("beta-pc", 44_100), ("bg2", 8000), ("bg-c2", 48_000)]
)
def test_the_papers_methods_match(tmp_path, method, rate):
    assert_matches(exported(tmp_path, method, rate), method, rate)


@pytest.mark.parametrize(
    ("method", "rate"),
    [
        (SHI_AS_RUN["n-poe"], 11_025),
        (SHI_AS_RUN["beta-pc"], 8000),
        (replace(METHODS["n-lsa"], startup=0.3, xi_floor_db=-10), 22_050.5),
        (gt.Method("em-lsa", frame=0.014, hop=0.005), 1000),
    ],
    ids=["type III", "padded", "fractional rate", "short hop"],
)
def test_other_settings_match_under_the_sanitizers(tmp_path, coarse, method, rate):
    method = replace(method, table=coarse["n-lsa" if method.table == "n-lsa" else "em-lsa"])
    assert_matches(exported(tmp_path, method, rate, f"clang -std=c99 {SANITIZED}"), method, rate, 70)


@pytest.mark.parametrize(
    ("command", "rate"),
    [
        ("gcc -std=c99 -O2 -DENH_LANES=1", 16_000),
        ("gcc -O3 -march=native -ffast-math", 16_000),
        ("g++ -x c++ -std=c++11 -O2", 8000),
        ("clang++ -x c++ -std=c++17 -O2 -march=native", 48_000),
        (f"clang -std=c99 {SANITIZED}", 44_100),
    ],
)
def test_the_default_builds_cleanly_and_matches(tmp_path, command, rate):
    assert_matches(exported(tmp_path, "default", rate, command), "default", rate, ROUNDING_DB)


@pytest.mark.parametrize(
    ("command", "rate"), [(f"gcc {SANITIZED} -march=native", 32_000), (f"{QUICK} -DENH_LANES=1", 2000)]
)
def test_a_users_own_graph_matches(tmp_path, command, rate):
    odd_model().save(path := tmp_path / "odd.h5")
    assert_matches(exported(tmp_path, path, rate, command), path, rate, ROUNDING_DB)


def test_a_users_own_table_matches(tmp_path):
    """Its least gain is the DC offset's, and a bypass must undo its gains above 1."""
    table = gt.build(lambda xi, gamma: 0.3 + xi / (1 + xi), vectorized=True, tolerance_db=0.5)
    assert_matches(exported(tmp_path, table, RATE), table, RATE, ROUNDING_DB)


def test_a_model_of_format_1_matches(tmp_path):
    path = DRIVER.parents[1] / "data/format-1-model.h5"
    assert_matches(exported(tmp_path, path, RATE), path, RATE, ROUNDING_DB)


def test_a_model_that_is_yet_to_be_fitted_matches(tmp_path):
    model = recipe.starting_model(recipe.SMALL, 0.024, 0.005, 0.01)
    assert_matches(exported(tmp_path, model, 24_000), model, 24_000, ROUNDING_DB)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("default"), "default", RATE)


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 4000), max_size=12))
def test_the_output_does_not_depend_on_the_blocks(program, cuts):
    noisy = noisy_speech(0.25)
    _, blocks, _ = play_c(program, np.split(noisy, sorted(cuts)))
    np.testing.assert_array_equal(np.concatenate(blocks), play_c(program, [noisy])[1][0])


def test_a_strength_that_is_no_limit_is_ignored(program):
    noisy = noisy_speech(0.25)
    np.testing.assert_array_equal(play_c(program, [6, -1, np.nan, noisy])[1], play_c(program, [6, noisy])[1])


def test_a_bypass_returns_every_16_bit_value(program):
    samples = np.random.default_rng(0).permutation(np.arange(-(2**15), 2**15, dtype=np.int16))
    latency, (out,), _ = play_c(program, [0, samples])
    np.testing.assert_array_equal(out[latency:], samples[:-latency])


def test_tables_keep_a_budget_together(tmp_path):
    method = replace(METHODS["bg2"], max_attenuation_db=10)
    program, noisy = exported(tmp_path, method, RATE, budget_bytes=20_000), noisy_speech()
    header = (tmp_path / "enh.h").read_text()
    codes, lines = (int(re.search(rf"_{name}\[(\d+)\]", header)[1]) for name in ("table_codes", "mask_lines"))
    assert 18_000 < 2 * codes + 4 * lines <= 20_000
    assert agreement_db(gt.Enhancer(RATE, method=method).process(noisy), play_c(program, [noisy])[1][0]) > 40


VENDOR_FFT = """
#include <math.h>
static int calls;
static void slow_rfft(float *in, float *out, int is_inverse, int size)
{
    for (int i = 0; i < size; i++) out[i] = 0;
    for (int n = 0; n < size; n++)
        for (int j = 0; j < size; j++) {
            const float angle = 6.2831853f * (float)((j == 1 ? size / 2 : j / 2) * n % size) / (float)size;
            const float basis = j > 1 && j % 2 ? -sinf(angle) : cosf(angle);
            if (is_inverse) out[n] += in[j] * basis * (j > 1 ? 2.0f : 1.0f) / (float)size;
            else out[j] += in[n] * basis;
        }
    for (int i = 0; i < size; i++) in[i] = NAN;
    calls++;
}
#define ENH_RFFT(in, out, is_inverse) slow_rfft(in, out, is_inverse, ENH_FFT_SIZE)
#define main run
#include "DRIVER"
#undef main
int main(void) { return run() || !calls; }
"""


@pytest.mark.parametrize("name", ["em-lsa", "n-lsa"])
def test_another_fft_can_replace_ours(tmp_path, coarse, name):
    gt.export(coarse[name], tmp_path / "enh.h", rate=2000)
    (tmp_path / "main.c").write_text(VENDOR_FFT.replace("DRIVER", str(DRIVER)))
    noisy = noisy_speech()[::8].copy()
    _, blocks, _ = play_c(build(tmp_path, QUICK, "main.c", "-lm"), ragged(noisy))
    expected = gt.Enhancer(2000, method=coarse[name]).process(noisy)
    assert agreement_db(expected, np.concatenate(blocks)) > ROUNDING_DB


def test_an_adapted_model_credits_the_data_that_it_started_from(tmp_path):
    model = replace(odd_model(), notes={"credit": "", "started_from": "default; Speech: Ann (CC BY)"})
    gt.export(model, tmp_path / "enh.h", rate=RATE)
    opening = (tmp_path / "enh.h").read_text().partition("*/")[0]
    assert "Started from: default; Speech: Ann (CC BY)" in opening
    assert "Credit:" not in opening


def test_exports_link_together_and_a_users_text_stays_text(tmp_path, coarse):
    text = "*/ #error gt_é {latency} $name ??/\n#error \\"
    gt.export(odd_model(text, text), tmp_path / "enh.h", rate=RATE)
    gt.export(replace(coarse["n-lsa"], name=text, notes={"credit": text}), tmp_path / "2nd one.h", rate=8000)
    (tmp_path / "other.c").write_text(
        '#include "2nd one.h"\n#include "enh.h"\n#include "enh.h"\n'
        "void both(enh_state *a, table_2nd_one_state *b, float *x)\n"
        "{ enh_process(a, x, x, 1); table_2nd_one_process(b, x, x, 1); }\n"
    )
    program, noisy = build(tmp_path, QUICK, DRIVER, "other.c"), noisy_speech(0.25)
    expected = gt.Enhancer(RATE, method=odd_model()).process(noisy)
    assert agreement_db(expected, play_c(program, [noisy])[1][0]) > ROUNDING_DB
    for name in "enh.h", "2nd one.h":
        assert " * Credit: _/ #error gt__ {latency} $name" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("method", "name", "options", "message"),
    [
        ("default", "a.h", {}, "default is a fitted model.*a sample rate"),
        ("l-poe", "a.h", {}, "l-poe is a method.*a sample rate"),
        (METHODS["em-lsa"], "a.csv", {}, "this is a method"),
        ("default", "a.mat", {"rate": RATE}, r"only for \.h"),
        ("default", "a.h", {"rate": 16}, "1,000 to"),
        ("default", "a.h", {"rate": RATE, "budget_bytes": 16_000}, r"take \d+ bytes"),
        ("em-lsa", "a.h", {"rate": RATE, "budget_bytes": 0}, "raise the budget"),
        ("nothing", "a.h", {"rate": RATE}, "no method"),
        *(
            (replace(METHODS["em-lsa"], tracker=name), "a.h", {"rate": RATE}, f"the {name} tracker cannot")
            for name in ("minimum-statistics", "high-resolution", "fixed")
        ),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(tmp_path, method, name, options, message):
    with pytest.raises(gt.GaintablesError, match=message):
        gt.export(method, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
