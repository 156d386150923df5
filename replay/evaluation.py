"""Score a policy on a table from Python, with no service."""

import math
from collections.abc import Sequence
from typing import Any

from replay.figures import score
from replay.loop import Run, Watcher, play
from replay.tables import Table
from replay.transport import InProcess
from scheduler import Policy

# Rounded up, this share gives the paper's k on each of its datasets.
LOCATIONS_PER_POLL = 9


def choose_k(table: Table, asked: int | None) -> int:
    """The k asked for, or the paper's for a named dataset, or a ninth; never more than all."""
    locations = len(table.locations)
    default = table.k or math.ceil(locations / LOCATIONS_PER_POLL)
    return min(default if asked is None else asked, locations)


def replay(
    table: Table,
    policy: str | Policy = "evar-raptor",
    k: int | None = None,
    *,
    estimates: bool = True,
    watchers: Sequence[Watcher] = (),
    **settings: Any,
) -> Run:
    """Who was polled when, and what was estimated. `settings` are the network's, such as `risk`."""
    chosen = {"policy": policy, "k": choose_k(table, k)}
    network = InProcess(table.locations, {"step_seconds": table.step_seconds, **settings, **chosen})
    return play(table, network, estimates=estimates, watchers=watchers)


def evaluate(
    table: Table,
    policy: str | Policy = "evar-raptor",
    k: int | None = None,
    *,
    estimates: bool = True,
    **settings: Any,
) -> dict[str, float]:
    """The figures of one replay. `estimates=False` is quicker, and omits the estimates' own."""
    return score(table.values, replay(table, policy, k, estimates=estimates, **settings)).figures
