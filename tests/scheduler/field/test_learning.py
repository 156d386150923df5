"""The training span, and the stored parameters."""

import numpy as np
import pytest

from scheduler.field import Parameters, learn, training_span
from scheduler.readings import Readings
from scheduler.record import Record
from scheduler.screening import Evidence
from tests.scheduler.field.feeding import START, figures, in_turn, load, rooms, wander


def learned(truth, step=3600.0):
    steps, rows = np.indices(truth.shape).reshape(2, -1)
    ids = np.arange(truth.shape[1], dtype=np.uint32)
    readings = Readings.of(rows, step * steps, truth.ravel())
    return learn(Evidence(ids, Record().merged(readings)), np.full((len(ids), 2), np.nan))


class Counted(Record):
    def __init__(self, size, dropped=0):
        self.size, self.dropped = size, dropped

    def __len__(self):
        return self.size


def test_the_span_moves_seldom_and_holds_most_of_the_record():
    spans = {size: training_span(Counted(size)) for size in range(40_000)}
    assert len(set(spans.values())) < 40
    assert all(size / 2 <= stop <= size for size, (_, stop) in spans.items())


def test_the_span_moves_seldom_while_old_readings_are_dropped():
    spans = {tuple(np.add(training_span(Counted(10_000, n)), n)) for n in range(10_000)}
    assert len(spans) <= 12
    assert min(stop - start for start, stop in spans) > 5000


def test_parameters_are_small_and_survive_storage():
    hours = np.arange(800)[:, None]
    truth = wander(800, 20, 3) + 5 * (hours % 24 < 9) * (hours // 24 % 7 < 5)
    stored = learned(truth).to_bytes()
    assert len(stored) < 1000 * 20
    assert Parameters.from_bytes(stored).to_bytes() == stored


def test_a_long_history_is_learned_from_all_of_its_span():
    truth = wander(20_000, 1, 5) + np.zeros(20) + 10 * (np.arange(20_000)[:, None] // 5000)
    parameters = learned(truth, step=1)
    assert parameters.warp.inverse(parameters.centre[:-1]) == pytest.approx(15, abs=3)


def test_history_that_comes_late_gives_the_same_estimates():
    seen, at = in_turn(rooms(300)), START + 60 * 300
    late = load(seen[200:], start=START + 60 * 200)
    late.estimates(at)
    assert (
        figures(load(seen[:200], late).estimates(at)) == figures(load(seen).estimates(at))
    ).all()
