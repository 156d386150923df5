import json
import math
import shlex
from dataclasses import replace

import numpy as np
import pytest

from replay.comparing.comparison import Comparison
from replay.comparing.verdict import decide
from replay.evaluation import evaluate
from replay.playing.policies import by_name
from replay.playing.runner import Runner
from replay.playing.scenario import prepare
from replay.report.text import grids
from replay.scoring.bootstrap import Difference

UNEVEN = (5, 0.1, 0.1, 0.1, 0.1, 0.1)
# So strict an accuracy keeps paper-pig polling in turn.
NEVER_INFORMED = {"accuracy": 1e-9}


def compared(table, *policies, k=2, settings=None, **questions):
    runner = Runner(prepare([table], **settings or {}), by_name(policies or ["evar-raptor"]), k)
    return Comparison(runner, **questions)


def test_a_policy_that_wins_is_advised_with_its_saving_and_its_request(walks):
    table = replace(walks(UNEVEN, steps=240), unit="°C")
    comparison = compared(table, settings={"valid_range": [-900, None]})
    verdict, result = decide([comparison]), comparison.results["evar-raptor"]

    savings = result.savings
    assert 1 < savings.interval[0] <= savings.total <= savings.interval[1]
    assert savings.estimator * savings.schedule == pytest.approx(savings.total)
    assert verdict.round_robin_k == 2 * savings.total
    assert verdict.headline == (
        f"Worth it: 2 polls a minute do what about {2 * savings.total:.2g} do under "
        "round robin without estimates, "
        f"a saving of {1 - 1 / savings.total:.0%}."
    )
    assert verdict.advice.startswith("Use evar-raptor with k = 2")
    assert f"{result.score['estimate_rmse']:#.3g} °C" in verdict.advice
    body = json.loads(shlex.split(verdict.request)[-1])
    assert body == {
        "policy": "evar-raptor",
        "k": 2,
        "step_seconds": 60,
        "valid_range": [-900, None],
    }


def test_with_no_clear_saving_the_verdict_and_the_table_both_say_so(walks):
    comparison = compared(walks(steps=240), "paper-pig", settings=NEVER_INFORMED)
    verdict = decide([comparison])
    assert (verdict.worth_it, verdict.policy, verdict.request) == (False, "sequential", None)
    assert verdict.headline.startswith("Not worth it")
    assert verdict.findings[0] == "At k = 2, paper-pig is no clear gain over round robin."
    assert ["Poll savings", "none clear", "none clear"] in grids(comparison)[0].rows


def test_where_only_the_estimates_gain_round_robin_is_kept(walks):
    table = walks(steps=240)
    together = replace(table, values=table.values[:, :1] + table.values[:, 3:4] * np.arange(6) / 9)
    verdict = decide([compared(together, "paper-pig", settings=NEVER_INFORMED)])
    assert verdict.worth_it
    assert verdict.advice.startswith("Keep round robin")
    assert verdict.settings["policy"] == "sequential"


def test_a_policy_that_loses_is_said_to_lose(walks):
    verdict = decide([compared(walks([1] * 6, steps=240), "random", seeds=2)])
    assert verdict.policy == "sequential"
    assert "more error in the last values" in verdict.findings[0]


def test_estimates_that_lose_to_plain_last_values_win_nothing(walks):
    comparison = compared(walks(steps=240), "paper-pig", settings=NEVER_INFORMED)
    ours = comparison.results["paper-pig"]
    ours.versus["estimate_rmse"] = Difference(-0.5, (-0.6, -0.4), 0.5, (0.4, 0.6))
    worse = replace(ours.savings, error=Difference(0.1, (0.05, 0.15), 1.1, (1.05, 1.15)))
    comparison.results["paper-pig"] = replace(ours, savings=worse)
    verdict = decide([comparison])
    assert not verdict.worth_it
    assert "no clear gain" in verdict.findings[0]


@pytest.mark.parametrize(("error", "warned"), [(1.0, True), (1.5, False)])
@pytest.mark.slow
def test_a_win_that_random_shares_is_pointed_out(walks, error, warned):
    comparison = compared(walks(UNEVEN, steps=240), "evar-raptor", "random", seeds=1)
    ours, chance = (comparison.results[name].score.tallies for name in ("evar-raptor", "random"))
    chance["estimate_rmse"] = replace(
        ours["estimate_rmse"], scale=error * ours["estimate_rmse"].scale
    )
    assert any("at random" in sentence for sentence in decide([comparison]).findings) == warned


def test_a_short_replay_claims_nothing(walks):
    verdict = decide([compared(walks(UNEVEN, steps=30))])
    assert verdict.worth_it is None
    assert verdict.sentences == ["There are too few readings to judge by; replay more steps."]
    assert "few readings" in decide([compared(walks(steps=30), max_error=9)]).findings[-1]


def test_the_savings_lie_between_the_two_k_that_bracket_the_error(walks):
    table = walks(UNEVEN, steps=200)
    result = compared(table, k=1).results["evar-raptor"]
    fewer, more = (
        evaluate(table, "sequential", k, estimates=False)["rmse"]
        for k in (math.floor(result.savings.total), math.ceil(result.savings.total))
    )
    assert fewer > result.score["estimate_rmse"] > more


@pytest.mark.slow
def test_the_smallest_k_meets_the_limit_and_is_advised_and_tabled(restless):
    table = restless
    comparison = compared(table, k=1, max_error=0.6)
    for policy, found in comparison.smallest_k.items():
        k = found["estimates"]
        below, at = (evaluate(table, policy, each)["estimate_rmse"] for each in (k - 1, k))
        assert below > 0.6 >= at
    verdict = decide([comparison])
    assert verdict.settings["k"] == comparison.smallest_k["evar-raptor"]["estimates"]
    assert f"{verdict.k} polls a minute keep the error within 0.6" in verdict.headline
    assert comparison.sweep.keys() >= {verdict.k, verdict.k + 1}
    assert not any("luck" in sentence for sentence in verdict.findings)


@pytest.mark.slow
def test_a_larger_k_that_misses_the_target_is_warned_of(restless):
    comparison = compared(restless, k=1, max_error=0.6)
    k = decide([comparison]).k
    tallies = comparison.sweep[k + 1]["evar-raptor"].tallies
    tallies["estimate_rmse"] = replace(tallies["estimate_rmse"], scale=100.0)
    assert decide([comparison]).findings[0].startswith(f"Take care: k = {k + 1} misses the target")


def test_random_is_pooled_over_distinct_seeds(walks):
    result = compared(walks(), "random", settings={"seed": 5}).results["random"]
    errors = [score["rmse"] for score in result.seeds.values()]
    assert list(result.seeds) == [5, 6, 7]
    assert len(set(errors)) == 3
    assert min(errors) < result.score["rmse"] < max(errors)


def test_readings_outside_the_valid_range_are_not_truth(walks):
    table = walks()
    table.values[50:60, 3] = -999
    ranged = evaluate(table, "sequential", 2, estimates=False, valid_range=[-100, None])
    assert ranged["rmse"] < 5 < evaluate(table, "sequential", 2, estimates=False)["rmse"]


def test_with_a_threshold_better_alarms_decide_even_without_a_saving(walks):
    settings = NEVER_INFORMED | {"above": "p80"}
    comparison = compared(walks(steps=240), "paper-pig", settings=settings)
    ours = comparison.results["paper-pig"]
    assert decide([comparison]).policy == "sequential"

    alarms = ours.score.tallies["alarm_error"]
    ours.score.tallies["alarm_error"] = replace(alarms, sums=alarms.sums / 10)
    ours.versus["alarm_error"] = Difference(-0.5, (-0.6, -0.4), 0.1, (0.05, 0.2))
    verdict = decide([comparison])
    assert (verdict.worth_it, verdict.policy) == (True, "paper-pig")
    assert "90% less error in the alarms" in verdict.findings[0]


def test_alarms_that_do_not_differ_leave_the_choice_to_the_estimates(walks):
    comparison = compared(walks(UNEVEN, steps=240), settings={"above": 1e6})
    assert decide([comparison]).policy == "evar-raptor"
    alike = Difference(0.0, (-0.1, 0.1), 1.0, (0.8, 1.2))
    comparison.results["evar-raptor"].versus["alarm_error"] = alike
    assert decide([comparison]).policy == "evar-raptor"
