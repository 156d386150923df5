"""Rounds estimates, and decides which changes are worth publishing.

A subscriber such as Home Assistant stores every change, so small drifts are held back.
"""

import math
from datetime import datetime
from typing import Any, NamedTuple, Self

Row = dict[str, Any]
"""One location's row of GET /estimates."""

# A change is published when the estimate moves by this many standard deviations, when the sd
# grows or shrinks by this ratio, or when a chance passes a multiple of this many percent.
_ESTIMATE_MOVE = 0.5
_SD_RATIO = 1.5
_CHANCE_POINTS = 5
_SAME_TIME_SECONDS = 0.001
_CROSSING_MOVE = 0.1
"""`crossing_at` stands until it has moved by this share of the time that is left."""


class RoundedRow(NamedTuple):
    """A rounded row for the Unix time `at`."""

    row: Row
    at: float
    read_at: float
    """The time of the location's newest reading, or 0 if it has none."""

    @classmethod
    def of(cls, row: Row, at: float, is_angle: bool = False) -> Self:
        """Rounds a row. The estimate keeps three significant digits, or up to seven if sd is tiny.

        >>> RoundedRow.of({"estimate": 4.53219, "sd": 0.21347, "age_seconds": 7.31}, at=0).row
        {'estimate': 4.53, 'sd': 0.21, 'age_seconds': 7}
        """
        sd, age = row["sd"] or 0.0, row["age_seconds"]
        # For an estimate near 0, count the digits from the sd instead. Cap the sd at 1 here,
        # because a new network's sd is huge and the estimate would be rounded to 0.
        size = max(abs(row["estimate"]), min(sd, 1.0), 1e-100)
        step = max(min(sd / 3, size / 100), size / 1e6)
        decimals = max(-math.floor(math.log10(step)), 0)
        rounded = {name: _rounded(name, value, decimals) for name, value in row.items()}
        if is_angle:  # 359.7 rounds to 360, which is written as 0
            rounded |= {name: 0.0 for name in ("estimate", "low", "high") if rounded[name] == 360}
        return cls(rounded, at, 0.0 if age is None else at - age)

    def steady_crossing(self, published: Self) -> None:
        """Keeps the published `crossing_at` if it still fits.

        The service counts it in steps from the present, so it moves with every request.
        """
        new, old = self.row.get("crossing_at"), published.row.get("crossing_at")
        if new and old:
            left = self._seconds_until(new)
            if abs(left - self._seconds_until(old)) <= _CROSSING_MOVE * left:
                self.row["crossing_at"] = old

    def _seconds_until(self, stamp: str) -> float:
        return max(datetime.fromisoformat(stamp).timestamp() - self.at, 0)

    def differs_from(self, published: Self) -> bool:
        """Whether, since `published`, there is a new reading or a figure has changed enough."""
        row, before = self.row, published.row
        return (
            abs(self.read_at - published.read_at) > _SAME_TIME_SECONDS
            or row.keys() != before.keys()
            or any(_has_moved(name, row[name], before[name], row["sd"]) for name in row)
        )


def _rounded(name: str, value: Any, decimals: int) -> Any:
    match name, value:
        case "estimate" | "low" | "high", float():
            return round(value, decimals) + 0.0  # adding 0.0 turns -0.0 into 0.0
        case "sd", float():
            return float(f"{value:.2g}")
        case "deadband" | "heartbeat_seconds", float():
            return float(f"{value:.6g}")
        case "crossing_at", str():
            return f"{datetime.fromisoformat(value):%Y-%m-%dT%H:%M:%SZ}"
        case "age_seconds", float():
            return round(value)
        case _, float() if name.startswith("chance"):
            return round(value, 2)
    return value


def _has_moved(name: str, now: Any, before: Any, sd: float | None) -> bool:
    match name, now, before:
        case "low" | "high" | "age_seconds", _, _:
            return False
        case "crossing_at", str(), str():
            return False
        case "estimate", float(), float():
            return bool(abs(now - before) > _ESTIMATE_MOVE * (sd or 0.0))
        case "sd", float(), float():
            return bool(max(now, before) > _SD_RATIO * min(now, before))
        case "chance_above_within" | "chance_below_within", float(), float():
            # These often hover about a multiple. Alarms use the warning, which is never delayed.
            return bool(round(100 * abs(now - before)) >= _CHANCE_POINTS)
        case _, float(), float() if name.startswith("chance"):
            # Even 0.49 to 0.50 counts, so that an alarm that is set at 0.5 is never delayed.
            return bool(round(now * 100) // _CHANCE_POINTS != round(before * 100) // _CHANCE_POINTS)
    return bool(now != before)
