"""A speech recogniser's errors on a system's output, against its own transcript of the clean audio."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from gaintables.evaluation.trials import Output, Recording
from gaintables.files.corpora import resample
from gaintables.storage.atomic import atomic_write

MODEL = "facebook/wav2vec2-base-960h"
RATE = 16000


def word_errors(cache_folder: Path, recording: Recording, output: Output) -> int:
    """Substitutions, deletions and insertions."""
    from jiwer import process_words

    edits = process_words(_reference(cache_folder, recording), transcribe(output.audio, recording.rate))
    return edits.substitutions + edits.deletions + edits.insertions


def word_count(cache_folder: Path, recording: Recording, output: Output) -> int:
    return len(_reference(cache_folder, recording).split())


def transcribe(audio: np.ndarray, rate: int) -> str:
    import torch

    processor, model = _recogniser()
    features = processor(resample(audio, rate, RATE), sampling_rate=RATE, return_tensors="pt")
    with torch.inference_mode():
        return processor.batch_decode(model(features.input_values).logits.argmax(-1))[0]


def _reference(cache_folder: Path, recording: Recording) -> str:
    path = cache_folder / f"{hashlib.sha256(MODEL.encode() + recording.clean.tobytes()).hexdigest()[:16]}.txt"
    if not path.exists():
        with atomic_write(path) as scratch:
            scratch.write_text(transcribe(recording.clean, recording.rate), "utf-8")
    return path.read_text("utf-8")


@cache
def _recogniser():
    import torch
    import transformers

    torch.set_num_threads(1)  # there is a worker on every core already
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.Wav2Vec2Processor.from_pretrained(MODEL), transformers.Wav2Vec2ForCTC.from_pretrained(
        MODEL
    )
