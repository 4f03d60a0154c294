"""Speech quality against other denoisers, on speakers and noises that nothing was fitted or tuned to.

python -m bench.quality                                       every section and system
python -m bench.quality main real --systems rnnoise mine.h5   a part; the mixtures stay the same
python -m bench.quality tune                                  choose the peers' settings, on fitting audio

The scores of the peers and of the noisy input are kept in --cache, so a second run scores only our methods.
Empty that folder after changing a measure.
"""

import argparse
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from loky import get_reusable_executor

from bench import bands, corpus, peers, recogniser
from bench.common import parser, print_table
from gaintables.evaluation import Results
from gaintables.evaluation.catalogue import MEASURES, Measure
from gaintables.evaluation.dnsmos import dnsmos
from gaintables.evaluation.scoring import score
from gaintables.evaluation.statistics import interval
from gaintables.evaluation.systems import NOISY, labelled_systems
from gaintables.evaluation.trials import Output, Recording, System, Trial, mixtures, pairs, unpaired
from gaintables.storage.atomic import atomic_write

OURS = ["default", "light", "low-latency", "n-lsa"]
SNRS = (0, 5, 10, 15)
LEAD_IN = 0.5  # seconds of noise before each file; logmmse estimates the noise from the first 0.12 s or more
SCORING_PACKAGES = ("pesq", "pystoi", "speechmos", "transformers")


def grid(**values: list) -> list[dict]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


CANDIDATES = {
    "webrtc": grid(level=[0, 1, 2, 3]),
    "speex": grid(suppression_db=[-15, -20, -25, -30]),
    "logmmse": grid(window_ms=[20, 32], noise_threshold=[0.15, 0.3, 0.6]),
    "noisereduce": grid(stationary=[False, True], prop_decrease=[0.8, 0.87, 1.0]),
    "afftdn": grid(reduction_db=[12, 16], floor_db=[-35, -30, -25]),
}


class Section(NamedTuple):
    title: str
    trials: Sequence[Trial]
    measures: dict[str, Measure]
    show: Callable[[str, Results], None]


def first_window(rating: str, recording: Recording, output: Output) -> float:
    """DNSMOS of the first 9 s. Of a shorter file, its other windows would hold the same audio, rotated."""
    return getattr(dnsmos(output.audio, recording.rate, max_windows=1), rating)


def sections(audio: Path, cache: Path) -> dict[str, Section]:
    files = partial(corpus.files, audio)
    mixed = partial(mixtures, lead_in=LEAD_IN)
    speech, noise = corpus.SCORING_SPEECH(audio), corpus.SCORING_NOISE(audio)
    other_styles = [path for path in speech if not path.name.startswith("libri_")]
    steady = [path for path in noise if path.stem in corpus.STEADY_NOISES]
    acted, transient = files("score/expressive/*"), files("score/transient/*")
    full_speech, full_noise = files("fullband/speech_*"), files("fullband/noise_*")

    main, clean = mixed(speech, noise, SNRS, utterances=2), pairs(speech[::2], speech[::2])[0]
    # Every seventh file reaches all 30 sentences and all 12 conditions.
    noizeus = pairs(audio / "noizeus/clean", files("noizeus/*dB/*")[::7])[0]

    ratings = {
        rating: Measure(f"DNSMOS {rating.upper()}", partial(first_window, rating), 3)
        for rating in ("ovrl", "sig", "bak")
    }
    quality = {"pesq": MEASURES["pesq"], "stoi": MEASURES["stoi"], "ovrl": ratings["ovrl"]}
    levels = {
        f"{part} {low}–{high} kHz": Measure(part, partial(level, (low, high)), 1)
        for part, level in (("Noise", bands.noise_level), ("Speech", bands.speech_level))
        for low, high in bands.BANDS_KHZ
    }
    words = {
        "errors": Measure("Word errors", partial(recogniser.word_errors, cache), 1, sign=-1),
        "words": Measure("Words", partial(recogniser.word_count, cache), 1),
    }
    rated = partial(Section, measures=quality, show=show_quality)
    return {
        "main": rated("16 kHz, 0 to 15 dB", main),
        "raised": rated(
            "Raised voices in steady noise, 16 kHz, 0 to 15 dB",
            mixed(acted, steady, SNRS, utterances=1, rate=16000),
        ),
        "transient": rated(
            "Acted speech in transient noise, 48 kHz, 0 to 15 dB", mixed(acted, transient, SNRS, utterances=1)
        ),
        "real": Section("Real recordings", unpaired(files("score/real/*")), ratings, show_quality),
        "20db": rated("16 kHz, 20 dB", mixed(speech, noise, [20], utterances=2)),
        "clean": rated("Clean speech, 16 kHz", clean),
        "styles": rated(
            "CMU ARCTIC and TSP speakers, 16 kHz, 0 to 15 dB", mixed(other_styles, noise, SNRS, utterances=1)
        ),
        "8k": rated("NOIZEUS, 8 kHz, 0 to 15 dB; PESQ is narrow-band", noizeus),
        "44k": rated("44.1 kHz, 0 to 15 dB", mixed(full_speech, full_noise, SNRS, utterances=1)),
        "48k": rated(
            "48 kHz, 0 to 15 dB", mixed(full_speech, full_noise, SNRS, utterances=1, rate=48000, seed=1)
        ),
        "bands": Section(
            "Change of level in dB at 48 kHz, 5 and 15 dB",
            mixed(full_speech + acted, full_noise, [5, 15], utterances=4, rate=48000),
            levels,
            show_levels,
        ),
        "words": Section("Recognition, 16 kHz, 0 to 15 dB", main[::2], words, show_word_errors),
        "clean-words": Section("Recognition of clean speech, 16 kHz", clean, words, show_word_errors),
    }


def compare(options: argparse.Namespace, name: str, section: Section, systems: dict[str, System]) -> None:
    trials = section.trials[: options.files]
    columns = []
    for label, system in systems.items():
        kept = cache_file(options.cache, name, label, trials, section.measures)
        if kept and kept.exists():
            columns.append(np.load(kept))
            continue
        results = score(trials, {label: system}, section.measures, get_reusable_executor(options.jobs))
        for problem in results.problems:
            print(f"not scored: {str(problem._replace(system=label))!r}", file=sys.stderr)
        if kept and not results.problems:
            with atomic_write(kept) as scratch, scratch.open("wb") as file:
                np.save(file, results.scores)
        columns.append(results.scores)
    rates = np.zeros(len(trials), int)  # the titles state them
    section.show(
        section.title, Results(list(trials), rates, list(systems), section.measures, np.hstack(columns), [])
    )


def cache_file(
    cache: Path, section: str, label: str, trials: Sequence[Trial], measures: Iterable[str]
) -> Path | None:
    """Where the scores of a peer or of the noisy input are kept. Ours change, and so have no such file."""
    if label != NOISY and label not in peers.PEERS:
        return None
    peer = [] if label == NOISY else [peers.version(label), inspect.getsource(peers.PEERS[label])]
    scorers = [found.version for name in SCORING_PACKAGES for found in metadata.distributions(name=name)]
    key = hashlib.sha256(repr([peer, sorted(set(scorers)), list(measures), trials]).encode())
    for trial in (trials[0], trials[-1]):  # notices a change in how files are read or mixed
        key.update(trial.load().noisy.tobytes())
    return cache / f"{section}-{label}-{key.hexdigest()[:16]}.npy"


def show_quality(title: str, results: Results) -> None:
    summaries = [results.summary(measure) for measure in results.measures]

    def cells(row):
        if row is None:
            return ["not scored", ""]
        return [f"{row.mean:.3f}", f"{row.improvement:+.3f} ± {row.interval:.3f}" if row.interval else ""]

    print_table(
        f"{title} ({min(summary.files for summary in summaries)} files)",
        [
            "System",
            *(cell for measure in results.definitions.values() for cell in (measure.title, "Improvement")),
        ],
        [
            [name, *(cell for summary in summaries for cell in cells(summary.rows.get(name)))]
            for name in results.systems
        ],
    )


def show_levels(title: str, results: Results) -> None:
    """A band counts only the files that hold something in it."""
    summaries = {measure: results.summary(measure) for measure in results.measures}
    rows = [
        [name, *(f"{s.rows[name].mean:+.1f}" if name in s.rows else "" for s in summaries.values())]
        for name in results.systems[1:]
    ]
    print_table(
        title, ["System", *summaries], [*rows, ["Files", *(str(s.files) for s in summaries.values())]]
    )


def show_word_errors(title: str, results: Results) -> None:
    systems, common, errors = results.common_scores("errors")
    words = results.scores[common, 0, results.measures.index("words")]
    percent = 100 * errors / words.mean()  # so that the mean over files is the rate over all words
    gains = percent[:, :1] - percent
    print_table(
        f"{title} ({len(words)} files, {words.sum():.0f} words)",
        ["System", "Word error rate, %", "Improvement"],
        [
            [name, f"{rate:.1f}", f"{gain:+.1f} ± {spread:.1f}" if name != NOISY else ""]
            for name, rate, gain, spread in zip(
                systems, percent.mean(0), gains.mean(0), interval(gains), strict=True
            )
        ],
    )


def tune(options: argparse.Namespace) -> None:
    """The setting with the highest PESQ becomes the default in peers.py."""
    speech, noise = corpus.FITTING_SPEECH(options.audio), corpus.FITTING_NOISE(options.audio)
    trials = mixtures(speech, noise[::2], [2.5, 12.5], utterances=1, lead_in=LEAD_IN)
    measures = {name: MEASURES[name] for name in ("pesq", "stoi")}
    for name in (name for name in options.systems if name in CANDIDATES):
        systems = {str(setting): partial(peers.PEERS[name], **setting) for setting in CANDIDATES[name]}
        section = Section(f"{name} on fitting audio", trials, measures, show_quality)
        compare(options, "tune", section, labelled_systems(systems))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "sections",
        nargs="*",
        help="main raised transient real 20db clean styles 8k 44k 48k bands words clean-words (default: all)",
    )
    arguments.add_argument(
        "--systems", nargs="+", default=[*peers.PEERS, *OURS], help="peers, methods or model files"
    )
    arguments.add_argument("--files", type=int, help="score only so many files of each section, as a trial")
    arguments.add_argument(
        "--cache", type=Path, default="~/.cache/gaintables-bench", help="(default: %(default)s)"
    )
    options = arguments.parse_args()
    options.audio, options.cache = options.audio.resolve(), options.cache.expanduser().resolve()
    options.cache.mkdir(parents=True, exist_ok=True)
    if options.sections == ["tune"]:
        return tune(options)
    known = sections(options.audio, options.cache)
    if not set(options.sections) <= set(known):
        arguments.error(f"choose sections from {', '.join(known)}, or tune alone")
    systems = labelled_systems({name: peers.PEERS.get(name, name) for name in options.systems})
    for name in options.sections or known:
        compare(options, name, known[name], systems)
    return None


if __name__ == "__main__":
    main()
