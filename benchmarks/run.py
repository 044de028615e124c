"""Run the benchmarks and print one table: `python benchmarks/run.py [--seed N] [NAME...]`."""

import argparse
import subprocess
import sys
from pathlib import Path

NAMES = [
    "main_job", "mixtures", "bounds", "samples", "divergences", "transport", "batches", "channel",
    "networks", "cluster", "growth", "gpu",
]  # fmt: skip

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

print(
    "| Job | entromix | Peer | Ratio | Target | Peak memory |\n|---|---|---|---|---|---|",
    flush=True,
)
# A process for each, so that no library's idle threads slow the next one's timings.
scripts = [Path(__file__).with_name(f"{name}.py") for name in arguments.names]
statuses = [subprocess.call([sys.executable, script, str(arguments.seed)]) for script in scripts]
sys.exit(any(statuses))
