"""Two cores against one. It needs Linux, to choose the cores."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import gaintables as gt
from bench.speed.streams import CALLS, packets_of_calls, pool_of_calls
from bench.speed.timing import Row, noisy_speech, race


def rows(audio) -> Iterator[Row]:
    noisy, allowed = noisy_speech(audio, 300), os.sched_getaffinity(0)

    def on(cores, job):
        os.sched_setaffinity(0, sorted(allowed)[:cores])  # threads that start now inherit it
        job()
        os.sched_setaffinity(0, allowed)

    def compare(work, job):
        two, one = race(partial(on, 2, job), partial(on, 1, job), rounds=3) * 1e3
        return Row(work, two, "ms", "One core", one)

    def serve(process):
        out = np.empty_like(ticks[0])
        for packets in ticks:
            process(packets, out)

    def serve_both(pools):
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            list(threads.map(serve, pools))

    def folder(source):
        with tempfile.TemporaryDirectory() as target:
            gt.enhance_folder(source, target)

    stereo, ticks = np.stack([noisy, np.roll(noisy, 9999)], axis=1), packets_of_calls(audio, 25)
    yield compare("Two channels of 5 minutes", partial(gt.enhance, stereo, 16_000))
    pools = [pool_of_calls("default") for _ in range(2)]
    yield compare(f"Two pools of {CALLS} calls on two threads, 0.5 s", partial(serve_both, pools))
    with tempfile.TemporaryDirectory() as source:
        for number in range(8):
            soundfile.write(Path(source, f"{number}.wav"), np.roll(noisy, 9999 * number), 16_000)
        yield compare("A folder of 8 files of 5 minutes", partial(folder, source))
