"""Speech quality against other denoisers, on speakers and noises that nothing was fitted or tuned to.

python -m bench.quality                               every section and system
python -m bench.quality main 48k --systems default    a part; the mixtures stay the same
python -m bench.quality tune                          choose the peers' settings, on fitting audio
"""

import argparse
from functools import partial
from itertools import product

from bench import corpus
from bench.common import parser, print_table, score
from bench.peers import PEERS

OURS = ["default", "low-latency", "n-lsa"]
SNRS = (0, 5, 10, 15)
LEAD_IN = (
    0.5  # seconds of noise before each file; logmmse takes its noise estimate from the first 0.12 s or more
)


def grid(**values: list) -> list[dict]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


CANDIDATES = {
    "webrtc": grid(level=[0, 1, 2, 3]),
    "speex": grid(suppression_db=[-15, -20, -25, -30]),
    "logmmse": grid(window_ms=[20, 32], noise_threshold=[0.15, 0.3, 0.6]),
    "noisereduce": grid(stationary=[False, True], prop_decrease=[0.8, 0.87, 1.0]),
    "afftdn": grid(reduction_db=[12, 16], floor_db=[-35, -30, -25]),
}


def sections(audio) -> dict[str, tuple[str, dict]]:
    """Each section's title, and the arguments of `evaluate` that make its files."""
    speech, noise = corpus.SCORING_SPEECH(audio), corpus.SCORING_NOISE(audio)
    other_styles = [path for path in speech if not path.name.startswith("libri_")]
    fullband = corpus.files(audio, "fullband/speech_*")

    def mixed(clean, noise, snrs, utterances, **more):
        return {
            "clean": clean,
            "noise": noise,
            "snrs": snrs,
            "utterances": utterances,
            "lead_in": LEAD_IN,
            **more,
        }

    full_noise = corpus.files(audio, "fullband/noise_*")
    noizeus = corpus.files(audio, "noizeus/*dB/*")
    return {
        "main": ("16 kHz, 0 to 15 dB", mixed(speech, noise, SNRS, 2)),
        "20db": ("16 kHz, 20 dB", mixed(speech, noise, [20], 2)),
        "clean": ("Clean speech, 16 kHz", {"clean": speech[::2], "noisy": speech[::2]}),
        "styles": ("CMU ARCTIC and TSP speakers, 16 kHz, 0 to 15 dB", mixed(other_styles, noise, SNRS, 1)),
        # Every seventh file reaches all 30 sentences and all 12 conditions.
        "8k": ("NOIZEUS, 8 kHz, 0 to 15 dB", {"clean": audio / "noizeus/clean", "noisy": noizeus[::7]}),
        "44k": ("44.1 kHz, 0 to 15 dB", mixed(fullband, full_noise, SNRS, 1)),
        "48k": ("48 kHz, 0 to 15 dB", mixed(fullband, full_noise, SNRS, 1, rate=48000, seed=1)),
    }


def compare(options: argparse.Namespace, title: str, systems: dict, files: dict) -> None:
    results = score(options, systems, measures=["pesq", "stoi"], **files)
    pesq, stoi = results.summary("pesq"), results.summary("stoi")
    band = "Wide" if results.rates.max() >= 16000 else "Narrow"

    def cells(row):
        if row is None:
            return ["not scored", ""]
        return [f"{row.mean:.3f}", f"{row.improvement:+.3f} ± {row.interval:.3f}" if row.interval else ""]

    print_table(
        f"{title} ({pesq.files} files)",
        ["System", f"{band}-band PESQ", "Improvement", "STOI", "Improvement"],
        [[name, *cells(pesq.rows.get(name)), *cells(stoi.rows.get(name))] for name in results.systems],
    )


def tune(options: argparse.Namespace) -> None:
    """The setting with the highest PESQ becomes the default in peers.py."""
    speech, noise = corpus.FITTING_SPEECH(options.audio), corpus.FITTING_NOISE(options.audio)
    files = {"clean": speech, "noise": noise[::2], "snrs": [2.5, 12.5], "utterances": 1, "lead_in": LEAD_IN}
    for name in (name for name in options.systems if name in CANDIDATES):
        systems = {str(setting): partial(PEERS[name], **setting) for setting in CANDIDATES[name]}
        compare(options, f"{name} on fitting audio", systems, files)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "sections", nargs="*", help="main 20db clean styles 8k 44k 48k (default: all), or tune"
    )
    arguments.add_argument(
        "--systems", nargs="+", default=[*PEERS, *OURS], help="peers, methods or table files"
    )
    options = arguments.parse_args()
    if options.sections == ["tune"]:
        return tune(options)
    known = sections(options.audio)
    if not set(options.sections) <= set(known):
        arguments.error(f"choose sections from {', '.join(known)}, or tune alone")
    for section in options.sections or known:
        title, files = known[section]
        compare(options, title, {name: PEERS.get(name, name) for name in options.systems}, files)
    return None


if __name__ == "__main__":
    main()
