"""Rerun the objective experiments of Shi, Paliwal & Busch (2023): Table 3, Fig. 5 and Fig. 7.

python -m bench.shi2023
python -m bench.shi2023 --speech TSP --noise RSG-10 --utterances 40
"""

from dataclasses import replace

from bench import corpus
from bench.common import difference, experiment_parser, print_table, score
from gaintables.evaluation import Oracle, Results
from gaintables.evaluation.catalogue import MEASURES
from gaintables.methods import METHODS

TABLE_2 = ["em-lsa", "sg-lsa", "beta-pc", "l-stsa", "n-lsa", "l-lsa", "n-poe", "l-poe", "n-poe-o", "l-poe-o"]
SNRS = (0, 5, 10, 15)
SCORED = ["pesq", "stoi", "segsnr", "phase-deviation"]
# The paper's seven, with another jet's cockpit for the F-16's.
NOISES = [
    *(f"noisex_{name}" for name in ("white", "pink", "babble", "buccaneer1", "factory2", "volvo")),
    "speech_shaped",
]
LEAD_IN = 0.25  # seconds; the methods take their first noise estimate from the opening 0.1 s

# The paper's floor is under the gain alone, so its changes of polarity and phase may remove more.
AS_PRINTED = {name: replace(METHODS[name], strict_floor=False) for name in ("beta-pc", "n-poe", "l-poe")}

# The authors gave the DFT methods a faster noise tracker than the DCT methods, and the polarity methods a
# slower one. Each of these takes the constants of the second method, so that only the estimator differs.
RETRACKED = {
    f"{name}, tracker of {other}": replace(
        AS_PRINTED.get(name, METHODS[name]),
        noise_time=METHODS[other].noise_time,
        presence_time=METHODS[other].presence_time,
    )
    for other, names in {
        "n-lsa": ["em-lsa", "sg-lsa", "beta-pc", "l-poe"],
        "em-lsa": ["n-lsa", "l-lsa"],
    }.items()
    for name in names
}

COMPARISONS = [
    ("n-lsa", "em-lsa"),
    ("n-lsa", "em-lsa, tracker of n-lsa"),
    ("n-lsa, tracker of em-lsa", "em-lsa"),
    ("l-lsa", "sg-lsa"),
    ("l-lsa", "sg-lsa, tracker of n-lsa"),
    ("l-lsa, tracker of em-lsa", "sg-lsa"),
    ("l-lsa", "n-lsa"),
    ("l-poe", "beta-pc"),
    ("l-poe, tracker of n-lsa", "beta-pc, tracker of n-lsa"),
    ("l-poe", "l-lsa"),
    ("l-poe, tracker of n-lsa", "l-lsa"),
    ("l-poe-o", "l-lsa"),
    ("n-lsa+oracle-noise", "em-lsa+oracle-noise"),
    ("l-lsa+oracle-noise", "sg-lsa+oracle-noise"),
    ("l-poe+oracle-noise", "l-lsa+oracle-noise"),
    ("l-poe-o+oracle-noise", "l-poe+oracle-noise"),
]


def print_improvements(title: str, results: Results) -> None:
    summaries = {measure: results.summary(measure) for measure in SCORED}

    def cell(measure: str, system: str) -> str:
        row, decimals = summaries[measure].rows[system], MEASURES[measure].decimals
        return f"{row.improvement:+.{decimals}f} ± {row.interval:.{decimals}f} {row.group}"

    rows = [[system, *(cell(measure, system) for measure in SCORED)] for system in results.systems[1:]]
    rows.append(
        ["mean of the noisy input", *(f"{each.rows['noisy'].mean:.3f}" for each in summaries.values())]
    )
    title = f"{title}: improvement, 95 % interval and Tukey group over {summaries['pesq'].files} mixtures"
    print_table(title, ["System", *(MEASURES[measure].title for measure in SCORED)], rows)


def print_by_snr(title: str, results: Results, measure: str) -> None:
    means = [results.where(lambda trial, snr=snr: trial.snr_db == snr).means(measure) for snr in SNRS]
    decimals = MEASURES[measure].decimals
    rows = [[system, *(f"{each[system]:.{decimals}f}" for each in means)] for system in results.systems]
    print_table(title, ["System", *(f"{snr} dB" for snr in SNRS)], rows)


def main() -> None:
    options = experiment_parser(__doc__, utterances=2).parse_args()
    with_true_noise = [f"{name}+oracle-noise" for name in TABLE_2]
    results = score(
        options,
        {name: name for name in TABLE_2 + with_true_noise}
        | AS_PRINTED
        | {f"{name}+oracle-noise": Oracle(method, noise=True) for name, method in AS_PRINTED.items()}
        | RETRACKED,
        options.speech or corpus.SCORING_SPEECH(options.audio),
        noise=options.noise or [options.audio / "noise16k" / f"{name}.flac" for name in NOISES],
        snrs=SNRS,
        utterances=options.utterances,
        lead_in=LEAD_IN,
        rate=16000,
        measures=[*SCORED, "polarity"],
    )
    print_improvements("Tracked noise (Table 3)", results.only(TABLE_2))
    print_by_snr("PESQ with tracked noise", results.only(TABLE_2), "pesq")
    print_improvements("Exchanged trackers", results.only(RETRACKED))
    print_improvements("Oracle noise (Fig. 7, left)", results.only(with_true_noise))
    print_by_snr(
        "Polarity accuracy, % (Fig. 5)", results.only(["l-poe", "l-poe+oracle-noise", "l-poe-o"]), "polarity"
    )
    print_table(
        "Differences, first minus second; a lower phase deviation is better",
        ["First", "Second", *(MEASURES[measure].title for measure in SCORED)],
        [[*pair, *(difference(results, measure, *pair) for measure in SCORED)] for pair in COMPARISONS],
    )


if __name__ == "__main__":
    main()
