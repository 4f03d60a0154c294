"""Refit shipped models from nothing: python tables/fit.py [NAME...]

It reads only the fitting part of the audio, as bench/corpus.py splits it. Run it again to go on after an
interruption.
"""

import argparse
import sys
from pathlib import Path

import gaintables as gt

HERE = Path(__file__).resolve().parent
STEPS = {"default": 21_000, "light": 20_000, "low-latency": 9_600}
CREDIT = (
    "Speech: Mozilla Common Voice 6.1 contributors, the Rhasspy voice data sets, Berlin EmoDB (Burkhardt, "
    "Paeschke, Rolfes, Sendlmeier and Weiss), Thorsten Mueller and AntumDeluge (CC0); LibriSpeech "
    "(Panayotov, Chen, Povey and Khudanpur), speechocean762 (Zhang et al.) and CSTR VCTK (Veaux, Yamagishi "
    "and MacDonald) (CC BY 4.0); Asterisk core sounds (Carlo Flora, Maxim) and gcin (Chu Lo and the "
    "ChionMeilin committee) (CC BY 3.0). Noise: Freesound recordists, partly by way of ESC-50 (Piczak) and "
    "MS-SNSD, Red Eclipse, OpenGameArt and Google Speech Commands (Pete Warden) (CC0 or CC BY); the USC "
    "Cinema collection (public domain); the Moodist app (Pixabay Content License or CC0). Rooms: Conner's "
    "Impulse Response Library (MIT) and OpenAIR (public domain or CC BY). CREDITS.md, beside the shipped "
    "models, names each CC BY recordist."
)

if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parent))
    from bench import corpus

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STEPS), help=f"of {', '.join(STEPS)} (default: all)")
    parser.add_argument(
        "--audio", type=Path, default=corpus.AUDIO, help="a folder laid out like ../shared/audio"
    )
    parser.add_argument("--output", type=Path, default=HERE, help="the folder for the models")
    options = parser.parse_args()
    speech, noise, rooms = corpus.MODEL_DATA(options.audio).values()
    for name in options.names:
        path, checkpoint = options.output / f"{name}.h5", options.output / f"{name}.checkpoint"
        settings = {"rooms": rooms, "fresh": True, "steps": STEPS[name], "name": name, "credit": CREDIT}
        gt.fit(speech, noise, name, checkpoint=checkpoint, **settings).save(path)
        checkpoint.unlink()
        print(path)
