"""Reading audio files."""

import os

import numpy as np
import soundfile

from gaintables.errors import GaintablesError


def read_audio(path: str | os.PathLike[str]) -> tuple[np.ndarray, int]:
    """A whole file as float32, (samples,) or (samples, channels), and its rate in Hz."""
    try:
        return soundfile.read(path, dtype="float32")
    except soundfile.LibsndfileError as error:
        raise GaintablesError(f"cannot read {path}: {error.error_string}") from error
