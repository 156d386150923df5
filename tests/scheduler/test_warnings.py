"""Chances within a span, and the warnings that follow from them."""

from datetime import timedelta

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from scheduler import Engine, LimitError, Training
from scheduler.estimating import lookout, warnings
from tests.scheduler.field.feeding import START, in_turn, load, network, rooms, wander

STEP, HOUR = 60.0, 3600.0
SPAN = 6 * STEP


def at(step):
    return START + STEP * step


@pytest.fixture(scope="module")
def truth():
    return rooms(300, 6)


@pytest.fixture(scope="module")
def polled(truth):
    return load(in_turn(truth, 2), above=21, below=19)


def ahead(found):
    return np.array([found.chance_above_within, found.chance_below_within])


# The chances.


@pytest.mark.parametrize("steps", [1, 6, 40])
def test_the_chance_lies_between_the_likeliest_steps_and_the_sum_of_all(polled, steps):
    each = polled.series(at(299), at(299 + steps))
    each = np.array([each.chance_above, each.chance_below])
    found = ahead(polled.estimates(at(299), within=steps * STEP))
    assert (found >= each.max(axis=1)).all()
    assert (found <= each.sum(axis=1) + 0.01).all()
    assert steps == 1 or (found > each.max(axis=1) + 0.05).any()


def test_the_chance_starts_at_the_presents_and_grows_with_the_span(polled):
    found = np.array([ahead(polled.estimates(at(300), within=STEP * n)) for n in range(40)])
    now = polled.estimates(at(300))
    assert found[0] == pytest.approx(np.array([now.chance_above, now.chance_below]), abs=1e-9)
    assert np.diff(found, axis=0).min() > -1e-4


@pytest.mark.parametrize("step", [150.5, 299, 305])
def test_looking_ahead_changes_no_other_figure(polled, step):
    plain, found = (polled.estimates(at(step), within=it).columns() for it in (None, SPAN))
    assert found.keys() - plain.keys() == {
        "chance_above_within",
        "chance_below_within",
        "crossing_at",
    }
    for name, column in plain.items():
        np.testing.assert_array_equal(found[name], column)


def test_a_locations_chance_does_not_depend_on_the_others_asked_about(monkeypatch):
    large = load(rooms(40, 150), above=21, below=19)
    whole = ahead(large.estimates(at(39), within=timedelta(minutes=20)))
    alone = ahead(large.estimates(at(39), ["77"], within=20 * STEP))
    assert alone[:, 0] == pytest.approx(whole[:, 77], abs=1e-6)
    monkeypatch.setattr(lookout, "CELLS_AT_ONCE", 1000)
    large = Engine.from_state(large.state())
    assert ahead(large.estimates(at(39), within=20 * STEP)) == pytest.approx(whole, abs=1e-6)


@pytest.mark.parametrize("step", [20, 130, 298])
def test_the_chance_at_a_past_time_is_the_one_that_was_given_then(polled, truth, step):
    then = load(in_turn(truth, 2)[: step + 1], above=21, below=19)
    expected, found = (it.estimates(at(step), within=SPAN) for it in (then, polled))
    np.testing.assert_array_equal(ahead(found), ahead(expected))
    np.testing.assert_array_equal(found.crossing_at, expected.crossing_at)


def test_later_readings_do_not_even_change_the_pace_of_a_past_chance(truth):
    seen = np.where(np.random.default_rng(0).random(truth.shape) < 0.2, truth, np.nan)
    seen[200:] = truth[200:]
    then, later = (load(each, above=21) for each in (seen[:191], seen))
    for each in then, later:
        each.configure(step_seconds=None)
    expected, found = (it.estimates(at(190), within=SPAN) for it in (then, later))
    np.testing.assert_array_equal(found.chance_above_within, expected.chance_above_within)


def test_a_repeated_question_is_answered_afresh_once_anything_has_changed(truth):
    some = load(truth, above=21)
    first = some.estimates(at(300), within=SPAN).chance_above_within
    expected, first[:] = first.tolist(), 7
    assert some.estimates(at(300), within=SPAN).chance_above_within.tolist() == expected
    assert some.estimates(at(300), within=SPAN, above=0).chance_above_within.min() > 0.99
    some.observe("0", 21.5, at(300))
    assert some.estimates(at(300), within=SPAN).chance_above_within[0] == 1


def test_questions_about_the_past_share_their_learning(polled):
    first, second = (polled.snapshot().training_at(at(step)) for step in (100, 101))
    assert first is second is not polled.snapshot().training
    assert polled.snapshot().training_at(at(100), live=True) is polled.snapshot().training


def test_the_nights_frost_is_seen_coming_and_timed():
    hours = np.arange(24 * 10 + 7)[:, None]
    air = 4 + 6 * np.cos(2 * np.pi * hours / 24) + 0.3 * wander(len(hours), 4, 5)
    orchard, evening = load(air, step=HOUR, below=0, above=30), START + HOUR * hours.max()
    assert orchard.estimates(evening, within=HOUR).chance_below_within.max() < 0.05
    found = orchard.estimates(evening, within=6 * HOUR)
    assert found.chance_below.max() == 0
    assert found.chance_below_within.min() > 0.95
    assert found.crossing_at == pytest.approx([evening + 3 * HOUR] * 4, abs=HOUR)


def test_the_crossing_time_is_where_half_of_the_chance_has_built_up(polled):
    found = polled.estimates(at(300), within=SPAN)
    likelier, rows = ahead(found).argmax(axis=0), np.arange(6)
    by_step = np.array([ahead(polled.estimates(at(300), within=STEP * n)) for n in range(7)])
    expected = [
        np.interp(each[-1] / 2, each, at(np.arange(300, 307)))
        for each in by_step[:, likelier, rows].T
    ]
    assert found.crossing_at == pytest.approx(expected, abs=1)
    assert (found.crossing_at % STEP > 1).any()


def test_a_fast_clock_looks_ahead_from_its_newest_reading(truth):
    fast = load(truth, below=19, warn_within_seconds=SPAN)
    for step, value in enumerate(np.linspace(truth[-1, 0], 18, 10), 320):
        fast.observe_many(["0"], [value], [at(step)], arrival=at(300))
    found = fast.estimates(at(300), live=True)
    assert (found.chance_below_within[0], found.crossing_at[0]) == (1, at(300))
    assert found.warning[0] is True


def test_a_span_has_a_limit_which_a_setting_is_fitted_to(polled, truth):
    assert polled.estimates(at(299), within=1440 * STEP).chance_above_within.min() > 0.9
    with pytest.raises(LimitError, match=r"at most 1,440 steps, .* 60 s is 86,400 s"):
        polled.estimates(at(299), within=1441 * STEP)
    with pytest.raises(ValueError, match="within"):
        polled.estimates(at(299), within=-1)
    patient = load(truth, above=21, warn_within_seconds=5000 * STEP)
    assert patient.estimates(at(299)).warning.tolist() == [True] * 6


def test_what_is_not_known_has_no_chance_and_no_warning(truth):
    some = network(6, warn_within_seconds=SPAN)
    assert some.estimates(at(0)).warning.tolist() == [None] * 6
    some.put_locations([{"location": "0", "below": 0}, {"location": "new", "below": 0}])
    assert some.estimates(at(0)).warning.tolist() == [None] * 7
    found = load(truth, some).estimates(at(299))
    assert found.chance_above_within is None
    assert np.isnan(found.chance_below_within).tolist() == [False] + [True] * 6
    assert found.warning.tolist() == [False] + [None] * 6
    assert some.estimates(at(-1)).warning.tolist() == [None] * 7
    assert some.estimates(at(299), []).warning.tolist() == []


# The warnings.


def follow(seen, first, **settings):
    """The network, and its chances and warnings after each step from `first` on."""
    into = load(seen[:first], above=20.9, warn_within_seconds=SPAN, **settings)
    found = [
        load(seen[step : step + 1], into, start=at(step)).estimates(at(step))
        for step in range(first, len(seen))
    ]
    chances = np.array([it.chance_above_within for it in found])
    return into, chances, np.array([it.warning for it in found])


@pytest.fixture(scope="module")
def followed(truth):
    seen = in_turn(truth, 2)
    seen[::7] = np.nan  # some steps have no reading
    return follow(seen, 150, warn_chance=0.4)


def test_a_warning_begins_at_warn_chance_and_ends_under_half_of_it(followed):
    _, chances, warned = followed
    held = (chances >= 0.2) & (chances < 0.4)
    expected = np.where(held[1:], warned[:-1], chances[1:] >= 0.4)
    assert warned[1:].tolist() == expected.tolist()
    assert min(warned[held].tolist().count(it) for it in (True, False)) > 20


def test_a_warning_that_begins_between_readings_is_held_too(truth):
    asked = load(truth[:150], above=20.9, warn_within_seconds=SPAN, warn_chance=0.4)
    found = []
    for step in range(150, 300):
        load(truth[step : step + 1], asked, start=at(step))
        found += [asked.estimates(at(step) + it, live=True) for it in (0.001, STEP - 0.001)]
    chances = np.array([it.chance_above_within for it in found])[1:]
    warned, held = np.array([it.warning for it in found]), (chances >= 0.2) & (chances < 0.4)
    assert warned[1:].tolist() == np.where(held, warned[:-1], chances >= 0.4).tolist()
    assert min(warned[1:][held].tolist().count(it) for it in (True, False)) > 10


def test_a_restarted_network_gives_the_same_warnings(followed):
    first, _, warned = followed
    second = Engine.from_state(first.state())
    for step in range(299, 150, -13):
        found = second.estimates(at(step), status=False).warning
        assert found.tolist() == warned[step - 150].tolist()


def test_watching_nodes_warnings_are_held_and_outlive_a_restart(truth):
    nodes = load(truth[:150], k=2, above=20.9, warn_within_seconds=SPAN)
    nodes.put_locations([{"location": str(row), "watches": True} for row in range(6)])
    told, found = {}, []
    for step in range(150, 230):
        for name, value in zip(map(str, range(6)), truth[step], strict=True):
            wake_at, low, high = told.get(name, (0, 0, 0))
            if at(step) >= wake_at or not low <= value <= high:
                nodes.observe(name, value, at(step))
                told[name] = nodes.wake(name, at(step)), *nodes.bands(name)["value"].values()
        found.append(nodes.estimates(at(step)))
        if step % 10 == 0:
            restarted = Engine.from_state(nodes.state()).estimates(at(step))
            assert restarted.warning.tolist() == found[-1].warning.tolist()
    chances = np.array([it.chance_above_within for it in found])[1:]
    warned, held = np.array([it.warning for it in found]), (chances >= 0.15) & (chances < 0.3)
    assert warned[1:].tolist() == np.where(held, warned[:-1], chances >= 0.3).tolist()
    assert set(warned[1:][held]) == {True, False}


def test_a_corrected_reading_reaches_the_warnings_that_rested_on_it(followed):
    first, chances, warned = followed
    step, row = np.argwhere((chances < 0.35) & warned.astype(bool))[-1] + (150, 0)
    second = Engine.from_state(first.state())
    assert second.estimates(at(step)).warning[row] is True
    for location in map(str, range(6)):
        second.remove_readings(location, at(step - 12), at(step - 1))
        second.correct_many([location] * 11, [19.0] * 11, at(np.arange(step - 12, step - 1)))
    restarted = Engine.from_state(second.state())
    for later in range(step, min(step + 3, 300)):
        found = [it.estimates(at(later)).warning.tolist() for it in (second, restarted)]
        assert found[0] == found[1]


def test_a_warning_is_held_for_a_limited_time(followed, monkeypatch):
    first, chances, warned = followed
    held = (chances < 0.4) & warned.astype(bool)
    step, row = np.argwhere(held[2:] & held[1:-1] & held[:-2])[-1] + (152, 0)
    for steps, expected in (100, True), (2, False):
        monkeypatch.setattr(warnings, "MOST_HELD", steps)
        assert Engine.from_state(first.state()).estimates(at(step)).warning[row] is expected


def test_following_a_network_learns_each_model_once_and_seldom_looks_back(truth, monkeypatch):
    learned, looks = [], []
    learn, figures = Training.learn, lookout.Lookout.figures
    monkeypatch.setattr(Training, "learn", lambda it: learned.append(it.key) or learn(it))
    monkeypatch.setattr(lookout.Lookout, "figures", lambda *it: looks.append(1) or figures(*it))
    follow(truth[:200], 150)
    assert len(learned) == len(set(learned)) > 1
    assert len(looks) < 1.3 * 50


def test_asking_again_needs_no_new_search(followed, monkeypatch):
    first, chances, _ = followed
    step = 150 + ((chances > 0.25) & (chances < 0.35)).any(axis=1).nonzero()[0][-1]
    second = Engine.from_state(first.state())
    looks, figures = [], lookout.Lookout.figures
    monkeypatch.setattr(lookout.Lookout, "figures", lambda *it: looks.append(it[1]) or figures(*it))
    second.estimates(at(step))
    assert min(looks) < at(step)
    looks.clear()
    second.estimates(at(step))
    assert looks == [at(step)]


def test_a_long_close_call_is_not_searched_again_after_each_reading(monkeypatch):
    noise = np.random.default_rng(0).normal(size=(104, 12))
    hovering = load(noise[:100], above=1.9, warn_within_seconds=SPAN, warn_chance=0.35)
    looks, figures, counts = [], lookout.Lookout.figures, []
    monkeypatch.setattr(lookout.Lookout, "figures", lambda *it: looks.append(1) or figures(*it))
    for number, value in enumerate(noise[100:].ravel()):
        hovering.observe(str(number % 12), value, now := at(100 + number / 12))
        if number % 12 > 5:  # nobody asks at the step's first checkpoints
            looks.clear()
            found = hovering.estimates(now + 1, live=True).warning
            counts.append(len(looks))
            restarted = Engine.from_state(hovering.state()).estimates(now + 1, live=True)
            assert found.tolist() == restarted.warning.tolist()
    assert counts[0] > 20
    assert np.median(counts) <= 4


def test_a_later_search_that_gave_up_does_not_end_an_earlier_warning(followed, monkeypatch):
    first, chances, warned = followed
    held = (chances < 0.4) & warned.astype(bool)
    runs = sliding_window_view(held, 5, axis=0) == [False, True, True, True, True]
    raised, row = np.argwhere(runs.all(axis=2))[-1] + (150, 0)
    monkeypatch.setattr(warnings, "MOST_HELD", 2)
    second = Engine.from_state(first.state())
    assert [second.estimates(at(raised + it)).warning[row] for it in (4, 2)] == [False, True]


@pytest.mark.parametrize("status", ["stale", "silent", "stuck"])
def test_a_faulty_location_is_never_said_to_be_safe(truth, status):
    seen = truth.copy()
    seen[240:, 0] = {"stale": np.nan, "silent": truth[240:, 0], "stuck": 20.0}[status]
    faulty = load(seen, below=0, warn_within_seconds=SPAN)
    if status == "silent":
        faulty.observe("0", None, at(300))
    found = faulty.estimates(at(300))
    assert found.status[0] == status
    assert found.warning.tolist() == [None] + [False] * 5
    assert faulty.estimates(at(300), below=25).warning.tolist() == [True] * 6


def test_a_new_network_warns_only_of_what_it_has_read(truth):
    young = network(6, below=17, warn_within_seconds=SPAN)
    load(truth[:2], young)
    assert young.estimates(at(1)).warning.tolist() == [None] * 6
    young.observe("0", 16.9, at(2))
    assert young.estimates(at(2)).warning.tolist() == [True] + [None] * 5


def test_a_virtual_sensor_is_not_said_to_be_safe_once_every_sensor_is_stale(truth):
    placed = load(truth, below=-1000, warn_within_seconds=SPAN)
    placed.put_locations([{"location": str(it), "lat": it / 100, "lon": 0} for it in range(6)])
    placed.put_locations([{"location": "bed", "lat": 0.025, "lon": 0, "enabled": False}])
    assert placed.estimates(at(299), ["bed"]).warning[0] is False
    assert placed.estimates(at(330), ["bed"]).warning[0] is None


# Polls and wake-ups.


@pytest.mark.parametrize("sleeps", [False, True], ids=["polled", "sleeping"])
@pytest.mark.parametrize("policy", ["evar-raptor", "evar-field"])
def test_a_node_that_may_cross_within_the_span_is_asked_sooner(policy, sleeps):
    truth = 10 + wander(200, 8, 100) - wander(200, 8, 100)[-1]

    def polls(**settings):
        nodes = load(truth[:160], policy=policy, k=2, **settings)
        wake_at, count = np.zeros(8), 0
        for step in range(160, 200):
            # The threshold keeps its distance: out of reach before the next poll, but not for long.
            nodes.put_locations([{"location": "0", "below": truth[step, 0] - 1}])
            due = (wake_at <= at(step)).nonzero()[0].astype(str)
            for name in due if sleeps else nodes.schedule(at(step)).locations:
                nodes.observe(name, truth[step, int(name)], at(step))
                wake_at[int(name)] = nodes.wake(name, at(step)) if sleeps else 0
                count += name == "0"
        return count

    assert polls(warn_within_seconds=60 * STEP) >= 1.4 * polls()
