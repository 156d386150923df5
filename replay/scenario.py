"""What a replay streams and under which rules: all but the policy and k."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from replay.errors import ReplayError
from replay.scoring import Mask, first_scored
from replay.tables import Table
from replay.transport import Array, Settings
from scheduler import Policy

WEEK = 7 * 86_400
# Rounded up, this share gives the paper's k on each of its datasets.
LOCATIONS_PER_POLL = 9
# Much closer than this, and neighbouring steps would round to one time.
SHORTEST_STEP_SECONDS = 1e-3
# A record is sparse if this share of it is missing, and a location's readings come in runs of
# fewer than this many steps. Long outages of sensors that otherwise always answer do not count.
SPARSE_SHARE, SPARSE_RUN_STEPS = 0.3, 10
LEAST_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Scenario:
    tables: list[Table]
    """One for each quantity, on the same steps and locations."""
    settings: Settings
    times: Array
    """The steps on the network's clock."""
    step_seconds: float
    history: bool
    """Whether every location is reported through the unscored steps."""
    sparse: bool
    """Whether polls are chosen among the locations sampled, and scored on the others."""
    max_k: int

    @property
    def table(self) -> Table:
        return self.tables[0]

    def locations(self) -> list[Settings]:
        """As `PUT /locations` takes them."""
        return [located(name, self.table.positions) for name in self.table.locations]

    def network_settings(self, policy: str | Policy, k: int) -> Settings:
        return {"step_seconds": self.step_seconds, **self.settings, "policy": policy, "k": k}

    def choose_k(self, asked: int | None) -> int:
        if self.sparse and asked is not None and asked > self.max_k:
            raise ReplayError(
                f"this record is sparse, and at k = {asked} too few samples are left to score on; "
                f"choose k up to {self.max_k}, or gather more in a step with a longer --resample"
            )
        return min(choose_k(self.table, asked), self.max_k)

    def starting_now(self, speed: float) -> "Scenario":
        """On the wall clock, `speed` times as fast."""
        times = time.time() + (self.times - self.times[0]) / speed
        return replace(self, times=times, step_seconds=self.step_seconds / speed)


def prepare(
    tables: Sequence[Table], *, history: bool = False, sparse: bool | None = None, **settings: Any
) -> Scenario:
    """A scenario for these tables. `settings` are the network's, such as `risk`."""
    tables = [_usable(table, settings) for table in tables]
    times = tables[0].times
    if np.isnan(tables[0].values[first_scored(len(times)) :]).all():
        raise ReplayError(
            "there is no reading to score on after the first quarter of the steps; "
            "check --steps, valid_range and missing_values"
        )
    present = sampled(tables)
    sparse = _is_sparse(present) if sparse is None else sparse
    # A service refuses the future, so a forecast moves back by whole weeks.
    weeks_ahead = max(0, math.ceil((times[-1] - time.time()) / WEEK))
    return Scenario(
        tables=tables,
        settings=settings,
        times=times - WEEK * weeks_ahead,
        step_seconds=tables[0].step_seconds,
        history=history,
        sparse=sparse,
        max_k=_max_sparse_k(present) if sparse else present.shape[1],
    )


def choose_k(table: Table, asked: int | None) -> int:
    """The k asked for, or the paper's for a named dataset, or a ninth; never more than all."""
    locations = len(table.locations)
    default = table.k or math.ceil(locations / LOCATIONS_PER_POLL)
    return min(default if asked is None else asked, locations)


def sampled(tables: Sequence[Table]) -> Mask:
    """Steps by locations: whether there is a reading of any quantity."""
    return np.logical_or.reduce([~np.isnan(table.values) for table in tables])  # type: ignore[no-any-return]


def located(name: str, positions: dict[str, tuple[float, float]] | None) -> dict[str, Any]:
    if not positions or name not in positions:
        return {"location": name}
    lat, lon = positions[name]
    return {"location": name, "lat": lat, "lon": lon}


def has_clock(times: Array) -> bool:
    """False for a file without times, whose rows are numbered as seconds from 0."""
    return not (times[0] == 0 and 1 in times)


def _usable(table: Table, settings: Settings) -> Table:
    """Blank what `valid_range` and `missing_values` rule out, since it is no truth to score on."""
    low, high = settings.get("valid_range") or (None, None)
    unusable = np.isin(table.values, settings.get("missing_values") or ())
    if low is not None:
        unusable |= table.values < low
    if high is not None:
        unusable |= table.values > high
    if not unusable.any():
        return table
    return replace(table, values=np.where(unusable, np.nan, table.values))


def _is_sparse(present: Mask) -> bool:
    runs = np.count_nonzero(present[:-1] & ~present[1:])
    return bool(1 - present.mean() > SPARSE_SHARE and present.sum() < SPARSE_RUN_STEPS * runs)


def _max_sparse_k(present: Mask) -> int:
    """The largest k that leaves enough samples unpolled to score on."""
    samples = present[first_scored(len(present)) :].sum(axis=1)
    for k in range(samples.max() - 1, 0, -1):
        if np.maximum(samples - k, 0).sum() >= LEAST_HELD_OUT_SHARE * samples.sum():
            return k
    raise ReplayError(
        "this record is too sparse to judge: a step seldom has one sample to poll and another to "
        "score on; gather more in a step with a longer --resample"
    )
