import json
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from replay.cli import main
from replay.tables import Table

START = 1_700_000_000.0


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} in JSON"))


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs `raptor-replay` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAPTOR_API_KEY", raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["raptor-replay", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Finished(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def walks():
    """Makes a table of random walks, one for each size of stride."""

    def make(strides=(3, 1, 1, 0.1, 0.1, 0.1), steps=120, missing=0.0, start=START, names=None):
        rng = np.random.default_rng(7)
        values = 20 + rng.normal(0, strides, (steps, len(strides))).cumsum(axis=0)
        values[rng.random(values.shape) < missing] = np.nan
        names = names or [f"probe {number}" for number in range(len(strides))]
        return Table("walks", names, start + 60.0 * np.arange(steps), values.round(3), 60.0)

    return make


@pytest.fixture
def as_csv(tmp_path):
    def write(table, name="readings.csv"):
        import pandas as pd

        times = pd.to_datetime(table.times, unit="s", utc=True).rename("time")
        pd.DataFrame(table.values, times, table.locations).to_csv(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def restless(walks):
    """Six locations, of which only the first moves much: polling it alone is nearly enough."""
    table = walks([0.1] * 6)
    table.values[:, 0] = np.random.default_rng(1).normal(20, 5, len(table.times)).round(3)
    return table


@pytest.fixture
def two_quantities(walks):
    """The first location's temp moves most, and the last one's damp, which one location lacks."""
    temp = replace(walks(), quantity="temp")
    damp = replace(temp, quantity="damp", values=(temp.values[:, ::-1] / 100).round(5))
    damp.values[:, 2] = np.nan
    return {"temp": temp, "damp": damp}


@pytest.fixture
def long_csv(two_quantities, tmp_path):
    temp, damp = two_quantities.values()
    rows = [
        f"{at:.0f},{name},{temp.values[step, column]},{damp.values[step, column]}"
        for step, at in enumerate(temp.times)
        for column, name in enumerate(temp.locations)
    ]
    (tmp_path / "long.csv").write_text("\n".join(["time,location,temp,damp", *rows]))
    return tmp_path / "long.csv"
