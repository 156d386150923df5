import math

import numpy as np
import pytest

from replay.networks.transport import Intervals
from replay.scoring import AlarmThresholds, Run, calibration, capture, pooled, score
from replay.scoring.alarms import count_spells

nan = math.nan
# Four steps, so the first is not scored.
TRUTH = np.array([[1.0, 10.0], [2.0, 14.0], [5.0, nan], [5.0, 20.0]])
POLLED = np.array([[0, 1], [1, 0], [0, 1], [1, 0]], dtype=bool)


def test_last_values_are_scored_on_present_truth_after_the_first_quarter():
    # The errors: 0 and 4; 3 and none, as that poll got no answer; 0 and 10.
    assert score(TRUTH, Run(POLLED, None))["rmse"] == pytest.approx(math.sqrt(125 / 5))


def test_shares_and_the_longest_wait():
    figures = score(TRUTH, Run(POLLED, None)).figures
    assert figures["peak_recall"] == 0
    assert figures["trough_recall"] == 1
    assert figures["unanswered_share"] == pytest.approx(1 / 3)
    # At first the unread location stands at the other's value.
    assert figures["change_capture"] == pytest.approx((64 / 64 + 0 / 9 + 9 / 100) / 3)
    assert figures["max_age_steps"] == 1
    assert "estimate_rmse" not in figures


def test_estimates_and_their_coverage_of_unpolled_truths():
    estimate = np.array([[0.0, 0.0], [2.0, 13.0], [3.0, 99.0], [5.0, 17.0]])
    figures = score(TRUTH, Run(POLLED, Intervals(estimate, estimate - 2, estimate + 2)))
    assert figures["estimate_rmse"] == pytest.approx(math.sqrt((1 + 4 + 9) / 5))
    assert figures["coverage"] == pytest.approx(2 / 3)


def test_withholding_an_estimate_earns_nothing():
    unknown = np.full(TRUTH.shape, nan)
    figures = score(TRUTH, Run(POLLED, Intervals(unknown, unknown, unknown)))
    assert figures["estimate_rmse"] == figures["rmse"]
    assert figures["coverage"] == 0


def test_never_polling_a_location_does_not_hide_its_error():
    truth = np.tile([1.0, 3.0, 12.0], (8, 1))
    figures = score(truth, Run(np.tile([True, True, False], (8, 1)), None))
    assert figures["rmse"] == pytest.approx(math.sqrt(100 / 3))
    assert figures["max_age_steps"] == 8


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_units_change_errors_in_proportion_and_nothing_else(factor):
    plain, scaled = (score(TRUTH * each, Run(POLLED, None)) for each in (1, factor))
    assert scaled["rmse"] / factor == pytest.approx(plain["rmse"])
    assert scaled["change_capture"] == pytest.approx(plain["change_capture"])


def test_a_wild_reading_that_is_not_scored_changes_no_error():
    wild = TRUTH.copy()
    wild[0, 0] = 1e300
    assert score(wild, Run(POLLED, None))["rmse"] == score(TRUTH, Run(POLLED, None))["rmse"]


def test_nothing_to_score_is_not_a_perfect_score():
    truth = np.vstack([TRUTH[:1], np.full((3, 2), nan)])
    assert math.isnan(score(truth, Run(POLLED, None))["rmse"])


def test_pooling_averages_squared_errors():
    one, other = (score(TRUTH, Run(polled, None)) for polled in (POLLED, ~POLLED))
    expected = math.sqrt((one["rmse"] ** 2 + other["rmse"] ** 2) / 2)
    assert one["rmse"] != other["rmse"]
    assert pooled([one, other])["rmse"] == pytest.approx(expected)


def test_capture_skips_steps_with_nothing_to_gain():
    worth = np.array([[1.0, 3.0, 4.0], [0.0, 0.0, 0.0], [-1.0, -2.0, -3.0]])
    assert capture(worth, np.tile([True, True, False], (3, 1)), k=2).value == pytest.approx(4 / 7)


@pytest.mark.parametrize("seed", range(20))
def test_leaving_a_location_unread_never_beats_reading_it_at_any_steps(seed):
    rng = np.random.default_rng(seed)
    # Locations that move together, so that the others' mean would be a good guess.
    truth = rng.normal(size=(40, 1)).cumsum(axis=0) + rng.normal(0, 0.1, (40, 4))
    truth[rng.random(truth.shape) < 0.2] = nan
    reading = rng.random(truth.shape) < 0.2
    reading[:, :3] = True
    ignoring = reading & [True, True, True, False]
    unknown = Intervals(*np.full((3, *truth.shape), nan))
    limits = AlarmThresholds(np.full(4, nan), np.nanmedian(truth, axis=0))
    ignored, read = (
        score(truth, Run(polled, unknown, unknown), thresholds=limits)
        for polled in (ignoring, reading)
    )
    for figure in ("rmse", "estimate_rmse", "series_rmse", "alarm_error", "missed_alarms"):
        assert ignored[figure] >= read[figure]


def test_the_changes_at_an_ignored_location_count_as_missed():
    truth = np.arange(8.0)[:, None] * [1, 10]
    assert score(truth, Run(np.tile([True, False], (8, 1)), None))["change_capture"] < 0.01


def test_a_polled_reading_is_known_even_if_the_network_disbelieves_it():
    limits = AlarmThresholds(below=np.full(2, nan), above=np.array([4.0, 15.0]))
    disbelief = Intervals(*np.zeros((3, *TRUTH.shape)))
    figures = score(TRUTH, Run(np.ones_like(POLLED), disbelief, disbelief), thresholds=limits)
    assert figures["estimate_rmse"] == figures["series_rmse"] == figures["missed_alarms"] == 0
    assert figures["spells_caught"] == figures["spells"] == 2


def spells_of(readings, guesses):
    """Caught, missed and false, where "+" is too high, "-" too low and " " no reading."""
    levels = {"+": 9.0, "-": -9.0, ".": 0.0, " ": nan}
    real, guessed = (
        np.array([[levels[letter] for letter in row] for row in each.split("|")]).T
        for each in (readings, guesses)
    )
    return tuple(each.sum() for each in count_spells(real, guessed, AlarmThresholds(-5, 5)))


@pytest.mark.parametrize(
    ("readings", "guesses", "expected"),
    [
        ("+++..", "..+++", (1, 0, 0)),
        ("++...", "...++", (0, 1, 1)),
        ("....+", "++...", (0, 1, 0)),
        ("+ +..", ".+...", (0, 1, 0)),
        ("++--.", "++++.", (1, 1, 0)),
        (".++..", ".--..", (0, 1, 1)),
        (".. ..", "..+..", (0, 0, 0)),
        ("..+|+..", "..+|...", (1, 1, 0)),
        ("   ", "+++", (0, 0, 0)),
    ],
)
def test_spells_are_runs_of_one_locations_readings_on_one_side(readings, guesses, expected):
    assert spells_of(readings, guesses) == expected


def test_an_angles_errors_and_intervals_go_round_the_circle():
    truth = np.tile([[359.0], [1.0]], (4, 1))
    estimates = Intervals(*(np.full(truth.shape, each) for each in (0.0, 350.0, 10.0)))
    run = Run(np.arange(8)[:, None] == 0, estimates, estimates)
    figures = score(truth, run, kind="angle")
    assert figures["rmse"] == pytest.approx(math.sqrt(2))
    assert figures["estimate_rmse"] == figures["series_rmse"] == figures["coverage"] == 1
    assert math.isnan(figures["peak_recall"])


def test_missed_and_false_alarms():
    # Crossings: 5 and 5 above 4; 20 above 15. Alarms: one 5, and 16 where the truth was 14.
    limits = AlarmThresholds(below=np.full(2, nan), above=np.array([4.0, 15.0]))
    estimate = np.array([[0.0, 0.0], [2.0, 16.0], [3.0, 99.0], [5.0, 12.0]])
    figures = score(TRUTH, Run(POLLED, Intervals(*[estimate] * 3)), thresholds=limits)
    assert (figures["missed_alarms"], figures["false_alarms"]) == pytest.approx((2 / 3, 1 / 2))
    assert figures["alarm_error"] == pytest.approx(1 - 2 * 1 / (2 + 3))
    assert figures["last_value_alarm_error"] == pytest.approx(1 - 2 * 1 / (1 + 3))


def test_calibration_groups_the_unpolled_readings_by_their_stated_chance():
    limits = AlarmThresholds(below=np.full(2, nan), above=np.array([4.0, 15.0]))
    chance = np.array([[nan, nan], [0.5, 0.21], [1.0, 0.5], [0.5, 0.25]])
    assert calibration(TRUTH, Run(POLLED, None, chance=chance), limits) == [
        {"stated": pytest.approx(0.23), "observed": 0.5, "readings": 2},
        {"stated": 1.0, "observed": 1.0, "readings": 1},
    ]


@pytest.mark.parametrize(("asked_at", "error"), [(29, 0.0), (0, 9.0)])
def test_a_location_that_just_gave_no_answer_is_not_being_ignored(asked_at, error):
    truth = np.tile([[0.0], [9.0]], (20, 2))
    truth[:30, 0] = truth[:30, 1] = nan
    polled = np.tile([True, False], (40, 1))
    polled[asked_at] = [False, True]
    # Only the second location errs, and on its first reading it has had no other.
    assert score(truth, Run(polled, None))["rmse"] == pytest.approx(error * math.sqrt(9 / 20))
