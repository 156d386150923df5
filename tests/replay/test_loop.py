from dataclasses import replace

import numpy as np
import pytest

from replay.evaluation import choose_k, evaluate, replay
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
