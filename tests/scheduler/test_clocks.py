"""The present follows the newest reading, whatever a device's clock does."""

import numpy as np
import pytest

from scheduler import Engine, Outcome
from tests.scheduler.rig import START, Rig, restored
from tests.scheduler.test_history import kept

YEAR = 365 * 86_400


def arrive(network, name, value, stamp, arrival=None):
    return network.observe_many([name], [value], [stamp], stamp if arrival is None else arrival)[0]


def faults(network):
    return [(each.location, each.fault) for each in network.clock_faults()]


def status(network, at, row=0):
    return network.overview(at)["status"][row]


@pytest.mark.parametrize("leads", [[300] * 6, [590, 0, 0, 0, 0, 0], [590, 300, 120, 40, 0.2, 0]])
def test_the_present_follows_a_fall_that_fast_clocks_stamp_in_the_future(leads):
    rig = Rig(n=6, step=10.0, below=0)
    for step in range(320):
        rig.tick()
        rig.levels -= 1.2 * (step >= 300)
        for name, lead in zip(rig.names, leads, strict=True):
            arrive(rig.network, name, rig.truth(name), rig.at + lead, rig.at)
    found = restored(rig.network).estimates(rig.at + 2, live=True)
    assert found.estimate == pytest.approx([*map(rig.truth, rig.names)], abs=1.5)
    assert (found.chance_below > 0.9).all()
    assert found.age_seconds == pytest.approx([2] * 6)
    assert (found.sd > 0).all()
    ahead = [(name, "ahead") for name, lead in zip(rig.names, leads, strict=True) if lead > 30]
    assert faults(rig.network) == ahead
    assert set(rig.network.overview(rig.at + 60)["status"]) == {"stale"}


@pytest.mark.parametrize("error", [0, -3, 3])
@pytest.mark.parametrize("fast_readings", [1, 40])
def test_a_reading_on_time_is_newer_than_those_that_were_stamped_ahead(error, fast_readings):
    rig = Rig(n=2).load(30)
    network, sent = rig.network, []
    for _ in range(fast_readings):
        rig.tick()
        sent.append((rig.truth("s000"), rig.at + 590))
        arrive(network, "s000", *sent[-1], rig.at)
    now = rig.at + 60
    assert arrive(network, "s000", 20.25, now + error, now) == "accepted"
    history = kept(network, locations=["s000"])
    assert [value for value, _ in history.values()][30:] == [*(v for v, _ in sent), 20.25]
    assert max(history) == ("s000", now + error)
    assert network.overview(now)["value"][0] == 20.25
    assert faults(network) == []

    network = restored(network)
    assert arrive(network, "s000", *sent[-1], now + 5) == "duplicate"
    assert kept(network, locations=["s000"]) == history


def test_resends_and_backlogs_from_a_fast_clock_move_nothing():
    network = Engine()
    stamps = START + 10 * np.arange(-30, 31)
    for first in 50, 0, 0:
        part = stamps[first:]
        network.observe_many(["a"] * len(part), np.sin(part), part, arrival=START + 1)
    arrive(network, "a", np.sin(START), START, START + 2)
    arrive(network, "a", 0.5, START + 295, START + 3)
    assert [time for _, time in kept(network)] == sorted([*stamps, START + 295])


@pytest.mark.parametrize("ahead", [5.0, None])
def test_a_failure_is_not_hidden_by_a_stamp_that_was_ahead(ahead):
    network = Engine()
    arrive(network, "a", ahead, START + 590, START)
    if ahead is None:
        arrive(network, "a", 5.0, START + 1)
    assert arrive(network, "a", None, START + 2) == "accepted"
    assert status(network, START + 3) == "silent"


@pytest.mark.parametrize("together", [False, True])
def test_a_new_value_under_the_last_stamp_is_no_resend(together):
    rig = Rig(n=3).load(20)
    network, values = rig.network, [20.0, 20.0, 18.5, 17.0]
    rig.tick()
    if together:
        outcomes = network.observe_many(["s000"] * 4, values, [rig.at] * 4)
    else:
        outcomes = [network.observe("s000", value, rig.at) for value in values]
    assert outcomes == ["accepted", "duplicate", "conflict", "conflict"]
    network = restored(network)
    assert (status(network, rig.at), faults(network)) == ("silent", [("s000", "stuck")])
    assert network.overview(rig.at)["late_time"][0] == rig.at
    network.observe("s000", 20.1, rig.at + 60)
    assert (status(network, rig.at + 60), faults(network)) == ("ok", [])


def test_another_value_for_an_earlier_time_is_not_called_late():
    rig = Rig(n=3).load(20)
    outcomes = rig.network.observe_many(["s000"] * 3, [19, 19, 21], [START + t for t in (60, 1, 1)])
    assert outcomes == ["conflict", "late", "conflict"]
    assert (status(rig.network, rig.at), faults(rig.network)) == ("ok", [])


@pytest.mark.parametrize("ago", [0, 120])
def test_a_resend_of_a_corrected_reading_is_no_fault_but_a_third_value_is_refused(ago):
    rig = Rig(n=3).load(20)
    time = rig.at - ago
    sent = rig.network.reading("s000", time)
    rig.network.correct("s000", 20.5, time)
    network = restored(rig.network)
    assert network.observe("s000", sent, time) == "duplicate"
    assert (status(network, rig.at), faults(network)) == ("ok", [])
    assert network.observe("s000", 21.5, time) == "conflict"
    network.correct("s000", 21.5, time)
    assert (status(network, rig.at), faults(network)) == ("ok", [])
    network.remove_readings("s000", time, time)
    network.observe("s000", sent, time)
    assert network.reading("s000", time) == sent


@pytest.mark.parametrize("stamp", [41, -3600, 315_964_800, 946_684_841])
def test_a_clock_that_was_reset_is_named_and_starts_no_series(stamp):
    rig = Rig(n=3).load(20)
    assert rig.network.observe("s000", -3.0, stamp) == "late"
    rig.network.observe("new", -3.0, stamp)
    assert faults(rig.network) == [("s000", "reset"), ("new", "reset")]
    assert [*rig.column("status").values()] == ["silent", "ok", "ok", "stale"]
    assert rig.network.snapshot(rig.at).series_since == START + 60


def test_a_polled_device_whose_clock_was_never_set_does_not_pass_for_healthy():
    rig = Rig(n=3).load(20)
    rig.network.put_locations(["new"])
    rig.network.schedule(rig.at, among=["new"])
    rig.network.observe("new", -3.0, 41)
    assert rig.column("status")["new"] == "stale"


@pytest.mark.parametrize(("first", "last"), [(-9, 8), (30, 33), (-9, -8)])
def test_real_history_from_those_years_is_no_reset_clock(first, last):
    rig = Rig(n=3).load(20)
    times = np.arange(first * YEAR + 8 * 86_400, last * YEAR, 20 * 86_400)
    for part in np.array_split(times, 6):
        rig.network.observe_many(["s000"] * len(part), 20 + np.sin(part), part)
    assert (status(rig.network, rig.at), faults(rig.network)) == ("ok", [])
    assert rig.network.snapshot(rig.at).series_since == times[0]


def test_what_a_full_history_does_not_keep_is_not_reported_as_kept():
    rig = Rig(n=4)
    network = rig.network
    network.history_limit = 640
    rig.load(300)
    names, times = ["s000", "new", "s000"], [START, START, rig.at - 30]
    assert network.observe_many(names, [20.0] * 3, times) == ["too-old", "too-old", "late"]
    assert network.correct_many(names, [20.5] * 3, times) == [False, False, True]
    with pytest.raises(ValueError, match="history is full"):
        network.correct("s000", 20.5, START)


def test_a_batch_that_overfills_the_history_says_which_part_was_kept():
    network = Engine()
    network.history_limit = 1000
    outcomes = network.observe_many(["a"] * 1200, np.arange(1200.0), np.arange(1200))
    accepted = [time for time, outcome in enumerate(outcomes) if outcome is Outcome.ACCEPTED]
    assert accepted == [time for _, time in kept(network)]
