"""The real datasets, and the replays of them that several tables share."""

import os
import pickle
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from benchmarks.harness import BenchmarkError, Options
from replay.datasets import load
from replay.evaluation import replay
from replay.scoring import Run, score
from replay.tables import Table

STEPS, QUICK_STEPS = 3000, 100

# The results page explains the marks: * is a stand-in, and † a third party's excerpt.
FILES = {
    "Ireland wind": "ireland_wind.csv",
    r"Thurston rain\*": "thurston_wa_rain.csv",
    r"ERA5\*": "era5_uk_t2m.csv",
    "Intel lab†": "intel_lab_temperature_preprocessed.csv",
    "Beijing PM2.5": "beijing_pm25.csv",
    "Danube flow": "danube_discharge.csv",
    "Swiss groundwater": "swiss_groundwater.csv",
    "Auckland pedestrians": "auckland_pedestrians.csv",
}
"""The eight main datasets. The first four are the paper's, or stand in for them."""


@dataclass(frozen=True)
class Dataset:
    table: Table
    options: Options

    def rows(self, start: int = 0, steps: int = STEPS) -> "Dataset":
        """So many steps from row `start`, or only a few in a quick run."""
        rows = slice(start, start + (min(steps, QUICK_STEPS) if self.options.quick else steps))
        times, values = self.table.times[rows], self.table.values[rows]
        return replace(self, table=replace(self.table, times=times, values=values))

    def run(self, policy: str = "evar-field", **arguments: Any) -> Run:
        """Replay with these arguments of `replay`, unless another table has already done so."""
        table = self.table
        key = table.name, table.times[0], len(table.times), policy, sorted(arguments.items())
        saved = self.options.cache / sha256(repr(key).encode()).hexdigest()
        if not saved.exists():
            # Renaming is atomic, so no other process can read half a file.
            unfinished = saved.with_suffix(f".{os.getpid()}")
            unfinished.write_bytes(pickle.dumps(replay(table, policy, **arguments)))
            unfinished.rename(saved)
        return pickle.loads(saved.read_bytes())

    def figure(self, run: Run, name: str) -> float:
        return score(self.table.values, run)[name]

    def error(self, run: Run, name: str = "estimate_rmse") -> float:
        """One of the run's errors, as a share of the error of round robin's last values."""
        return self.figure(run, name) / self.figure(self.run("sequential", estimates=False), "rmse")


def path_of(file: str, options: Options) -> Path:
    if not (path := options.data / file).exists():
        raise BenchmarkError(f"{path} is missing; name the real datasets' folder with --data")
    return path


@cache
def main_datasets(options: Options) -> list[Dataset]:
    """The eight datasets at full length. A quick run gets only the first."""
    names = list(FILES)[: 1 if options.quick else None]
    tables = [replace(load(path_of(FILES[name], options)), name=name) for name in names]
    return [Dataset(table, options) for table in tables]


def first_rows(options: Options, steps: int = STEPS) -> list[Dataset]:
    return [dataset.rows(0, steps) for dataset in main_datasets(options)]
