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
from bench.speed.timing import Row, noisy_speech, race


def rows(audio) -> Iterator[Row]:
    noisy, allowed = noisy_speech(audio, 300), os.sched_getaffinity(0)

    def on(cores, job):
        os.sched_setaffinity(0, sorted(allowed)[:cores])  # threads that start now inherit it
        job()
        os.sched_setaffinity(0, allowed)

    def compare(work, job):
        two, one = race(partial(on, 2, job), partial(on, 1, job), rounds=7) * 1e3
        return Row(work, two, "ms", "One core", one)

    def stream(block_samples, _):
        enhancer, out = gt.Enhancer(16_000), np.empty(block_samples, np.float32)
        for block in noisy.reshape(-1, block_samples):
            enhancer.process(block, out)

    def streams(block_samples):
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            list(threads.map(partial(stream, block_samples), range(4)))

    def folder(source):
        with tempfile.TemporaryDirectory() as target:
            gt.enhance_folder(source, target)

    for channels in 2, 8:
        many = np.stack([np.roll(noisy, 9999 * channel) for channel in range(channels)], axis=1)
        yield compare(f"{channels} channels of 5 minutes", partial(gt.enhance, many, 16_000))
    for milliseconds in 1000, 10:
        yield compare(
            f"4 streams in threads, {milliseconds:,} ms blocks", partial(streams, 16 * milliseconds)
        )
    for count, seconds in (8, 300), (300, 4):
        with tempfile.TemporaryDirectory() as source:
            for number in range(count):
                soundfile.write(
                    Path(source, f"{number}.wav"), np.roll(noisy, 9999 * number)[: seconds * 16_000], 16_000
                )
            yield compare(f"A folder of {count} files of {seconds} s", partial(folder, source))
