import signal
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from replay.evaluation import choose_k, evaluate, replay
from replay.interrupts import Interrupted, stop_signals_raise
from replay.playing.loop import Poller, play
from scheduler import POLICIES


@pytest.mark.parametrize("policy", POLICIES)
def test_readings_that_were_never_polled_change_no_decision_and_no_estimate(walks, policy):
    table = walks(missing=0.1)
    seen = replay(table, policy, k=2)
    rubbish = np.random.default_rng(0).choice([np.nan, -1e6, 0.0, 1e6], table.values.shape)
    blind = replay(replace(table, values=np.where(seen.polled, table.values, rubbish)), policy, k=2)

    assert (seen.polled.sum(axis=1) == 2).all()
    np.testing.assert_array_equal(blind.polled, seen.polled)
    np.testing.assert_array_equal(blind.estimates, seen.estimates)
    np.testing.assert_array_equal(blind.series, seen.series)


def test_readings_that_were_polled_do_change_decisions(walks):
    table = walks()
    mirrored = replace(table, values=table.values[:, ::-1])
    assert replay(table, k=2).polled[:, 0].sum() > 1.5 * replay(mirrored, k=2).polled[:, 0].sum()


@pytest.mark.parametrize("policy", POLICIES)
def test_asking_for_estimates_changes_no_decision(walks, policy):
    asked, unasked = (replay(walks(), policy, k=2, estimates=each) for each in (True, False))
    np.testing.assert_array_equal(asked.polled, unasked.polled)


def test_round_robin_on_ramps_has_the_error_that_arithmetic_gives(walks):
    table = walks(steps=120)
    ramps = replace(table, values=np.tile(np.arange(120.0)[:, None], 6))
    figures = evaluate(ramps, "sequential", k=2, estimates=False)
    assert figures["rmse"] == pytest.approx(np.sqrt((0 + 1 + 4) / 3))
    assert figures["max_age_steps"] == 2


@pytest.mark.parametrize(("locations", "k"), [(1, 1), (12, 2), (13, 2), (49, 6), (52, 6)])
def test_the_default_k_is_the_papers_on_tables_of_its_sizes(walks, locations, k):
    assert choose_k(walks(strides=[1] * locations, steps=4), None) == k


def test_with_history_everything_is_reported_through_the_first_quarter_only(walks):
    table = walks(missing=0.1)
    run = replay(table, k=2, history=True)
    np.testing.assert_array_equal(run.polled[:30], ~np.isnan(table.values[:30]))
    assert (run.polled[30:].sum(axis=1) == 2).all()


def test_the_series_is_asked_at_the_steps_own_times_and_gains_from_hindsight(walks):
    table = walks()
    uneven = replace(table, times=table.times + 25.0 * (np.arange(120) // 7))
    run = replay(uneven, "sequential", k=1)
    polled = run.polled[30:]
    np.testing.assert_array_equal(run.series.estimate[30:][polled], table.values[30:][polled])
    figures = evaluate(uneven, "sequential", k=1)
    assert figures["series_rmse"] < 0.8 * figures["estimate_rmse"]


def test_a_series_from_before_the_history_is_not_measured(walks):
    table = walks()
    table.values[:40] = np.nan
    assert np.isnan(evaluate(table, "sequential")["series_rmse"])


@pytest.mark.parametrize("history", [False, True])
def test_sleeping_nodes_keep_to_k_and_the_restless_one_wakes_more(walks, history):
    polled = replay(walks(), k=2, sleep=True, history=history, estimates=False).polled[30:]
    assert polled.sum(axis=1).max() == 2
    assert polled[:, 0].sum() > 2 * polled[:, -1].sum()
    assert polled.any(axis=0).all()


def test_a_plan_is_followed_whatever_its_readings_bring(walks):
    table = walks()
    wild = replace(table, values=table.values.copy())
    wild.values[60:, 5] = np.random.default_rng(0).normal(0, 1000, 60)
    usual, surprised = (
        replay(each, k=2, plan=30, estimates=False).polled for each in (table, wild)
    )
    assert (usual.sum(axis=1) == 2).all()
    np.testing.assert_array_equal(usual[:90], surprised[:90])
    assert surprised[90:, 5].sum() > usual[90:, 5].sum()


def test_a_stop_signal_as_a_thread_starts_still_waits_for_its_poll(monkeypatch):
    """A poll that outlived the loop could recreate a network after its removal."""
    begun, finished, start = threading.Event(), [], threading.Thread.start

    def poll(poller, step):
        begun.set()
        time.sleep(0.2)
        finished.append(step)

    def start_and_signal(thread):
        monkeypatch.setattr(threading.Thread, "start", start)
        start(thread)
        assert begun.wait(60)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Poller, "poll", poll)
    monkeypatch.setattr(threading.Thread, "start", start_and_signal)
    with pytest.raises(Interrupted), stop_signals_raise():
        play([SimpleNamespace(network="on a service")] * 2, range(5))
    assert set(finished) == {0}
