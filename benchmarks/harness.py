"""What a benchmark is, and how it is found and run.

A benchmark is a function that measures one table of docs/results.md. It yields the table's header
and then its rows. The table is named after the function, so this one is `hot-routes`:

    @benchmark
    def hot_routes(options):
        yield "request", "requests/s"
        yield "one reading", f"{rate:,.0f}"
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

GROUPS = ("accuracy", "speed", "endurance")
"""The packages that hold benchmarks, in the order in which they run."""
DATA = Path(__file__).parents[2] / "shared" / "data"


class BenchmarkError(Exception):
    """A failure whose message says all that the user needs, so no traceback is shown."""


@dataclass(frozen=True)
class Options:
    quick: bool
    """Whether to use tiny inputs, which show only that the benchmark works."""
    data: Path
    """The folder of the real datasets."""
    cache: Path
    """A temporary folder, through which the tables of one run share their replays."""


Benchmark = Callable[[Options], Iterable[Sequence[str]]]
_registered: dict[str, Benchmark] = {}


def benchmark(function: Benchmark) -> Benchmark:
    name = function.__name__.replace("_", "-")
    if name in _registered:
        raise BenchmarkError(f"two benchmarks are named {name}")
    _registered[name] = function
    return function


def find(group: str) -> dict[str, Benchmark]:
    """The benchmarks of one group, by the name of their table."""
    package = importlib.import_module(f"benchmarks.{group}")
    prefix = f"{package.__name__}."
    for module in pkgutil.iter_modules(package.__path__, prefix):
        importlib.import_module(module.name)
    return {name: each for name, each in _registered.items() if each.__module__.startswith(prefix)}


def markdown(table: Iterable[Sequence[str]]) -> str:
    header, *rows = table
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
