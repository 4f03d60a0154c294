"""Refit the shipped models: python tables/fit.py [AUDIO [FOLDER]]

AUDIO is laid out as bench/corpus.py describes, and only its fitting part is read.
"""

import sys
from functools import partial
from pathlib import Path

import gaintables as gt
from gaintables.jobs import run_jobs

HERE = Path(__file__).resolve().parent
STEPS = {"default": 9000, "low-latency": 6000}  # equally long, with a core each
CREDIT = (
    "Speech: LibriSpeech train-clean-100 (Panayotov, Chen, Povey and Khudanpur, from LibriVox readers; "
    "CC BY 4.0). Noise: Google Speech Commands background noise (Pete Warden; CC BY 4.0), the Moodist app's "
    "ambient sounds (Pixabay Content License or CC0, by its README), and generated noise."
)


def fit_one(speech: list[Path], noise: list[Path], folder: Path, name: str) -> Path:
    shown = name == "default"
    model = gt.fit(
        speech, noise, name, fresh=True, steps=STEPS[name], name=name, credit=CREDIT, progress=shown
    )
    model.save(path := folder / f"{name}.h5")
    return path


if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parent))
    from bench import corpus

    audio = Path(sys.argv[1]) if len(sys.argv) > 1 else corpus.AUDIO
    folder = Path(sys.argv[2]).resolve() if len(sys.argv) > 2 else HERE
    folder.mkdir(parents=True, exist_ok=True)
    job = partial(fit_one, corpus.FITTING_SPEECH(audio), corpus.FITTING_NOISE(audio), folder)
    print(*run_jobs(job, STEPS), sep="\n")
