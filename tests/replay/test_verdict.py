import math
from dataclasses import replace

import pytest

from replay.bootstrap import Difference
from replay.evaluation import evaluate
from replay.runner import Runner
from replay.study import conduct
from replay.verdict import Outcome, outcome, verdict

UNEVEN = (5, 0.1, 0.1, 0.1, 0.1, 0.1)


def study_of(table, policy="evar-raptor", k=2, settings=None, **questions):
    return conduct(Runner(table, settings), k, [policy], **questions)


def test_a_policy_that_finds_the_restless_location_is_said_to_win(walks):
    study = study_of(walks(UNEVEN, steps=400))
    assert verdict(study)[0].startswith("evar-raptor beats round robin")
    savings = study.results[0].savings
    assert 1 < savings.interval[0] <= savings.total <= savings.interval[1]
    assert savings.estimator * savings.schedule == pytest.approx(savings.total)


def test_a_policy_that_polls_as_round_robin_does_is_said_to_be_no_better(walks):
    # So strict an accuracy keeps it in its sequential phase.
    study = study_of(walks(steps=400), "paper-pig", settings={"accuracy": 1e-9})
    assert verdict(study)[0].startswith("Round robin is just as good as paper-pig")


def test_a_policy_that_loses_is_said_to_lose(walks):
    study = study_of(walks([1] * 6, steps=400), "random", seeds=2)
    assert verdict(study)[0].startswith("Round robin beats random")


def test_estimates_that_lose_to_plain_last_values_win_nothing(walks):
    study = study_of(walks(steps=400), "paper-pig", settings={"accuracy": 1e-9})
    ours = study.results[0]
    last = ours.score.tallies["rmse"]
    ours.score.tallies["estimate_rmse"] = replace(last, scale=1.1 * last.scale)
    ours.versus["estimate_rmse"] = Difference(-0.5, (-0.6, -0.4), 0.5, (0.4, 0.6))
    assert verdict(study)[0].startswith("Round robin is just as good")


@pytest.mark.parametrize(("error", "warned"), [(1.0, True), (1.5, False)])
def test_a_win_that_random_shares_is_pointed_out(walks, error, warned):
    study = conduct(Runner(walks(UNEVEN, steps=400)), 2, ["evar-raptor", "random"], seeds=1)
    ours, chance = (result.score.tallies for result in study.results)
    chance["estimate_rmse"] = replace(
        ours["estimate_rmse"], scale=error * ours["estimate_rmse"].scale
    )
    assert any("at random" in sentence for sentence in verdict(study)) == warned


def test_a_short_replay_claims_nothing(walks):
    sentences = verdict(study_of(walks(UNEVEN, steps=30)))
    assert "too few readings" in sentences[0]
    assert not any("the polls" in sentence for sentence in sentences)


@pytest.mark.parametrize(
    ("ratio", "interval", "expected"),
    [
        (0.9, (-0.15, -0.05), Outcome.BETTER),
        (1.1, (0.05, 0.15), Outcome.WORSE),
        (0.9, (-0.25, 0.05), Outcome.SAME),
        (0.995, (-0.006, -0.004), Outcome.SAME),
        (0.5, (math.nan, math.nan), Outcome.UNKNOWN),
    ],
)
def test_a_difference_must_be_both_clear_and_worth_having(ratio, interval, expected):
    assert outcome(Difference(ratio - 1, interval, ratio, interval)) is expected


def test_the_savings_lie_between_the_two_k_that_bracket_the_error(walks):
    table = walks(UNEVEN, steps=200)
    result = study_of(table, k=1).results[0]
    fewer, more = (
        evaluate(table, "sequential", k, estimates=False)["rmse"]
        for k in (math.floor(result.savings.total), math.ceil(result.savings.total))
    )
    assert fewer > result.score["estimate_rmse"] > more


def test_the_smallest_k_meets_the_limit_and_the_one_below_does_not(walks):
    table = walks()
    study = study_of(table, max_error=0.6)
    for result in study.with_round_robin:
        k = result.smallest_k.estimates
        below, at = (evaluate(table, result.policy, each)["estimate_rmse"] for each in (k - 1, k))
        assert below > 0.6 >= at
    assert any(sentence.startswith("The smallest k") for sentence in verdict(study))


def test_random_is_pooled_over_distinct_seeds(walks):
    result = study_of(walks(), "random", settings={"seed": 5}).results[0]
    errors = [score["rmse"] for score in result.seeds.values()]
    assert list(result.seeds) == [5, 6, 7]
    assert len(set(errors)) == 3
    assert min(errors) < result.score["rmse"] < max(errors)


def test_readings_outside_the_valid_range_are_not_truth(walks):
    table = walks()
    table.values[50:60, 3] = -999
    ranged = study_of(table, "sequential", settings={"valid_range": [-100, None]})
    assert (
        ranged.results[0].score["rmse"] < 5 < study_of(table, "sequential").results[0].score["rmse"]
    )
