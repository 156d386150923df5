"""The headline figures, on the two real tables that are quickest to replay."""

import pytest

from replay.datasets import load
from replay.evaluation import evaluate


@pytest.mark.parametrize(
    ("file", "k", "share"), [("era5_uk_t2m.csv", 6, 0.56), ("thurston_wa_rain.csv", 2, 0.48)]
)
def test_the_error_of_round_robin_is_about_halved(shared_data, file, k, share):
    table = load(shared_data / file)
    ours = evaluate(table, "evar-field", k)
    assert ours["estimate_rmse"] < share * evaluate(table, "sequential", k, estimates=False)["rmse"]
    assert 0.85 < ours["coverage"] < 0.95
