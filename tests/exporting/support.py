"""Building an exported enhancer, and playing one script to it and to `Enhancer`."""

import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gaintables as gt
from tests.signals import agreement_db, hiss, speech

DRIVER = Path(__file__).with_name("driver.c")
STRICT = "-Wall -Wextra -Werror -pedantic -Wconversion -Wdouble-promotion -Wshadow"
QUICK = "gcc -std=c99 -Og"
RESET = "reset"
_FLOATS, _FLOATS_IN_PLACE, _INT16, _LIMIT, _RESET = range(5)


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def build(folder, command, *sources):
    require(command.split()[0])
    subprocess.run([*command.split(), *STRICT.split(), "-I.", *sources, "-o", "main"], cwd=folder, check=True)
    return folder / "main"


def exported(folder, method, rate, command=QUICK, **options):
    gt.export(method, folder / "enh.h", rate=rate, **options)
    return build(folder, command, DRIVER)


def play_c(program, script):
    """A script is a list of blocks, strengths in dB and RESETs. Gives the latency, and for each block its
    output and then the speech probability, `speaking` and the count of bad samples."""
    requests = []
    for turn, step in enumerate(script):
        if isinstance(step, np.ndarray):
            kind = _INT16 if step.dtype == np.int16 else (_FLOATS, _FLOATS_IN_PLACE)[turn % 2]
            requests.append(struct.pack("iIf", kind, len(step), 0) + step.tobytes())
        else:
            requests.append(struct.pack("iIf", *((_RESET, 0, 0) if step is RESET else (_LIMIT, 0, step))))
    reply, at, blocks, readings = subprocess.check_output(program, input=b"".join(requests)), 4, [], []
    for step, request in zip(script, requests, strict=True):
        if isinstance(step, np.ndarray):
            readings.append(struct.unpack_from("3f", reply, at))
            blocks.append(np.frombuffer(reply[at + 12 : at + len(request)], step.dtype))
        at += len(request)
    return struct.unpack_from("i", reply)[0], blocks, np.array(readings)


def play_python(method, rate, script):
    stream, blocks, readings = gt.Enhancer(rate, method=method), [], []
    for step in script:
        if isinstance(step, np.ndarray):
            blocks.append(stream.process(step))
            readings.append((stream.speech_probability, stream.speaking, stream.bad_samples))
        elif step is RESET:
            stream = gt.Enhancer(rate, method=method)
        else:
            stream.max_attenuation_db = step
    return stream.latency, blocks, np.array(readings)


def ragged(audio, seed=0):
    """In blocks of any length, with one of none and one of a single sample."""
    cuts = np.random.default_rng(seed).integers(len(audio), size=40)
    return np.split(audio, sorted([*cuts, cuts[0], cuts[0] + 1]))


def scenes(rate):
    """Scripts that between them reach every rule of the frame loop."""
    noise = hiss(1.5, rate)
    noisy = speech(round(rate))[: len(noise)] + noise
    seconds = (np.arange(len(noise)) + 0.5) / rate
    in_period = seconds % 0.032

    def during(start, end):
        return (start <= seconds) & (seconds < end)

    spoilt = noisy.copy()
    spoilt[len(noisy) // 3 :: 101][:6] = np.nan, np.inf, -np.inf, 2e12, -3e38, 1e-40
    clicked = np.where(during(0.02, 0.021), np.float32(30), noisy) + np.float32(0.2) * during(0.5, 2)
    audio = {
        "speech": noisy,
        "noise": noise,
        "rising noise": np.where(during(0, 0.2), noise / 100, noise),
        "quiet": noisy * np.float32(1e-6),
        "silences": noisy * ~(during(0, 0.107) | during(0.6, 0.803) | during(1, 1.04)),
        "dropouts": noisy * ((in_period < 0.016) | during(0, 0.2) | during(1, 1.2)),
        "sparse bursts": noisy * ((in_period < 0.002) | during(0, 0.2) | during(1, 1.2)),
        "tiny samples": np.where(during(0.3, 0.9), noise * np.float32(1e-16), noisy),
        "held steps": np.where(during(0.3, 0.9), np.float32((in_period < 0.016) / 8 + 0.1), noisy),
        "offset": np.where(during(0, 0.05) | during(0.7, 0.9), np.float32(0.3), noisy + np.float32(0.1)),
        "click": clicked,
        "bad samples": spoilt,
        "loud int16": np.int16(np.clip(noisy * 2**19, -(2**15), 2**15 - 1)),
    }
    scripts = {name: ragged(samples) for name, samples in audio.items()}
    parts = np.array_split(noisy + np.float32(0.05), 5)
    scripts["strengths"] = [6, parts[0], np.inf, parts[1], 0, parts[2], 12.5, parts[3], 60, parts[4]]
    return scripts


def assert_matches(program, method, rate, min_db=50):
    scripts = scenes(rate)
    script = [step for steps in scripts.values() for step in (*steps, RESET)]
    latency, blocks, readings = play_c(program, script)
    true_latency, true_blocks, true_readings = play_python(method, rate, script)
    assert latency == true_latency

    agreements = {}
    for name, steps in scripts.items():
        count = sum(isinstance(step, np.ndarray) for step in steps)
        ours, theirs = np.concatenate(blocks[:count]), np.concatenate(true_blocks[:count])
        del blocks[:count], true_blocks[:count]
        agreements[name] = round(float(agreement_db(theirs, ours)))
    assert min(agreements.values()) >= min_db, agreements
    np.testing.assert_allclose(readings, true_readings, atol=2e-3)
    return agreements
