"""Each term of the loss must pull the output the way that it is there for."""

import numpy as np
import pytest

from gaintables.fitting.mixtures import ONSET_EMPHASIS, label
from tests.signals import RATE, hiss, speech

jax = pytest.importorskip("jax", reason="needs the fit extra")

from gaintables.fitting import loss  # noqa: E402

WORDS = speech()[np.argmax(np.abs(speech()) > 0.05) :][: 60 * 256]
CLEAN = np.pad(WORDS / WORDS.std(), (40 * 256, 0))
NOISE = hiss(len(CLEAN) / RATE, level=0.1)
LABELS = label(CLEAN, CLEAN + NOISE)


@pytest.fixture(scope="module")
def slopes():
    """By term: its slope in the share of the speech that is kept, and in the share of the noise."""

    def terms(shares):
        return loss.wideband_terms(CLEAN, CLEAN + NOISE, shares[0] * CLEAN + shares[1] * NOISE, *LABELS)

    return jax.jit(jax.jacfwd(terms))(np.float32([0.5, 0.8]))


@pytest.mark.parametrize("term", ["disturbance", "envelope", "spectrum", "waveform", "lost"])
def test_keeping_more_speech_lowers_the_term(slopes, term):
    assert slopes[term][0] < -1e-3


@pytest.mark.parametrize("term", ["disturbance", "envelope", "spectrum", "waveform", "pauses"])
def test_leaving_more_noise_raises_the_term(slopes, term):
    assert slopes[term][1] > 1e-4


def test_the_upper_band_should_pass_speech_and_stop_noise():
    has_speech = np.arange(64) < 32
    clean = np.tile(np.complex64(has_speech), (4, 1))
    noisy, gain = clean + 0.05j, np.full(clean.shape, 0.5, np.float32)

    def terms(gain):
        return loss.upper_band_terms(clean, noisy, gain) | {"mask": loss.mask_term(clean, noisy, gain)}

    by_bin = {term: slope[0] for term, slope in jax.jit(jax.jacrev(terms))(gain).items()}
    assert all((by_bin[term][has_speech] < 0).all() for term in ("spectrum", "lost", "mask"))
    assert all((by_bin[term][~has_speech] > 0).all() for term in ("spectrum", "pauses", "mask"))


def test_the_labels_mark_the_pause_and_stress_the_first_word():
    assert LABELS.pause[10:35].all() and not LABELS.pause[38:60].any()
    assert not LABELS.clear[:40].any()
    assert LABELS.clear[40] == 1 and LABELS.clear[42:48].max() == 1 + ONSET_EMPHASIS
    assert LABELS.clear[50:].max() == 1
