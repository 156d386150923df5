"""One battery over every policy: what holds after any sequence of calls."""

import copy
import math
import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler import Network
from tests.scheduler.rig import EVERY_POLICY, SKIP, START, Rig, restored, saved

pytestmark = pytest.mark.parametrize("policy", EVERY_POLICY)

NAMES = ["a", "b", "c", "d", "Küche/1", "007"]
names = st.sampled_from(NAMES)
gateways = st.sampled_from(["", "north", "south"])
extremes = [None, 0.0, 20.0, 85.0, -999.0, 1e300, -1.7e308, 5e-324, 1e-160]
values = st.floats(19, 21) | st.sampled_from(extremes) | st.floats()
pauses = st.sampled_from([0.0, 1e-6, 1.0, 60.0, 60.0, 60.0, 900.0, 3e7, -120.0])
location_settings = st.fixed_dictionaries(
    {"location": names},
    optional={
        "enabled": st.booleans(),
        "gateways": st.lists(gateways, max_size=2),
        "weight": st.sampled_from([0, 1, 1e6]),
        "min_interval_seconds": st.sampled_from([0, 100, 5000]),
        "max_age_seconds": st.sampled_from([None, 1, 500]),
    },
)
network_settings = st.fixed_dictionaries(
    {},
    optional={
        "risk": st.sampled_from([0, 1, -1, 1e6]),
        "step_seconds": st.sampled_from([None, 1e-9, 60]),
        "answer_within_seconds": st.sampled_from([None, 0, 600]),
        "valid_range": st.sampled_from([None, [0, 50]]),
        "missing_values": st.sampled_from([None, [-999]]),
    },
)
asks = st.fixed_dictionaries(
    {"k": st.integers(1, 7), "gateway": gateways, "among": st.none() | st.lists(names)}
)
calls = st.one_of(
    st.tuples(st.just("round"), asks, st.lists(values, max_size=7)),
    st.tuples(st.just("push"), st.lists(st.tuples(names, values, pauses), max_size=30)),
    st.tuples(st.just("put"), location_settings),
    st.tuples(st.just("configure"), network_settings),
    st.tuples(st.just("remove"), names),
)
scripts = st.lists(st.tuples(pauses, calls), min_size=8, max_size=40)
battery = settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def play(network, at, call):
    """Makes the call. Returns the schedule, if it asked for one."""
    match call:
        case "round", ask, answers:
            schedule = network.schedule(at, **ask)
            for name, value in zip(schedule.locations, answers, strict=False):
                network.observe(name, value, at)
            return schedule
        case "push", readings:
            columns = [[name, value, at - ago] for name, value, ago in readings]
            network.observe_many(*([row[i] for row in columns] for i in range(3)))
        case "put", location:
            network.put_locations([location])
        case "configure", changes:
            network.configure(**changes)
        case "remove", name if name in network:
            network.remove_location(name)
    return None


def timed(script):
    times = START + np.cumsum([pause for pause, _ in script])
    return [(float(at), call) for at, (_, call) in zip(times, script, strict=True)]


def open_to(table, ask):
    """The locations that are enabled, within the asker's reach and named, from the overview."""
    return {
        name
        for name, enabled, reach in zip(
            table["location"], table["enabled"], table["gateways"], strict=True
        )
        if enabled
        and (not reach or ask["gateway"] in reach)
        and (ask["among"] is None or name in ask["among"])
    }


@battery
@given(script=scripts)
def test_every_list_keeps_the_rules(policy, script):
    network = Network(NAMES[:4], policy=policy)
    given_lists, handed_at = [], {}
    for at, call in timed(script):
        table = network.overview(at)
        schedule = play(network, at, call)
        if call[0] == "remove":
            handed_at.pop(call[1], None)
        if schedule is None:
            continue
        listed, ask = schedule.locations, call[1]
        assert len(set(listed)) == len(listed) <= ask["k"]
        assert set(listed) <= open_to(table, ask)
        if any(schedule is earlier for earlier in given_lists):
            continue
        given_lists.append(schedule)

        interval = dict(zip(table["location"], table["min_interval_seconds"], strict=True))
        unprotected = [name for name in open_to(table, ask) if not interval[name]]
        assert len(listed) >= min(ask["k"], len(unprotected))
        read = set(table["location"][np.isfinite(table["time"])])
        for pick in schedule.picks:
            name, figures = pick.location, (pick.score, pick.evar, pick.age_seconds)
            assert not interval[name] or at - handed_at.get(name, -math.inf) > interval[name] - 1e-6
            handed_at[name] = at
            if name in read:
                assert np.isfinite(figures).all()
                assert pick.age_seconds >= 0
            else:
                assert figures == (None, None, None)
    table = network.overview(START)
    for column in "mean", "sd", "gain_rate":
        assert np.isfinite(table[column][np.isfinite(table["time"])]).all()


@battery
@given(script=scripts)
def test_a_network_restored_before_every_call_ends_the_same(policy, script):
    steady, interrupted = (Network(NAMES[:4], policy=policy) for _ in range(2))
    for at, call in timed(script):
        interrupted = restored(interrupted)
        assert play(interrupted, at, call) == play(steady, at, call)
    assert saved(interrupted) == saved(steady)


@battery
@given(script=scripts)
def test_looking_changes_nothing_and_a_preview_tells_the_truth(policy, script):
    watched, left_alone = (Network(NAMES[:4], policy=policy) for _ in range(2))
    for at, call in timed(script):
        watched.overview(at)
        watched.schedule(at + 1e5, k=3, gateway="passer-by", preview=True)
        preview = watched.schedule(at, **call[1], preview=True) if call[0] == "round" else None
        assert play(watched, at, call) == play(left_alone, at, call) == preview
    assert saved(watched) == saved(left_alone)


@pytest.mark.parametrize("n", [1, 5, 54])
def test_the_state_does_not_depend_on_how_readings_are_batched(policy, n):
    random = np.random.default_rng(n)
    size = 3000
    locations = [f"s{i}" for i in random.integers(n, size=size)]
    readings = np.round(20 + random.standard_t(1.5, size), 1)
    readings[:40], readings[random.random(size) < 0.03] = 20.0, np.nan
    times = START + np.cumsum(random.exponential(10, size))
    states = set()
    for batch in 1, 7, size:
        network = Network([f"s{i}" for i in range(n)], policy=policy)
        for start in range(0, size, batch):
            part = slice(start, start + batch)
            network.observe_many(locations[part], readings[part], times[part])
        states.add(saved(network))
    assert len(states) == 1


@pytest.mark.parametrize(
    "clone", [restored, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_of_a_working_network_carries_on_alike(policy, clone):
    rigs = [Rig(policy=policy, learned=True) for _ in range(2)]
    for rig in rigs:
        rig.faults = {"s001": lambda _: SKIP, "s002": lambda _: 20.31}
    for _ in range(5):
        assert rigs[0].run(2) == rigs[1].run(2)
        rigs[1].network = clone(rigs[1].network)
    assert saved(rigs[0].network) == saved(rigs[1].network)
