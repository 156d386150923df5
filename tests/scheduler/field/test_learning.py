"""The training span, and the stored parameters."""

import numpy as np
import pytest

from scheduler.field import VERSION, Parameters, learn, training_span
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


# If this fails, the same readings now give other parameters: raise `VERSION`, and record them here.
RECORDED = {
    9: [
        *(6144.0, 8.5751e-06, 43092.0, 1.0308, 0.19772, 2.8213, 12.535, 40.596),
        *(0.83993, 0.030677, 31396.0, 21.936, 24.043, 0.14604, 7046.1, 6.6873),
    ]
}


def test_the_version_changes_whenever_the_parameters_would():
    hours = np.arange(400)[:, None]
    parameters = learned(
        np.exp(wander(400, 1, 5) / 2 + wander(400, 6, 2, 1) / 4 + (hours % 24 < 9))
    )
    kernel, seasonality = parameters.kernel, parameters.seasonality
    parts = (
        *(len(parameters.to_bytes()), parameters.drift, parameters.horizon, parameters.inflation),
        *(parameters.centre[:-1], parameters.own_scale, parameters.warp.slopes),
        *(seasonality.amplitudes, seasonality.scale_slope, seasonality.variance),
        *(kernel.time_scales, kernel.length_scales, kernel.amplitudes, kernel.noise_level),
        *(kernel.delays, kernel.embedding),
    )
    found = [np.abs(part).sum().item() for part in parts]
    # Another processor rounds differently, which moves these by far less than a change of method.
    assert found == pytest.approx(RECORDED[VERSION], rel=2e-3)
