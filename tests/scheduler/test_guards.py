"""evar-raptor's guards, over each policy that has them."""

import numpy as np
import pytest

from tests.scheduler.rig import (
    EVERY_POLICY,
    GUARDED,
    SKIP,
    Rig,
    longest_wait,
    polls,
    reasons,
    share,
)

guarded = pytest.mark.parametrize("policy", GUARDED)
every_policy = pytest.mark.parametrize("policy", EVERY_POLICY)
shapes = pytest.mark.parametrize(
    "shape",
    [
        {"n": 4, "k": 1, "step": 86_400.0},
        {"n": 12, "k": 2, "step": 1.0, "learned": True},
        {"n": 54, "k": 6, "step": 600.0, "learned": True},
    ],
    ids=lambda shape: f"n{shape['n']}",
)


@guarded
@shapes
def test_warm_up_is_round_robin_for_three_readings_at_least_and_six_at_most(policy, shape):
    rig = Rig(policy=policy, **shape)
    first = rig.run(2)
    assert {schedule.phase for schedule in first} == {"sequential"}
    assert set(polls(first).values()) == {2}
    third = rig.run(1)
    assert reasons(first + third) == {"warm-up"}
    rig.run(4)
    later = rig.run(2)
    assert {schedule.phase for schedule in later} == {"informed"}
    assert "warm-up" not in reasons(later)


@guarded
def test_a_stricter_accuracy_lengthens_warm_up(policy):
    def warm_up_rounds(accuracy):
        schedules = Rig(policy=policy, sd=3, accuracy=accuracy).run(7)
        return sum(schedule.phase == "sequential" for schedule in schedules)

    assert warm_up_rounds(1.0) < warm_up_rounds(0.01) <= 6 * 6


@guarded
@pytest.mark.parametrize("fault", [SKIP, None, 20.31], ids=["skipped", "null", "constant"])
def test_a_dead_or_constant_location_does_not_hold_up_the_others(policy, fault):
    rig = Rig(policy=policy)
    rig.faults["s000"] = lambda _: fault
    assert rig.run(6)[-1].phase == "informed"


@guarded
def test_a_network_that_never_changes_is_informed_and_polled_evenly(policy):
    rig = Rig(policy=policy, sd=0).warmed(6)
    schedules = rig.run(10)
    assert schedules[0].phase == "informed"
    assert longest_wait(schedules, rig.names) <= (1 if policy == "evar-raptor" else 4) * rig.cycle
    assert set(rig.column("status").values()) == {"ok"}


@guarded
@shapes
def test_a_new_location_is_warmed_up_while_the_others_stay_informed(policy, shape):
    rig = Rig(policy=policy, **shape).warmed(10)
    rig.network.put_locations(["s999"])
    schedules = rig.run(9)
    assert schedules[0].picks[0].location == "s999"
    assert {schedule.phase for schedule in schedules} == {"informed"}
    assert polls(schedules[: 4 * rig.cycle])["s999"] >= 3
    assert "warm-up" not in reasons(schedules, *rig.names)
    assert "warm-up" not in reasons(rig.run(5))


@guarded
@shapes
@pytest.mark.parametrize("risk", [0, 3])
def test_nobody_sits_out_much_more_than_four_cycles(policy, shape, risk):
    rig = Rig(policy=policy, risk=risk, **shape)
    rig.sd[: rig.k] *= 100
    rig.network.put_locations([{"location": rig.names[-1], "weight": 0}])
    schedules = rig.warmed().run(14)
    assert longest_wait(schedules, rig.names) <= 4.7 * rig.cycle
    if policy == "evar-raptor" and not risk:
        assert reasons(schedules, rig.names[-1]) == {"overdue"}


@guarded
def test_max_age_goes_first_from_the_first_reading(policy):
    rig = Rig(n=30, k=2, policy=policy)
    rig.network.put_locations([{"location": "s000", "max_age_seconds": 180, "weight": 0}])
    schedules = rig.run(10)
    assert longest_wait(schedules, ["s000"]) == 3
    assert schedules[3].picks[0].location == "s000"
    assert schedules[3].picks[0].reason == "overdue"


@guarded
def test_a_max_age_that_needs_every_poll_starves_nobody(policy):
    rig = Rig(n=4, k=1, policy=policy)
    rig.network.put_locations([{"location": "s000", "max_age_seconds": 1}])
    schedules = rig.run(40)
    assert share(schedules, "s000") > 0.8
    assert longest_wait(schedules, rig.names) <= 30


@every_policy
@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("silence", [SKIP, None, -999], ids=["skipped", "null", "code"])
def test_the_dead_cost_under_a_tenth_of_the_polls_and_are_found_again(policy, silence, learned):
    rig = Rig(n=9, k=3, policy=policy, learned=learned, missing_values=[-999]).warmed()
    dead = rig.names[:3]
    rig.faults = dict.fromkeys(dead, lambda _: silence)
    rig.network.schedule(rig.at + 1, k=9, among=dead)
    schedules = rig.run(40)
    assert 0 < share(schedules, *dead) < 0.1
    assert reasons(schedules, *dead) == {"retry"}
    assert {len(schedule.picks) for schedule in schedules} == {3}
    assert [name for name, status in rig.column("status").items() if status == "silent"] == dead

    rig.faults = {}
    rig.run(9)
    assert "silent" not in rig.column("status").values()


@pytest.mark.parametrize("policy", [*GUARDED, "random"])
def test_back_off_doubles_from_one_cycle_to_eight(policy):
    rig = Rig(policy=policy).warmed()
    rig.faults["s005"] = lambda _: None
    rig.until_polled("s005", 9)
    waits = [rig.until_polled("s005", 9) // rig.cycle for _ in range(5)]
    assert waits == [1, 2, 4, 8, 8]


@every_policy
def test_the_silent_fill_a_list_that_would_be_short(policy):
    rig = Rig(n=4, k=3, policy=policy)
    rig.faults = dict.fromkeys(rig.names[:2], lambda _: None)
    for schedule in rig.warmed(3).run(5):
        assert len(schedule.picks) == 3
        assert set(rig.names[2:]) < set(schedule.locations)


@guarded
@shapes
@pytest.mark.parametrize("wild", [85, -999, 1e300])
def test_one_wild_reading_is_doubted_re_polled_and_forgotten(policy, shape, wild):
    rig = Rig(policy=policy, **shape).warmed()
    before = rig.network.overview(rig.at)
    rig.network.observe("s001", wild, rig.at + rig.step / 2)
    after = rig.network.overview(rig.at)
    assert (after["status"][1], after["value"][1]) == ("suspect", wild)
    assert after["mean"].tolist() == before["mean"].tolist()
    assert after["sd"] == pytest.approx(before["sd"], rel=0.3)
    assert np.abs(rig.network.estimates(rig.at + rig.step).estimate - 20).max() < 4

    assert rig.round().picks[0].location == "s001"
    assert rig.column("status")["s001"] == "ok"
    assert share(rig.run(6), "s001") < 2.5 / len(rig.names)


@guarded
@pytest.mark.parametrize(("n", "rows"), [(1, 5), (2, 4), (3, 3), (12, 3), (3, 400)])
@pytest.mark.parametrize("pause", [1e-3, 60, 3e7])
def test_a_wild_reading_is_known_after_any_history_and_any_pause(policy, n, rows, pause):
    rig = Rig(n=n, k=1, policy=policy).load(rows)
    rig.at += pause
    rig.network.observe("s000", 85, rig.at)
    assert rig.column("status")["s000"] == "suspect"
    assert rig.network.schedule(rig.at + 1).locations == ["s000"]


@guarded
@pytest.mark.parametrize("n", [1, 2, 12])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_wild_reading_among_the_very_first_leaves_no_trace(policy, n, place):
    rig = Rig(n=n, k=1, policy=policy).load(place)
    rig.faults["s000"] = lambda _: 1e300
    rig.load(1).faults.clear()
    table = rig.load(12).network.overview(rig.at)
    assert set(table["status"]) == {"ok"}
    assert np.abs(table["mean"] - 20).max() < 3
    assert 0.02 < table["sd"][0] < 3
    assert 0 < table["gain_rate"].max() < 1


@guarded
@pytest.mark.parametrize("garbage", [85, -127])
def test_a_garbage_first_reading_is_replaced_by_the_second_without_a_retry(policy, garbage):
    rig = Rig(policy=policy).warmed()
    rig.network.observe("s999", garbage, rig.at)
    rig.until_polled("s999", 2)
    assert rig.column("mean")["s999"] == rig.truth("s999")
    gain_rates = rig.column("gain_rate")
    assert gain_rates.pop("s999") <= max(gain_rates.values())
    assert "retry" not in reasons(rig.run(3), "s999")


@guarded
@shapes
def test_a_jump_that_stays_is_believed_from_its_second_reading(policy, shape):
    rig = Rig(policy=policy, **shape).warmed()
    rig.faults["s001"] = lambda value: value + 40
    rig.until_polled("s001", 5)
    assert rig.column("mean")["s001"] < 25
    assert rig.until_polled("s001", 1) == 1
    assert rig.column("mean")["s001"] == rig.truth("s001") + 40
    assert rig.column("status")["s001"] == "ok"


@guarded
def test_a_front_that_crosses_the_network_sets_off_a_sweep(policy):
    rig = Rig(n=54, k=6, policy=policy, sd=np.geomspace(0.01, 0.1, 54)).warmed(10)
    rig.levels += 8
    assert len(polls(rig.run(1))) == 54
    rig.run(1)
    assert min(rig.column("mean").values()) > 25


GARBAGE = {
    "vast": lambda random: random.uniform(-1e6, 1e6),
    "huge": lambda random: random.normal() * 10.0 ** random.integers(3, 300),
    "uniform": lambda random: random.uniform(-1000, 1000),
    "codes": lambda random: random.choice([85, -127, -999]),
    "flicker": lambda random: random.choice([20, 85]),
}


@guarded
@pytest.mark.parametrize("kind", GARBAGE)
@pytest.mark.parametrize("sound_cycles", [0, 10])
def test_endless_garbage_takes_a_bounded_share_and_spoils_nothing(policy, kind, sound_cycles):
    rig = Rig(policy=policy).warmed(sound_cycles)
    rig.faults["s000"] = lambda _: GARBAGE[kind](rig.random)
    schedules = rig.warmed().run(25)
    assert share(schedules, "s000") < 0.27
    assert longest_wait(schedules, rig.names[1:]) <= 4.5 * rig.cycle
    table = rig.network.overview(rig.at)
    assert set(table["status"][1:]) == {"ok"}
    assert table["sd"][1] < 3
    assert np.abs(rig.network.estimates(rig.at).estimate[1:] - 20).max() < 3


@guarded
@pytest.mark.parametrize("drizzle", [0.0, 0.2])
def test_rain_after_forty_dry_days_is_not_garbage(policy, drizzle):
    rig = Rig(n=6, step=86_400.0, policy=policy)
    rig.convert = lambda _: drizzle * rig.random.integers(2)
    rig.load(10).convert = lambda _: 0.0
    rig.load(40)
    assert set(rig.column("status").values()) == {"ok"}
    for rain in 25.0, 3.0, 0.0, 41.0:
        rig.faults["s002"] = lambda _, rain=rain: rain
        rig.load(1)
        assert set(rig.column("status").values()) == {"ok"}
        assert rig.column("mean")["s002"] == rain


@guarded
@shapes
def test_a_stuck_sensor_is_named_and_still_visited(policy, shape):
    rig = Rig(policy=policy, **shape).warmed(4)
    rig.faults["s002"] = lambda _: 20.31
    schedules = rig.load(12).run(10)
    assert [name for name, status in rig.column("status").items() if status != "ok"] == ["s002"]
    assert rig.column("status")["s002"] == "stuck"
    assert polls(schedules)["s002"] >= 2
    rig.faults.clear()
    assert rig.load(1).column("status")["s002"] == "ok"


@pytest.mark.parametrize("policy", [*GUARDED, "sequential", "random"])
@pytest.mark.parametrize("risk", [0, 1])
@pytest.mark.parametrize(
    ("scale", "offset", "step"),
    [(1, 273.15, 60), (1e-9, 0, 60), (1e9, 0, 60), (1e-2, 101_325, 60), (1, 0, 1), (1, 0, 86_400)],
)
def test_schedules_are_the_same_in_any_unit_and_at_any_pace(policy, risk, scale, offset, step):
    def lists(scale, offset, step):
        rig = Rig(policy=policy, risk=risk, step=step, sd=np.geomspace(0.1, 2, 12))
        convert = rig.convert = lambda value: value * scale + offset
        rig.faults["s003"] = lambda value: convert(85 if rig.random.random() < 0.1 else value)
        rig.faults["s004"] = lambda value: SKIP if rig.random.random() < 0.3 else convert(value)
        return [schedule.locations for schedule in rig.run(20)]

    assert lists(scale, offset, step) == lists(1, 0, 60)
