"""What every method promises, whatever the signal."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaintables as gt
from gaintables.methods import METHODS
from gaintables.runtime.cells import Axis
from gaintables.runtime.channel import HEADER_WORDS
from gaintables.runtime.internals.compiling import on_compile
from gaintables.table import Table
from tests.signals import FITTED, RATE, agreement_db, hiss, level_db, noisy_speech, speech, streamed

every_method = pytest.mark.parametrize("method", METHODS)
NOISY = noisy_speech()
UNIT = Table("unit", "dft", Axis(0, 1, 0), Axis(0, 1, 0), np.ones((2, 2)))


def suppression_db(noise, method, rate=RATE, last=1.0):
    tail = slice(-round(last * rate), None)
    return level_db(noise[tail]) - level_db(gt.enhance(noise, rate, method)[tail])


@every_method
@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, 12_000), max_size=30), rate=st.sampled_from([8000, 16_000, 44_100]))
def test_any_split_into_blocks_equals_one_call(method, cuts, rate):
    audio = NOISY[4000:16_000]
    cuts = [*cuts, 0, 0, 1, 2]
    assert (
        agreement_db(gt.enhance(audio, rate, method), streamed(gt.Enhancer(rate, 1, method), audio, cuts))
        > 90
    )


@every_method
def test_sample_by_sample_in_place_equals_one_call(method):
    audio, stream = NOISY[:3000].copy(), gt.Enhancer(RATE, method=method)
    for sample in audio[:, None]:
        assert stream.process(sample, out=sample) is sample
    assert (
        agreement_db(gt.enhance(NOISY[:3000], RATE, method)[: -stream.latency], audio[stream.latency :]) > 90
    )


@given(
    framing=st.sampled_from(["default", "low-latency", "em-lsa", "l-lsa"]),
    rate=st.sampled_from([1000, 8000, 11_025, 22_050, 44_100, 192_000, 384_000]),
    length=st.sampled_from([0, 1, 50, 1001, 9999]),
    offset=st.sampled_from([0, 0.4]),
)
def test_a_unit_gain_returns_the_input(framing, rate, length, offset):
    like = METHODS[framing]
    method = gt.Method(
        UNIT,
        transform="dct" if framing == "l-lsa" else "dft",
        hop=like.hop,
        window=like.window,
        synthesis=like.synthesis,
    )
    audio = hiss(1)[:length] + np.float32(offset)
    np.testing.assert_allclose(gt.enhance(audio, rate, method), audio, atol=2e-7)


@every_method
@pytest.mark.parametrize("length", [0, 1, 50, 1001])
def test_short_signals_keep_their_length(method, length):
    for audio in NOISY[:length], np.stack([NOISY[:length]] * 2, axis=1):
        output = gt.enhance(audio, RATE, method)
        assert output.shape == audio.shape and np.isfinite(output).all()


@every_method
def test_the_output_is_aligned_to_the_sample(method):
    output, clean = gt.enhance(NOISY, RATE, method), speech()
    assert np.argmax(np.correlate(output, clean[20:-20])) == 20


@pytest.mark.parametrize(("method", "seconds"), [("default", 0.032), ("light", 0.032), ("low-latency", 0.01)])
@pytest.mark.parametrize("rate", [8000, 11_025, 16_000, 44_100, 48_000])
def test_the_latency_is_within_its_limit(method, seconds, rate):
    assert gt.Enhancer(rate, method=method).latency <= seconds * rate


@every_method
@pytest.mark.parametrize("gap", [0, 5001, 24_000])
def test_digital_silence_stays_silent_and_teaches_nothing(method, gap):
    noise, mute = hiss(2.5), 16_640  # whole hops of every method, so that both runs have the same frames
    output = gt.enhance(np.insert(noise, gap, np.zeros(mute)), RATE, method)
    assert not output[gap + 600 : gap + mute - 600].any()
    after = slice(gap + 600, gap + 600 + RATE // 2)
    margin_db = 1.5 if gap else 0.01
    assert level_db(output[mute:][after]) < level_db(gt.enhance(noise, RATE, method)[after]) + margin_db
    assert not gt.enhance(np.zeros(3000), RATE, method).any()


@every_method
def test_speech_from_the_first_sample_is_soon_as_good_as_with_a_lead_in(method):
    clean = speech()[np.argmax(np.abs(speech()) > 0.05) :]
    noisy = clean + hiss(len(clean) / RATE)
    abrupt = gt.enhance(noisy, RATE, method)
    led_in = gt.enhance(np.concatenate([hiss(1.024, seed=1), noisy]), RATE, method)[-len(noisy) :]
    late = slice(2 * RATE, None)
    assert agreement_db(clean[late], abrupt[late]) > agreement_db(clean[late], led_in[late]) - 0.5


@every_method
@settings(max_examples=5)
@given(scale=st.sampled_from([1e-4, 32_768, 2.0**31]) | st.floats(1e-6, 1e9))
def test_scaling_the_input_scales_the_output(method, scale):
    audio = np.float64(NOISY[:RATE])
    assert agreement_db(gt.enhance(audio, RATE, method), gt.enhance(audio * scale, RATE, method) / scale) > 60


@every_method
def test_a_decaying_tail_leaves_no_denormal_in_the_state(method):
    stream = gt.Enhancer(RATE, method=method)
    for block in np.split(np.float32(hiss(8) * np.geomspace(1, 1e-44, 8 * RATE)), 40):
        for values in stream.process(block), stream._loop.states[:, HEADER_WORDS:]:
            assert not ((values != 0) & (np.abs(values) < np.finfo(np.float32).tiny)).any()


@every_method
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint8])
def test_full_scale_integers_are_rounded_and_saturated(method, dtype):
    limits = np.iinfo(dtype)
    half, middle = (limits.max - limits.min + 1) / 2, (limits.max + limits.min + 1) / 2
    loud = np.clip(np.rint(np.float64(NOISY[:RATE]) * 8 * half) + middle, limits.min, limits.max).astype(
        dtype
    )
    expected = gt.enhance((loud - middle) / half, RATE, method) * half + middle
    assert expected.max() > limits.max
    output = gt.enhance(loud, RATE, method)
    assert output.dtype == dtype
    np.testing.assert_array_equal(output, np.clip(np.rint(expected), limits.min, limits.max))


@every_method
def test_a_dc_offset_does_not_change_the_suppression(method):
    expected, output = gt.enhance(NOISY, RATE, method), gt.enhance(NOISY + np.float32(0.5), RATE, method)
    assert agreement_db(expected - expected.mean(), output - output.mean()) > 40


@every_method
@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e30])
def test_a_stream_reads_bad_samples_as_zero_and_enhance_names_them(method, bad):
    spoilt, zeroed = np.stack([np.stack([NOISY[:8000]] * 2, axis=1)] * 2)
    spoilt[[3000, 5000], 1], zeroed[[3000, 5000], 1] = bad, 0
    stream = gt.Enhancer(RATE, 2, method)
    np.testing.assert_array_equal(streamed(stream, spoilt, [4000]), gt.enhance(zeroed, RATE, method))
    assert stream.bad_samples == 2
    with pytest.raises(gt.GaintablesError, match="sample 3000 of channel 1"):
        gt.enhance(spoilt, RATE, method)


@every_method
def test_the_extremes_of_the_range_stay_finite(method):
    audio = np.concatenate(
        [hiss(0.5, level=1e-14), np.sign(hiss(0.5)) * np.float32(1e12), np.ones(4000), hiss(1)]
    )
    assert np.isfinite(gt.enhance(audio, 48_000, method)).all()


@every_method
@pytest.mark.parametrize("rate", [8000, 11_025, 44_100, 192_000])
def test_every_rate_suppresses_alike(method, rate):
    usual = min(suppression_db(hiss(3), method), 25)
    assert min(suppression_db(hiss(3, rate), method, rate), 25) == pytest.approx(usual, abs=2)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: np.repeat(x, 2)[::2],
        lambda x: np.frombuffer(x.tobytes(), x.dtype),
        lambda x: np.frombuffer(b" " + x.tobytes(), x.dtype, offset=1),
        lambda x: x.astype(x.dtype.newbyteorder(">")),
        lambda x: np.asfortranarray(np.stack([x, x], axis=1)),
        lambda x: x[:, None],
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_any_layout_gives_the_same_audio_and_is_left_unchanged(arrange, dtype):
    plain = (NOISY[:4000] * 30_000).astype(dtype)
    audio, expected = arrange(plain), arrange(gt.enhance(plain, RATE))
    stream = gt.Enhancer(RATE, audio[0].size)
    for output in gt.enhance(audio, RATE), streamed(stream, audio, [1000, 2000, 3000]):
        np.testing.assert_array_equal(output, expected)
    assert gt.enhance(audio, RATE).dtype == stream.process(audio).dtype == stream.flush().dtype == audio.dtype
    np.testing.assert_array_equal(audio, arrange((NOISY[:4000] * 30_000).astype(dtype)))


def test_lists_are_float64():
    numbers = (NOISY[:2000] * 30_000).astype(int)
    np.testing.assert_array_equal(gt.enhance(numbers.tolist(), RATE), gt.enhance(np.float64(numbers), RATE))


@pytest.mark.parametrize("shift", [-700, -1, 1, 700])
def test_an_overlapping_out_gets_the_right_audio(shift):
    memory, stream = NOISY[:9000].copy(), gt.Enhancer(RATE)
    expected = gt.Enhancer(RATE).process(NOISY[1000:8000])
    np.testing.assert_array_equal(
        stream.process(memory[1000:8000], memory[1000 + shift : 8000 + shift]), expected
    )


@every_method
@pytest.mark.parametrize("length", [5000, 70_000])  # the longer is shared among threads
def test_each_channel_is_as_if_alone(method, length):
    audio = np.stack([NOISY[:length], np.zeros(length, np.float32), hiss(5, seed=1)[:length]], axis=1)
    alone = np.stack([gt.enhance(channel, RATE, method) for channel in audio.T], axis=1)
    assert agreement_db(alone, gt.enhance(audio, RATE, method)) > 90


@every_method
def test_linked_channels_keep_the_image(method):
    left, right = NOISY[:RATE], hiss(1, seed=1)
    output = gt.enhance(np.stack([left, right, left - right], axis=1), RATE, method, link_channels=True)
    assert level_db(output[:, 1]) < level_db(right) - 3
    # Phase compensation is not a gain: it turns each channel's phase by that channel's own spectrum.
    assert agreement_db(output[:, 0] - output[:, 1], output[:, 2]) > (15 if method == "beta-pc" else 90)


@every_method
def test_a_noise_recording_is_the_first_estimate_and_survives_reset(method):
    # Without it, the papers' methods take a first word for noise, and fitted ones are wary of doing so.
    clean = speech()[np.argmax(np.abs(speech()) > 0.1) :][:4000] * (method not in FITTED)
    audio = clean + hiss(0.25, level=0.005)
    limit = {"max_attenuation_db": 80} if method in FITTED else {}  # both runs come near their usual floor
    stream = gt.Enhancer(RATE, method=method, noise=hiss(0.5, level=0.005, seed=1), **limit)
    first = streamed(stream, audio, [])
    assert level_db(first - clean) < level_db(gt.enhance(audio, RATE, method, **limit) - clean) - 6
    stream.reset()
    np.testing.assert_array_equal(streamed(stream, audio, []), first)


@pytest.mark.parametrize("method", ["default", "em-lsa"])
def test_a_noise_recording_with_a_dead_channel_serves_a_long_signal(method):
    audio, noise = (np.stack([x, 0 * x], axis=1) for x in (np.resize(NOISY, 110_000), hiss(1, seed=1)))
    expected = streamed(gt.Enhancer(RATE, 2, method, noise=noise), audio, [])
    assert agreement_db(expected, gt.enhance(audio, RATE, method, noise=noise)) > 90


@pytest.mark.parametrize("method", [*FITTED, "em-lsa", "l-lsa"])
def test_a_huge_click_leaves_no_offset_behind(method):
    audio = hiss(3)
    audio[RATE] = 1e9
    assert np.abs(gt.enhance(audio, RATE, method)[RATE + 2000 :]).max() < 0.2


@pytest.mark.parametrize("method", [*FITTED, "em-lsa", "l-lsa"])
def test_speech_probability_tells_speech_from_noise(method):
    stream, probabilities = gt.Enhancer(RATE, method=method), []
    stream.process(hiss(2, seed=1))
    clean = np.pad(speech(), (0, RATE))[: 6 * RATE].reshape(-1, 1600)
    for block in clean + hiss(6).reshape(clean.shape):
        stream.process(block)
        probabilities.append(stream.speech_probability)
    levels, probabilities = np.array([level_db(block) for block in clean]), np.array(probabilities)
    assert 0 <= probabilities.min() <= probabilities.max() <= 1
    assert np.median(probabilities[levels > -30]) > 1.5 * np.median(probabilities[levels < -60])
    stream.process(np.zeros(800, np.float32))
    stream.process(np.zeros(800, np.float32))
    assert stream.speech_probability == 0


@pytest.mark.parametrize(
    ("audio", "arguments", "cause"),
    [
        (np.broadcast_to(0.0, (2, 10**10)), {}, "transpose"),
        (np.zeros(9, complex), {}, "real samples"),
        (np.zeros(9, np.int64), {}, "int64"),
        (np.zeros((9, 2, 2)), {}, r"\(samples, channels\)"),
        ([[1, 2], [3]], {}, "every row"),
        ("noisy.wav", {}, "real samples"),
        *[(np.zeros(9), {"rate": rate}, "sample rate") for rate in (16, 0, np.nan, 10**9, "16k", None)],
        (np.zeros(9), {"noise": np.zeros(RATE)}, "silence"),
        (np.zeros(9), {"noise": hiss(0.01)}, "at least"),
        (np.zeros(9), {"noise": np.ones((RATE, 2))}, "channels"),
        (np.zeros(9), {"noise": np.full(RATE, np.nan)}, "noise holds nan"),
    ],
)
def test_nonsense_is_refused_with_its_cause(audio, arguments, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        gt.enhance(audio, **{"rate": RATE, **arguments})


def test_a_refused_block_leaves_the_stream_as_it_was():
    stream, block = gt.Enhancer(RATE), NOISY[:1000]
    stream.process(block)
    for wrong in (
        (np.zeros((1000, 2)),),
        (block, np.zeros(1000)),
        (block, block[:9]),
        (block, np.broadcast_to(block, 1000)),
    ):
        with pytest.raises(gt.GaintablesError):
            stream.process(*wrong)
    np.testing.assert_array_equal(
        stream.process(NOISY[1000:2000]), gt.Enhancer(RATE).process(NOISY[:2000])[1000:]
    )


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_processing_neither_compiles_nor_allocates(dtype):
    stream, block = gt.Enhancer(RATE), (NOISY[:RATE] * 30_000).astype(dtype)
    out = np.empty_like(block)
    with on_compile(lambda: pytest.fail("process compiled")):
        stream.process(block, out)
    tracemalloc.start()
    for _ in range(20):
        stream.process(block, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000  # a few Python integers and tuples; the block is 32,000 bytes or more


def test_threads_share_one_method():
    signals = [np.roll(NOISY, 999 * i) for i in range(12)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda audio: gt.enhance(audio, RATE), signals))
    np.testing.assert_array_equal(together, [gt.enhance(audio, RATE) for audio in signals])


@pytest.mark.parametrize("method", ["default", "cg-mmse"])
def test_a_day_long_stream_does_not_drift(method):
    resource = pytest.importorskip("resource")
    period = np.resize(np.concatenate([NOISY, hiss(2, seed=1)]), 16 * RATE)  # a whole number of hops
    stream, out = gt.Enhancer(RATE, method=method), np.empty_like(period)
    early = [stream.process(period) for _ in range(8)][-1]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(24 * 3600 // 16):
        stream.process(period, out)
    assert agreement_db(early, out) > 60
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.01 * memory


def test_importing_and_enhancing_are_light_silent_and_change_no_global_state():
    script = """if True:
        import logging, sys
        import gaintables as gt
        assert not {"numpy", "numba"} & set(sys.modules)
        import numpy as np
        before = np.geterr(), logging.root.level, list(logging.root.handlers)
        gt.enhance(np.ones(999), 16000), gt.enhance(np.ones(999), 16000, "bg2")
        assert before == (np.geterr(), logging.root.level, logging.root.handlers)
        assert not {"mpmath", "matplotlib", "rich", "typer", "gaintables.cli"} & set(sys.modules)
    """
    result = subprocess.run([sys.executable, "-c", script], env=os.environ, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_step_gets_the_mean_power_and_the_weighted_spectrum_of_linked_channels():
    audio = np.stack([NOISY[:4096], -NOISY[:4096], hiss(0.256, seed=1)], axis=1)
    stream = gt.Enhancer(RATE, 3, "cg-mmse", link_channels=True)
    stream.process(audio)
    spectra = np.array([gt.Stages("cg-mmse", RATE).analyse(channel)[15] for channel in audio.T])
    frame = stream._loop.frame
    np.testing.assert_allclose(frame.power[:257], np.mean(np.abs(spectra) ** 2, axis=0), rtol=1e-3)
    np.testing.assert_allclose((frame.real + 1j * frame.imag)[:257], [1, 1 / 2, 1 / 3] @ spectra, atol=1e-6)


def test_linked_channels_have_one_probability_of_speech():
    mono, linked = gt.Enhancer(RATE), gt.Enhancer(RATE, 2, link_channels=True)
    mono.process(NOISY)
    linked.process(np.stack([NOISY, NOISY], axis=1))
    assert linked.speech_probability == pytest.approx(mono.speech_probability, abs=1e-3)
