"""The short fault test, and proof that its checker notices a broken promise."""

import copy
import dataclasses

import pytest

from tests.system.faults import harms
from tests.system.faults.checker import check
from tests.system.faults.traffic import POLLED, Failure
from tests.system.faults.trial import run_trial

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return run_trial(tmp_path_factory.mktemp("faults"), seed=1, hurried=True)


def test_every_promise_is_kept_through_every_fault(outcome):
    assert outcome.broken == {}
    assert {episode.harm for episode in outcome.episodes} == set(harms.HARMS)


def test_every_fault_was_felt(outcome):
    unfelt = [e.harm for e in outcome.episodes if not any(map(e.overlaps, outcome.record.failures))]
    assert unfelt == []


@pytest.mark.parametrize(
    ("plant", "harm", "store", "caught"),
    [
        ("no-wait", harms.lagging_failover, "cluster", {"reading lost"}),
        ("no-retry-key", harms.drop_http_replies, "sentinel", {"reading applied twice"}),
        (
            "split-brain",
            harms.drop_http_replies,
            "sentinel",
            {"location handed to two gateways", "replicas disagree"},
        ),
    ],
)
def test_a_planted_fault_is_caught(tmp_path, plant, harm, store, caught):
    planted = run_trial(tmp_path, seed=1, harms=[harm], store=store, plant=plant)
    assert caught <= planted.broken.keys()


@pytest.mark.parametrize(
    "reply",
    [(500, "1", '{"detail": "x"}'), (503, None, '{"detail": "x"}'), (None, None, "ReadTimeout")],
)
def test_any_failure_but_a_proper_503_is_caught(outcome, reply):
    record = dataclasses.replace(outcome.record, failures=[Failure(0.0, 0.0, *reply)])
    assert "not a 503" in check(record, outcome.episodes, outcome.views)


def test_a_belief_that_counted_a_reading_twice_is_caught(outcome):
    view = copy.deepcopy(outcome.views[0])
    view["locations", POLLED][0]["readings"] += 1
    assert "beliefs and history differ" in check(outcome.record, outcome.episodes, [view])


@pytest.mark.parametrize("part", ["history", "second history"])
def test_an_item_that_lost_a_quantity_is_caught(outcome, part):
    view = outcome.views[0] | {(part, POLLED): outcome.views[0][part, POLLED][:-20]}
    assert "item kept in part" in check(outcome.record, outcome.episodes, [view])


def test_a_replica_with_another_series_is_caught(outcome):
    view = copy.deepcopy(outcome.views[0])
    view["series"]["series"][-1]["estimate"] += 1e-6
    broken = check(outcome.record, outcome.episodes, [outcome.views[0], view])
    assert broken["replicas disagree"] == ["series"]


def test_a_band_that_is_not_the_one_sent_is_caught(outcome):
    view = copy.deepcopy(outcome.views[0])
    view["wake-ups"][0]["bands"]["value"]["high"] += 1e-6
    assert "band lost or changed" in check(outcome.record, outcome.episodes, [view])
