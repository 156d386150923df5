"""Readings and requests whose times are awkward: resends, broken clocks, outages, new paces."""

import numpy as np
import pytest

from scheduler import Engine, Outcome
from tests.scheduler.rig import (
    EVERY_POLICY,
    GUARDED,
    START,
    Rig,
    longest_wait,
    polls,
    rates,
    reasons,
    saved,
    share,
)

guarded = pytest.mark.parametrize("policy", GUARDED)
every_policy = pytest.mark.parametrize("policy", EVERY_POLICY)


def batch(size):
    values = (20 + np.random.default_rng(0).normal(size=size)).tolist()
    values[3] = None
    return [f"s{i % 5}" for i in range(size)], values, [START + i // 3 for i in range(size)]


@every_policy
def test_a_batch_sent_twice_is_taken_once(policy):
    network = Engine(policy=policy)
    assert set(network.observe_many(*batch(60))) == {Outcome.ACCEPTED}
    once = network.state()
    assert Outcome.ACCEPTED not in network.observe_many(*batch(60))
    np.testing.assert_equal(network.state() | {"untrimmed": 0}, once | {"untrimmed": 0})


@every_policy
@pytest.mark.parametrize("size", [6, 3000])
def test_a_batch_written_newest_first_gives_the_same_state(policy, size):
    forward, backward = Engine(policy=policy), Engine(policy=policy)
    forward.observe_many(*batch(size))
    backward.observe_many(*(column[::-1] for column in batch(size)))
    assert saved(backward) == saved(forward)


@every_policy
def test_a_late_reading_moves_no_belief(policy):
    rig = Rig(policy=policy).warmed()
    before = rig.network.overview(rig.at), rig.network.schedule(rig.at + 60, preview=True)
    assert rig.network.observe("s000", 99.0, START - 86_400) == Outcome.LATE
    np.testing.assert_equal(rig.network.overview(rig.at), before[0])
    if policy != "evar-field":  # whose model does learn from it
        assert rig.network.schedule(rig.at + 60) == before[1]


def test_no_answer_never_blocks_a_value_for_the_same_time():
    network = Engine()
    assert network.observe("a", None, START) == Outcome.ACCEPTED
    assert network.observe("a", 0.0, START) == Outcome.ACCEPTED
    assert network.observe("a", None, START) == Outcome.DUPLICATE
    table = network.overview(START)
    assert (table["value"][0], table["readings"][0], table["status"][0]) == (0, 1, "ok")


def rounds_with_skew(rig, skew, cycles, readings=1):
    """s000's clock is `skew` seconds off."""
    schedules = []
    for _ in range(cycles * rig.cycle):
        rig.tick()
        schedules.append(rig.network.schedule(rig.at))
        rig.report([name for name in schedules[-1].locations if name != "s000"])
        for extra in range(readings * ("s000" in schedules[-1].locations)):
            rig.report(["s000"], skew + extra)
    return schedules


@every_policy
def test_a_clock_that_reset_to_1970_neither_passes_for_fresh_nor_hogs(policy):
    rig = Rig(policy=policy).warmed()
    reset = rig.at
    rig.network.schedule(rig.at + 1, among=["s000"])
    schedules = rounds_with_skew(rig, 41 - reset, 25)
    assert 0 < share(schedules, "s000") < 0.04
    assert rig.column("status")["s000"] == "silent"
    assert rig.column("time")["s000"] <= reset
    assert rig.column("late_time")["s000"] < 86_400


@guarded
@pytest.mark.parametrize("readings", [1, 2])
def test_a_new_device_that_starts_in_1970_recovers_once_its_clock_is_set(policy, readings):
    rig = Rig(policy=policy)
    assert share(rounds_with_skew(rig, 41 - START, 15, readings), "s000") < 2 / 12
    assert 0.4 / 12 < share(rig.run(15), "s000") < 2 / 12
    gains = rig.column("gain_rate")
    assert 0.2 < gains["s000"] / np.median([*gains.values()]) < 5
    assert rig.column("status")["s000"] == "ok"


@guarded
def test_a_clock_that_runs_fast_does_not_starve_its_location(policy):
    rig = Rig(policy=policy, step=5.0)
    schedules = rounds_with_skew(rig, 540, 20)
    assert longest_wait(schedules, ["s000"]) <= 4.5 * rig.cycle
    assert min(pick.score or 0 for schedule in schedules for pick in schedule.picks) >= 0


def test_on_the_live_clock_no_reading_is_fresher_than_its_arrival():
    network = Engine([{"location": "a", "min_interval_seconds": 60}])
    network.dispatcher.hand_out(
        network.dispatcher.propose(network.dispatcher.request(START, live=True))
    )
    network.observe_many(["a"], [20.0], [START + 540], arrival=START + 1)
    assert (
        network.dispatcher.propose(network.dispatcher.request(START + 61, live=True))
        .picks[0]
        .age_seconds
        == 0
    )


@guarded
@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("season", [0, 12])
def test_after_a_week_offline_comes_a_sweep_and_nothing_is_distorted(policy, learned, season):
    rig = Rig(n=18, k=3, policy=policy, learned=learned, sd=np.geomspace(0.1, 0.6, 18)).warmed(20)
    before = rates(rig.network)
    rig.network.schedule(rig.at + 1, k=1)
    rig.at += 7 * 86_400
    rig.levels += season
    sweep = rig.run(1)
    assert len(polls(sweep)) >= (17 if season else 18)
    assert {schedule.phase for schedule in sweep} == {"informed"}
    assert [*rig.column("status").values()].count("ok") >= 17
    assert np.isclose(rates(rig.network), before, rtol=0.3, atol=0).sum() >= 17

    rig.run(2)
    assert "evar" in reasons(rig.run(2))
    assert np.median(rates(rig.network) / before) == pytest.approx(1, abs=0.5)
    rig.tick()
    assert rig.network.schedule(rig.at) != rig.network.schedule(rig.at + 60)


@guarded
@pytest.mark.parametrize(("old_step", "live_step"), [(3600, 10), (10, 900), (1e-5, 60)])
def test_history_warms_the_beliefs_and_the_live_pace_is_soon_learned(policy, old_step, live_step):
    rig = Rig(policy=policy, step=old_step, learned=True, sd=[0.2] * 11 + [2]).load(300)
    rig.at, rig.step = rig.at + 3e7, live_step
    sweep = rig.run(1)
    assert (sweep[0].phase, sweep[0].locations[0]) == ("informed", "s011")
    assert len(polls(sweep)) == 12

    live = rig.run(12)
    assert "warm-up" not in reasons(live)
    assert longest_wait(live, rig.names) <= 4.5 * rig.cycle
    assert share(live, "s011") > 1.4 / 12
    gain_a_cycle = np.median([*rig.column("gain_rate").values()]) * rig.cycle * live_step
    assert 0.01 < gain_a_cycle < 10
    rig.tick()
    first = rig.network.schedule(rig.at)
    assert rig.network.schedule(rig.at + live_step / 2) == first
    assert rig.network.schedule(rig.at + live_step) != first


@pytest.mark.parametrize(("n_fast", "n_slow"), [(6, 14), (14, 6)])
def test_gateways_at_very_different_paces_are_both_scheduled_by_score(n_fast, n_slow):
    rig = Rig(n=20, k=1, step=10.0, learned=True)
    fast, slow = rig.names[:n_fast], rig.names[n_fast:]
    rig.sd[[0, -1]] *= 5
    rig.network.put_locations(
        {"location": name, "gateways": ["fast" if name in fast else "slow"]} for name in rig.names
    )
    by_fast, by_slow = [], []
    for _ in range(16 * n_slow):
        by_fast += [rig.round(gateway="fast") for _ in range(29)]
        by_slow.append(rig.round(gateway="slow"))
    for schedules, lively, n in (by_fast, fast[0], n_fast), (by_slow, slow[-1], n_slow):
        settled = schedules[len(schedules) // 2 :]
        assert share(settled, lively) > 1.7 / n
        assert sum(schedule.picks[0].reason == "evar" for schedule in settled) > 0.9 * len(settled)


@pytest.mark.parametrize("pause", [0.002, 30.0])
def test_a_live_gateway_with_uneven_timing_and_untimed_readings(pause):
    rig = Rig(learned=True, sd=[0.1] * 11 + [2])
    network, schedules = rig.network, []
    for _ in range(400):
        rig.step = pause * rig.random.lognormal(0, 0.7)
        rig.tick()
        ask = network.dispatcher.request(rig.at, live=True)
        assert network.dispatcher.repeat(ask) is None
        schedules.append(network.dispatcher.propose(ask))
        network.dispatcher.hand_out(schedules[-1])
        rig.at += pause * rig.random.lognormal(-1, 0.7)
        for name in schedules[-1].locations:
            rig.at += 1e-6
            value = None if name == "s000" else rig.truth(name)
            network.observe_many([name], [value], [rig.at], arrival=rig.at)
    settled = schedules[60:]
    assert share(settled, "s011") > 2 / 12
    assert share(settled, "s000") < 0.025
    picks = [pick for schedule in settled for pick in schedule.picks]
    assert sum(pick.reason == "evar" for pick in picks) > 0.9 * len(picks)
    assert [*rig.column("status").values()] == ["silent"] + ["ok"] * 11
