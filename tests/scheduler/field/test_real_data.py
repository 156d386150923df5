"""Real records, whose figures must not slip."""

import numpy as np
import pandas as pd
import pytest

from replay.datasets import load
from replay.evaluation import evaluate
from tests.scheduler.field import feeding


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "history", "present", "past"),
    [("era5_uk_t2m", False, 0.53, 0.38), ("danube_discharge", True, 0.3, 0.27)],
)
def test_estimates_beat_round_robin(shared_data, name, history, present, past):
    table = load(shared_data / f"{name}.csv").head(1200)
    usual = evaluate(table, "sequential", estimates=False)["rmse"]
    figures = evaluate(table, "evar-field", history=history)
    assert figures["estimate_rmse"] < present * usual
    assert figures["series_rmse"] < past * usual
    assert 0.85 < figures["coverage"] < 0.95
    assert 0.85 < figures["series_coverage"] < 0.96


@pytest.mark.slow
def test_intervals_hold_where_round_robin_reads_each_hour_on_one_weekday_only(shared_data):
    counts = pd.read_csv(shared_data / "auckland_pedestrians.csv", index_col=0).to_numpy()[:3000]
    seen = feeding.in_turn(counts, k=3)  # each of 21 locations every 7 hours
    found = feeding.load(seen, step=3600).series(feeding.START, feeding.START + 3600 * 2999)
    inside = (found.low <= counts) & (counts <= found.high)
    assert 0.84 < inside[np.isnan(seen) & ~np.isnan(counts)].mean() < 0.96


def test_a_young_model_is_no_worse_than_the_last_values():
    """Two days are too few to learn the daily pattern, whose size differs between locations."""
    figures = evaluate(load("simulated").head(300), "sequential")
    assert figures["estimate_rmse"] < figures["rmse"]
