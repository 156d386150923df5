"""What a replay streams and under which rules: all but the policy and k."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from replay.errors import ReplayError
from replay.networks.transport import Array, Settings
from replay.playing.policies import ROUND_ROBIN
from replay.scoring import AlarmThresholds, Mask, Run, Score, first_scored, score
from replay.tables import Table
from replay.tables.table import sampled
from replay.wording import listing
from scheduler import Network, Policy, QuantitySettings

WEEK = 7 * 86_400
# Rounded up, this share gives the paper's k on each of its datasets.
LOCATIONS_PER_POLL = 9
# Much closer than this, and neighbouring steps would round to one time.
SHORTEST_STEP_SECONDS = 1e-3
# A record is sparse if this share of it is missing, and a location's readings come in runs of
# fewer than this many steps. Long outages of sensors that otherwise always answer do not count.
SPARSE_SHARE, SPARSE_RUN_STEPS = 0.3, 10
LEAST_UNPOLLED_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Scenario:
    tables: list[Table]
    """One for each quantity, on the same steps and locations."""
    settings: Settings
    percentiles: dict[str, float]
    """`above` or `below`, where they are a percentile of each location's first quantity."""
    thresholds: list[AlarmThresholds | None]
    """For each quantity."""
    times: Array
    """The steps on the network's clock."""
    step_seconds: float
    history: bool
    """Whether every location is reported through the unscored steps."""
    sleep: bool
    """Whether each node sleeps until the time that it was given, in place of being polled."""
    plan: int | None
    """How many steps are planned at once, and then followed."""
    sparse: bool
    """Whether polls are chosen among the locations that were sampled in a step."""
    kinds_given: int
    """The user named the kinds of the first so many quantities."""
    default_k: int
    max_k: int
    """The k that polls everything: all the locations, or the most samples in a step."""

    @property
    def table(self) -> Table:
        return self.tables[0]

    @property
    def steps(self) -> range:
        """Those on which a policy chooses."""
        return range(first_scored(len(self.times)) if self.history else 0, len(self.times))

    @property
    def seed(self) -> int:
        return int(self.settings.get("seed") or 0)

    @property
    def quantities(self) -> list[str | None]:
        """Their names in the network. A lone quantity needs none."""
        return [table.quantity for table in self.tables] if len(self.tables) > 1 else [None]

    def locations(self) -> list[dict[str, Any]]:
        """As `PUT /locations` takes them."""
        pairs = zip(self.table.located(), self.own_thresholds(), strict=True)
        return [position | thresholds for position, thresholds in pairs]

    def own_thresholds(self) -> list[dict[str, Any]]:
        """Each location's name, with the thresholds that are percentiles of its readings."""
        locations: list[dict[str, Any]] = [{"location": name} for name in self.table.locations]
        for side in self.percentiles:
            for location, limit in zip(locations, getattr(self.thresholds[0], side), strict=True):
                location[side] = None if math.isnan(limit) else float(limit)
        return locations

    def network_settings(self, policy: str | Policy, k: int) -> dict[str, Any]:
        settings = {"policy": policy, "k": k, "step_seconds": self.step_seconds, **self.settings}
        # From a few polls, a network might not recognise the kind that it is scored by.
        kinds = [
            {"kind": table.kind} if table.kind != "level" or place < self.kinds_given else {}
            for place, table in enumerate(self.tables)
        ]
        if len(self.tables) == 1:
            return settings | kinds[0]
        # In the data's order, so that the first is the same for the network.
        given = settings.get("quantities", {})
        settings["quantities"] = {
            table.quantity: kind | given.get(table.quantity, {})
            for table, kind in zip(self.tables, kinds, strict=True)
        }
        return settings

    def choose_k(self, asked: int | None) -> int:
        return min(self.default_k if asked is None else asked, self.max_k)

    def for_policy(self, name: str) -> "Scenario":
        """Round robin, the yardstick, is always awake and asks at every step."""
        return replace(self, sleep=False, plan=None) if name == ROUND_ROBIN else self

    def score(self, runs: list[Run]) -> list[Score]:
        return [
            score(table.values, run, thresholds=thresholds, kind=table.kind)
            for table, run, thresholds in zip(self.tables, runs, self.thresholds, strict=True)
        ]

    def starting_now(self, speed: float) -> "Scenario":
        """On the wall clock, `speed` times as fast."""
        times = time.time() + (self.times - self.times[0]) / speed
        return replace(self, times=times, step_seconds=self.step_seconds / speed)


def prepare(
    tables: Sequence[Table],
    *,
    history: bool = False,
    sleep: bool = False,
    plan: int | None = None,
    sparse: bool | None = None,
    kinds_given: int = 0,
    **settings: Any,
) -> Scenario:
    """A scenario for these tables. `settings` are the network's, such as `risk`.

    `above` and `below` may also be each location's own percentile, such as "p90".
    """
    percentiles = {
        side: _percentile(side, settings.pop(side))
        for side in AlarmThresholds._fields
        if isinstance(settings.get(side), str)
    }
    declared = _quantity_settings(tables, settings)
    tables = [_usable(table, own) for table, own in zip(tables, declared, strict=True)]
    times = tables[0].times
    if np.isnan(tables[0].values[first_scored(len(times)) :]).all():
        raise ReplayError(
            "there is no reading to score on after the first quarter of the steps; "
            "check --steps, valid_range and missing_values"
        )
    present = sampled(tables)
    sparse = _is_sparse(present) if sparse is None else sparse
    if sleep and plan:
        raise ReplayError("sleeping nodes follow no plan; give one of --sleep and --plan")
    if sparse and (sleep or plan):
        raise ReplayError(
            "this record is sparse, and a plan or a wake-up cannot know what will be sampled; "
            "with --no-sparse, its gaps count as unanswered polls"
        )
    default_k, max_k = choose_k(tables[0], None), present.shape[1]
    if sparse:
        samples = present[first_scored(len(times)) :].sum(axis=1)
        default_k, max_k = _leaving_some(samples, default_k), int(samples.max())
    # A service refuses the future, so a forecast moves back by whole weeks.
    weeks_ahead = max(0, math.ceil((times[-1] - time.time()) / WEEK))
    return Scenario(
        tables=tables,
        settings=settings,
        percentiles=percentiles,
        thresholds=[
            _thresholds(table, own, percentiles if table is tables[0] else {})
            for table, own in zip(tables, declared, strict=True)
        ],
        times=times - WEEK * weeks_ahead,
        step_seconds=tables[0].step_seconds,
        history=history,
        sleep=sleep,
        plan=plan,
        sparse=sparse,
        kinds_given=kinds_given,
        default_k=default_k,
        max_k=max_k,
    )


def choose_k(table: Table, asked: int | None) -> int:
    """The k asked for, or the paper's for a named dataset, or a ninth; never more than all."""
    locations = len(table.locations)
    default = table.k or math.ceil(locations / LOCATIONS_PER_POLL)
    return min(default if asked is None else asked, locations)


def _quantity_settings(tables: Sequence[Table], settings: Settings) -> list[QuantitySettings]:
    """As a network would hold them, once it is certain that it would take them."""
    names = [table.quantity for table in tables]
    network = Network(quantities={name: {} for name in names})
    try:
        network.configure(**settings)
    except ValueError as error:
        raise ReplayError(f"a setting is not usable: {error}") from error
    if list(network.settings.quantities) != names:
        raise ReplayError(f"quantities can only name those of the data: {listing(names)}")
    return list(network.settings.quantities.values())


def _percentile(side: str, text: str) -> float:
    if not re.fullmatch(r"p\d\d?(\.\d+)?", text):
        raise ReplayError(f"{side} takes a number, or a percentile such as p90, not {text!r}")
    return float(text[1:])


def _thresholds(
    table: Table, settings: QuantitySettings, percentiles: dict[str, float]
) -> AlarmThresholds | None:
    size, known = len(table.locations), ~np.isnan(table.values).all(axis=0)
    limits = {
        side: np.full(size, getattr(settings, side), float) for side in AlarmThresholds._fields
    }
    for side, percentile in percentiles.items():
        found = np.nanpercentile(table.values[:, known], percentile, axis=0)
        # People copy these, so 21.339999999999996 becomes 21.34.
        limits[side][known] = [float(f"{limit:.12g}") for limit in found]
    thresholds = AlarmThresholds(**limits)
    return None if np.isnan(thresholds).all() else thresholds


def _usable(table: Table, settings: QuantitySettings) -> Table:
    """Blank what `valid_range` and `missing_values` rule out, since it is no truth to score on."""
    low, high = settings.valid_range or (None, None)
    unusable = np.isin(table.values, settings.missing_values)
    if low is not None:
        unusable |= table.values < low
    if high is not None:
        unusable |= table.values > high
    values = np.where(unusable, np.nan, table.values) if unusable.any() else table.values
    return replace(
        table, values=values, unit=settings.unit or table.unit, kind=settings.kind or table.kind
    )


def _is_sparse(present: Mask) -> bool:
    runs = np.count_nonzero(present[:-1] & ~present[1:])
    return bool(1 - present.mean() > SPARSE_SHARE and present.sum() < SPARSE_RUN_STEPS * runs)


def _leaving_some(samples: Array, most: int) -> int:
    """The largest k, up to `most`, that leaves some of the steps' samples to be estimated."""
    for k in range(most, 0, -1):
        if np.maximum(samples - k, 0).sum() >= LEAST_UNPOLLED_SHARE * samples.sum():
            return k
    raise ReplayError(
        "this record is too sparse to judge: a step seldom has one sample to poll and another to "
        "estimate; gather more in a step with a longer --resample"
    )
