"""Audio files, folders and pipes."""

from gaintables.files.enhancing import enhance_file
from gaintables.files.finding import find_audio
from gaintables.files.folders import FolderReport, enhance_folder
from gaintables.files.pcm import Raw
from gaintables.files.reading.opening import read_audio

__all__ = ["FolderReport", "Raw", "enhance_file", "enhance_folder", "find_audio", "read_audio"]
