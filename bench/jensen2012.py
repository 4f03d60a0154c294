"""Rerun the objective experiments of Jensen & Hendriks (2012): Figs. 7 to 12, and eq. 15.

python -m bench.jensen2012
python -m bench.jensen2012 --tracker spp
python -m bench.jensen2012 --speech SPEECH --noise NOISE --utterances 10
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import butter, sosfilt

from bench import corpus
from bench.common import difference, experiment_parser, print_table, score
from gaintables.evaluation import Oracle, Results
from gaintables.evaluation.oracles import ORACLES
from gaintables.evaluation.trials import Trial
from gaintables.methods import METHODS, TRACKERS

TABLE_2 = ["cg-mmse-var", "bg2-var", "bg1-var", "bg-var"]
TABLE_3 = ["cg-mmse", "bg2", "bg1", "bg-dd", "bg-hu"]
SYSTEMS = [*TABLE_3, "bg-c2", *TABLE_2, "ibm"]
SCORED = ["d-magn", "pesq", "stoi"]
RATE = 8000

COMPARISONS = [
    ("cg-mmse", "bg2"),
    ("cg-mmse", "bg-hu"),
    ("cg-mmse", "noisy"),
    ("bg2", "bg1"),
    ("bg2", "bg-dd"),
    ("bg2", "bg-hu"),
    ("cg-mmse-var", "bg2-var"),
    ("bg2-var", "bg1-var"),
    ("bg1-var", "bg-var"),
]


def conditions(options: argparse.Namespace) -> Iterator[tuple[str, dict]]:
    """Each noise's name, and the arguments of `evaluate` that make its files at 0, 5, 10 and 15 dB."""
    speech = options.speech or corpus.files(options.audio, "noizeus/clean/*")[: options.utterances]
    mixed = {"clean": speech, "utterances": options.utterances, "rate": RATE}
    if options.speech:
        mixed["lead_in"] = 0.25  # NOIZEUS opens with a pause of its own
    if options.noise:
        yield "your noise", mixed | {"noise": options.noise}
        return
    for noise in ("car", "street"):
        noisy = [
            path
            for clean in speech
            for path in corpus.files(options.audio, f"noizeus/{noise}_*/{clean.stem}_*")
        ]
        yield noise, {"clean": speech, "noisy": noisy}
    with tempfile.TemporaryDirectory() as folder:
        telephone_band = butter(6, [300, 3400], "bandpass", fs=RATE, output="sos")
        white = sosfilt(telephone_band, np.random.default_rng(0).normal(0, 0.1, 60 * RATE))
        soundfile.write(Path(folder, "white.wav"), white, RATE)
        yield "white", mixed | {"noise": folder}


def with_raw_pesq(results: Results) -> Results:
    """The paper cites P.862, whose scale comes before the mapping to MOS-LQO of P.862.1. This undoes it."""
    scores = results.scores.copy()
    pesq = scores[:, :, results.measures.index("pesq")]
    pesq[:] = (4.6607 - np.log(4 / (pesq - 0.999) - 1)) / 1.4945
    return replace(results, scores=scores)


def costs(trial: Trial, systems: dict) -> list[float]:
    """Eq. 16 of each system's own magnitudes, before synthesis, in dB relative to the clean energy."""
    recording, errors = trial.load(), []
    for name in TABLE_3 + TABLE_2:
        clean, estimate = np.abs(ORACLES.get(name, Oracle(systems[name])).spectra(recording))
        errors.append(10 * np.log10(np.sum((clean - estimate) ** 2) / np.sum(clean**2)))
    return errors


def main() -> None:
    arguments = experiment_parser(__doc__, utterances=30)
    arguments.add_argument(
        "--tracker", choices=TRACKERS[:3], default="high-resolution", help="default: theirs"
    )
    options = arguments.parse_args()
    if options.speech and not options.noise:
        arguments.error("--speech needs --noise")
    systems = {
        name: replace(METHODS[name], tracker=options.tracker) if name in METHODS else name for name in SYSTEMS
    }

    for noise, files in conditions(options):
        mapped = score(options, systems, measures=SCORED, **files)
        results = with_raw_pesq(mapped)
        _, scored, _ = results.common_scores("d-magn")
        own_errors = np.array(
            [costs(trial, systems) for trial, usable in zip(results.trials, scored, strict=True) if usable]
        )
        before = dict(zip(TABLE_3 + TABLE_2, own_errors.mean(axis=0), strict=True))
        columns = [
            before,
            results.means("d-magn"),
            results.means("pesq"),
            mapped.means("pesq"),
            results.means("stoi"),
        ]
        print_table(
            f"Means in {noise} ({len(own_errors)} files)",
            [
                "System",
                "D_magn before synthesis, dB",
                "D_magn of the audio, dB",
                "PESQ, raw",
                "PESQ, MOS-LQO",
                "STOI",
            ],
            [
                [name, *(f"{each[name]:.3f}" if name in each else "" for each in columns)]
                for name in results.systems
            ],
        )
        print_table(
            f"Differences in {noise}, first minus second",
            ["First", "Second", "D_magn of the audio, dB", "PESQ, raw", "STOI"],
            [[*pair, *(difference(results, measure, *pair) for measure in SCORED)] for pair in COMPARISONS],
        )
        for first, variances in ((0, "Estimated"), (len(TABLE_3), "True")):
            j, j2, j1 = own_errors[:, first : first + 3].T
            print(f"{variances} variances: J ≤ J₂ in {sum(j <= j2)} files, J₂ ≤ J₁ in {sum(j2 <= j1)}.\n")


if __name__ == "__main__":
    main()
