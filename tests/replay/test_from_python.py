import numpy as np
import pandas as pd
import pytest

from replay.errors import ReplayError
from replay.evaluation import compare, evaluate
from scheduler import Policy


class LeastRead(Policy):
    """Round robin, by a count of its own. It needs an argument, so it cannot be named."""

    def __init__(self, locations):
        self.readings = np.zeros(locations)

    def learn(self, row, value, time):
        self.readings[row] += 1

    def scores(self, turn):
        return -self.readings


def frame_of(table):
    return pd.DataFrame(table.values, pd.to_datetime(table.times, unit="s"), table.locations)


def test_a_dataframe_gives_the_figures_of_its_table(walks):
    assert evaluate(frame_of(walks()), k=2) == evaluate(walks(), k=2)


def test_one_call_compares_policies_with_intervals(walks):
    table, mine = walks((5, 0.1, 0.1, 0.1, 0.1, 0.1), steps=200), LeastRead(6)
    found = compare(frame_of(table), ["evar-raptor", mine], k=2)

    errors = found.loc["rmse"]
    assert list(errors.index) == ["evar-raptor", "LeastRead", "sequential"]
    ours = errors.loc["evar-raptor"]
    assert ours["value"] == pytest.approx(evaluate(table, k=2, estimates=False)["rmse"])
    assert ours["low"] < ours["difference"] < ours["high"] < 0
    assert errors.loc["LeastRead", "difference"] == 0
    assert not mine.readings.any()
    assert found.attrs["verdict"][0].startswith("Worth it")


def test_nothing_to_score_on_is_an_error(walks):
    table = walks()
    table.values[30:] = np.nan
    with pytest.raises(ReplayError, match="no reading to score on"):
        evaluate(table)
