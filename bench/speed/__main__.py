"""Speed beside the peers, in one run. Leave the computer idle meanwhile.

python -m bench.speed                    every section but `training`, which compiles for a minute
python -m bench.speed lookups blocks     some
python -m bench.speed --plot FILE        only the picture of error against time

For the speed without AVX-512, set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES to the empty string. With the
name alone, numba keeps this CPU's instructions.
"""

from pathlib import Path

from bench.common import parser, print_table
from bench.speed import commands, cores, lookups, streams, training

SECTIONS = {
    "lookups": ("Lookups, for each bin", lookups.rows),
    "training": ("`GainTable`, forward and backward, for each bin", training.rows),
    "signals": ("`enhance`, for each second of audio", streams.whole_signals),
    "blocks": ("`Enhancer.process`, for each 10 ms block", streams.blocks),
    "pools": ("`Pool.process` for 500 calls at 16 kHz, every 20 ms, for each packet", streams.pools),
    "cores": ("Two cores", cores.rows),
    "commands": ("`gaintables enhance`, the whole process", commands.rows),
}

arguments = parser(__doc__, jobs=False)
arguments.add_argument("sections", nargs="*", help=" ".join(SECTIONS))
arguments.add_argument("--plot", type=Path, metavar="FILE")
options = arguments.parse_args()
if not set(options.sections) <= set(SECTIONS):
    arguments.error(f"choose sections from {', '.join(SECTIONS)}")
if options.plot:
    lookups.plot(options.audio, options.plot)
for section in options.sections or (
    [] if options.plot else [name for name in SECTIONS if name != "training"]
):
    title, rows = SECTIONS[section]
    header = "Work", "Ours", "Against", "Theirs", "Theirs ÷ ours"
    print_table(title, header, [row.cells() for row in rows(options.audio)])
