"""Puts tables into the results page.

The page marks a place for each table, and everything between the two marks is replaced:

    <!-- table: forecasts -->
    <!-- end -->
"""

import fcntl
import os
import platform
import re
import subprocess
from pathlib import Path

from benchmarks.harness import BenchmarkError

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
# A place holds no other comment. Otherwise one that lost its end would swallow the next table.
PLACE = re.compile(r"<!-- table: (?P<name>\S+) -->(?P<content>(?:(?!<!--).)*)<!-- end -->", re.S)


def place_of(name: str, text: str) -> tuple[int, int]:
    """Where the table starts and ends in the page's text."""
    places = [found.span("content") for found in PLACE.finditer(text) if found["name"] == name]
    if len(places) != 1:
        raise BenchmarkError(
            f"the results page has {len(places)} places for the table {name}, and needs one: "
            f"a line `<!-- table: {name} -->`, then a line `<!-- end -->`"
        )
    return places[0]


def write(name: str, table: str) -> None:
    """Replace one table, and say beneath it on which commit and machine it was measured."""
    caption = f"<sub>`{name}`: commit {_commit()}, {_machine()}</sub>"
    with PAGE.open("r+", encoding="utf-8") as file:
        # Another run may be writing a different table, so hold the lock from reading to writing.
        fcntl.flock(file, fcntl.LOCK_EX)
        text = file.read()
        start, end = place_of(name, text)
        file.seek(0)
        file.write(f"{text[:start]}\n\n{table}\n\n{caption}\n\n{text[end:]}")
        file.truncate()


def _commit() -> str:
    git = ["git", "-C", Path(__file__).parent, "rev-parse", "--short", "HEAD"]
    return subprocess.run(git, capture_output=True, text=True).stdout.strip() or "unknown"


def _machine() -> str:
    linux = Path("/proc/cpuinfo")
    model = linux.exists() and re.search(r"model name\s*: (.+)", linux.read_text())
    processor = model[1] if model else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}"
