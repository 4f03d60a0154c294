"""Enhancing arrays and blocks in this process."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from pywebrtc_audio import NoiseSuppressor

import gaintables as gt
from bench import peers
from bench.speed.timing import Row, noisy_speech, race
from gaintables.methods import METHODS

FITTED = "default", "low-latency"


def whole_signals(audio) -> Iterator[Row]:
    def against_peers(rate, seconds, methods):
        noisy = noisy_speech(audio, seconds, rate)
        # The Speex package has no other rate, and resampling for it would flatter us.
        others = {"WebRTC": peers.webrtc} | ({"Speex": peers.speex} if rate == 16_000 else {})
        ways = [*others.values(), *(partial(gt.enhance, method=method) for method in methods)]
        times = race(*(partial(way, noisy, rate) for way in ways), rounds=7) / seconds * 1e6
        theirs, other = min(zip(times, others, strict=False))
        for method, ours in zip(methods, times[len(others) :], strict=True):
            yield Row(f"`{method}`, {rate // 1000} kHz, {seconds:,} s", ours, "µs", other, theirs)

    for seconds in 3, 600:
        yield from against_peers(16_000, seconds, ["default"])
    yield from against_peers(16_000, 60, list(METHODS))
    yield from against_peers(48_000, 60, [*FITTED, "em-lsa", "l-lsa", "cg-mmse"])

    noisy = noisy_speech(audio, 60)
    others = {
        "RNNoise": partial(peers.rnnoise, noisy, 16_000),
        "logmmse": partial(peers.logmmse, noisy, 16_000),
    }
    ours, *times = race(partial(gt.enhance, noisy, 16_000), *others.values(), rounds=3) / 60 * 1e6
    for other, theirs in zip(others, times, strict=True):
        yield Row("`default`, 16 kHz, 60 s", ours, "µs", other, theirs)


def blocks(audio) -> Iterator[Row]:
    for rate in 16_000, 48_000:
        cut = list(noisy_speech(audio, 10, rate).reshape(-1, rate // 100))
        out = np.empty_like(cut[0])
        calls = [(NoiseSuppressor(rate, level=2).process, ())]
        calls += [(gt.Enhancer(rate, method=method).process, (out,)) for method in FITTED]
        turns = [[_each_call(process, cut, *more) for process, more in calls] for _ in range(30)]
        theirs, *ours = np.transpose(turns, (1, 0, 2)).reshape(len(calls), -1) / 1e3
        for method, times in zip(FITTED, ours, strict=True):
            summaries = {"mean": np.mean, "99.9th percentile": partial(np.quantile, q=0.999), "worst": np.max}
            for name, summary in summaries.items():
                yield Row(
                    f"`{method}`, {rate // 1000} kHz, {name}", summary(times), "µs", "WebRTC", summary(theirs)
                )


def _each_call(process, cut, out=None) -> list[int]:
    """Nanoseconds, with one reading of the clock included."""
    clock, times = time.perf_counter_ns, []
    for block in cut:
        start = clock()
        process(block) if out is None else process(block, out)
        times.append(clock() - start)
    return times
