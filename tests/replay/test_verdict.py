import json
import math
import shlex
from dataclasses import replace

import numpy as np
import pytest

from replay.comparing.study import study
from replay.comparing.verdict import decide
from replay.evaluation import evaluate
from replay.playing.policies import by_name
from replay.playing.scenario import prepare
from replay.report.text import text_tables

UNEVEN = (5, 0.1, 0.1, 0.1, 0.1, 0.1)
# So strict an accuracy keeps paper-pig polling in turn.
NEVER_INFORMED = {"accuracy": 1e-9}


def compared(table, *policies, k=2, settings=None, **questions):
    scenario = prepare([table], **settings or {})
    return study(scenario, by_name(policies or ["evar-raptor"]), k, **questions)


def edited(results, policy, figure, k=None, **cells):
    """The results with one row of the frame changed."""
    frame = results.frame.copy()
    row = (frame.policy == policy) & (frame.figure == figure) & (frame.k == (k or results.k))
    assert row.any()
    frame.loc[row, list(cells)] = list(cells.values())
    return replace(results, frame=frame)


@pytest.fixture
def gusts(walks):
    """Six locations that rise and fall together, too quickly for their last values."""
    rng = np.random.default_rng(0)
    return replace(walks(steps=240), values=rng.normal(20, 5, (240, 1)) + rng.random((240, 6)))


def test_a_policy_that_wins_is_advised_with_its_saving_and_its_request(walks):
    table = replace(walks(UNEVEN, steps=240), unit="°C")
    results = compared(table, settings={"valid_range": [-900, None]})
    verdict = decide(results)

    total, low, high, estimator, schedule = (
        results.value("evar-raptor", f"poll_savings{end}")
        for end in ("", "_low", "_high", "_from_estimator", "_from_schedule")
    )
    assert 1 < low <= total <= high
    assert estimator * schedule == pytest.approx(total)
    assert verdict.round_robin_k == pytest.approx(2 * total)
    assert verdict.headline == (
        f"Worth it: 2 polls a minute do what about {2 * total:.2g} do under "
        f"round robin without estimates, a saving of {1 - 1 / total:.0%}."
    )
    assert verdict.advice.startswith("Use evar-raptor with k = 2")
    assert f"{results.value('evar-raptor', 'estimate_rmse'):#.3g} °C" in verdict.advice
    body = json.loads(shlex.split(verdict.request)[-1])
    assert body == {
        "policy": "evar-raptor",
        "k": 2,
        "step_seconds": 60,
        "valid_range": [-900, None],
    }


def test_with_no_clear_saving_the_verdict_and_the_table_both_say_so(walks):
    results = compared(walks(steps=240), "paper-pig", settings=NEVER_INFORMED)
    verdict = decide(results)
    assert (verdict.worth_it, verdict.policy, verdict.request) == (False, "sequential", None)
    assert verdict.headline.startswith("Not worth it")
    assert verdict.findings[0] == "At k = 2, paper-pig is no clear gain over round robin."
    assert ["Poll savings", "none clear", "none clear"] in text_tables(results)[0].rows


def test_where_only_the_estimates_gain_round_robin_is_kept(walks):
    table = walks(steps=240)
    together = replace(table, values=table.values[:, :1] + table.values[:, 3:4] * np.arange(6) / 9)
    verdict = decide(compared(together, "paper-pig", settings=NEVER_INFORMED))
    assert verdict.worth_it
    assert verdict.advice.startswith("Keep round robin")
    assert verdict.settings["policy"] == "sequential"


def test_a_policy_that_loses_is_said_to_lose(walks):
    verdict = decide(compared(walks([1] * 6, steps=240), "random", seeds=2))
    assert verdict.policy == "sequential"
    assert "more error in the last values" in verdict.findings[0]


def test_estimates_that_lose_to_plain_last_values_win_nothing(walks):
    results = compared(walks(steps=240), "paper-pig", settings=NEVER_INFORMED)
    worse = {"value": 1.1 * results.value("sequential", "rmse"), "versus_last_values": "worse"}
    results = edited(results, "paper-pig", "estimate_rmse", ratio=0.5, outcome="better", **worse)
    verdict = decide(results)
    assert not verdict.worth_it
    assert "no clear gain" in verdict.findings[0]


@pytest.mark.slow
def test_a_win_is_pointed_out_only_if_random_shares_it(walks):
    results = compared(walks(UNEVEN, steps=240), "evar-raptor", "random", seeds=1)
    assert not any("at random" in sentence for sentence in decide(results).findings)
    shared = edited(results, "evar-raptor", "estimate_rmse", versus_random="same")
    assert any("at random" in sentence for sentence in decide(shared).findings)


def test_a_short_replay_claims_nothing_and_says_how_many_steps_would_do(walks):
    def verdict(steps, **questions):
        return decide(compared(walks(UNEVEN, steps=steps), **questions))

    assert verdict(30).worth_it is None
    assert verdict(30).sentences == [
        "There are too few steps to judge by: k = 2 needs about 86, and this replay has 30.",
        "Replay more steps.",
    ]
    assert verdict(86).worth_it is not None
    assert "few readings" in verdict(30, max_error=9).findings[-1]


def test_the_savings_lie_between_the_two_k_that_bracket_the_error(walks):
    table = walks(UNEVEN, steps=200)
    results = compared(table, k=1)
    savings = results.value("evar-raptor", "poll_savings")
    fewer, more = (
        evaluate(table, "sequential", k, estimates=False)["rmse"]
        for k in (math.floor(savings), math.ceil(savings))
    )
    assert fewer > results.value("evar-raptor", "estimate_rmse") > more


@pytest.mark.slow
def test_the_smallest_k_meets_the_limit_and_is_advised_and_tabled(restless):
    results = compared(restless, k=1, max_error=0.6)
    smallest = {name: int(results.value(name, "smallest_k_estimates")) for name in results.policies}
    for policy, k in smallest.items():
        below, at = (evaluate(restless, policy, each)["estimate_rmse"] for each in (k - 1, k))
        assert below > 0.6 >= at
    verdict, k = decide(results), results.k
    assert verdict.settings["k"] == k == smallest["evar-raptor"]
    assert f"{k} polls a minute keep the error within 0.6" in verdict.headline
    assert {k, k + 1} <= set(results.sweep)
    assert not any("luck" in sentence for sentence in verdict.findings)

    unlucky = edited(results, "evar-raptor", "estimate_rmse", k + 1, value=100.0)
    assert decide(unlucky).findings[0].startswith(f"Take care: k = {k + 1} misses the target")


def test_random_is_pooled_over_distinct_seeds(walks):
    results = compared(walks(), "random", settings={"seed": 5})
    assert results.seeds("random") == [5, 6, 7]
    errors = [results.figures("random", seed=seed)["rmse"].value for seed in (5, 6, 7)]
    assert len(set(errors)) == 3
    assert min(errors) < results.value("random", "rmse") < max(errors)


def test_readings_outside_the_valid_range_are_not_truth(walks):
    table = walks()
    table.values[50:60, 3] = -999
    ranged = evaluate(table, "sequential", 2, estimates=False, valid_range=[-100, None])
    assert ranged["rmse"] < 5 < evaluate(table, "sequential", 2, estimates=False)["rmse"]


def test_with_a_threshold_the_alarms_decide_whatever_the_saving(gusts):
    results = compared(gusts, "paper-pig", settings=NEVER_INFORMED | {"above": 25})
    verdict = decide(results)
    assert verdict.headline.startswith("Worth it for the alarms")
    assert verdict.round_robin_k > 2
    assert decide(
        edited(results, "sequential", "estimate_rmse", versus_last_values="same")
    ).worth_it

    for figure, cells, why in [
        ("spells_missed", {"versus_last_values": "same"}, "not catch clearly more"),
        ("spell_errors", {"value": 1e6}, "costs at least one false alarm"),
        ("alarm_error", {"versus_last_values": "worse"}, "stay on"),
    ]:
        one_fails = edited(results, "sequential", figure, **cells)
        assert decide(one_fails).policy == "paper-pig"
        verdict = decide(edited(one_fails, "paper-pig", figure, **cells))
        assert (verdict.worth_it, verdict.request) == (False, None)
        assert why in verdict.advice


def test_better_alarms_choose_the_policy_and_alike_ones_leave_it_to_the_estimates(gusts):
    results = compared(gusts, "paper-pig", settings=NEVER_INFORMED | {"above": 25})
    assert decide(results).policy == "sequential"

    alarms = edited(results, "paper-pig", "spell_errors", ratio=0.1, outcome="better")
    verdict = decide(edited(alarms, "paper-pig", "estimate_rmse", ratio=1.5, outcome="worse"))
    assert (verdict.worth_it, verdict.policy) == (True, "paper-pig")
    assert any("90% fewer missed or false spells" in each for each in verdict.findings)

    estimates = edited(results, "paper-pig", "estimate_rmse", ratio=0.5, outcome="better")
    assert decide(estimates).policy == "paper-pig"
    worse_alarms = edited(estimates, "paper-pig", "spell_errors", ratio=2.0, outcome="worse")
    assert decide(worse_alarms).policy == "sequential"


def test_a_threshold_that_is_never_passed_decides_nothing(walks):
    verdict = decide(compared(walks(UNEVEN, steps=240), settings={"above": 1e6}))
    assert (verdict.worth_it, verdict.policy) == (None, "evar-raptor")
    assert "cannot be judged: the scored steps hold 0 spells above 1,000,000" in verdict.headline
    assert "a saving of" in verdict.findings[0]


def test_a_threshold_on_the_second_quantity_decides_too(gusts):
    tables = [replace(gusts, quantity=name) for name in ("temp", "wind")]
    scenario = prepare(tables, quantities={"wind": {"above": 25}})
    verdict = decide(study(scenario, by_name(["sequential"]), 2))
    assert verdict.headline.startswith("wind: Worth it for the alarms")


@pytest.mark.parametrize(
    ("option", "said"),
    [
        (["--sleep"], "GET /wake"),
        (["--plan", 5], "GET /plan?steps=5"),
        (["--history"], "raptor-replay load"),
    ],
)
def test_the_advice_says_how_to_run_what_was_replayed(cli, as_csv, restless, option, said):
    words = ("--k", 2, "--policy", "evar-raptor", "--in-process", "--json")
    restless.values[:, 0] = restless.values[:, 0].cumsum() - 20 * np.arange(120)
    assert said in cli("run", as_csv(restless), *words, *option).json["verdict"][1]


def test_a_target_does_not_advise_alarms_that_are_no_gain(gusts):
    results = compared(gusts, "sequential", settings={"above": 25}, max_error=2)
    assert "Raise alarms" in decide(results).advice
    verdict = decide(edited(results, "sequential", "spells_missed", versus_last_values="same"))
    assert verdict.worth_it
    assert "Raise alarms" not in verdict.advice
    assert any("alarms are no gain" in sentence for sentence in verdict.findings)


def test_nodes_that_sleep_through_a_short_replay_save_nothing(walks):
    table = replace(walks(steps=12), step_seconds=86_400.0)
    results = compared(table, k=6, settings={"sleep": True})
    assert results.value("evar-raptor", "polls_per_step") == 0
    assert math.isnan(results.value("evar-raptor", "poll_savings"))


def test_a_reports_own_sweep_follows_the_best_policy_near_k(walks):
    results = compared(walks(UNEVEN), "evar-raptor", "paper-pig", k=1, sweep_best=[1, 2, 4])
    assert list(results.curve("evar-raptor", "estimate_rmse")) == results.sweep == [1, 2]
    assert list(results.curve("paper-pig", "estimate_rmse")) == [1]
