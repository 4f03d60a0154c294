import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaintables as gt
from gaintables.enhancer import codecs
from gaintables.enhancer import pool as pool_module
from gaintables.runtime.internals.compiling import on_compile
from tests.signals import RATE, agreement_db, hiss, noisy_speech

NOISY = noisy_speech()


def blocks_for(count, length, start=8000):
    return np.array([NOISY[start + 701 * i :][:length] for i in range(count)]).reshape(count, length)


@settings(max_examples=15)
@given(method=st.sampled_from(["default", "low-latency", "l-poe", "bg2"]), seed=st.integers(0, 999))
def test_each_stream_equals_a_lone_enhancer_whatever_the_others_do(method, seed):
    rng, pool, lone = np.random.default_rng(seed), gt.Pool(RATE, method, capacity=2), {}
    for _ in range(25):
        for _ in range(rng.integers(3)):
            options = {
                "max_attenuation_db": rng.choice([None, 9]),
                "noise": [None, hiss(0.2)][rng.integers(2)],
            }
            slot = pool.open(**options)
            assert type(slot) is int and slot not in lone
            lone[slot] = gt.Enhancer(RATE, method=method, **options)
        slots = [slot for slot in rng.permutation(list(lone)) if rng.random() < 0.8]
        blocks = blocks_for(len(slots), rng.choice([0, 1, 160, 320, 999, 17_000]), rng.integers(20_000))
        for slot, block, out in zip(slots, blocks, pool.process(slots, blocks), strict=True):
            np.testing.assert_allclose(out, lone[slot].process(block), atol=1e-5)
            assert pool.speech_probability(slot) == pytest.approx(lone[slot].speech_probability, abs=1e-3)
        assert pool.speaking(slots).tolist() == [lone[slot].speaking for slot in slots]
        if len(slots) > 1:
            pool.set_max_attenuation_db(slots[0], limit := rng.uniform(0, 20))
            lone[slots[0]].max_attenuation_db = limit
            np.testing.assert_allclose(pool.flush(slots[1]), lone.pop(slots[1]).flush(), atol=1e-5)
            pool.close(slots[1])
    assert pool.latency == gt.Enhancer(RATE, method=method).latency


@pytest.mark.parametrize("arrange", [np.array, np.asfortranarray, lambda x: x.astype(">i2")])
def test_blocks_of_any_layout_are_enhanced_in_place(arrange):
    pool, plain = gt.Pool(RATE), np.int16(blocks_for(40, 2000) * 20_000)
    blocks = arrange(plain)
    assert pool.process([pool.open() for _ in blocks], blocks, out=blocks) is blocks
    assert agreement_db(gt.Enhancer(RATE, 40).process(plain.T).T, blocks) > 80
    assert pool.flush(0).dtype == blocks.dtype


@pytest.mark.parametrize("encoding", ["s16le", "mulaw", "alaw"])
def test_packets_equal_a_lone_enhancers(encoding):
    pool = gt.Pool(RATE)
    packets = [codecs.encode(block, encoding) for block in np.int16(blocks_for(3, 1600) * 20_000)]
    for packet, out in zip(
        packets, pool.process_packets([pool.open() for _ in packets], packets, encoding), strict=True
    ):
        expected = gt.Enhancer(RATE).process_packet(packet, encoding)
        assert agreement_db(codecs.decode(expected, encoding), codecs.decode(out, encoding)) > 60
    assert pool.process_packets([], [], encoding) == []


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda pool: pool.process([0, 2], blocks_for(2, 999)), "slot 2 is not open"),
        (lambda pool: pool.process([0, 64], blocks_for(2, 999)), "slot 64 is not open"),
        (lambda pool: pool.process([0, -63], blocks_for(2, 999)), "slot -63 is not open"),
        (lambda pool: pool.process([0, 2**32 + 1], blocks_for(2, 999)), "is not open"),
        (lambda pool: pool.process([0, 1] * 40, blocks_for(80, 9)), "slot 0 is named twice"),
        (lambda pool: pool.process([0.0, 1.0], blocks_for(2, 999)), "integers"),
        (lambda pool: pool.process([False, True], blocks_for(2, 999)), "integers"),
        (lambda pool: pool.process(0, blocks_for(1, 999)), "integers"),
        (lambda pool: pool.process([0, 1], blocks_for(3, 999), blocks_for(3, 999)), "a row for each"),
        (lambda pool: pool.process([0, 1], NOISY[:2], NOISY[:2].copy()), "a row for each"),
        (lambda pool: pool.process([0, 1], blocks_for(2, 999), blocks_for(2, 99)), "`out`"),
        (lambda pool: pool.process([0, 1], [bytearray(640)] * 2), "process_packet"),
        (lambda pool: pool.process_packets([0, 1], [bytes(640), bytes(320)], "s16le"), "one size"),
        (lambda pool: pool.process_packets([0, 1], [bytes(3)] * 2, "s16le"), "splits a sample"),
        (lambda pool: pool.process_packets([0, 1], [bytes(640)], "s16le"), "one packet"),
        (lambda pool: pool.set_max_attenuation_db([0, 2], 0), "not open"),
        (lambda pool: pool.set_max_attenuation_db(0, -1), "max_attenuation_db"),
        (lambda pool: pool.open(max_attenuation_db=-1), "max_attenuation_db"),
        (lambda pool: pool.close(2), "not open"),
        (lambda pool: pool.speaking(2), "not open"),
    ],
)
def test_a_refused_call_harms_no_stream(misuse, cause):
    pool, untouched = gt.Pool(RATE), gt.Pool(RATE)
    for each in pool, untouched:
        each.process([each.open() for _ in range(3)], blocks_for(3, 3000))
        each.close(2)
    with pytest.raises(gt.GaintablesError, match=cause):
        misuse(pool)
    np.testing.assert_array_equal(*(each.process([0, 1], blocks_for(2, 3000)) for each in (pool, untouched)))
    assert (pool.open(), pool.open()) == (2, 3)


def test_bad_samples_are_counted_on_their_own_stream():
    pool, blocks = gt.Pool(RATE), blocks_for(2, 999)
    blocks[0, 5:8] = np.nan
    slots = [pool.open(), pool.open()][::-1]
    assert np.isfinite(pool.process(slots, blocks)).all()
    assert pool.bad_samples(slots).tolist() == [3, 0]


def test_slots_are_reused_without_compiling_or_allocating():
    pool, blocks = gt.Pool(RATE, capacity=1), blocks_for(1, 999)
    tracemalloc.start()
    with on_compile(lambda: pytest.fail("the pool compiled")):
        for _ in range(20):
            pool.process([slot := pool.open()], blocks, blocks)
            pool.close(slot)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pool.bytes_per_stream


def test_the_number_of_streams_has_a_limit(monkeypatch):
    assert pool_module.MAX_STREAMS > 10_000
    monkeypatch.setattr(pool_module, "MAX_STREAMS", 5)
    pool = gt.Pool(RATE, capacity=2)
    assert [pool.open() for _ in range(5)] == [0, 1, 2, 3, 4]
    for too_many in pool.open, lambda: gt.Pool(RATE, capacity=6):
        with pytest.raises(gt.GaintablesError, match="5 streams"):
            too_many()


def test_threads_may_share_a_pool():
    pool, expected = gt.Pool(RATE, capacity=1), gt.Enhancer(RATE).process(NOISY)

    def call(_):
        slot = pool.open()
        return np.hstack([pool.process([slot], [block])[0] for block in np.array_split(NOISY, 20)])

    with ThreadPoolExecutor(4) as threads:
        assert min(agreement_db(expected, out) for out in threads.map(call, range(8))) > 80


def test_the_pools_limit_and_sample_type_outlast_its_growth():
    pool, blocks = gt.Pool(RATE, max_attenuation_db=3, capacity=1), np.int16(hiss(1)[None] * 20_000)
    expected = gt.Enhancer(RATE, max_attenuation_db=3).process(blocks[0])
    np.testing.assert_allclose(pool.process([pool.open()], blocks)[0], expected, atol=1)
    pool.open()
    assert pool.flush(0).dtype == np.int16
    with pytest.raises(AttributeError, match="set_max_attenuation_db"):
        pool.max_attenuation_db = 6
