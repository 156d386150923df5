"""Workers and restarts agree, and the state stays small."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.field import Field, block
from tests.scheduler.field.feeding import (
    START,
    choose,
    estimate,
    rooms,
    round_robin,
    same_state,
    tell,
)


def eventful(size, steps, k):
    """Hourly readings with skewed clocks, wild values and deletions."""
    random = np.random.default_rng(1)
    ids, times, values = round_robin(rooms(steps, size), k, step=3600)
    times = times + random.normal(0, 3000, size)[ids]
    suspect = random.random(len(ids)) < 0.01
    values[suspect] = random.choice([85, -999, 1e100], suspect.sum())
    for gone in random.integers(len(ids), size=3):
        values[gone] = np.nan
        ids[gone + 1 :][ids[gone + 1 :] == ids[gone]] += size
    return ids, times, values, suspect


@pytest.fixture
def small_tiers(monkeypatch):
    """All three tiers within 60 locations."""
    monkeypatch.setattr(block, "FULL", block.Tier(10, 50, 0.5, 1.0))
    monkeypatch.setattr(block, "MODELLED_BLOCKS", 2)


@pytest.mark.parametrize(("size", "k"), [(1, 1), (9, 3), (60, 8)])
@pytest.mark.usefixtures("small_tiers")
def test_chunks_queries_and_restarts_leave_the_same_state(size, k):
    readings = eventful(size, 250, k)
    whole, pieces = tell(Field(), *readings), Field()
    cuts = np.sort(np.random.default_rng(2).integers(len(readings[0]), size=80))
    for number, chunk in enumerate(zip(*(np.split(each, cuts) for each in readings), strict=True)):
        tell(pieces, *chunk)
        if number % 2:
            estimate(pieces, 2 * size, START + number * 9000)
            choose(pieces, 2 * size, 3, START + number * 9000)
        if number % 3 == 0:
            pieces = Field.from_state(pieces.state())
    assert same_state(whole, pieces)
    at = readings[1].max() + 60
    np.testing.assert_array_equal(estimate(whole, 2 * size, at), estimate(pieces, 2 * size, at))


def test_a_state_is_numeric_and_shares_nothing_with_its_fields():
    field = tell(Field(), *round_robin(rooms(100)))
    state = field.state()
    restored = Field.from_state(state)
    for array in state.values():
        assert array.dtype.kind in "biuf"
        array[...] = 0
    assert same_state(field, restored)
    assert same_state(field, tell(Field(), *round_robin(rooms(100))))


def test_an_empty_field_knows_nothing_and_still_chooses():
    field = Field.from_state(Field().state())
    assert np.isnan(estimate(field, 3, START)).all()
    assert choose(field, 3, 2, START)[0].tolist() == [0, 1]


def test_a_deleted_location_is_forgotten_and_its_room_used_again():
    field = tell(Field(), *round_robin(rooms(200)))
    before = sum(array.nbytes for array in field.state().values())
    at = START + 200 * 60
    for location in range(100, 150):
        tell(field, location, at + location, [20.0])
        tell(field, location, at + location, np.nan)
    assert np.isnan(field.estimate(np.array([149]), at)[0][0])
    assert sum(array.nbytes for array in field.state().values()) < 1.2 * before


def test_state_grows_linearly():
    def stored(size):
        field = tell(Field(), *round_robin(rooms(4, size), k=size))
        return sum(array.nbytes for array in field.state().values())

    assert stored(2048) - stored(1024) < 1024 * 3500


wild_values = st.sampled_from([0.0, 1.0, 20.0, 1e-300, 5e-324, -999.0, 1e100, -1e100, np.nan])
runs = st.tuples(
    st.integers(1, 40),
    st.sampled_from([1e-6, 1.0, 3600.0, 1e8]),
    st.sampled_from([0, 1e-200, 1e-9, 1, 1e99]),
    wild_values,
    st.integers(1, 6),
    st.booleans(),
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(runs, max_size=12))
def test_any_readings_give_finite_ordered_answers(runs):
    field, random, clocks = Field(), np.random.default_rng(0), np.zeros(6)
    read = np.zeros(6, bool)
    for count, gap, scale, level, size, suspect in runs:
        for location in np.arange(count) % size:
            clocks[location] += max(gap, 1e-15 * clocks[location])
            value = np.clip(level + scale * random.normal(), -1e100, 1e100)
            tell(field, location, clocks[location], value, suspect and random.random() < 0.5)
            read[location] = not np.isnan(value)
        for at in (-1e9, clocks[0], clocks.max() + 1, 1e11):
            middle, sd, low, high = answer = estimate(field, 6, at)[:, read]
            assert np.isfinite(answer).all()
            assert ((low <= middle) & (middle <= high) & (sd >= 0)).all()
            rows, gains = choose(field, 6, 6, at)
            assert sorted(rows) == list(range(6))
            assert np.isfinite(gains).all()
