"""The split of the development audio into what may be fitted or tuned to, and what is only scored.

Each function takes the audio folder and returns sorted paths. The four in capitals are the split of the
16 kHz material. NOIZEUS and everything in fullband/ and score/ are for scoring only.
"""

from pathlib import Path

AUDIO = Path(__file__).resolve().parents[2] / "shared" / "audio"

# The four recordings that fullband/ also holds are among these, so no fullband noise is fitted.
HELD_OUT_NOISES = {
    "gsc_exercise_bike",
    "moodist_inside_a_train",
    "moodist_laundry_room",
    "moodist_office",
    "moodist_restaurant",
    "moodist_traffic",
    "speech_shaped",
}

# Of the scoring noises: machines and traffic, with no voices and no knocks.
STEADY_NOISES = {
    "gsc_exercise_bike",
    "moodist_inside_a_train",
    "moodist_laundry_room",
    "moodist_traffic",
    "noisex_buccaneer1",
    "noisex_factory2",
    "noisex_pink",
    "speech_shaped",
}


def speaker(path: Path) -> str:
    """libri_F_1069 for libri_F_1069-133699-0000_0.flac."""
    return path.stem.split("-")[0]


def FITTING_SPEECH(audio: Path = AUDIO) -> list[Path]:
    """Three of every four LibriSpeech speakers."""
    return sorted(set(files(audio, "speech16k/*")) - set(SCORING_SPEECH(audio)))


def SCORING_SPEECH(audio: Path = AUDIO) -> list[Path]:
    """Every fourth LibriSpeech speaker in order of name (the 4th, the 8th...), and the other corpora."""
    libri = files(audio, "speech16k/libri_*")
    held_out = sorted({speaker(path) for path in libri})[3::4]
    return [path for path in files(audio, "speech16k/*") if path not in libri or speaker(path) in held_out]


def FITTING_NOISE(audio: Path = AUDIO) -> list[Path]:
    return sorted(set(files(audio, "noise16k/*")) - set(SCORING_NOISE(audio)))


def SCORING_NOISE(audio: Path = AUDIO) -> list[Path]:
    noises = files(audio, "noise16k/*")
    return [path for path in noises if path.stem.startswith("noisex_") or path.stem in HELD_OUT_NOISES]


def MODEL_DATA(audio: Path = AUDIO) -> dict[str, list[Path]]:
    """All that the shipped models are fitted to."""
    return {
        "speech": FITTING_SPEECH(audio) + files(audio, "fit/speech/*"),
        "noise": FITTING_NOISE(audio) + files(audio, "fit/noise/*"),
        "rooms": files(audio, "fit/rooms/*"),
    }


def files(audio: Path, pattern: str) -> list[Path]:
    found = sorted(Path(audio).glob(pattern))
    if not found:
        raise SystemExit(f"{audio} holds no {pattern}; name a folder that does")
    return found
