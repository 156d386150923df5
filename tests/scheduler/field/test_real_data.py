"""Real records, whose figures must not slip."""

import pytest

from replay.datasets import load
from replay.evaluation import evaluate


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
