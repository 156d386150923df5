"""Runs the benchmarks one after another, each in a process of its own."""

import argparse
import subprocess
import sys

PARTS = [
    "serving",
    "scheduler_speed",
    "replay_speed",
    "reading_speed",
    "accuracy",
    "operations",
    "mqtt",
    "dashboard",
    "soak",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
parser.add_argument("--quick", action="store_true", help="a short run, to show that they work")
args = parser.parse_args()
if unknown := set(args.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")

for part in args.parts or PARTS:
    print(f"\n## {part}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{part}", *["--quick"] * args.quick]
    if status := subprocess.run(command).returncode:
        sys.exit(status)
