"""Compares what the gateways were told with what the service holds, through its public API."""

import csv
import io
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from tests.support.redis_servers import PASSWORD
from tests.system.faults.harms import CUT_CONNECTIONS
from tests.system.faults.traffic import (
    POLLED,
    PUSHED,
    SECOND,
    START,
    STEP_SECONDS,
    WATCHED,
    WATCHERS,
    K,
)


class Episode(NamedTuple):
    harm: object
    began: float
    recovered: float

    def overlaps(self, failure):
        return failure.ended >= self.began and failure.began <= self.recovered

    def pause(self, record):
        """The longest that a network went without an acknowledged write."""
        return max(
            later - earlier
            for times in record.acknowledged_at.values()
            for earlier, later in pairwise([*times, max(times[-1], self.recovered)])
            if later >= self.began and earlier <= self.recovered
        )


def view_of(replica, record):
    """All that a replica says about the networks, over a connection of its own."""
    at = START + STEP_SECONDS * len(record.lists)
    view = {}
    with replica.client() as client:

        def get(path, **query):
            return client.get(path, params=query).raise_for_status()

        def history(**query):
            rows = csv.DictReader(io.StringIO(get("/observations", format="csv", **query).text))
            return [(row["location"], float(row["value"]), row["time"]) for row in rows]

        for network in (POLLED, PUSHED):
            view["history", network] = history(network=network)
            view["second history", network] = history(network=network, quantity=SECOND)
            view["locations", network] = get("/locations", network=network).json()["locations"]
        view["schedule"] = get("/schedule", network=POLLED, at=at, k=30, preview=True).json()
        view["estimates"] = get("/estimates", network=POLLED, at=at).json()
        grid = {"since": START, "until": at, "every": (at - START) / 10}
        view["series"] = get("/series", network=POLLED, **grid).json()
        view["second series"] = get("/series", network=POLLED, quantity=SECOND, **grid).json()
        # A node that has not reported since is given its last wake-up again.
        watched = {"network": WATCHED, "at": START + STEP_SECONDS * (len(record.wake_ups) - 1)}
        view["wake-ups"] = [get("/wake", location=it, **watched).json() for it in WATCHERS]
        view["locations", WATCHED] = get("/locations", **watched).json()["locations"]
        view["watched series"] = get("/series", network=WATCHED, until=watched["at"]).json()
    return view


def check(record, episodes, views):
    """The broken promises, each with its instances. Empty if all were kept."""
    broken = {
        **check_readings(record, views[0]),
        **check_hand_outs(record, views[0]),
        **check_wake_ups(record, views[0]),
        "replicas disagree": [part for v in views[1:] for part in v if v[part] != views[0][part]],
        "not a 503": [f for f in record.failures if not _is_excused(f, episodes)],
        "no recovery": record.gave_up,
    }
    return {promise: instances for promise, instances in broken.items() if instances}


def check_readings(record, view):
    kept = Counter()
    applied = Counter()
    for network in (POLLED, PUSHED):
        kept.update((network, name, value) for name, value, _ in view["history", network])
        applied.update(
            {(network, x["location"]): x["readings"] for x in view["locations", network]}
        )
    in_history = Counter(reading[:2] for reading in kept.elements())
    return {
        "reading lost": sorted(record.acknowledged - kept.keys()),
        "reading applied twice": [reading for reading, times in kept.items() if times > 1],
        "reading never sent": sorted(kept.keys() - record.sent),
        "item kept in part": _parts_of_items(record, view),
        "beliefs and history differ": sorted((applied - in_history) + (in_history - applied)),
    }


def _parts_of_items(record, view):
    """Readings whose item's other quantity is not kept exactly once, at the same time."""
    firsts, seconds = Counter(), Counter()
    for network in (POLLED, PUSHED):
        rows = ((network, *row) for row in view["history", network])
        firsts.update(row for row in rows if row[:3] in record.paired)
        rows = view["second history", network]
        seconds.update((network, name, -value, time) for name, value, time in rows)
    return sorted((firsts - seconds) + (seconds - firsts))


def check_hand_outs(record, view):
    """Every step leaves over half of the locations free, so none should ever be shared."""
    steps = [Counter(name for names in lists for name in names) for lists in record.lists]
    given = Counter(name for step in steps for name in step.elements())
    return {
        "location handed to two gateways": [
            (number, name) for number, step in enumerate(steps) for name in step if step[name] > 1
        ],
        "list of the wrong length": [x for lists in record.lists for x in lists if len(x) != K],
        "hand-out lost or recorded twice": [
            (row["location"], given[row["location"]], row["hand_outs"])
            for row in view["locations", POLLED]
            if row["hand_outs"] != given[row["location"]]
        ],
    }


def check_wake_ups(record, view):
    standing = zip(record.wake_ups[-1], view["wake-ups"], strict=True)
    return {
        "band lost or changed": [(given, kept) for given, kept in standing if given != kept],
        "wake-up lost or recorded twice": [
            row for row in view["locations", WATCHED] if row["hand_outs"] != len(record.wake_ups)
        ],
    }


def _is_excused(failure, episodes):
    if failure.status is None:
        return any(e.harm in CUT_CONNECTIONS and e.overlaps(failure) for e in episodes)
    return (
        failure.status == 503
        and failure.retry_after is not None
        and '"detail"' in failure.text
        and PASSWORD[:6] not in failure.text
    )
