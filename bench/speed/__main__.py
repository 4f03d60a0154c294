"""Speed beside the peers, in one run. Leave the computer idle meanwhile.

python -m bench.speed                    every section
python -m bench.speed lookups blocks     some
python -m bench.speed --plot FILE        only the picture of error against time
"""

from pathlib import Path

from bench.common import parser, print_table
from bench.speed import commands, cores, lookups, streams, training

SECTIONS = {
    "lookups": ("Lookups, for each bin", lookups.rows),
    "training": ("`GainTable`, forward and backward, for each bin", training.rows),
    "signals": ("`enhance`, for each second of audio", streams.whole_signals),
    "blocks": ("`Enhancer.process`, for each 10 ms block", streams.blocks),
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
for section in options.sections or ([] if options.plot else SECTIONS):
    title, rows = SECTIONS[section]
    header = "Work", "Ours", "Against", "Theirs", "Theirs ÷ ours"
    print_table(title, header, [row.cells() for row in rows(options.audio)])
