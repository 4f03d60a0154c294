"""Run as a program, so that a crash or a hang shows as a failed process: abuse.py ACTION FILE... COUNT"""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

import gaintables as gt


def corrupted(image, rng):
    data = bytearray(image)
    # Half of the damage goes to the start, where the user block and HDF5's own structures are.
    at = rng.integers(len(data) if rng.random() < 0.5 else min(len(data), 6000))
    span = slice(at, at + rng.integers(1, 600))
    match rng.integers(6):
        case 0 | 1:
            data[at] ^= 1 << rng.integers(8)
        case 2:
            data[span] = bytes(len(data[span]))
        case 3:
            data[span] = rng.bytes(rng.integers(600))
        case 4:
            del data[at:]
        case 5:
            data += data[span]
    return data


def corrupt(scratch, sources, count):
    rng, refused = np.random.default_rng(0), 0
    for source in sources:
        image, original = source.read_bytes(), gt.load(source)
        for _ in range(count):
            scratch.write_bytes(corrupted(image, rng))
            try:
                assert gt.load(scratch) == original
            except gt.GaintablesError:
                refused += 1
    print(refused)


def kill_writers(target, sources, count):
    tables, rng, seen = [gt.load(source) for source in sources], np.random.default_rng(0), set()
    tables[0].save(target)
    for _ in range(count):
        if (writer := os.fork()) == 0:
            try:
                for table in rng.permutation(tables * 1000):
                    table.save(target)
            finally:
                os._exit(1)
        time.sleep(rng.uniform(0, 0.06))
        os.kill(writer, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1]) == -signal.SIGKILL
        seen.add(tables.index(gt.load(target)))
    print(len(seen))


if __name__ == "__main__":
    action, *files, count = sys.argv[1:]
    first, *others = map(Path, files)
    {"corrupt": corrupt, "kill": kill_writers}[action](first, others, int(count))
