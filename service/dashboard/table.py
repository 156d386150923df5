"""The table behind the page: one quantity's statuses and estimates, a row for each location."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from scheduler import NAME_CHARACTERS, UNWELL, Array, Estimates, Snapshot, Status
from service.queries import Table

Mask = NDArray[np.bool_]
Side = Literal["above", "below"]
SIDES: tuple[Side, ...] = ("above", "below")
LIKELY = 0.5
"""A location counts as likely to be beyond a threshold at this probability or more."""
SHOWN_STATUSES = (*UNWELL, "overdue", "new", "ok", "watching", "asleep", "virtual", "disabled")
"""The statuses that the page shows, worst first.

Four are not in the API. A node is `asleep` or `watching` until its wake-up, and then `overdue`.
A disabled location that has a position and has never been read is `virtual`.
"""
_RANKS = {status: rank for rank, status in enumerate(SHOWN_STATUSES)}
_BEYOND, _WARNED = 0.5, 0.25
"""How far these lift a location's rank, which keeps it below the next worse status."""
_ESTIMATED = "estimate", "low", "high", "deadband", "heartbeat_seconds", "crossing_at"


class Listing(BaseModel, use_attribute_docstrings=True):
    """Which rows of the table to list."""

    find: Annotated[str, Field(max_length=NAME_CHARACTERS)] = ""
    """Only locations whose names contain this text, ignoring case. An exact match comes first."""
    status: Literal[Status, "asleep", "watching", "overdue", "virtual", "warned", Side] | None = (
        None
    )
    """Only locations with this status, with a warning, or likely on this side of a threshold."""
    order: Literal["trouble", "due", "oldest", "highest", "lowest"] = "trouble"
    """The sort order. `trouble` puts the worst status first, and `due` the earliest wake-up.

    `oldest` sorts by the time of the last reading, and `highest` and `lowest` by the estimate. Ties
    stay in the order in which the locations were added.
    """
    offset: Annotated[int, Field(ge=0)] = 0
    """How many locations to skip. An offset past the end gives the last page."""
    limit: Annotated[int, Field(ge=1, le=100)] = 25
    """The most locations to list."""


def joined(
    status: Table, snapshot: Snapshot, found: Estimates | None, present: float, unread: Mask
) -> Table:
    """The `status` table, with added columns for estimates, thresholds and their probabilities.

    `found` holds the estimates. It is None while the model is learning, and the estimates and
    probabilities are then NaN. `unread` marks the locations with no reading of any quantity.
    """
    unknown = np.full(len(snapshot.locations), np.nan)

    def column(source: object, name: str) -> Array:
        return unknown if (values := getattr(source, name, None)) is None else values

    table: Table = status | {name: column(found, name) for name in _ESTIMATED}
    virtual = unread & ~table["enabled"] & ~np.isnan(table["lat"])
    table["in_use"] = table["enabled"] | virtual
    for side in SIDES:
        table[side] = column(snapshot, side)
        for name in f"chance_{side}", f"chance_{side}_within":
            table[name] = np.where(table["in_use"], column(found, name), np.nan)

    # A warning is shown on its likelier side, until the location is likely to be there already.
    table["warning"] = column(found, "warning").astype(float)
    for side in SIDES:
        is_likelier = table[f"chance_{side}_within"] == _chance_of_crossing(table)
        table[f"warned_{side}"] = (table["warning"] == 1) & is_likelier & ~likely(table, side)

    table["status"] = _shown_statuses(table, virtual, present)
    table["trouble"] = _trouble(table)
    return table


def _chance_of_crossing(table: Table) -> Array:
    """The chance within `warn_within_seconds`, on the likelier side."""
    return np.asarray(np.fmax(table["chance_above_within"], table["chance_below_within"]))


def _shown_statuses(table: Table, virtual: Mask, present: float) -> NDArray[Any]:
    """The API's statuses, refined into `SHOWN_STATUSES`."""
    shown = table["status"].copy()
    shown[virtual] = "virtual"
    resting = (shown == "ok") & (table["wake_at"] > present)
    shown[resting] = np.where(table["watches"][resting], "watching", "asleep")
    # The API allows a late node one more step before it is `silent`. The page warns at once.
    shown[((shown == "ok") | (shown == "new")) & (table["wake_at"] <= present)] = "overdue"
    return shown


def _trouble(table: Table) -> Array:
    """A sort key: failing sensors first, then those likely beyond a threshold, then the warned."""
    ranks = np.fromiter(map(_RANKS.get, table["status"]), np.uint8, len(table["status"]))
    beyond = likely(table, "above") | likely(table, "below")
    urgency = np.maximum(_BEYOND * beyond, _WARNED * warned(table))
    return np.where(urgency, np.minimum(ranks, len(UNWELL)) - urgency, ranks)


def likely(table: Table, side: Side) -> Mask:
    """Which locations are likely to be on this side of their threshold."""
    return table[f"chance_{side}"] >= LIKELY


def warned(table: Table) -> Mask:
    """Which locations may cross a threshold that they are not yet likely to be beyond."""
    return np.asarray(table["warned_above"] | table["warned_below"])


def by_crossing(table: Table, among: Mask) -> NDArray[np.intp]:
    """These rows, soonest to cross first. Those that are likely to cross come before the rest."""
    rows = np.flatnonzero(among)
    chances = _chance_of_crossing(table)[rows]
    return rows[np.lexsort((-chances, table["crossing_at"][rows], chances < LIKELY))]


def by_risk(table: Table, side: Side) -> NDArray[np.intp]:
    """The rows, sorted by their probability of being beyond this threshold, highest first.

    Those that are likely beyond it now come first, and the rest go by the span of any warnings.
    Rows with no probability are left out. Probabilities are compared in whole percent, and in a tie
    the estimate that is furthest beyond the threshold comes first.
    """
    now, beyond = table[f"chance_{side}"], likely(table, side)
    chances = np.where(beyond, now, np.fmax(now, table[f"chance_{side}_within"]))
    excess = table["estimate"] / 2 - table[side] / 2  # halved, so that it cannot overflow
    percent = np.floor(100 * chances).clip(max=99)
    order = np.lexsort((excess if side == "below" else -excess, -percent, ~beyond))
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
    if listing.order == "trouble":
        # The warned rows that are otherwise well lie together. Put the soonest first.
        only_warned = table["trouble"] == len(UNWELL) - _WARNED
        rows[only_warned[rows]] = by_crossing(table, only_warned)
    if listing.status == "above" or listing.status == "below":
        if listing.order == "trouble":
            rows = by_risk(table, listing.status)
        rows = rows[likely(table, listing.status)[rows]]
    elif listing.status == "warned":
        if listing.order == "trouble":
            rows = by_crossing(table, warned(table))
        rows = rows[warned(table)[rows]]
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
