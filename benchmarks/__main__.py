"""Runs the benchmarks one after another, each in a process of its own."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

PARTS = [
    "serving",
    "scheduler_speed",
    "replay_speed",
    "replay_figures",
    "reading_speed",
    "accuracy",
    "ablation",
    "planning",
    "fill",
    "retire",
    "operations",
    "questions",
    "mqtt",
    "dashboard",
    "soak",
]
DOCS = Path(__file__).parent.parent / "docs"
TABLE = re.compile(r"^(\|.*\|)\n(?:\|.*\|\n)+", re.MULTILINE)


def run(part, quick):
    """Shows what the part prints, and returns it."""
    print(f"\n## {part}", flush=True)
    command = [sys.executable, "-u", "-m", f"benchmarks.{part}", *["--quick"] * quick]
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode:
        sys.exit(process.returncode)
    return "".join(lines)


def write(printed):
    """Each printed table takes the place of the manual's table that has the same header."""
    tables = {found[1]: found[0] for found in TABLE.finditer(printed)}
    for page in DOCS.glob("*.md"):
        page.write_text(TABLE.sub(lambda old: tables.get(old[1], old[0]), page.read_text()))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
mode = parser.add_mutually_exclusive_group()
mode.add_argument("--quick", action="store_true", help="a short run, to show that they work")
mode.add_argument("--write", action="store_true", help="put the tables into the manual")
args = parser.parse_args()
if unknown := set(args.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")

for part in args.parts or PARTS:
    printed = run(part, args.quick)
    if args.write:
        write(printed)
