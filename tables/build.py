"""Rebuild the shipped tables of the catalogue's estimators: python tables/build.py [FOLDER]"""

import sys
from functools import partial
from pathlib import Path

import gaintables as gt
from gaintables.estimators.catalogue import NAMES
from gaintables.jobs import run_jobs


def build_one(folder: Path, name: str) -> str:
    table = gt.build(name, progress=False)
    path = folder / f"{name}.h5"
    table.save(path)
    return (
        f"{name:11}{path.stat().st_size / 1e3:7.0f} kB   worst error {table.notes['worst_error_db']:.4f} dB"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    folder.mkdir(parents=True, exist_ok=True)
    # The slowest come last in the catalogue; starting with them keeps every core busy to the end.
    print(*run_jobs(partial(build_one, folder), reversed(NAMES), label="Building tables"), sep="\n")
