"""Measures the tables of docs/results.md, and prints them."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import harness, page
from benchmarks.harness import Benchmark, BenchmarkError, Options

# One thread keeps replays reproducible and CPU times comparable. Numpy reads this when imported.
os.environ["OPENBLAS_NUM_THREADS"] = "1"


def run(name: str, function: Benchmark, options: Options, write: bool) -> bool:
    """Measure one table, and return whether that worked. A failure does not stop the others."""
    start = time.monotonic()
    try:
        if write:
            page.place_of(name, page.PAGE.read_text("utf-8"))  # fail before the work, not after
        table = harness.markdown(function(options))
        print(f"\n## {name} ({time.monotonic() - start:.0f} s)\n\n{table}", flush=True)
        if write:
            page.write(name, table)
    except Exception as error:
        reason = error if isinstance(error, BenchmarkError) else traceback.format_exc()
        print(f"\n## {name} failed\n\n{reason}", file=sys.stderr, flush=True)
        return False
    return True


def main() -> None:
    groups = {group: harness.find(group) for group in harness.GROUPS}
    tables = {name: function for group in groups.values() for name, function in group.items()}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=" ".join(f"The group {name}: {', '.join(each)}." for name, each in groups.items()),
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a table or a group; default: all")
    parser.add_argument("--data", type=Path, default=harness.DATA, help="the real datasets' folder")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true", help="put the tables into docs/results.md")
    mode.add_argument("--quick", action="store_true", help="only check that the benchmarks work")
    args = parser.parse_args()
    names = [name for asked in args.names or groups for name in groups.get(asked, [asked])]
    if unknown := [name for name in names if name not in tables]:
        parser.error(f"there is no table or group named {unknown[0]}; --help lists them")

    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(3) as pool:
        run_one = partial(
            run, options=Options(args.quick, args.data, Path(cache)), write=args.write
        )
        # A quick run's timings mean nothing, so its tables may compete for the cores.
        each = pool.map if args.quick else map
        worked = list(each(run_one, names, [tables[name] for name in names]))
    if failed := [name for name, ok in zip(names, worked, strict=True) if not ok]:
        sys.exit(f"\nThese tables failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
