from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate

import gaintables as gt
from gaintables.methods import METHODS, TRACKERS
from gaintables.runtime.channel import HEADER_WORDS
from gaintables.runtime.trackers.high_resolution import selection_bias
from tests.plain_trackers import minimum_statistics
from tests.signals import RATE, agreement_db, hiss, level_db, noisy_speech, streamed

following = pytest.mark.parametrize("tracker", ["minimum-statistics", "high-resolution"])
NOISY = noisy_speech()


def tracked(audio, tracker, name="cg-mmse", rate=RATE, **changes):
    """The power and the noise PSD of the whole frames."""
    stages = gt.Stages(replace(METHODS[name], tracker=tracker, **changes), rate)
    spectra = stages.analyse(audio)
    return np.abs(np.asarray(spectra[:-4])) ** 2, stages.estimate(spectra)[2][:-4]


def ratio_db(a, b):
    return 10 * np.log10(a / b)


def test_minimum_statistics_agrees_with_a_plain_float64_version():
    rise = np.interp(np.arange(len(NOISY)), [RATE, 4 * RATE], [0, 3])
    power, ours = tracked(NOISY + hiss(len(NOISY) / RATE, seed=1) * rise, "minimum-statistics")
    # Frame 0 is partial, and frames 1 to 5 are the start-up.
    plain = minimum_statistics(np.float64(power[6:]), np.float64(power[1:6]).mean(axis=0))
    assert np.quantile(np.abs(ratio_db(ours[6:], plain)), 0.99) < 0.02


@pytest.mark.parametrize("threshold", [0.5, 3, 7])
def test_the_selection_bias_is_its_defining_integral(threshold):
    kept, share = (integrate.quad(lambda x, n=n: x**n * np.exp(-x), 0, threshold)[0] for n in (1, 0))
    assert selection_bias(threshold) == pytest.approx(kept / share)


@following
@pytest.mark.parametrize(
    ("name", "rate", "changes"),
    [("cg-mmse", 8000, {}), ("em-lsa", 44_100, {}), ("l-lsa", RATE, {}), ("em-lsa", RATE, {"padding": 2})],
)
def test_the_estimate_of_known_noise_has_no_bias(tracker, name, rate, changes):
    white = hiss(8, rate)
    power, psd = tracked(white[1:] + 0.7 * white[:-1], tracker, name, rate, **changes)
    for band in np.array_split(np.arange(1, power.shape[1] - 1), 4):
        bias = ratio_db(psd[len(psd) // 3 :, band].mean(), power[:, band].mean())
        assert abs(bias) < (0.2 if tracker == "high-resolution" else 0.6)
    # The DCT's first bins depend on the phase of what they hold.
    assert np.abs(ratio_db(psd[len(psd) // 3 :].mean(axis=0), power.mean(axis=0)))[2:].max() < 3


@pytest.mark.parametrize(("tracker", "seconds"), [("minimum-statistics", 2), ("high-resolution", 2.5)])
@pytest.mark.parametrize("step_db", [-30, 30])
def test_a_step_in_the_noise_is_followed(tracker, seconds, step_db):
    power, psd = tracked(np.append(hiss(2), hiss(seconds + 0.1, seed=1) * 10 ** (step_db / 20)), tracker)
    assert abs(ratio_db(psd[-1].mean(), power[-20:].mean())) < 3


def test_high_resolution_follows_the_noise_down_under_a_voice_that_draws_spp_up():
    time, harmonics = np.arange(RATE) / RATE, np.arange(110, 4000, 110)[:, None]
    voice = 0.003 * np.sin(2 * np.pi * harmonics * time + harmonics**2).sum(axis=0)
    audio = np.append(hiss(2, level=0.004), voice + hiss(1, level=0.002, seed=1))  # it falls by 6 dB
    fine, coarse = (tracked(audio, each)[1][:, 5:120].mean(axis=1) for each in ("high-resolution", "spp"))
    assert ratio_db(fine[-1], fine[120]) < -3 and ratio_db(coarse[-1], coarse[120]) > 3


def test_a_fixed_profile_lets_a_held_note_through():
    note = np.float32(0.1 * np.sin(2 * np.pi * 440 * np.arange(8 * RATE) / RATE))
    fixed, following = (
        gt.enhance(note + hiss(8), RATE, replace(METHODS["em-lsa"], tracker=each), noise=hiss(1, seed=1))[
            -RATE:
        ]
        for each in ("fixed", "spp")
    )
    assert agreement_db(note[-RATE:], fixed) > agreement_db(note, note + hiss(8)) + 10
    assert level_db(following) < level_db(note) - 10


@pytest.mark.parametrize("seconds", [1, 0.048])  # the second is shorter than the start-up
def test_a_fixed_profile_is_the_mean_power_of_the_recording(seconds):
    method, noise = replace(METHODS["em-lsa"], tracker="fixed"), hiss(seconds, seed=1)
    stages = gt.Stages(method, RATE)
    spectra = stages.analyse(NOISY)
    xi, gamma, psd = stages.estimate(spectra, np.mean(np.abs(stages.analyse(noise)[3:-3]) ** 2, axis=0))
    by_stages = stages.synthesise(stages.apply(spectra, stages.look_up(xi, gamma), gamma, psd), len(NOISY))
    assert agreement_db(by_stages, gt.enhance(NOISY, RATE, method, noise=noise)) > 80


@pytest.mark.parametrize("tracker", TRACKERS[1:])
@pytest.mark.parametrize(("name", "rate"), [("em-lsa", RATE), ("l-poe", 11_025)])
def test_streams_pools_and_linked_channels_all_agree(tracker, name, rate):
    method, noise = replace(METHODS[name], tracker=tracker), hiss(0.5, seed=1)
    audio = np.insert(NOISY[:40_000], 20_000, np.zeros(999))
    whole, pool = gt.enhance(audio, rate, method, noise=noise), gt.Pool(rate, method)
    assert level_db(whole[:4000]) < level_db(audio[:4000]) - 5
    assert agreement_db(whole, streamed(gt.Enhancer(rate, 1, method, noise=noise), audio, [1, 777])) > 90
    pooled = pool.process([pool.open(noise=noise) for _ in range(2)], [audio[::-1], audio])[1]
    assert agreement_db(whole[: -pool.latency], pooled[pool.latency :]) > 90
    # The mean power of these two is that of the audio.
    pair, noises = (np.outer(x, [0.2, -1.4]) for x in (audio, noise))
    linked = gt.enhance(pair, rate, method, noise=noises, link_channels=True)
    assert agreement_db(whole, linked[:, 1] / -1.4) > 40


@following
def test_the_stages_in_order_are_the_frame_loop(tracker):
    method, audio = replace(METHODS["em-lsa"], tracker=tracker), NOISY[:40_000] + np.float32(0.2)
    stages = gt.Stages(method, RATE)
    xi, gamma, psd = stages.estimate(spectra := stages.analyse(audio))
    output = stages.synthesise(stages.apply(spectra, stages.look_up(xi, gamma), gamma, psd), len(audio))
    assert agreement_db(gt.enhance(audio, RATE, method), output) > 60


@following
def test_any_level_is_treated_alike_and_leaves_a_sound_state(tracker):
    method, audio = replace(METHODS["em-lsa"], tracker=tracker), np.float64(NOISY[:40_000])
    for scale in 1e-8, 1e11:
        assert (
            agreement_db(gt.enhance(audio, RATE, method), gt.enhance(audio * scale, RATE, method) / scale)
            > 40
        )
    stream = gt.Enhancer(RATE, method=method)
    for block in hiss(2, level=1e-14), np.sign(hiss(2)) * 1e12, hiss(3, level=1e-14), hiss(7):
        output, state = stream.process(block), np.abs(stream._loop.states[:, HEADER_WORDS:])
        assert np.isfinite(output).all() and np.isfinite(state).all()
        assert state[state > 0].min() >= np.finfo(np.float32).tiny
    assert level_db(output[-RATE // 2 :]) < level_db(block) - 10


def test_a_tracker_that_cannot_work_is_refused():
    fixed = replace(METHODS["em-lsa"], tracker="fixed")
    for misuse, cause in (
        (lambda: gt.Enhancer(RATE, method=fixed), "`noise`"),
        (lambda: gt.Pool(RATE, fixed).open(), "`noise`"),
        (lambda: gt.Stages(fixed, RATE).estimate(np.ones((3, 257))), "`noise`"),
        (
            lambda: gt.enhance(NOISY, RATE, gt.Method("default", tracker="fixed"), noise=NOISY),
            "tracker.*em-lsa",
        ),
        (lambda: gt.Method("em-lsa", tracker="mcra"), "minimum-statistics"),
    ):
        with pytest.raises(gt.GaintablesError, match=cause):
            misuse()


@pytest.mark.parametrize("name", ["cg-mmse", "l-lsa"])
def test_high_resolution_puts_a_band_of_noise_in_its_own_bins(name):
    spectrum = np.fft.rfft(hiss(8))
    spectrum[16_000:20_000] *= 4
    power, psd = tracked(np.fft.irfft(spectrum), "high-resolution", name)
    error = ratio_db(psd[len(psd) // 3 :].mean(axis=0), power.mean(axis=0))
    lower_edge, upper_edge = (error[len(error) * at // 16 + np.arange(-2, 3)].mean() for at in (4, 5))
    assert abs(lower_edge - upper_edge) < 1
