"""Each noise tracker's log-spectral error against the true noise, in the frames of `cg-mmse`.

python -m bench.trackers
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

import gaintables as gt
from bench import corpus
from bench.common import parser, print_table
from gaintables.evaluation.oracles import true_noise_psd
from gaintables.evaluation.trials import Recording, mixtures
from gaintables.methods import METHODS, TRACKERS

RATE = 16_000
LEAD_IN = 1  # s of noise alone, which is the profile for `fixed` and is not scored


def errors_db(tracker: str, recording: Recording) -> np.ndarray:
    """The mean error where the estimate is too high, and where it is too low. Their sum is the LogErr."""
    stages = gt.Stages(replace(METHODS["cg-mmse"], tracker=tracker), RATE)
    noisy, lead_in = stages.analyse(recording.noisy), LEAD_IN * RATE // stages.hop
    truth = true_noise_psd(stages, stages.analyse(recording.noisy - recording.clean))
    profile = np.mean(np.abs(noisy[1:lead_in]) ** 2, axis=0) if tracker == "fixed" else None
    error = 10 * np.log10(stages.estimate(noisy, profile)[2] / truth)[lead_in:-2, 1:-1]
    return np.array([np.maximum(error, 0).mean(), np.maximum(-error, 0).mean()])


def cell(tracker: str, recordings: Iterable[Recording]) -> str:
    over, under = np.mean([errors_db(tracker, recording) for recording in recordings], axis=0)
    return f"{over + under:.2f} ({over:.2f} + {under:.2f})"


def main() -> None:
    audio, groups = parser(__doc__, jobs=False).parse_args().audio, {}
    noises = corpus.SCORING_NOISE(audio)
    for name, is_steady in ("Steady noise", True), ("Changing noise", False):
        chosen = [path for path in noises if (path.stem in corpus.STEADY_NOISES) == is_steady]
        trials = mixtures(
            corpus.SCORING_SPEECH(audio), chosen, [0, 5, 10, 15], utterances=2, rate=RATE, lead_in=LEAD_IN
        )
        groups[f"{name}, {len(trials)} mixtures"] = [trial.load() for trial in trials]
    rows = [[tracker, *(cell(tracker, each) for each in groups.values())] for tracker in TRACKERS]
    print_table("Log-spectral error in dB (too high + too low)", ["Tracker", *groups], rows)


if __name__ == "__main__":
    main()
