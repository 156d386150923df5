"""Times `load` on made-up files, against a bare pandas read that checks nothing.

python -m benchmarks.reading_speed [--quick]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from replay.datasets import load


def files(rows: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each kind of file: its title, its cells, and how pandas spells them."""
    rng = np.random.default_rng(0)

    def minutes(count: int) -> np.ndarray:
        return np.datetime64("2020-01-01T00:00:00") + 60 * np.arange(count)

    def wide(count: int, columns: int) -> pd.DataFrame:
        values = rng.normal(20, 3, (count, columns)).round(2)
        frame = pd.DataFrame(values).add_prefix("s")
        return pd.concat([pd.Series(minutes(count).astype(str), name="time"), frame], axis=1)

    def long(count: int) -> pd.DataFrame:
        return wide(count // 50, 50).melt("time", var_name="sensor").sort_values("time")

    yield "long, 50 locations", long(rows // 10), {}
    yield "long, 50 locations", long(rows), {}
    yield "wide, 12 locations", wide(rows, 12), {}
    european = wide(rows, 4)
    iso = european["time"].str
    european["time"] = iso[8:10] + "." + iso[5:7] + "." + iso[:4] + " " + iso[11:]
    yield "wide, 4 locations, day first, decimal commas", european, {"sep": ";", "decimal": ","}
    yield "wide, 1,000 locations", wide(rows // 100, 1000), {}


def cpu_seconds(job: Callable[..., object], *args: object, **kwargs: object) -> float:
    start = time.process_time()
    job(*args, **kwargs)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    rows = 20_000 if parser.parse_args().quick else 1_000_000
    print("| file | rows | CPU seconds | times `pandas.read_csv` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "readings.csv"
        for number, (title, frame, spelling) in enumerate(files(rows)):
            frame.to_csv(path, index=False, **spelling)
            if number == 0:
                load(path)  # pays for the imports
            ours = cpu_seconds(load, path)
            bare = cpu_seconds(pd.read_csv, path, **spelling)
            print(f"| {title} | {len(frame):,} | {ours:.1f} | {ours / bare:.1f} |", flush=True)


if __name__ == "__main__":
    main()
