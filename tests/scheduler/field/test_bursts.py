"""Several readings of a location that are stamped almost at once count as the last of them."""

import numpy as np
import pytest

from tests.scheduler.field.feeding import START, figures, load, network, rooms

STEP = 300.0


def sent_in_bursts(truth, last, spacing=1e-6):
    """Holds each reading back until a step that `last` marks, and stamps it as the service does."""
    steps, rows = np.indices(truth.shape).reshape(2, -1)
    sent_at = np.minimum.accumulate(np.where(last, np.arange(len(truth))[:, None], np.inf)[::-1])
    sent_at = sent_at[::-1].ravel()
    times = START + STEP * sent_at - spacing * truth.shape[1] * (sent_at - steps)
    into = network(truth.shape[1], step=STEP)
    into.observe_many(rows.astype(str), truth.ravel(), times)
    return into


def assert_as_if_only_the_last_were_sent(truth, last, spacing=1e-6):
    found = sent_in_bursts(truth, last, spacing)
    plain = load(np.where(last, truth, np.nan), step=STEP)
    for ahead in 1, STEP, 3 * STEP:
        at = START + STEP * (len(truth) - 1) + ahead
        got, expected = found.estimates(at), plain.estimates(at)
        assert (got.sd < 1.6 * expected.sd).all()
        assert (np.abs(got.estimate - expected.estimate) < expected.sd).all()


def walks(steps, size):
    return 20 + np.random.default_rng(0).normal(0, 0.2, (steps, size)).cumsum(axis=0)


@pytest.mark.parametrize("size", [1, 6])
def test_a_gateway_that_always_sends_several_rounds_at_once_gets_the_usual_intervals(size):
    last = np.tile(np.arange(600)[:, None] % 5 == 4, size)
    assert_as_if_only_the_last_were_sent(walks(600, size), last)


@pytest.mark.parametrize("spacing", [1e-6, 0.0007])
def test_one_backlog_is_not_taken_for_noise(spacing):
    last = np.ones((600, 1), bool)
    last[200:270] = False
    assert_as_if_only_the_last_were_sent(walks(600, 1), last, spacing)


def test_a_first_request_with_many_rounds_teaches_no_pace_of_microseconds():
    last = np.tile(np.arange(40)[:, None] == 39, 4)
    assert_as_if_only_the_last_were_sent(walks(40, 4), last)


def test_every_reading_of_a_burst_is_still_kept_and_believed():
    truth = rooms(40, 2)
    snapshot = sent_in_bursts(truth, np.tile(np.arange(40)[:, None] % 5 == 4, 2)).snapshot()
    (table,) = snapshot.readings()
    assert table["value"].tolist() == truth.ravel().tolist()
    assert table["believed"].all()


def test_a_sensor_that_really_is_read_every_millisecond_has_no_bursts():
    truth = walks(300, 3)
    slow, fast = (load(truth, step=step, start=0.0).estimates(step * 300) for step in (1, 0.001))
    np.testing.assert_allclose(figures(fast), figures(slow), rtol=0.02)
