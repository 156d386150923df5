"""How long data files take to read, beside a bare pandas read that checks nothing."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Options, benchmark
from benchmarks.speed.clocks import cpu_seconds
from replay.datasets import load


@benchmark
def files(options: Options):
    yield "CSV file", "rows", "CPU, s", "× `pandas.read_csv`"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "readings.csv"
        _wide(10, 2).to_csv(path, index=False)
        load(path)  # The first call pays for imports, so it is not timed.
        for title, frame, dialect in _layouts(500 if options.quick else 1_000_000):
            frame.to_csv(path, index=False, **dialect)
            ours = cpu_seconds(partial(load, path))
            bare = cpu_seconds(partial(pd.read_csv, path, **dialect))
            yield title, f"{len(frame):,}", f"{ours:.1f}", f"{ours / bare:.1f}"


def _wide(rows: int, columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(20, 3, (rows, columns)).round(2)
    times = np.datetime64("2020-01-01T00:00:00") + 60 * np.arange(rows)
    frame = pd.DataFrame(values, index=times.astype(str)).add_prefix("s")
    return frame.reset_index(names="time")


def _layouts(rows: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, str]]]:
    """Each file's title, its cells, and the arguments with which pandas writes and reads it."""
    long = _wide(rows // 50, 50).melt("time", var_name="sensor").sort_values("time")
    yield "long, 50 locations", long, {}
    european = _wide(rows, 4)
    iso = european["time"].str
    european["time"] = iso[8:10] + "." + iso[5:7] + "." + iso[:4] + " " + iso[11:]
    yield "wide, 4 locations, day first, decimal commas", european, {"sep": ";", "decimal": ","}
    yield "wide, 1,000 locations", _wide(rows // 100, 1000), {}
