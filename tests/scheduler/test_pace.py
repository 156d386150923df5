"""A sender's pace, and when its silence makes it stale."""

import numpy as np
import pytest

from scheduler import Network
from tests.scheduler.rig import START, Rig, rates, restored
from tests.scheduler.test_clocks import arrive, status


def sending(times, arrivals=None):
    network, values = Network(), 20 + np.random.default_rng(0).normal(0, 0.1, len(times))
    for time, value, arrival in zip(times, values, arrivals or times, strict=True):
        arrive(network, "a", value, time, arrival)
    return network


@pytest.mark.parametrize("spacing", [1e-6, 0.0007, 0.5])
def test_a_backlog_that_arrives_at_once_moves_neither_pace_nor_rate(spacing):
    rig = Rig(n=4, step=300.0).load(100)
    before = rates(rig.network)
    rig.at, rig.step = rig.at + 6 * 3600, spacing
    rig.load(72)
    assert set(rig.network.overview(rig.at + 600)["status"]) == {"ok"}
    assert rig.network.status(rig.at).usual_gap["value"] == pytest.approx(300)
    assert rates(rig.network) == pytest.approx(before, rel=0.2)


def test_a_faster_pace_that_lasts_is_followed():
    rig = Rig(n=4, step=300.0).load(100)
    rig.step = 1.0
    assert rig.load(400).network.status(rig.at).usual_gap["value"] == pytest.approx(1)


def test_a_sender_that_only_ever_sends_in_bursts_is_not_stale_between_them():
    times = [START + 600 * burst + 1e-6 * item for burst in range(6) for item in range(10)]
    network = sending(times)
    assert [status(network, times[-1] + wait) for wait in (590, 3000)] == ["ok", "stale"]


@pytest.mark.parametrize("loaded", [False, True])
def test_three_missed_reports_make_a_punctual_sender_stale(loaded):
    times = (START + 3600 * np.arange(48) + np.random.default_rng(0).uniform(0, 20, 48)).tolist()
    arrivals = [times[-1] + 3600 + step / 100 for step in range(48)] if loaded else None
    network = restored(sending(times, arrivals))
    assert [status(network, times[-1] + 3600 * hours) for hours in (3.1, 4)] == ["ok", "stale"]


def test_a_polled_location_is_given_twelve_gaps():
    rig = Rig(n=4, k=4).warmed(20)
    assert [status(rig.network, rig.at + 60 * gaps) for gaps in (12, 13)] == ["ok", "stale"]


@pytest.mark.parametrize("sender", ["irregular", "lossy", "uploads in batches", "slow clock"])
def test_a_sender_that_is_not_punctual_is_not_called_stale_for_that(sender):
    random = np.random.default_rng(1)
    gaps = {"irregular": random.exponential(60, 300), "lossy": 60 * random.geometric(0.7, 300)}
    times = START + np.cumsum(gaps.get(sender, [60.0] * 300))
    late = {"uploads in batches": np.ceil(times / 480) * 480, "slow clock": times + 400}
    network, stale = Network(), 0
    for number, (time, arrival) in enumerate(zip(times, late.get(sender, times), strict=True)):
        stale += number > 30 and status(network, arrival) == "stale"
        arrive(network, "a", 20 + random.normal(0, 0.1), time, arrival)
    assert stale <= (sender in gaps)


@pytest.mark.parametrize(("step", "days"), [(None, 1), (86_400, 12)])
def test_a_sender_that_reported_once_does_not_stay_ok_for_good(step, days):
    network = sending([START])
    network.configure(step_seconds=step)
    assert [status(network, START + 86_400 * days + it) for it in (0, 1)] == ["ok", "stale"]


@pytest.mark.parametrize(
    ("fault", "status"), [(lambda _: 85, "suspect"), (lambda _: 20.3, "stuck")]
)
def test_a_faulty_sensor_that_then_dies_turns_stale(fault, status):
    rig = Rig(n=6).load(20)
    rig.faults["s005"] = fault
    assert rig.load(1 if status == "suspect" else 12).column("status")["s005"] == status
    rig.names.pop()
    assert rig.load(20).column("status")["s005"] == "stale"
