"""Several quantities that share one poll."""

import math

import numpy as np
import pytest

from scheduler import MAX_QUANTITIES, Engine, LimitError, NeededError, UnknownNameError
from tests.scheduler.rig import GUARDED, START, Rig, longest_wait, reasons, saved, share

guarded = pytest.mark.parametrize("policy", GUARDED)


def with_damp(rig, damp):
    """Every location reports `temp`, and whatever `damp(name)` adds."""
    for name in rig.names:
        rig.faults[name] = lambda value, name=name: {"temp": value} | damp(name)
    return rig


def noise(lively=None, scale=1.0, offset=0.0):
    random = np.random.default_rng(5)
    return lambda name: {"damp": offset + scale * random.normal(0, 20 if name == lively else 1)}


def statuses(rig, quantity):
    return rig.network.overview(rig.at, quantity)["status"].tolist()


def weights(network):
    return {name: each.weight for name, each in network.settings.quantities.items()}


def test_the_first_name_mentioned_takes_the_networks_own_settings():
    network = Engine(valid_range=[0, 50])
    network.observe("a", None, 0)
    network.observe("a", {"temp": 99, "damp": 99}, 1)
    network.observe("a", 20, 2)
    assert list(network.settings.quantities) == ["temp", "damp"]
    assert network.settings.quantities["temp"].valid_range == (0, 50)
    assert [network.overview(2, name)["value"][0] for name in (None, "damp")] == [20, 99]


def test_once_quantities_are_declared_a_new_name_has_no_weight():
    network = Engine()
    network.observe("a", {"temp": 1, "damp": 1}, 0)
    network.configure(quantities={"damp": {"unit": "%"}, "wind": {"weight": 2}})
    network.observe("a", {"tmep": 1}, 1)
    assert weights(network) == {"temp": 1, "damp": 1, "wind": 2, "tmep": 0}


def test_a_rename_keeps_the_history_and_can_be_sent_twice():
    rig = Rig().load(10)
    before = rig.network.estimates(rig.at + 60).estimate
    for _ in range(2):
        rig.network.configure(quantities={"value": {"rename": "temp", "unit": "°C"}})
    assert list(rig.network.settings.quantities) == ["temp"]
    np.testing.assert_equal(rig.network.estimates(rig.at + 60, quantity="temp").estimate, before)


@pytest.mark.parametrize("edit", [{"risk": 2.0}, {"quantities": {"temp": {"risk": 2.0}}}])
def test_of_a_setting_that_is_sent_in_both_places_the_edited_one_counts(edit):
    network = Engine(quantities={"temp": {"risk": 1.0}})
    network.configure(**network.settings.model_dump() | edit)
    assert network.settings.risk == network.settings.quantities["temp"].risk == 2


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda it: it.configure(k=2, quantities={"new": {}, "temp": {"weight": -1}}), ValueError),
        (lambda it: it.configure(quantities={"temp": {"rename": "damp"}}), ValueError),
        (lambda it: it.configure(quantities={"typo": {"rename": "wind"}}), ValueError),
        (lambda it: it.configure(quantities={"new": {}}, risk=math.nan), ValueError),
        (lambda it: it.observe("b", dict.fromkeys(map(str, range(MAX_QUANTITIES))), 1), LimitError),
        (lambda it: it.observe("b", {"new": 1, "temp": "warm"}, 1), ValueError),
        (lambda it: it.observe("b", {}, 1), ValueError),
        (lambda it: it.put_locations([{"location": "b", "above": {"wind": 1}}]), ValueError),
        (lambda it: it.estimates(0, quantity="wind"), UnknownNameError),
        (lambda it: it.remove_quantity("temp"), NeededError),
    ],
)
def test_a_refusal_changes_nothing(call, error):
    network = Engine()
    network.observe("a", {"temp": 1, "damp": 1}, 0)
    before = saved(network)
    with pytest.raises(error):
        call(network)
    assert saved(network) == before


def test_locations_times_quantities_are_limited(monkeypatch):
    monkeypatch.setattr("scheduler.settings.MAX_PAIRS", 6)
    network = Engine(list("abc"), quantities={"temp": {}, "damp": {}})
    before = saved(network)
    for call in (
        lambda: network.observe("a", {"wind": 1}, 0),
        lambda: network.observe("d", 1, 0),
        lambda: network.configure(quantities={"wind": {}}),
    ):
        with pytest.raises(LimitError, match="times its quantities"):
            call()
    assert saved(network) == before


def test_a_removed_quantity_takes_its_history_along():
    network = Engine()
    network.observe("a", {"temp": 1, "damp": 1}, 0)
    network.remove_quantity("damp")
    network.remove_quantity("temp")
    assert (network.kept, network.settings.quantities, network.size) == (0, {}, 1)
    assert network.observe("a", {"wind": 3}, 0) == "accepted"


def test_an_item_counts_once_by_the_best_that_it_holds():
    network = Engine()
    assert network.observe("a", {"temp": 1}, 60) == "accepted"
    assert network.observe("a", {"temp": 1, "damp": 2}, 60) == "accepted"
    assert network.observe("a", {"temp": 1, "damp": 2}, 60) == "duplicate"
    assert network.observe("a", {"temp": 1, "damp": None}, 0) == "late"
    assert network.kept == 3


def test_all_quantities_lose_their_oldest_alike():
    rig = with_damp(Rig(n=4), noise())
    rig.network.history_limit = 400
    temp, damp = rig.load(100).network.records()
    assert temp.since == damp.since == rig.network.history_since() > START + 50 * 60
    assert 380 < len(temp) + len(damp) <= 400


@guarded
@pytest.mark.parametrize(("weight", "favoured"), [(1, True), (0, False)])
def test_a_second_quantity_draws_polls_by_its_weight(policy, weight, favoured):
    rig = Rig(policy=policy, quantities={"temp": {}, "damp": {"weight": weight}})
    schedules = with_damp(rig, noise("s004")).warmed().run(12)
    assert (share(schedules, "s004") > 1.6 / 12) == favoured


@guarded
def test_a_change_of_unit_changes_no_schedule(policy):
    def lists(scale, offset):
        rig = with_damp(Rig(policy=policy), noise("s004", scale, offset))
        return [schedule.locations for schedule in rig.run(14)]

    assert lists(1, 0) == lists(1024, 4096)


@guarded
@pytest.mark.parametrize("sends", [{}, {"damp": None}], ids=["nothing", "null"])
@pytest.mark.parametrize("sound_cycles", [0, 8])
def test_a_dead_or_missing_probe_neither_silences_its_node_nor_draws_polls(
    policy, sends, sound_cycles
):
    rig, damp = Rig(policy=policy), noise()
    with_damp(rig, damp).warmed(sound_cycles)
    schedules = (
        with_damp(rig, lambda name: sends if name == "s002" else damp(name)).warmed().run(16)
    )
    assert 0 < share(schedules, "s002") < 1.3 / 12
    assert set(statuses(rig, "temp")) == {"ok"}
    assert statuses(rig, "damp")[2] == ("silent" if sends else "stale" if sound_cycles else "new")


def test_quantities_may_come_in_separate_messages():
    rig = Rig(n=4)
    for _ in range(30):
        rig.tick()
        for name in rig.network.schedule(rig.at).locations:
            rig.network.observe(name, {"temp": rig.truth(name)}, rig.at)
            rig.network.observe(
                name, {"damp": None if name == "s000" else rig.truth(name)}, rig.at + 1
            )
    assert statuses(rig, "temp") == ["ok"] * 4
    assert statuses(rig, "damp") == ["silent", "ok", "ok", "ok"]
    rig.network.observe("s001", {"temp": None, "damp": None}, rig.at + 2)
    assert "s001" not in rig.network.schedule(rig.at + 60).locations


@guarded
def test_a_quantity_that_comes_later_warms_up_without_disturbing_the_rest(policy):
    rig = with_damp(Rig(policy=policy, sd=[0.1] * 11 + [2]), lambda _: {}).warmed(12)
    schedules = with_damp(rig, noise()).run(10)
    assert {schedule.phase for schedule in schedules} == {"informed"}
    assert "warm-up" not in reasons(schedules)
    assert share(schedules, "s011") > 1.5 / 12
    assert longest_wait(schedules, rig.names) <= 4.7 * rig.cycle
    assert set(statuses(rig, "damp")) == {"ok"}


@pytest.mark.parametrize("policy", ["paper-raptor", "paper-pig"])
def test_the_papers_policies_go_by_the_first_quantity(policy):
    both = with_damp(Rig(policy=policy), noise("s004"))
    assert [it.locations for it in both.run(20)] == [
        it.locations for it in Rig(policy=policy).run(20)
    ]


def test_a_locations_threshold_overrides_its_quantitys():
    rig = with_damp(Rig(n=3, quantities={"temp": {"above": 99}, "damp": {}}), noise()).load(20)
    rig.network.put_locations([{"location": "s001", "above": 0, "below": {"damp": 99}}])
    temp, damp = (rig.network.estimates(rig.at + 60, quantity=name) for name in ("temp", "damp"))
    assert (temp.chance_above.round().tolist(), temp.chance_below) == ([0, 1, 0], None)
    np.testing.assert_equal(damp.chance_below.round(), [math.nan, 1, math.nan])
