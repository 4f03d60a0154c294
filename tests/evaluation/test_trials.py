from collections import Counter

import numpy as np
import pytest
import soundfile

from gaintables.errors import GaintablesError
from gaintables.evaluation.trials import mixtures, pairs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def matches(clean, noisy):
    matched, left_over = pairs(clean, noisy)
    return {pair.noisy.name: pair.clean.name for pair in matched}, set(left_over)


def test_pairs_match_by_name_never_by_order(tmp_path):
    clean = touch(tmp_path / "c", "s1.flac", "s1_b.wav", "s10.wav", "unused.wav")
    noisy = touch(tmp_path / "n", "s1.wav", "s1_b_car.wav", "s10-5dB.wav", "s11.wav")
    expected = {"s1.wav": "s1.flac", "s1_b_car.wav": "s1_b.wav", "s10-5dB.wav": "s10.wav"}
    assert matches(clean, noisy) == (expected, {"s11.wav", "unused.wav"})


def test_folders_decide_between_namesakes(tmp_path):
    clean = touch(tmp_path / "c", "ann/1.wav", "bob/1.wav")
    noisy = touch(tmp_path / "n", "car/ann/1.wav", "bob/1.wav", "1.wav")
    assert matches(clean, noisy) == ({"car/ann/1.wav": "ann/1.wav", "bob/1.wav": "bob/1.wav"}, {"1.wav"})
    assert matches(clean, noisy / "bob") == ({"1.wav": "bob/1.wav"}, {"ann/1.wav"})


def test_clean_folder_may_lie_inside_the_noisy_one(tmp_path):
    touch(tmp_path, "clean/a.wav", "car/a_car.wav")
    assert matches(tmp_path / "clean", tmp_path) == ({"car/a_car.wav": "a.wav"}, set())


def test_no_match_at_all_is_an_error(tmp_path):
    with pytest.raises(GaintablesError, match="no noisy file matches"):
        pairs(touch(tmp_path / "c", "a.wav"), touch(tmp_path / "n", "b.wav"))


def test_utterances_are_dealt_evenly(tmp_path):
    speech, noise = (
        touch(tmp_path / "s", *(f"{n}.wav" for n in range(6))),
        touch(tmp_path / "n", "x.wav", "y.wav"),
    )
    assert len(set(mixtures(speech, noise, [0, 5, 10]))) == 36
    dealt = mixtures(speech, noise, [0, 5, 10], utterances=2)
    assert list(Counter(trial.speech for trial in dealt).values()) == [2] * 6
    assert list(Counter((trial.noise, trial.snr_db) for trial in dealt).values()) == [2] * 6


def test_a_mixture_depends_on_its_seed_and_not_on_the_rest_of_the_corpus(corpus):
    def noisy(speech, **options):
        return mixtures(speech, corpus / "noise", [5], **options)[-1].load().noisy

    alone = noisy(corpus / "speech/c.wav")
    np.testing.assert_array_equal(alone, noisy(corpus / "speech"))
    assert not np.allclose(alone, noisy(corpus / "speech", seed=1))


def test_short_stereo_noise_at_another_rate_keeps_its_pitch(corpus):
    tone = np.sin(2 * np.pi * 1000 * np.arange(4410) / 44100)
    soundfile.write(corpus / "tone.wav", np.c_[0 * tone, tone], 44100)
    for rate in (None, 8000):
        clean, noisy, mixed_rate = mixtures(corpus / "speech", corpus / "tone.wav", [0], rate=rate)[0].load()
        assert mixed_rate == (rate or 16000)
        assert np.abs(np.fft.rfft((noisy - clean)[-mixed_rate:])).argmax() == 1000


def test_a_rewritten_noise_is_read_again(corpus):
    trial = mixtures(corpus / "speech", corpus / "noise", [0])[0]
    trial.load()
    soundfile.write(corpus / "noise/white.wav", np.full(999, 0.1), 16000)
    clean, noisy, _ = trial.load()
    assert np.ptp(noisy - clean) < 1e-6
