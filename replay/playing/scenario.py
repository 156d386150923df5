"""`Scenario`: the data and the rules that all replays in a comparison share."""

import math
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from replay.errors import ReplayError
from replay.networks.transport import Settings
from replay.playing.fixed_rule import FixedRule
from replay.playing.policies import RANDOM, ROUND_ROBIN
from replay.scoring import AlarmThresholds, Run, Score, first_scored, score
from replay.tables import Table
from replay.tables.table import Array, Mask, sampled
from replay.wording import listing, option
from scheduler import Network, Policy, QuantitySettings

WEEK = 7 * 86_400
# By default, k is the number of locations divided by this and rounded up. That matches the paper's
# k on its datasets.
DEFAULT_K_DIVISOR = 9
# Steps much shorter than this would round to the same Unix time.
SHORTEST_STEP_SECONDS = 1e-3
# A record is sparse if more than `SPARSE_SHARE` of it is missing, and its unbroken runs of readings
# average fewer than `SPARSE_RUN_STEPS` steps. The second test excludes sensors that have long
# outages but otherwise always answer.
SPARSE_SHARE, SPARSE_RUN_STEPS = 0.3, 10
# On a sparse record, the default k leaves at least this share of the samples to be estimated.
LEAST_UNPOLLED_SHARE = 0.1


class Losses(NamedTuple):
    """For each step and location, whether a report would be lost, and whether its reply would."""

    reports: Mask
    replies: Mask


@dataclass(frozen=True, eq=False)
class Scenario:
    tables: list[Table]
    """A table for each quantity, all on the same steps and locations."""
    settings: Settings
    declared: list[QuantitySettings]
    """What those settings come to for each quantity."""
    percentiles: dict[str, float]
    """Thresholds of the first quantity that were given as percentiles, such as {"above": 90}."""
    thresholds: list[AlarmThresholds | None]
    """Each quantity's alarm thresholds, or None for a quantity that has none."""
    warn_within: int | None
    """How many steps ahead the quantities that have thresholds are warned of."""
    times: Array
    """The time of each step as sent to the network, which may be shifted from the table's."""
    step_seconds: float
    history: bool
    """Whether the network is given every reading of the unscored steps."""
    sleep: bool
    """Whether each node sleeps until the time that it was given, instead of being polled."""
    on_change: bool
    """Whether the sleeping nodes also watch, and report as soon as a reading leaves a band."""
    fixed_rule: FixedRule | None
    """The rule by which devices report, if they are neither polled nor given wake-ups."""
    loss: float
    """The share of reports that is lost, and of the replies to sleeping nodes."""
    plan: int | None
    """The number of steps in each plan, or None to ask for a schedule at every step."""
    sparse: bool
    """Whether polls are chosen among the locations that were sampled in a step."""
    kinds_given: int
    """How many quantities, counting from the first, had their kind set by the user."""
    default_k: int
    max_k: int
    """The k that polls everything: all the locations, or the most samples in a step."""

    @property
    def table(self) -> Table:
        return self.tables[0]

    @property
    def steps(self) -> range:
        """The steps at which the policy chooses what to poll."""
        return range(first_scored(len(self.times)) if self.history else 0, len(self.times))

    @property
    def first_report(self) -> int:
        """The step from which nodes act alone. With `history`, that is the last one given."""
        return max(self.steps.start - 1, 0)

    @property
    def seed(self) -> int:
        return int(self.settings.get("seed") or 0)

    @property
    def quantities(self) -> list[str | None]:
        """The quantities' names in the network, or [None] if there is only one."""
        return [table.quantity for table in self.tables] if len(self.tables) > 1 else [None]

    @property
    def banded(self) -> list[bool]:
        """For each quantity, whether watching nodes get bands for it."""
        return [
            bool(own.weight or it) for own, it in zip(self.declared, self.thresholds, strict=True)
        ]

    def locations(self) -> list[dict[str, Any]]:
        """The locations with their positions and thresholds, as `PUT /locations` takes them."""
        pairs = zip(self.table.located(), self.own_thresholds(), strict=True)
        watches = {"watches": True} if self.on_change else {}
        return [position | thresholds | watches for position, thresholds in pairs]

    def own_thresholds(self) -> list[dict[str, Any]]:
        """Each location's name, with the thresholds that are percentiles of its readings."""
        locations: list[dict[str, Any]] = [{"location": name} for name in self.table.locations]
        for side in self.percentiles:
            for location, limit in zip(locations, getattr(self.thresholds[0], side), strict=True):
                location[side] = None if math.isnan(limit) else float(limit)
        return locations

    def network_settings(self, policy: str | Policy, k: int) -> dict[str, Any]:
        settings = {"policy": policy, "k": k, "step_seconds": self.step_seconds, **self.settings}
        # Tell the network each quantity's kind, since it sees only the polled readings and might
        # not recognise an angle or a total from so few.
        added: list[dict[str, Any]] = [
            {"kind": table.kind} if table.kind != "level" or place < self.kinds_given else {}
            for place, table in enumerate(self.tables)
        ]
        for own, thresholds in zip(added, self.thresholds, strict=True):
            if thresholds and self.warn_within:
                own["warn_within_seconds"] = self.warn_within * self.step_seconds
        if len(self.tables) == 1:
            return settings | added[0]
        # List the quantities in the data's order, so that the network's first quantity is the
        # data's first.
        given = settings.get("quantities", {})
        settings["quantities"] = {
            table.quantity: own | given.get(table.quantity, {})
            for table, own in zip(self.tables, added, strict=True)
        }
        return settings

    def choose_k(self, asked: int | None) -> int:
        return min(self.default_k if asked is None else asked, self.max_k)

    def for_policy(self, name: str) -> "Scenario":
        """The scenario as this policy plays it. Round robin never sleeps or follows a plan."""
        return self.polled() if name == ROUND_ROBIN else self

    def stand_ins(self, names: Iterable[str]) -> dict[str, str]:
        """The policies that need no replay of their own, each with the one that plays the same.

        Watching nodes get the same bands and wake-ups under every policy.
        """
        watchers = [name for name in names if self.for_policy(name).on_change]
        played = next((name for name in watchers if name != RANDOM), RANDOM)
        return {name: played for name in watchers if name != played}

    def polled(self) -> "Scenario":
        """The scenario with a schedule at every step."""
        return replace(self, sleep=False, on_change=False, fixed_rule=None, plan=None)

    def declaring(self, further: Iterable[Settings]) -> "Scenario":
        """The scenario with further network settings, given for each quantity."""
        first, *others = further
        if not others:
            return replace(self, settings={**self.settings, **first})
        given = self.settings.get("quantities", {})
        quantities = {
            table.quantity: {**given.get(table.quantity, {}), **own}
            for table, own in zip(self.tables, [first, *others], strict=True)
        }
        # The first quantity's settings may also stand among the network's.
        kept = {name: value for name, value in self.settings.items() if name not in first}
        return replace(self, settings=kept | {"quantities": quantities})

    def fixed_reports(self) -> Mask:
        assert self.fixed_rule
        return self.fixed_rule.reports(self.tables, self.first_report)

    def losses(self) -> Losses:
        """The messages that would be lost. They are the same under every policy."""
        lost = np.zeros((2, *self.table.values.shape), bool)
        if self.loss:
            played = lost[:, self.steps.start :]
            played[:] = np.random.default_rng(self.seed).random(played.shape) < self.loss
        return Losses(*lost)

    def score(self, runs: list[Run]) -> list[Score]:
        return [
            score(
                table.values,
                run,
                thresholds=thresholds,
                kind=table.kind,
                warn_within=self.warn_within,
            )
            for table, run, thresholds in zip(self.tables, runs, self.thresholds, strict=True)
        ]

    def starting_now(self, speed: float) -> "Scenario":
        """The scenario moved to start now, and to run `speed` times as fast as it was recorded."""
        times = time.time() + (self.times - self.times[0]) / speed
        return replace(self, times=times, step_seconds=self.step_seconds / speed)


def prepare(
    tables: Sequence[Table],
    *,
    history: bool = False,
    sleep: bool = False,
    on_change: bool = False,
    fixed_rule: FixedRule | None = None,
    loss: float = 0.0,
    plan: int | None = None,
    sparse: bool | None = None,
    warn_within: int | None = None,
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
            "replay more steps, or check the settings valid_range and missing_values"
        )
    present = sampled(tables)
    sparse = _is_sparse(present) if sparse is None else sparse
    if (sleep or on_change) and plan:
        raise ReplayError(
            f"sleeping nodes cannot follow a plan; give "
            f"{option('on_change' if on_change else 'sleep')} or {option('plan')}, but not both"
        )
    sleep = sleep or on_change
    if fixed_rule and (sleep or plan):
        raise ReplayError("devices with a fixed rule take no wake-up, band or plan")
    if not 0 <= loss < 1:
        raise ReplayError(f"{option('loss')} is a share, from 0 to below 1, such as 0.1")
    if sparse and (sleep or plan):
        raise ReplayError(
            "this record is sparse, and a plan or a wake-up cannot know what will be sampled; "
            f"with {option('sparse', False)}, its gaps count as unanswered polls"
        )
    default_k, max_k = choose_k(tables[0], None), present.shape[1]
    if sparse:
        samples = present[first_scored(len(times)) :].sum(axis=1)
        default_k, max_k = _leaving_some(samples, default_k), int(samples.max())
    # A service refuses readings from the future, so a record with future times, such as a forecast,
    # is moved back by whole weeks.
    weeks_ahead = max(0, math.ceil((times[-1] - time.time()) / WEEK))
    thresholds = [
        _thresholds(table, own, percentiles if table is tables[0] else {})
        for table, own in zip(tables, declared, strict=True)
    ]
    if warn_within is not None:
        _check_warnings(warn_within, len(times), thresholds, declared)
    return Scenario(
        tables=tables,
        settings=settings,
        declared=declared,
        percentiles=percentiles,
        thresholds=thresholds,
        warn_within=warn_within and int(warn_within),
        times=times - WEEK * weeks_ahead,
        step_seconds=tables[0].step_seconds,
        history=history,
        sleep=sleep,
        on_change=on_change,
        fixed_rule=fixed_rule,
        loss=loss,
        plan=plan,
        sparse=sparse,
        kinds_given=kinds_given,
        default_k=default_k,
        max_k=max_k,
    )


def choose_k(table: Table, asked: int | None) -> int:
    """Choose k: `asked` if given, else the dataset's own k, else a ninth of the locations.

    The result is at most the number of locations.
    """
    locations = len(table.locations)
    default = table.k or math.ceil(locations / DEFAULT_K_DIVISOR)
    return min(default if asked is None else asked, locations)


def _quantity_settings(tables: Sequence[Table], settings: Settings) -> list[QuantitySettings]:
    """Validate the settings on an empty network, and return each quantity's resulting settings."""
    names = [table.quantity for table in tables]
    network = Network(quantities={name: {} for name in names})
    try:
        network.configure(**settings)
    except ValueError as error:
        raise ReplayError(f"a setting is not usable: {error}") from error
    if list(network.settings.quantities) != names:
        raise ReplayError(
            f"the setting quantities can only name those of the data: {listing(names)}"
        )
    return list(network.settings.quantities.values())


def _check_warnings(
    within: int,
    steps: int,
    thresholds: list[AlarmThresholds | None],
    declared: list[QuantitySettings],
) -> None:
    named, most = option("warn_within"), steps - first_scored(steps) - 1
    if not any(thresholds):
        sides = " or ".join(map(option, AlarmThresholds._fields))
        raise ReplayError(f"{named} needs a threshold; give {sides}")
    if within not in range(1, most + 1):
        raise ReplayError(f"{named} is a whole number of steps, from 1 to {most:,} for this data")
    if any(own.warn_within_seconds for own in declared):
        raise ReplayError(f"{named} sets warn_within_seconds; give only one of them")


def _percentile(side: str, text: str) -> float:
    if not re.fullmatch(r"p\d\d?(\.\d+)?", text):
        raise ReplayError(
            f"{option(side)} takes a number, or a percentile such as p90, not {text!r}"
        )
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
        # Users copy these into requests, so 21.339999999999996 is rounded to 21.34.
        limits[side][known] = [float(f"{limit:.12g}") for limit in found]
    thresholds = AlarmThresholds(**limits)
    return None if np.isnan(thresholds).all() else thresholds


def _usable(table: Table, settings: QuantitySettings) -> Table:
    """Blank the readings that `valid_range` and `missing_values` rule out, so none is scored."""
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
    """The largest k, up to `most`, that leaves `LEAST_UNPOLLED_SHARE` of the samples unpolled.

    `samples` has the number of locations that were sampled in each step.
    """
    for k in range(most, 0, -1):
        if np.maximum(samples - k, 0).sum() >= LEAST_UNPOLLED_SHARE * samples.sum():
            return k
    raise ReplayError(
        "this record is too sparse to judge: a step seldom has one sample to poll and another to "
        f"estimate; put more samples in each step with a longer {option('resample')}"
    )
