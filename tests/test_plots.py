from dataclasses import replace

import numpy as np
import pytest

import gaintables as gt
from gaintables import plots
from tests import references


def test_curves_show_the_gain_in_decibels():
    (panel,) = plots.curves("n-lsa", "sg-lsa", xi_db=[-10]).axes
    gamma_db, gain_db = panel.lines[1].get_data()
    np.testing.assert_allclose(
        gain_db, 20 * np.log10(gt.exact("sg-lsa", 0.1, 10 ** (gamma_db / 10))), atol=0.01
    )


def test_a_file_is_told_apart_from_the_shipped_table_of_its_estimator(tmp_path):
    gt.load("bg1").save(tmp_path / "mine.h5")
    (legend,) = plots.curves("bg1", tmp_path / "mine.h5").legends
    assert [text.get_text() for text in legend.get_texts()] == ["bg1", "mine.h5"]


def test_surfaces_have_xi_upwards_and_gamma_to_the_right():
    image = plots.surfaces("bg1").axes[0].images[0]
    assert image.origin == "lower"
    assert image.get_array()[[0, 0, -1], [0, -1, 0]].tolist() == [-40, 0, 0]


def test_thresholds_outline_the_attenuated_region():
    xi_db, gamma_db = plots.thresholds("bg2").axes[0].lines[0].get_data()
    _, lower, upper, _ = references.thresholds("cg-mmse", 0)
    assert xi_db.max() == pytest.approx(7.10, abs=0.02)
    np.testing.assert_allclose(gamma_db[[0, -1]], 10 * np.log10([lower[0], upper[0]]), atol=1e-3)


def test_the_error_map_covers_the_grid_and_peaks_at_the_stated_error():
    panel = plots.errors("em-lsa").axes[0]
    assert panel.axis() == pytest.approx((-42.1, 51.2, -42.1, 42.1), abs=0.1)
    worst = gt.load("em-lsa").notes["worst_error_db"]
    assert panel.collections[0].get_array().max() == pytest.approx(worst, rel=0.02)


def test_spectrograms_share_one_scale():
    noise = np.random.default_rng(0).standard_normal((16_000, 2))
    before, after = (p.images[0].get_array() for p in plots.spectrograms(noise, 8000, "em-lsa").axes[:2])
    assert before.max() == 0
    assert np.ma.median(before) - np.ma.median(after) > 10


def test_a_tables_name_is_not_read_as_tex(tmp_path):
    table = replace(gt.load("bg1"), name=r"_$\broken$")
    for figure in plots.curves(table, xi_db=[0]), plots.surfaces(table):
        plots.save(figure, tmp_path / "picture.svg")
        assert table.name in (tmp_path / "picture.svg").read_text()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (plots.curves, "name a table"),
        (lambda: plots.curves("bg1", xi_db=[np.nan]), "xi_db must be"),
        (lambda: plots.surfaces(*["bg1"] * 25), "1 to 24 panels"),
        (lambda: plots.thresholds("n-lsa"), "no thresholds"),
        (lambda: plots.errors("bg1"), "no error map"),
        (lambda: plots.spectrograms(np.ones(9), 8000, "em-lsa"), "shorter than"),
        (lambda: plots.save(plots.curves("bg1"), "picture.doc"), r"one of \.png"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, message):
    with pytest.raises(gt.GaintablesError, match=message):
        draw()
