"""evar-raptor against round robin on real data."""

import dataclasses
import statistics

import numpy as np
import pytest

from replay.datasets import load
from replay.evaluation import evaluate

TABLES = {
    "ireland_wind": 2,
    "intel_lab_temperature_preprocessed": 6,
    "era5_uk_t2m": 6,
    "thurston_wa_rain": 2,
    "beijing_pm25": 2,
}


def error_ratio(table, k, start):
    rows = slice(start, start + 3000)
    part = dataclasses.replace(table, times=table.times[rows], values=table.values[rows])
    ours, theirs = (
        evaluate(part, policy, k, estimates=False)["rmse"]
        for policy in ("evar-raptor", "sequential")
    )
    return ours / theirs


@pytest.mark.slow
def test_last_values_are_closer_than_round_robins(shared_data):
    ratios = {}
    for name, k in TABLES.items():
        table = load(str(shared_data / f"{name}.csv"))
        starts = np.linspace(0, max(len(table.times) - 3000, 40), 3).astype(int)
        ratios[name] = statistics.mean(error_ratio(table, k, start) for start in starts)
    assert max(ratios.values()) <= 1.02, ratios
    assert statistics.geometric_mean(ratios.values()) <= 0.92, ratios
