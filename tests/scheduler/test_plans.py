"""Plans: the next lists, with nothing recorded."""

import threading

import numpy as np
import pytest

from scheduler import Engine, LimitError, Policy, PolicyError
from tests.scheduler.rig import EVERY_POLICY, GUARDED, START, Rig, longest_wait, polls, saved


def names(schedules):
    return [each.locations for each in schedules]


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_a_plan_records_nothing_and_starts_with_the_next_schedule(policy):
    rig = Rig(policy=policy).warmed(5)
    before = saved(rig.network)
    plan = rig.network.plan(rig.at + rig.step, 6)
    assert saved(rig.network) == before
    assert names(rig.network.plan(rig.at + rig.step, 4)) == names(plan[:4])
    assert [len(set(each.locations)) for each in plan] == [2] * 6
    assert rig.round() == plan[0]


@pytest.mark.parametrize("policy", ["sequential", "random"])
def test_a_policy_that_ignores_values_does_just_as_planned(policy):
    rig = Rig(policy=policy).warmed(2)
    assert names(rig.network.plan(rig.at + rig.step, 18)) == names(rig.run(3))


@pytest.mark.parametrize("policy", GUARDED)
@pytest.mark.parametrize("cycles", [0, 8])
def test_a_plan_moves_on_and_leaves_nobody_out(policy, cycles):
    rig = Rig(policy=policy).warmed(cycles)
    plan = rig.network.plan(rig.at + rig.step, 10 * rig.cycle)
    assert len(polls(plan[:3])) >= 5
    assert longest_wait(plan, rig.names) <= 5 * rig.cycle


def test_a_doubted_reading_gets_one_visit():
    rig = Rig().warmed()
    rig.network.observe("s003", 500.0, rig.at + 1)
    assert rig.column("status")["s003"] == "suspect"
    plan = rig.network.plan(rig.at + rig.step, 4)
    assert polls(plan[:2])["s003"] == polls(plan)["s003"] == 1


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_the_hand_out_rules_hold(policy):
    rig = Rig(n=6, policy=policy).warmed(5)
    rig.network.put_locations(
        [
            {"location": "s000", "enabled": False},
            {"location": "s001", "gateways": ["boat"]},
            {"location": "s002", "min_interval_seconds": 5 * rig.step},
        ]
    )
    plan = rig.network.plan(rig.at + rig.step, 20, k=4, gateway="van")
    assert polls(plan).keys() == set(rig.names[2:])
    assert set(np.diff([it.at for it in plan if "s002" in it.locations])) == {5 * rig.step}


def test_max_age_holds():
    rig = Rig().warmed()
    rig.network.put_locations([{"location": "s004", "max_age_seconds": 2 * rig.step}])
    assert longest_wait(rig.network.plan(rig.at + rig.step, 20), ["s004"]) <= 2


def test_visits_whose_results_are_not_yet_in_are_taken_as_made():
    network = Engine(list("abcdef"), k=2, step_seconds=60, answer_within_seconds=90)
    made = network.schedule(START).locations
    assert names(network.plan(START + 1, 2)) == [made, ["c", "d"]]
    assert names(network.plan(START + 60, 3)) == [["c", "d"], ["e", "f"], made]


def test_a_sleeper_is_on_no_list_and_its_wake_up_is_one_of_the_steps_polls():
    network = Engine(list("abcd"), k=2, step_seconds=60)
    network.put_locations([{"location": "a", "min_interval_seconds": 120}])
    assert network.wake("a", START) == START + 120
    plan = network.plan(START, 4)
    assert [len(each.picks) for each in plan] == [2, 2, 1, 2]
    assert "a" not in polls(plan)


class Stalest(Policy):
    def __init__(self):
        self.asked, self.times = 0, np.zeros(12)

    def learn(self, row, value, time):
        self.times[row] = time

    def scores(self, context):
        self.asked += 1
        return -self.times


def test_a_policy_of_your_own_is_told_of_the_planned_readings_only_in_a_copy():
    rig = Rig(policy=(policy := Stalest())).warmed(2)
    before = policy.asked, policy.times.tolist()
    assert polls(rig.network.plan(rig.at + rig.step, 6)).keys() == set(rig.names)
    assert (policy.asked, policy.times.tolist()) == before

    policy.lock = threading.Lock()
    with pytest.raises(PolicyError, match="__deepcopy__"):
        rig.network.plan(rig.at, 1)


def test_a_plan_under_way_is_not_reached_by_changes():
    rig = Rig(policy="evar-field").warmed(5)
    expected = rig.network.plan(rig.at, 5)
    plan = rig.network.dispatcher.plan(rig.network.dispatcher.request(rig.at), 5)
    rig.run(1)
    rig.network.remove_location("s001")
    assert list(plan) == expected


def test_limits():
    network = Engine(map(str, range(1000)))
    with pytest.raises(ValueError, match="step_seconds"):
        network.plan(START, 1)
    network.configure(step_seconds=60)
    for steps in 0, 10_001, 2.5:
        with pytest.raises(ValueError, match="from 1 to 10,000"):
            network.plan(START, steps)
    with pytest.raises(LimitError, match="at most 2,500 steps"):
        network.plan(START, 2501)
    assert names(Engine(step_seconds=60).plan(START, 2)) == [[], []]


@pytest.mark.parametrize(
    ("locations", "quantities", "most"), [(250, 1, 2_000), (250, 4, 500), (2, 32, 312)]
)
def test_a_plan_with_the_field_model_is_limited_by_what_that_costs(locations, quantities, most):
    named = {f"q{number}": {} for number in range(quantities)}
    network = Engine(
        map(str, range(locations)), policy="evar-field", step_seconds=60, quantities=named
    )
    assert network.dispatcher.plan(network.dispatcher.request(START), most).until == START + 60 * (
        most - 1
    )
    with pytest.raises(LimitError, match=f"at most {most:,} steps under evar-field"):
        network.dispatcher.plan(network.dispatcher.request(START), most + 1)


def test_max_age_gives_calm_sites_a_minimum_of_visits():
    rig = Rig(n=13, k=3, policy="evar-field", sd=[30] * 3 + [0.3] * 10).load(100)
    assert min(polls(rig.network.plan(rig.at + 60, 52)).values()) < 6
    rig.network.put_locations({"location": it, "max_age_seconds": 8 * 60} for it in rig.names)
    assert min(polls(rig.network.plan(rig.at + 60, 52)).values()) >= 6
