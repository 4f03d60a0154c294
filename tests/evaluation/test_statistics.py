from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gaintables.evaluation.statistics import group_letters, honest_difference, interval


def test_two_systems_reduce_to_the_paired_t_test():
    scores = np.random.default_rng(0).normal(size=(12, 2))
    low, high = stats.ttest_rel(*scores.T).confidence_interval()
    assert interval(np.diff(scores))[0] == pytest.approx((high - low) / 2)
    assert honest_difference(scores) == pytest.approx((high - low) / 2, rel=1e-5)


def test_equal_systems_are_told_apart_one_time_in_twenty_however_the_files_differ():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(20_000, 4, 6)) + 10 * rng.normal(size=(20_000, 4, 1))
    # The difference is proportional to the residual's norm, so its slow quantile is needed only once.
    interactions = np.eye(4) - 1 / 4, np.eye(6) - 1 / 6
    norms = np.linalg.norm(interactions[0] @ scores @ interactions[1], axis=(1, 2))
    differences = honest_difference(scores[0]) * norms / norms[0]
    assert np.mean(np.ptp(scores.mean(axis=1), axis=1) > differences) == pytest.approx(0.05, abs=0.005)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=12), st.integers(0, 10))
def test_systems_share_a_letter_exactly_when_within_the_difference(merits, difference):
    letters = group_letters(np.array(merits), difference)
    assert "a" in letters[np.argmax(merits)]
    for i, j in combinations(range(len(merits)), 2):
        assert bool(set(letters[i]) & set(letters[j])) == (abs(merits[i] - merits[j]) <= difference)


def test_one_file_has_no_interval_and_no_groups():
    scores = np.array([[1.0, 2.0]])
    assert np.isnan(interval(scores)).all()
    assert group_letters(scores[0], honest_difference(scores)) == ["", ""]
