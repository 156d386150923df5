"""A fold gives one state, wherever a checkpoint cuts its journal."""

import random

import pytest

from scheduler import POLICIES
from service.store import checkpoint, events
from service.store.checkpoint import Checkpoint
from service.store.events import (
    Configure,
    Corrections,
    HandOut,
    LimitHistory,
    Observations,
    PutLocations,
    RemoveLocation,
    RemoveReadings,
)
from service.store.fold import Entry, Fold
from tests.support.api import START

NAMES = list("abcdefg")


def journal(policy):
    """Entries of every kind, with hand-outs planned as a worker would plan them."""
    draw, fold, entries = random.Random(1), Fold(), []

    def append(event, now):
        number = b"%d" % len(entries)
        entries.append(Entry(number + b"-0", number, now, events.encode([event])))
        fold.apply(entries[-1])

    append(Configure({"policy": policy, "k": 2, "valid_range": (None, 1e4)}), START)
    append(PutLocations([{"location": name, "gateways": ["x", "y"]} for name in NAMES]), START)
    append(LimitHistory(64), START)
    for step in range(70):
        now = START + 60.0 * step
        plan = fold.network.dispatcher.propose(
            fold.network.dispatcher.request(now, None, draw.choice("xy"), None, live=True)
        )
        append(HandOut(plan), now)
        names = [*plan.locations[: draw.randint(1, 2)], draw.choice(NAMES)]
        values = [draw.choice([None, 999.0, 1e5, *[draw.gauss(20, 1)] * 12]) for _ in names]
        if step > 40:
            values[0] = {"value": values[0], "damp": draw.gauss(0.3, 0.01)}
        times = [draw.choice([None, now, now, now - 999, now + 30]) for _ in names]
        readings = Observations(
            names, values, times, retry_key=draw.choice([None, None, str(step % 9)])
        )
        if step % 11 == 0:
            readings.reject(plan.locations[-1], "unreadable")
        append(readings, now + 1)
        if step % 13 == 12:
            append(Corrections(names[:1], [21.0], [now - 60]), now + 1)
            append(RemoveReadings(names[-1], now - 300, now + 99, None), now + 1)
        if step % 30 == 29:
            append(RemoveLocation(draw.choice(NAMES)), now + 2)
    return entries


@pytest.mark.parametrize("policy", POLICIES)
def test_every_checkpoint_cut_gives_the_same_state(policy):
    whole, cut = Fold(), Fold()
    for entry in journal(policy):
        assert repr(cut.apply(entry)) == repr(whole.apply(entry))
        taken = Checkpoint(cut)
        manifest = taken.pack()
        pieces = {name: piece for batch in taken.batches() for name, piece in batch.items()}
        cut = checkpoint.unpack(manifest, pieces)
    assert manifest == Checkpoint(whole).pack()
    assert min(whole.receipts.totals.values()) > 0
    assert whole.network.dropped_until > START - 1000
