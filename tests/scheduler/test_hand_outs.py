"""The hand-out rules, which bind every policy."""

from collections import deque

import pytest

from scheduler import Engine
from tests.scheduler.rig import EVERY_POLICY, SKIP, START, Rig, polls, reasons, saved

pytestmark = pytest.mark.parametrize("policy", EVERY_POLICY)


def test_k_past_n_gives_all_n_every_time(policy):
    rig = Rig(n=3, k=10, policy=policy)
    rig.faults["s001"] = lambda _: SKIP
    assert {tuple(sorted(each.locations)) for each in rig.run(12)} == {tuple(rig.names)}


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("cycles", [0, 8])
def test_a_retry_gets_the_same_list_and_counts_no_miss(policy, learned, cycles):
    rig = Rig(policy=policy, learned=learned).warmed(cycles)
    rig.tick()
    first = rig.network.schedule(rig.at)
    before = saved(rig.network)
    assert [rig.network.schedule(rig.at + delay) for delay in (0, 1, 29)] == [first] * 3
    assert saved(rig.network) == before
    assert "silent" not in rig.network.overview(rig.at + 29)["status"]


@pytest.mark.parametrize("step", [0.1, 60, 86_400])
def test_a_round_ends_with_its_step(policy, step):
    network = Engine(list("abcdef"), k=2, policy=policy, step_seconds=step)
    first = network.schedule(START)
    assert network.schedule(START + step - 1e-3) == first
    assert not set(network.schedule(START + step).locations) & set(first.locations)


@pytest.mark.parametrize("answer", [20.0, None])
def test_a_round_ends_when_any_of_it_is_reported(policy, answer):
    network = Engine(list("abcdef"), k=2, policy=policy)
    first = network.schedule(START).locations
    network.observe("elsewhere", 20.0, START)
    assert network.schedule(START + 1).locations == first
    network.observe(first[0], answer, START + 1)
    second = network.schedule(START + 2).locations
    assert second != first
    assert first[1] not in second


def test_a_list_is_not_repeated_once_it_breaks_the_rules(policy):
    network = Engine(list("abcdef"), k=2, policy=policy)
    gone = network.schedule(START).locations[0]
    network.put_locations([{"location": gone, "enabled": False}])
    assert gone not in network.schedule(START).locations
    network.configure(k=3)
    assert len(network.schedule(START).locations) == 3


def test_a_short_list_is_not_repeated_once_it_could_be_longer(policy):
    network = Engine(list("ab"), k=3, policy=policy)
    assert network.schedule(START) is network.schedule(START + 1)
    network.put_locations(list("cd"))
    assert len(network.schedule(START + 2).locations) == 3


@pytest.mark.parametrize("cycles", [0, 8])
def test_an_awaited_location_goes_to_no_one_else_while_others_are_free(policy, cycles):
    rig = Rig(n=7, k=2, policy=policy).warmed(cycles)
    lists = [rig.network.schedule(rig.at + 60, gateway=name) for name in "wxyz"]
    assert set(polls(lists[:3]).values()) == {1}
    assert len(lists[3].picks) == 2
    assert len(polls(lists)) == 7


def test_promised_locations_are_avoided_like_awaited_ones(policy):
    network = Engine(list("abcd"), k=2, policy=policy)
    first = network.dispatcher.propose(network.dispatcher.request(START, 2, among=["a", "c"]))
    assert sorted(
        network.dispatcher.propose(network.dispatcher.request(START, 2), [first]).locations
    ) == ["b", "d"]


def test_answer_within_seconds_says_how_long_a_location_is_awaited(policy):
    rig = Rig(policy=policy, answer_within_seconds=600).warmed()
    rig.tick()
    slow = rig.network.schedule(rig.at, k=1).locations[0]
    rig.faults[slow] = lambda _: SKIP
    assert slow not in polls([rig.round() for _ in range(9)])
    assert rig.column("status")[slow] == "ok"
    rig.round()
    assert rig.column("status")[slow] == "silent"


def test_an_unusable_answer_is_a_miss_only_if_it_was_asked_for(policy):
    network = Engine(list("abc"), policy=policy)
    asked = network.schedule(START).locations[0]
    network.observe_unusable(["a", "b", "c", "unknown"])
    table = network.overview(START)
    assert table["location"][table["status"] == "silent"].tolist() == [asked]


def test_gateway_and_among_are_honoured_and_k_is_met_from_the_rest(policy):
    rig = Rig(policy=policy)
    rig.network.put_locations(
        {"location": name, "gateways": ["north" if i < 4 else "south"]}
        for i, name in enumerate(rig.names[:10])
    )
    north, awake = set(rig.names[:4] + rig.names[10:]), rig.names[2:7]
    for ask, allowed in (
        ({"gateway": "north"}, north),
        ({"gateway": "north", "among": [*awake, "unknown"]}, north & set(awake)),
        ({"gateway": "south", "among": awake}, set(awake) - north),
        ({}, set(rig.names[10:])),
    ):
        schedules = rig.run(3, **ask)
        assert set(polls(schedules)) <= allowed
        assert {len(schedule.picks) for schedule in schedules} == {2}
    assert rig.round(among=[]).picks == []


@pytest.mark.parametrize("interval", [1, 3600, 7 * 86_400])
def test_nothing_overrides_min_interval(policy, interval):
    battery = {"location": "a", "min_interval_seconds": interval, "max_age_seconds": 0.1}
    network = Engine([battery], k=5, policy=policy, step_seconds=0.01)
    assert network.schedule(START).locations == ["a"]
    assert network.schedule(START, gateway="other").locations == []
    assert network.schedule(START + interval - 1e-3).locations == []
    assert network.schedule(START + interval, preview=True).locations == ["a"]
    network.observe("a", 85.0, START + interval / 2)
    assert not network.dispatcher.can_serve(network.dispatcher.request(START + interval))
    assert network.schedule(START + 1.5 * interval).locations == ["a"]


@pytest.mark.parametrize("stamped", ["when asked", "when sent"])
@pytest.mark.parametrize("slow_step", [60, 900])
def test_slow_sensors_beside_a_fast_gateway_are_not_backed_off_or_asked_twice(
    policy, stamped, slow_step
):
    rig = Rig(n=26, k=1, step=30.0, learned=True, policy=policy)
    fast, slow = rig.names[:6], rig.names[6:]
    rig.network.put_locations(
        {"location": name, "gateways": ["fast" if name in fast else "slow"]} for name in rig.names
    )
    on_the_way, asked = deque(), []
    for turn in range(240):
        rig.round(gateway="fast")
        while on_the_way and on_the_way[0][0] + 900 <= rig.at:
            rig.report([on_the_way.popleft()[1]], skew=-900 if stamped == "when asked" else 0)
        if turn * 30 % slow_step == 0:
            asked.append(rig.network.schedule(rig.at, gateway="slow"))
            assert asked[-1].locations[0] not in {name for _, name in on_the_way}
            on_the_way.append((rig.at, asked[-1].locations[0]))
            assert "silent" not in rig.column("status").values()
    assert "retry" not in reasons(asked)
    assert set(polls(asked)) <= set(slow)
