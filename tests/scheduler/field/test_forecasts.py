"""Forecasts carry on what lasts, and not what is only sudden."""

import numpy as np
import pandas as pd
import pytest

from scheduler.field import tuning
from tests.scheduler.field.feeding import START, load, wander

HOUR, DAY = 3600, 86_400


def forecast(seen, step):
    """For the twelve steps after the last row."""
    first = START + step * len(seen)
    return load(seen, step=step).series(first, first + 11 * step).estimate


def test_wells_that_jump_after_a_storm_are_not_forecast_to_go_on_rising(shared_data):
    wells = pd.read_csv(shared_data / "swiss_groundwater.csv", index_col=0)
    wells = wells.iloc[:1500, -12:].ffill().bfill().to_numpy()
    storm = np.diff(wells, axis=0).sum(axis=1).argmax() + 1
    highest_to_come = wells[storm : storm + 13].max(axis=0)
    jump = (wells[storm] - wells[storm - 1]).max()
    assert (forecast(wells[: storm + 1], DAY).max(axis=0) - highest_to_come).max() < jump


def test_following_a_larger_daily_swing_improves_the_next_forecast(monkeypatch):
    hours = np.arange(24 * 20 + 13)[:, None]
    swing = np.where(hours < 24 * 19 - 6, 3, 6) * np.cos(2 * np.pi * hours / 24)
    truth = swing + wander(len(hours), 1, 50) + 0.1 * wander(len(hours), 8, 5, 1)
    following = np.abs(forecast(truth[:-12], HOUR) - truth[-12:]).mean()
    monkeypatch.setattr(tuning, "LASTING_GROWTH", 0)
    assert following < np.abs(forecast(truth[:-12], HOUR) - truth[-12:]).mean()


def test_a_forecasts_interval_outgrows_a_calm_and_outlives_no_storm():
    def width(last_days):
        seen = wander(300, 6, 0.5)
        seen[-12:] *= last_days
        first = START + DAY * len(seen)
        return load(seen, step=DAY).series(first, first + 11 * DAY).sd.mean(axis=1)

    calm, stormy = width(0.3), width(2.5)
    assert stormy[0] > 1.5 * calm[0]
    assert stormy[-1] < 1.3 * calm[-1]


def test_the_seasons_are_forecast_in_the_second_year():
    days = np.arange(620)[:, None]
    truth = 3 * np.cos(2 * np.pi * days / 365.25) + wander(len(days), 6, 1)
    found = load(truth[:550], step=DAY).series(START + 619 * DAY, START + 619 * DAY + 110 * DAY)
    assert found.estimate[-1] == pytest.approx([3] * 6, abs=0.7)
