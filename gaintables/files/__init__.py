"""Audio files, folders and pipes."""

from gaintables.files.finding import find_audio
from gaintables.files.reading import read_audio

__all__ = ["find_audio", "read_audio"]
