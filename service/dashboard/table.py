"""The table behind the page: one quantity's statuses and estimates, a row for each location."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from scheduler import NAME_CHARACTERS, UNWELL, Estimates, Snapshot, Status
from service.queries import Table

Side = Literal["above", "below"]
SIDES: tuple[Side, ...] = ("above", "below")
LIKELY = 0.5
"""A location counts as likely to be beyond a threshold at this probability or more."""
SHOWN_STATUSES = (*UNWELL, "overdue", "new", "ok", "asleep", "disabled")
"""The statuses that the page shows, worst first.

Two are not in the API: a sleeping node is `asleep` until its wake-up time, and then `overdue`.
"""
_RANKS = {status: rank for rank, status in enumerate(SHOWN_STATUSES)}


class Listing(BaseModel, use_attribute_docstrings=True):
    """Which rows of the table to list."""

    find: Annotated[str, Field(max_length=NAME_CHARACTERS)] = ""
    """Only locations whose names contain this text, ignoring case. An exact match comes first."""
    status: Literal[Status, "asleep", "overdue", Side] | None = None
    """Only locations with this status, or likely to be on this side of their threshold."""
    order: Literal["trouble", "due", "oldest", "highest", "lowest"] = "trouble"
    """The sort order. `trouble` puts the worst status first, and `due` the earliest wake-up.

    `oldest` sorts by the time of the last reading, and `highest` and `lowest` by the estimate. Ties
    stay in the order in which the locations were added.
    """
    offset: Annotated[int, Field(ge=0)] = 0
    """How many locations to skip. An offset past the end gives the last page."""
    limit: Annotated[int, Field(ge=1, le=100)] = 25
    """The most locations to list."""


def joined(status: Table, snapshot: Snapshot, found: Estimates | None, present: float) -> Table:
    """The `status` table, with added columns for estimates, thresholds and their probabilities.

    `found` holds the estimates. It is None while the model is learning, and the estimates and
    probabilities are then NaN.
    """
    unknown = np.full(len(snapshot.locations), np.nan)
    table = status | {name: getattr(found, name, unknown) for name in ("estimate", "low", "high")}
    for side in SIDES:
        thresholds, chances = getattr(snapshot, side), getattr(found, f"chance_{side}", None)
        table[side] = unknown if thresholds is None else thresholds
        table[f"chance_{side}"] = np.where(
            table["enabled"], unknown if chances is None else chances, np.nan
        )

    shown = table["status"] = status["status"].copy()
    shown[(shown == "ok") & (table["wake_at"] > present)] = "asleep"
    # The API allows a late node one more step before it is `silent`. The page warns at once.
    shown[((shown == "ok") | (shown == "new")) & (table["wake_at"] <= present)] = "overdue"

    # `trouble` sorts failing sensors first, then those likely beyond a threshold, then the rest.
    ranks = np.fromiter(map(_RANKS.get, shown), np.uint8, len(shown))
    beyond = likely(table, "above") | likely(table, "below")
    table["trouble"] = np.where(beyond, np.minimum(ranks, len(UNWELL)) - 0.5, ranks)
    return table


def likely(table: Table, side: Side) -> NDArray[np.bool_]:
    """Which locations are likely to be on this side of their threshold."""
    return table[f"chance_{side}"] >= LIKELY


def by_risk(table: Table, side: Side) -> NDArray[np.intp]:
    """The rows, sorted by their probability of being beyond this threshold, highest first.

    Rows with no probability are left out. Probabilities are compared in whole percent, and in a tie
    the estimate that is furthest beyond the threshold comes first.
    """
    chances = table[f"chance_{side}"]
    excess = table["estimate"] / 2 - table[side] / 2  # halved, so that it cannot overflow
    percent = np.floor(100 * chances).clip(max=99)
    order = np.lexsort((excess if side == "below" else -excess, -percent))
    return order[~np.isnan(chances[order])]


def matching(table: Table, listing: Listing) -> list[int]:
    """The rows that pass the filters, in the chosen order. Unknown values sort last."""
    key = {
        "trouble": table["trouble"],
        "due": table["wake_at"],
        "oldest": np.nan_to_num(table["time"], nan=-np.inf),
        "highest": -table["estimate"],
        "lowest": table["estimate"],
    }[listing.order]
    rows = np.argsort(key, kind="stable")
    if listing.status == "above" or listing.status == "below":
        if listing.order == "trouble":
            rows = by_risk(table, listing.status)
        rows = rows[likely(table, listing.status)[rows]]
    elif listing.status is not None:
        rows = rows[table["status"][rows] == listing.status]
    if not (text := listing.find.strip().casefold()):
        return list(rows.tolist())
    names = [name.strip().casefold() for name in table["location"]]
    found = [row for row in rows.tolist() if text in names[row]]
    return sorted(found, key=lambda row: names[row] != text)


def record(table: Table, row: int, columns: Iterable[str] = ()) -> dict[str, Any]:
    """One row as plain values for JSON. By default it has every column."""
    return {name: table[name].item(row) for name in columns or table}
