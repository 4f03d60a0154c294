"""Audio files, folders and pipes.

Start at `enhancing`: `reading` opens an input as a `Source`, whose blocks pass through the enhancer to
`writing`. Both call the libraries through `ffmpeg` and `sndfile`, and use `containers` for what those get
wrong. `folders` does the same for a tree of files.
"""

from gaintables.files.enhancing import enhance_file
from gaintables.files.folders.finding import find_audio
from gaintables.files.folders.running import FolderReport, enhance_folder
from gaintables.files.pcm import Raw
from gaintables.files.reading.opening import read_audio

__all__ = ["FolderReport", "Raw", "enhance_file", "enhance_folder", "find_audio", "read_audio"]
