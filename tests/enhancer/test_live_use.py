"""What live callers need of a stream: its strength, packets, the speaking decision and copies."""

import array
import copy
import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import gaintables as gt
from gaintables.methods import METHODS
from tests.signals import RATE, agreement_db, hiss, level_db, noisy_speech, speech, streamed

NOISY = noisy_speech(2)
PCM = np.int16(NOISY * 20_000)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limit", [1, 6, 20])
def test_no_method_removes_more_than_the_limit(method, limit):
    noise = hiss(2)
    output = gt.enhance(noise, RATE, method, max_attenuation_db=limit)
    assert level_db(noise[RATE:]) - level_db(output[RATE:]) < limit + 0.1


@pytest.mark.parametrize("name", ["beta-pc", "n-poe"])
def test_the_limit_leaves_changes_of_phase_where_there_is_room_for_them(name):
    strict, loose, unchanged = (
        gt.enhance(NOISY, RATE, replace(METHODS[name], **changes))
        for changes in ({}, {"strict_floor": False}, {"polarity": False, "phase_compensation": 0})
    )
    assert agreement_db(loose, strict) > agreement_db(loose, unchanged) + 3
    noise, authors = hiss(2), replace(METHODS[name], strict_floor=False, max_attenuation_db=6)
    assert level_db(noise) - level_db(gt.enhance(noise, RATE, authors)) > 7


@pytest.mark.parametrize("method", METHODS)
def test_a_limit_of_zero_is_an_aligned_bypass(method):
    stream, audio = gt.Enhancer(RATE, method=method), PCM + np.int16(3000)
    np.testing.assert_array_equal(gt.enhance(audio, RATE, method, max_attenuation_db=0), audio)
    stream.process(audio[:RATE])
    stream.max_attenuation_db = 0
    np.testing.assert_array_equal(
        stream.process(audio[RATE:])[2000:], audio[RATE + 2000 - stream.latency : -stream.latency]
    )


@pytest.mark.parametrize("method", ["default", "low-latency", "em-lsa"])
def test_the_limit_fades_while_the_stream_runs(method):
    stream, levels = gt.Enhancer(RATE, method=method, max_attenuation_db=12), []
    audio, outputs = np.split(hiss(4, level=1e-4) + np.float32(0.5), 4), []
    for block, limit in zip(audio, [12, 0, 6, 12], strict=True):
        stream.max_attenuation_db = limit
        outputs.append(stream.process(block))
        levels.append(level_db(block - 0.5) - 20 * np.log10(outputs[-1][RATE // 4 :].std()))
    assert levels[1:] == pytest.approx([0, 6, 12], abs=1.5)
    # The offset shows the floor itself, which would step by 0.37.
    assert np.abs(np.diff(np.concatenate(outputs)[1000:])).max() < 0.002
    assert stream.max_attenuation_db == stream.method.max_attenuation_db == 12


def test_a_limit_set_before_the_audio_holds_at_once_and_survives_reset():
    stream, expected = gt.Enhancer(RATE), gt.enhance(NOISY, RATE, max_attenuation_db=3)
    stream.max_attenuation_db = 3
    for _ in range(2):
        assert agreement_db(expected, streamed(stream, NOISY, [])) > 90
        stream.reset()


def test_a_setting_that_would_do_nothing_is_refused():
    stream = gt.Enhancer(RATE)
    for name in "method", "rate", "channels", "latency", "max_attenuation", "noise":
        with pytest.raises(AttributeError):
            setattr(stream, name, 6)
    for wrong in -6, np.nan, "6", None:
        with pytest.raises(gt.GaintablesError, match="max_attenuation_db"):
            stream.max_attenuation_db = wrong
    assert stream.max_attenuation_db == METHODS["default"].max_attenuation_db


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_goes_on_alone_from_the_same_point(duplicate):
    stream = gt.Enhancer(RATE, noise=hiss(0.5), max_attenuation_db=9)
    first = stream.process(PCM[:9999])
    twin = duplicate(stream)
    assert duplicate(stream).flush().dtype == np.int16
    np.testing.assert_array_equal(stream.process(PCM[9999:]), twin.process(PCM[9999:]))
    twin.reset()
    np.testing.assert_array_equal(twin.process(PCM[:9999]), first)


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, lambda data: io.BytesIO(data).getbuffer()])
def test_bytes_are_not_taken_for_samples(wrap):
    for enhance in gt.Enhancer(RATE).process, lambda audio: gt.enhance(audio, RATE):
        with pytest.raises(gt.GaintablesError, match="process_packet"):
            enhance(wrap(PCM.tobytes()))


@pytest.mark.parametrize(
    "wrap", [memoryview, lambda x: array.array("h", x), lambda x: pickle.loads(pickle.dumps(x)), np.ma.array]
)
def test_a_buffer_that_states_its_type_is_read_as_that(wrap):
    np.testing.assert_array_equal(gt.Enhancer(RATE).process(wrap(PCM)), gt.Enhancer(RATE).process(PCM))


@pytest.mark.parametrize(("encoding", "subtype"), [("s16le", "PCM_16"), ("mulaw", "ULAW"), ("alaw", "ALAW")])
@pytest.mark.parametrize("channels", [1, 2])
def test_packets_are_the_samples_that_they_encode(encoding, subtype, channels):
    def to_bytes(samples):
        soundfile.write(file := io.BytesIO(), samples, RATE, subtype, "LITTLE", "RAW")
        return file.getvalue()

    data = to_bytes(PCM)
    samples, _ = soundfile.read(
        io.BytesIO(data), dtype="int16", samplerate=RATE, channels=channels, format="RAW", subtype=subtype
    )
    stream, expected = gt.Enhancer(RATE, channels), gt.Enhancer(RATE, channels).process(samples)
    packets = b"", data[:320], bytearray(data[320:1000]), memoryview(data)[1000:]
    assert b"".join(stream.process_packet(packet, encoding) for packet in packets) == to_bytes(expected)


@pytest.mark.parametrize(
    ("packet", "encoding", "cause"),
    [
        (bytes(6), "s16le", "multiples of 4"),
        (bytes(3), "alaw", "multiples of 2"),
        (bytes(4), "ulaw", "mulaw"),
        ("text", "s16le", "bytes"),
        (np.zeros(4, np.float32), "s16le", "bytes"),
        (memoryview(bytes(8))[::2], "s16le", "contiguous"),
    ],
)
def test_a_wrong_packet_is_refused(packet, encoding, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        gt.Enhancer(RATE, 2).process_packet(packet, encoding)


@pytest.mark.parametrize("method", ["default", "low-latency", "em-lsa"])
def test_speaking_starts_once_for_each_utterance_and_outlasts_it(method):
    clean = np.tile(np.pad(speech()[8000:40_000], (2 * RATE, 0)), 3)
    stream, decisions = gt.Enhancer(RATE, method=method), []
    for block in np.split(clean + hiss(12, level=0.01), 1200):
        stream.process(block)
        decisions.append(stream.speaking)
    by_turn = np.reshape(decisions, (3, 400))
    assert np.count_nonzero(np.diff(np.int8(decisions[100:])) > 0) == 3
    assert by_turn[:, 250:].all() and by_turn[1:, :20].all() and not by_turn[:, 100:200].any()
    stream.reset()
    assert stream.speaking is False
