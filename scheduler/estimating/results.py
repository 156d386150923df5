"""The result types: `Estimates` for one time, and `Series` for many."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask, Rows
from scheduler.field import Prediction
from scheduler.frames import frame_of

if TYPE_CHECKING:
    from scheduler.frames import DataFrame

Figures = dict[str, NDArray[Any]]
"""Fields of `Estimates` or `Series`, by name."""

_FIGURES = "estimate", "sd", "low", "high"
_CHANCES = "chance_above", "chance_below"


@dataclass(frozen=True, slots=True)
class Estimates:
    """What each location would read at `at`. A location with no reading yet has NaN figures.

    `low` and `high` are the ends of a 90% interval. `chance_above` and `chance_below` are None if
    no location has such a threshold, and otherwise NaN at each location that has none.
    """

    at: float
    locations: list[str]
    estimate: Array
    sd: Array
    low: Array
    high: Array
    age_seconds: Array
    status: NDArray[np.object_] | None
    """None only if the caller asked to leave it out."""
    deadband: Array
    heartbeat_seconds: Array
    """The rule by which the location reports on change, as set or recognised; NaN if none."""
    chance_above: Array | None = None
    chance_below: Array | None = None
    chance_above_within: Array | None = None
    chance_below_within: Array | None = None
    """The chances of being beyond the threshold at `at`, or at any step of the span `within`."""
    crossing_at: Array | None = None
    """About when the crossing would come: it is as likely before this step as after it."""
    warning: NDArray[np.object_] | None = None
    """True, False, or None where too little is known. It needs `warn_within_seconds`."""

    def columns(self) -> dict[str, NDArray[Any]]:
        """Arrays by name, with a row for each location."""
        names = np.array(self.locations, object)
        own = "age_seconds", "status", "deadband", "heartbeat_seconds"
        ahead = "chance_above_within", "chance_below_within", "crossing_at", "warning"
        return {"location": names} | _columns(self, *_FIGURES, *own, *_CHANCES, *ahead)

    def to_frame(self) -> "DataFrame":
        """A DataFrame, indexed by location."""
        return frame_of(self.columns(), ["location"])


@dataclass(frozen=True, slots=True)
class Series:
    """The figures of `Estimates`, as arrays with a row for each time and a column per location.

    Where `measured` is true, the location was read at that time and the estimate is its reading.
    """

    times: Array
    locations: list[str]
    estimate: Array
    sd: Array
    low: Array
    high: Array
    measured: Mask
    chance_above: Array | None = None
    chance_below: Array | None = None

    def columns(self) -> dict[str, NDArray[Any]]:
        """Flat arrays by name, with a row for each time and location, in order of time."""
        names = np.array(self.locations, object)
        keys = {"time": self.times.repeat(len(names)), "location": np.tile(names, len(self.times))}
        return keys | _columns(self, *_FIGURES, "measured", *_CHANCES)

    def to_frame(self) -> "DataFrame":
        """A DataFrame, indexed by time (UTC) and location.

        `to_frame()["estimate"].unstack()` has a column for each location.
        """
        return frame_of(self.columns(), ["time", "location"], times=["time"])


def figures_of(found: Prediction, above: Array | None, below: Array | None) -> Figures:
    """The fields that `Estimates` and `Series` have in common, for these thresholds."""
    figures = {"estimate": found.estimate, "sd": found.sd, "low": found.low, "high": found.high}
    if above is not None:
        figures["chance_above"] = found.chance_above(above)
    if below is not None:
        figures["chance_below"] = found.chance_below(below)
    return figures


def joined(columns: list[Rows], parts: list[Figures]) -> Figures:
    """Joins figures that were worked out for a few locations at a time, given by `columns`."""
    order = np.concatenate(columns).argsort()
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _columns(result: Estimates | Series, *names: str) -> dict[str, NDArray[Any]]:
    return {name: it.ravel() for name in names if (it := getattr(result, name)) is not None}
