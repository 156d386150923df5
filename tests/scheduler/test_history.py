"""History is a set of readings in order of their own time, which can be corrected and cut."""

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler import Engine, record
from scheduler.readings import Readings
from tests.scheduler.rig import START, Rig


def kept(network, **subject):
    """Each reading's location and time, with its value and whether it is believed."""
    tables = network.snapshot(0, **subject).readings()
    columns = ("location", "time", "value", "believed")
    rows = [row for it in tables for row in zip(*(it[c].tolist() for c in columns), strict=True)]
    return {(name, time): (value, believed) for name, time, value, believed in rows}


def row_of(rig, name):
    return {column: rig.column(column)[name] for column in ("status", "value", "time", "mean")}


names, times, values = st.sampled_from("abc"), st.integers(0, 30), st.floats(19, 21) | st.just(85.0)
items = st.lists(st.tuples(names, values, times), min_size=1, max_size=25)
calls = st.one_of(
    st.tuples(st.sampled_from(["observe", "observe", "correct"]), items),
    st.tuples(st.just("remove"), st.tuples(names, times, times)),
)


@settings(deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(script=st.lists(calls, max_size=12))
def test_it_behaves_as_a_mapping_however_often_it_is_read(monkeypatch, script):
    monkeypatch.setattr(record, "BLOCK_BITS", 2)
    watched, unwatched, expected = Engine(list("abc")), Engine(list("abc")), {}
    for kind, arguments in script:
        replies = []
        for network in watched, unwatched:
            if kind == "remove":
                network.remove_readings(arguments[0], *sorted(arguments[1:]))
            else:
                replies.append(getattr(network, f"{kind}_many")(*zip(*arguments, strict=True)))
        if kind == "remove":
            since, until = sorted(arguments[1:])
            gone = [(arguments[0], time) for time in range(since, until + 1)]
            expected = {key: value for key, value in expected.items() if key not in gone}
        for name, value, time in arguments if kind != "remove" else ():
            if kind == "correct" or (name, time) not in expected:
                expected[name, time] = value

        if kind == "observe":
            assert replies[0] == replies[1]
            for (name, value, time), outcome in zip(arguments, replies[0], strict=True):
                assert outcome == "duplicate" or (outcome == "conflict") != (
                    expected[name, time] == value
                )

        found = kept(watched)
        assert {key: value for key, (value, _) in found.items()} == expected
        assert list(found) == sorted(found, key=lambda key: key[::-1])
        table = watched.overview(0)
        for name, time, value in zip("abc", table["time"], table["value"], strict=True):
            newest = max((key for key in expected if key[0] == name), default=None)
            np.testing.assert_equal(
                (time, value), (newest[1], expected[newest]) if newest else (math.nan,) * 2
            )

    blocks = [[it.digest for it in each.records()[0].blocks] for each in (watched, unwatched)]
    whole = record.Record().merged(watched.records()[0][:])
    assert blocks[0] == blocks[1] == [block.digest for block in whole.blocks]


def test_the_oldest_in_time_go_first_and_the_rest_has_no_gap():
    network = Engine()
    network.history_limit = 1000
    network.observe_many(["live"] * 1200, np.arange(1200.0), START + np.arange(1200))
    live = kept(network)
    assert 950 < len(live) <= 1000
    for size in 1, 5000:
        network.observe_many(["old"] * size, np.arange(size) * 1.0, np.arange(size))
        assert kept(network) == live
    assert network.history_since() == START + 1200 - len(live)


def test_room_that_a_deletion_made_takes_older_readings():
    network = Engine()
    network.history_limit = 3200
    network.observe_many(["large"] * 4000, np.arange(4000.0), START + np.arange(4000))
    network.remove_location("large")
    for first in range(0, 3000, 500):
        network.observe_many(["old"] * 500, np.arange(500.0), first + np.arange(500))
    assert len(kept(network)) == 3000


def test_what_a_full_history_refuses_starts_no_training():
    rig = Rig(n=4)
    rig.network.history_limit = 640
    training = rig.load(300).network.snapshot(0).training
    rig.network.observe_many(["s000"] * 9, range(9), range(9))
    assert rig.network.snapshot(0).training is training


def test_being_asked_before_a_location_went_changes_no_answer():
    asked, unasked = Rig(n=6), Rig(n=6)
    for rig in asked, unasked:
        rig.names.pop(0)
        rig.load(40)
    asked.network.estimates(asked.at)
    for rig in asked, unasked:
        rig.network.remove_location("s000")
    np.testing.assert_equal(*(rig.network.estimates(rig.at + 60).sd for rig in (asked, unasked)))


def test_a_last_reading_outlives_the_bound():
    rig = Rig(n=4).load(20)
    last = row_of(rig, "s003")
    rig.network.history_limit = 300
    rig.names.pop()
    rig.load(200)
    assert "s003" not in {name for name, _ in kept(rig.network)}
    table = rig.network.overview(rig.at)
    assert (table["value"][3], table["time"][3]) == (last["value"], last["time"])
    assert rig.network.estimates(rig.at).estimate[3] == pytest.approx(last["value"], abs=2)


def test_the_history_tells_what_screening_made_of_each_reading():
    rig = Rig(n=6).load(20)
    first = rig.at + 60
    rig.faults = {"s000": lambda value: value + 40, "s001": lambda _: 20.31}
    rig.faults["s002"] = lambda value: 85 if rig.at == first else value
    rig.load(12)
    doubted = {key for key, (_, believed) in kept(rig.network).items() if not believed}
    assert doubted == {("s002", first), *(("s001", first + 60 * step) for step in range(1, 12))}


def test_sensors_that_rest_on_a_ceiling_together_are_not_stuck():
    rig = Rig(n=6).load(20)
    rig.faults = {"s000": lambda _: 21.5, "s001": lambda _: 21.5, "s002": lambda _: 19.5}
    assert [*rig.load(20).column("status").values()] == ["ok", "ok", "stuck", "ok", "ok", "ok"]


@pytest.mark.parametrize(("others", "ago"), [(0, 90), (0, 7230), (2, 7230), (200, 7230)])
def test_a_wild_reading_that_comes_late_is_doubted_too(others, ago):
    rig = Rig(n=6).load(20)
    when = rig.at - ago
    old = [("s000", 20 + math.sin(step) / 3, START - 60 * step) for step in range(others)]
    rig.network.observe_many(*zip(*old, ("s000", 85, when), ("s001", 20, when), strict=True))
    doubted = [key for key, (_, believed) in kept(rig.network).items() if not believed]
    assert doubted == [("s000", when)]


def test_a_correction_is_believed_and_no_resend_undoes_it():
    rig = Rig().load(20)
    rig.tick()
    rig.network.observe("s000", 85, rig.at)
    for value in 20.5, 60.0:
        rig.network.correct("s000", value, rig.at)
        rig.network.observe("s000", 85, rig.at)
        assert row_of(rig, "s000") == {
            "status": "ok",
            "value": value,
            "time": rig.at,
            "mean": value,
        }
        assert rig.network.estimates(rig.at).estimate[0] == pytest.approx(value)
    with pytest.raises(ValueError, match="remove_readings"):
        rig.network.correct("s000", None, rig.at)


def test_after_a_deletion_a_location_follows_its_newest_kept_reading():
    rig = Rig().load(20)
    before, first_wrong = row_of(rig, "s000"), rig.at + 60
    rig.faults["s000"] = lambda _: 85
    rig.load(3)
    assert row_of(rig, "s000")["mean"] == 85
    assert rig.network.remove_readings("s000", first_wrong, rig.at) == 3
    assert row_of(rig, "s000") == before
    assert rig.network.estimates(rig.at).estimate[0] == pytest.approx(20, abs=2)

    assert rig.network.remove_readings("s000", START + 121, rig.at) == 18
    assert row_of(rig, "s000")["status"] == "stale"
    assert rig.network.remove_readings("s000", 0, rig.at) == 2
    assert row_of(rig, "s000")["status"] == "new"
    assert np.isnan(rig.network.estimates(rig.at).estimate[0])


def test_deleting_what_was_wrongly_believed_clears_the_good_reading_after_it():
    rig = Rig().load(20)
    rig.faults["s000"] = lambda _: 1e6
    rig.load(6).faults.clear()  # long enough to pass for its new level
    assert rig.load(1).column("status")["s000"] == "suspect"
    rig.network.remove_readings("s000", rig.at - 360, rig.at - 60)
    assert row_of(rig, "s000")["mean"] == rig.truth("s000")
    assert all(believed for _, believed in kept(rig.network).values())


def test_history_loaded_after_going_live_gives_the_same_estimates():
    rig = Rig(n=6).load(300)
    rows = [(name, value, time) for (name, time), (value, _) in kept(rig.network).items()]
    later = Engine(rig.names)
    for part in rows[-120:], rows[:-120]:
        later.observe_many(*zip(*part, strict=True))
    for at in rig.at + 90, rig.at - 9030:
        expected, found = rig.network.estimates(at), later.estimates(at)
        assert found.estimate == pytest.approx(expected.estimate, abs=0.01)
        assert found.sd == pytest.approx(expected.sd, rel=0.03)


def test_an_estimate_of_the_past_is_aged_from_the_reading_before_it():
    network = Engine()
    network.observe_many(list("aaab"), [1, 2, 3, 4], [0, 100, 200, 200])
    np.testing.assert_equal(network.estimates(130).age_seconds, [30, math.nan])


def test_a_series_ends_at_until_and_is_blank_before_the_history():
    network = Engine()
    network.observe_many(list("aa"), [1, 2], [START, START + 1])
    assert len(network.series(START, START + 0.3, 0.1).times) == 4
    assert len(network.series(START, START + 0.29, 0.1).times) == 3
    early = network.series(START - 2, START, 1)
    np.testing.assert_equal(early.estimate.ravel(), [math.nan, math.nan, 1])
    assert early.measured.ravel().tolist() == [False, False, True]
    assert np.isnan(network.series(START - 2, START - 1, 1).high).tolist() == [[True], [True]]


def test_a_series_has_the_step_or_else_the_usual_pace_unless_told():
    network = Engine()
    network.observe_many(["a"] * 40, range(40), [600 * step + step % 2 / 5 for step in range(40)])
    assert network.series(0, 1200).times.tolist() == [0, 600, 1200]
    network.configure(step_seconds=400)
    assert network.series(0, 1200).times.tolist() == [0, 400, 800, 1200]
    assert network.series(0, 1200, "20m").times.tolist() == [0, 1200]
    with pytest.raises(ValueError, match="such as 30s, 5m"):
        network.series(0, 1200, "1 fortnight")


def test_a_spans_digest_changes_only_when_its_readings_do():
    def reading(time, value=1.0):
        return Readings.of([0], [time], [value])

    first = record.Record().merged(Readings.of([0] * 3, [10, 20, 30], [1, 2, 3]))
    before = first.digest_of(0, 2)
    longer, other = first.merged(reading(40)), first.merged(reading(40, 9.0))
    assert longer.digest_of(0, 2) == first.merged(reading(25)).digest_of(0, 2) == before
    assert first.merged(reading(15)).digest_of(0, 2) != before
    assert len({each.digest_of(0, 4) for each in (first, longer, other)}) == 3
    assert longer.first(3).digest_of(0, 4) == first.digest_of(0, 3)
