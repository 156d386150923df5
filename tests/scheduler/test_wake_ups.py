"""Sleeping nodes."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest

from scheduler import Network, UnknownNameError
from tests.scheduler.rig import EVERY_POLICY, GUARDED, START, Rig, restored


class Sleepers(Rig):
    """The first `asleep` locations sleep as they are told, and a gateway polls any others."""

    def __init__(self, asleep=None, **settings):
        super().__init__(**settings)
        self.due = dict.fromkeys(self.names[:asleep], self.at + self.step)
        self.awake = self.names[len(self.due) :]

    def live(self, cycles):
        """Who reported at each step."""
        steps = []
        for _ in range(cycles * self.cycle):
            self.tick()
            woken = [name for name, at in self.due.items() if at <= self.at]
            self.report(woken)
            self.due |= {name: self.network.wake(name, self.at) for name in woken}
            polled = self.network.schedule(self.at).locations if self.awake else []
            self.report(polled)
            steps.append(woken + polled)
        return steps


def counts(steps):
    return Counter(name for step in steps for name in step)


def reported(names="abcd", **settings):
    network = Network(step_seconds=60, **settings)
    network.observe_many(list(names), [1.0] * len(names), [START] * len(names))
    return network


def status(network, name, at):
    table = network.overview(at)
    return table["status"][table["location"] == name].item()


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_sleepers_use_k_polls_a_step_and_no_more(policy):
    rig = Sleepers(policy=policy)
    steps = rig.live(15)[1:]
    assert max(map(len, steps)) == 2
    assert np.mean(list(map(len, steps))) > 1.9
    assert counts(steps[-5 * rig.cycle :]).keys() == set(rig.names)
    assert all(at % rig.step == 0 for at in rig.due.values())


@pytest.mark.parametrize("policy", [*GUARDED, "sequential"])
def test_sleepers_and_polled_locations_share_the_polls(policy):
    rig = Sleepers(asleep=6, policy=policy)
    steps = rig.live(25)[1:]
    assert set(map(len, steps)) == {2}
    assert sum(map(counts(steps).get, rig.awake)) / counts(steps).total() == pytest.approx(
        0.5, 0.25
    )


@pytest.mark.parametrize("policy", GUARDED)
def test_a_lively_node_sleeps_less(policy):
    rig = Sleepers(policy=policy, sd=[1.5] * 2 + [0.3] * 10)
    polls = counts(rig.live(30)[60:])
    assert polls["s000"] + polls["s001"] > 3.5 * polls["s005"]


@pytest.mark.parametrize("policy", GUARDED)
@pytest.mark.parametrize("setting", [{"weight": 25}, {"above": 20}])
def test_so_does_one_with_more_weight_or_near_its_threshold(policy, setting):
    rig = Sleepers(policy=policy)
    rig.levels[0] = 20
    rig.network.put_locations([{"location": "s000", **setting}])
    polls = counts(rig.live(30)[60:])
    assert polls["s000"] > 1.4 * polls.total() / 12


def test_a_node_that_reports_nothing_usable_backs_off():
    rig = Sleepers()
    rig.faults["s000"] = lambda _: None
    polls = counts(rig.live(40))
    assert 4 <= polls["s000"] < polls["s001"] / 3
    assert rig.column("status")["s000"] == "silent"


def test_the_time_stands_until_the_node_reports_or_it_has_passed():
    network = reported()
    assert [network.wake(name, START) for name in "abc"] == [START + 60, START + 120, START + 180]
    network.observe("c", 1.0, START)  # a resend
    assert restored(network).wake("c", START + 179) == START + 180
    assert network.wake("c", START + 181) > START + 181


@pytest.mark.parametrize(
    "free",
    [
        lambda network: network.remove_location("a"),
        lambda network: network.put_locations([{"location": "a", "enabled": False}]),
        lambda network: network.observe("a", 2.0, START + 1),
        lambda network: network.observe("a", None, START + 1),
    ],
    ids=["removed", "disabled", "woke early", "woke early with no value"],
)
def test_a_promise_that_has_ended_frees_its_step(free):
    network = reported()
    assert network.wake("a", START) == START + 60
    free(network)
    network.put_locations([{"location": "b", "max_age_seconds": 60}])
    assert network.wake("b", START + 2) == START + 60


def test_a_node_that_drifts_early_is_not_woken_again_at_once():
    network = reported("a")
    network.observe("a", 2.0, (at := network.wake("a", START) - 2))
    assert network.wake("a", at) == START + 120


def test_min_interval_outranks_k_which_outranks_max_age():
    network = reported()
    network.put_locations([{"location": name, "max_age_seconds": 60} for name in "abc"])
    network.put_locations([{"location": "a", "min_interval_seconds": 1e9 + 1}])
    times = [network.wake(name, START) - START for name in "abc"]
    assert times == [1_000_000_020, 60, 120]


def test_max_age_holds_where_there_is_room():
    rig = Sleepers()
    rig.network.put_locations([{"location": "s000", "max_age_seconds": 3 * rig.step}])
    steps = [number for number, step in enumerate(rig.live(20)) if "s000" in step]
    assert np.diff(steps)[3:].max() <= 3


def test_a_list_handed_out_ahead_takes_its_share_of_the_step():
    network = reported(k=2)
    assert len(network.schedule(START + 70, among=["c", "d"]).picks) == 2
    assert network.wake("a", START) > START + 60


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_a_sleeper_is_on_no_list_and_in_good_health_until_its_time_has_passed(policy):
    rig = Rig(n=4, k=4, policy=policy).warmed()
    network = rig.network
    network.put_locations([{"location": "s000", "min_interval_seconds": 6000}])
    wake_at = network.wake("s000", rig.at)
    network.put_locations([{"location": "s000", "min_interval_seconds": 0}])
    for at in rig.at + 60, wake_at - 1, wake_at + 59:
        assert "s000" not in network.schedule(at, k=5, preview=True).locations
        assert status(network, "s000", at) == "ok"
    assert status(network, "s001", wake_at) == "stale"
    assert status(network, "s000", wake_at + 60) == "silent"
    assert "s000" in network.schedule(wake_at + 60).locations
    assert status(network, "s000", wake_at + 61) == "silent"
    network.observe("s000", rig.truth("s000"), wake_at + 62)
    assert status(network, "s000", wake_at + 63) == "ok"


def test_a_node_that_goes_to_sleep_leaves_the_list_that_it_was_on():
    network = reported(k=2)
    first = network.schedule(START + 60).locations[0]
    wake_at = network.wake(first, START + 61)
    assert first not in network.schedule(START + 62).locations
    assert status(network, first, wake_at) == "ok"


@pytest.mark.parametrize("seed", range(6))
def test_however_nodes_behave_no_step_is_promised_more_than_k(seed):
    random = np.random.default_rng(seed)
    step, k = [0.1, 7.0, 3600.0][seed % 3], seed % 4 + 1
    names = [f"n{number}" for number in range(9)]
    network, at = Network(names, k=k, step_seconds=step), START
    for _ in range(200):
        name, at = random.choice(names).item(), at + random.exponential(step / k)
        if random.random() < 0.1:
            rest, age = (random.exponential(10 * step, 2) * (random.random(2) < 0.7)).tolist()
            rules = {"min_interval_seconds": rest, "max_age_seconds": age, "weight": seed % 2}
            network.put_locations([{"location": name, **rules}])
        if random.random() < 0.8:
            network.observe(name, random.normal() if random.random() < 0.9 else None, at)
        wake_at = network.wake(name, at)
        assert wake_at > at
        assert wake_at == round(wake_at / step) * step
        assert np.count_nonzero(network.overview(at)["wake_at"] == wake_at) <= k


def test_refusals():
    network = Network(["a", {"location": "off", "enabled": False}])
    with pytest.raises(ValueError, match="step_seconds"):
        network.wake("a", START)
    network.configure(step_seconds=60)
    with pytest.raises(UnknownNameError):
        network.wake("b", START)
    with pytest.raises(ValueError, match="disabled"):
        network.wake("off", START)


def test_under_evar_field_nodes_that_tell_the_same_thing_report_apart():
    rig = Sleepers(n=8, policy="evar-field")
    rig.truth = lambda name: rig.anomalies[int(name[1:]) // 4] + rig.random.normal(0, 0.1)
    rig.load(40)
    steps = rig.live(25)[20:]
    assert np.mean([len({int(name[1:]) // 4 for name in step}) for step in steps]) > 1.85


@pytest.mark.parametrize("policy", GUARDED)
def test_a_doubted_reading_shortens_the_sleep(policy):
    usual, doubted = Rig(policy=policy).warmed(), Rig(policy=policy).warmed()
    usual.report(["s005"], skew=1)
    doubted.network.observe("s005", 500.0, doubted.at + 1)
    assert doubted.network.wake("s005", doubted.at) < usual.network.wake("s005", usual.at)


@pytest.mark.parametrize("policy", GUARDED)
@pytest.mark.parametrize(
    "settings",
    [{"n": 1}, {"sd": 0}, {"risk": -1e6}, {"quantities": {"a": {"weight": 0}}}, {"n": 3, "k": 9}],
    ids=str,
)
def test_odd_networks_get_wake_ups(policy, settings):
    rig = Sleepers(policy=policy, **settings)
    assert counts(rig.live(12)[-5 * rig.cycle :]).keys() == set(rig.names)


def test_sleepers_with_several_quantities_follow_those_that_have_weight():
    rig = Sleepers(policy="evar-field", quantities={"a": {}, "b": {}, "c": {"weight": 0}})
    rig.convert = lambda value: {"a": value, "c": 0.0}
    rig.faults["s000"] = lambda value: {"a": 5 * value, "b": value, "c": 0.0}
    rig.faults["s001"] = lambda value: {"a": value, "c": 1000 * value}
    polls = counts(rig.live(25)[60:])
    assert polls["s000"] > 1.5 * polls["s001"]


def test_a_network_so_large_that_deadlines_are_sampled_still_fills_its_steps():
    rig = Sleepers(n=40, k=4, sd=np.linspace(0.1, 1, 40))
    with mock.patch("scheduler.planning.wake_ups.MOST_COMPARED", 20):
        sizes = list(map(len, rig.live(20)[1:]))
    assert max(sizes) == 4
    assert np.mean(sizes) > 3.8


@pytest.mark.parametrize(("stamp", "stands"), [(598, True), (600, True), (601, False), (60, False)])
def test_a_report_that_the_request_overtook_does_not_end_the_promise(stamp, stands):
    network = reported("a")
    network.wake("a", START + 600)
    network = restored(network)
    network.observe("a", 2.0, START + stamp)
    assert np.isfinite(network.overview(START + 602)["wake_at"].item()) == stands


def drifting(policy, error, steps=60):
    """The times at which twelve nodes report, whose timers are off by a share of each sleep."""
    network, random = Network(k=1, step_seconds=900, policy=policy), np.random.default_rng(0)
    due = {f"n{number}": START + 900 * number for number in range(12)}
    reports = []
    while (at := due[name := min(due, key=due.get)]) < START + 900 * (36 + steps):
        network.observe(name, random.normal(), at)
        due[name] = at + (network.wake(name, at) - at) * (1 - error)
        reports.append((at, due[name] - at))
    return [each for each in reports if each[0] >= START + 900 * 36]


@pytest.mark.parametrize("policy", [*GUARDED, "sequential"])
@pytest.mark.parametrize("error", [0.06, 0.15, -0.06])
def test_nodes_whose_timers_drift_sleep_in_full_and_keep_to_k(policy, error):
    reports = drifting(policy, error)
    assert 52 <= len(reports) <= 62
    if error > 0:  # a late node may rightly take a poll that another has left
        assert min(sleep for _, sleep in reports) > 3 * 900


@pytest.mark.parametrize(
    ("demanding", "steps", "needed"), [(32, 1, 32), (32, 4, 8), (16, 4, 5), (30, 3.5, 11)]
)
def test_a_max_age_that_k_cannot_meet_is_reported_with_the_k_that_does(demanding, steps, needed):
    rig = Sleepers(n=32, k=4)
    names = rig.names[:demanding]
    rig.network.put_locations({"location": it, "max_age_seconds": 60 * steps} for it in names)
    unmet = rig.network.unmet_max_age()
    assert (unmet.locations, unmet.k, unmet.k_needed) == (demanding, 4, needed)
    rig.network.configure(k=needed)
    assert rig.network.unmet_max_age() is None
    lived = rig.live(12)[40:]
    for name in names:
        assert np.diff([n for n, step in enumerate(lived) if name in step]).max() <= steps


def test_a_max_age_is_weighed_against_the_polls_that_gateways_make():
    rig = Rig(k=1, learned=True)
    rig.network.put_locations({"location": it, "max_age_seconds": 360} for it in rig.names)
    assert rig.warmed().network.unmet_max_age().k_needed == 2
    for _ in range(10):
        rig.round()
        rig.report(rig.network.schedule(rig.at, gateway="second").locations)
    assert rig.network.unmet_max_age() is None


def test_no_k_meets_a_max_age_that_is_under_a_step():
    network = Network([{"location": "a", "max_age_seconds": 30}], step_seconds=60)
    assert network.unmet_max_age().k_needed is None
    assert "shorter than a step" in network.unmet_max_age().reason
