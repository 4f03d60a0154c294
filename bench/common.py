"""What the scripts share."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from loky import get_reusable_executor

from bench.corpus import AUDIO
from gaintables.evaluation import Results, evaluate
from gaintables.evaluation.statistics import interval


def parser(description: str, jobs: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--audio", type=Path, default=AUDIO, help="a folder laid out like ../shared/audio")
    if jobs:
        parser.add_argument("--jobs", type=int, help="processes to use (default: one for each core)")
    return parser


def experiment_parser(description: str, utterances: int) -> argparse.ArgumentParser:
    arguments = parser(description)
    arguments.add_argument("--speech", type=Path, help="a folder of clean speech to use instead")
    arguments.add_argument("--noise", type=Path, help="a folder of noise to use instead")
    arguments.add_argument(
        "--utterances", type=int, default=utterances, help="for each noise and SNR (default: %(default)s)"
    )
    return arguments


def score(options: argparse.Namespace, *args, **kwargs) -> Results:
    """`evaluate` on the cores asked for, with whatever it could not score on standard error."""
    results = evaluate(*args, executor=get_reusable_executor(options.jobs), **kwargs)
    for problem in results.problems:
        print(f"not scored: {str(problem)!r}", file=sys.stderr)
    return results


def print_table(title: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    """As Markdown."""
    header = list(header)
    print(f"### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def difference(results: Results, measure: str, first: str, second: str) -> str:
    """The mean of the first system's score minus the second's, file by file, with its 95 % interval."""
    systems, _, scores = results.common_scores(measure)
    gaps = scores[:, systems.index(first)] - scores[:, systems.index(second)]
    decimals = results.definitions[measure].decimals
    return f"{gaps.mean():+.{decimals}f} ± {interval(gaps):.{decimals}f}"
