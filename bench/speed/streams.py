"""Enhancing arrays, blocks and pools in this process. No call sees the audio of the call before it."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice

import numpy as np
from pywebrtc_audio import NoiseSuppressor

import gaintables as gt
from bench import peers
from bench.speed.timing import Row, noisy_speech, race
from gaintables.methods import METHODS, loaded
from gaintables.model import Model

FITTED = [name for name, method in METHODS.items() if isinstance(loaded(method.table), Model)]
CALLS, PACKET_SECONDS = 500, 0.02


def whole_signals(audio) -> Iterator[Row]:
    def each_second(rate, seconds, *ways):
        clips = cycle(np.split(noisy_speech(audio, 4 * seconds, rate), 4))
        jobs = (lambda way=way: way(next(clips), rate) for way in ways)
        return race(*jobs, rounds=5) / seconds * 1e6

    for rate, methods in (16_000, list(METHODS)), (48_000, FITTED):
        theirs, *ours = each_second(rate, 20, peers.webrtc, *(partial(gt.enhance, method=m) for m in methods))
        times = dict(zip(methods, ours, strict=True))
        papers = sorted(times.keys() - FITTED, key=times.get)
        for method in FITTED:
            yield Row(f"`{method}`, {rate // 1000} kHz", times[method], "µs", "WebRTC", theirs)
        for method, rank in zip(papers[:1] + papers[-1:], ("fastest", "slowest"), strict=False):
            yield Row(f"`{method}`, the papers' {rank}, 16 kHz", times[method], "µs", "WebRTC", theirs)
    ours, theirs = each_second(16_000, 10, gt.enhance, peers.rnnoise)
    yield Row("`default`, 16 kHz", ours, "µs", "RNNoise", theirs)


def blocks(audio) -> Iterator[Row]:
    for rate, period, calls in (16_000, 0, 2000), (16_000, 0.01, 40), (48_000, 0, 1000):
        cut = list(noisy_speech(audio, 60, rate).reshape(-1, rate // 100))
        out = np.empty_like(cut[0])
        ways = [(NoiseSuppressor(rate, level=2).process,)]
        ways += [(gt.Enhancer(rate, method=method).process, out) for method in FITTED]
        theirs, *ours = _microseconds(ways, cut, calls, period)
        for method, each in zip(FITTED, ours, strict=True):
            pace = "every 10 ms" if period else "back to back"
            yield Row(f"`{method}`, {rate // 1000} kHz, {pace}", each, "µs", "WebRTC", theirs)
    ours, theirs = race(partial(gt.Enhancer, 16_000), partial(NoiseSuppressor, 16_000, level=2)) * 1e6
    yield Row("Making a stream", ours, "µs", "WebRTC", theirs)


def pools(audio) -> Iterator[Row]:
    suppressors = [NoiseSuppressor(16_000, level=2).process for _ in range(CALLS)]

    def webrtc(packets):
        for process, packet in zip(suppressors, packets, strict=True):
            process(packet)

    ticks = packets_of_calls(audio, 60)
    ways = [(webrtc,), *((pool_of_calls(method), np.empty_like(ticks[0])) for method in FITTED)]
    theirs, *ours = _microseconds(ways, ticks, 12, PACKET_SECONDS) / CALLS
    for method, each in zip(FITTED, ours, strict=True):
        calls, size = PACKET_SECONDS * 1e6 / each, gt.Pool(16_000, method).bytes_per_stream / 1e3
        yield Row(f"`{method}`: {calls:,.0f} calls a core, {size:.0f} kB each", each, "µs", "WebRTC", theirs)


def packets_of_calls(audio, ticks: int) -> list[np.ndarray]:
    """For each tick, (CALLS, samples). Each call is at its own place in the audio."""
    noisy, length = noisy_speech(audio, 60), round(PACKET_SECONDS * 16_000)
    starts = np.linspace(0, len(noisy) - ticks * length, CALLS, dtype=int)
    return [noisy[starts[:, None] + tick * length + np.arange(length)] for tick in range(ticks)]


def pool_of_calls(method: str) -> Callable:
    pool = gt.Pool(16_000, method)
    return partial(pool.process, np.array([pool.open() for _ in range(CALLS)]))


def _microseconds(ways, inputs, calls: int, period: float) -> np.ndarray:
    """Each way's mean call, in the median of its seven turns. A call includes one reading of the clock.

    The mean counts the calls that complete a frame and those that do not. With a `period`, the process
    sleeps between calls, and its caches cool as they do in a real-time loop.
    """
    clock = time.perf_counter_ns

    def turn(feed, process, out=None):
        total = 0
        for block in islice(feed, calls):
            start = clock()
            process(block) if out is None else process(block, out)
            total += (taken := clock() - start)
            if period:
                time.sleep(max(period - taken / 1e9, 0))
        return total / calls / 1e3

    feeds = [cycle(inputs) for _ in ways]
    return np.median([[turn(feed, *way) for feed, way in zip(feeds, ways, strict=True)] for _ in range(7)], 0)
