from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
import soundfile

from gaintables.evaluation.mixing import mix
from gaintables.evaluation.trials import Recording
from gaintables.files.corpora import resample

RATE = 16000


@pytest.fixture(scope="session")
def speech():
    """Five seconds of the demo's synthetic voice, at 16 kHz."""
    audio, rate = soundfile.read(str(files("gaintables") / "demo" / "speech.flac"), dtype="float32")
    return resample(audio, rate, RATE)[: 5 * RATE]


@pytest.fixture(scope="session")
def recording(speech):
    rng = np.random.default_rng(0)
    return Recording(*mix(speech[: 3 * RATE], rng.normal(size=4 * RATE), RATE, 5, rng, lead_in=0.3), RATE)


@pytest.fixture
def corpus(tmp_path, speech):
    """A folder with three files in speech/ and one in noise/."""
    for folder in ("speech", "noise"):
        (tmp_path / folder).mkdir()
    for name, piece in zip("abc", np.array_split(speech, 3), strict=True):
        soundfile.write(tmp_path / "speech" / f"{name}.wav", np.pad(piece, (4000, 0)), RATE)
    soundfile.write(tmp_path / "noise" / "white.wav", np.random.default_rng(0).normal(0, 0.1, 3 * RATE), RATE)
    return tmp_path


@pytest.fixture(scope="session")
def thread():
    """Spares most tests the start of worker processes."""
    with ThreadPoolExecutor(1) as executor:
        yield executor
