"""A frozen view of one quantity, which gives its readings, its estimates and series of them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.arguments import as_names
from scheduler.columns import NEVER, Array, Mask, Rows
from scheduler.estimating.lookout import Lookout, Span, most_steps
from scheduler.estimating.results import Estimates, Figures, Series, figures_of, joined
from scheduler.estimating.warnings import WarningRule, warnings_of
from scheduler.field import Field, Prediction
from scheduler.field.transform import typical
from scheduler.quantity.model import Model, Training
from scheduler.record import Record
from scheduler.screening import BURST_GAP
from scheduler.silence import Promises
from scheduler.state import State, oldest_time
from scheduler.status import clocks, rules

UNKNOWN_STEP_SECONDS = 3600.0
"""The step of a series if `step_seconds` is unset and the usual gap is not known yet."""
_BY_LOCATION = "rows", "newest", "arrived_at", "status", "unsound", "above", "below"
TIME_GROUPS = 16
"""When each location needs an estimate for its own time, the times are rounded into this many
groups. That bounds the number of calls to the field model.
"""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One quantity at some locations, as known at one moment.

    Any thread may use it, for as long as it likes, while the network changes. The arrays have an
    entry for each of `locations`.
    """

    quantity: str
    model: Model
    rows: Rows
    locations: list[str]
    newest: Array
    """The stamp of each location's newest reading; NaN if there is none."""
    arrived_at: Array
    """When that reading came in; NaN where that is not known."""
    status: NDArray[np.object_] | None
    unsound: Mask | None
    """The locations that may not be called safe. None without both warnings and statuses."""
    above: Array | None
    below: Array | None
    """The thresholds. Each is None if no location has one on that side."""
    records: list[Record]
    """The histories of all the network's quantities."""
    step_seconds: float
    """The network's `step_seconds` or, if unset, the usual time between a location's readings."""
    has_step: bool
    """Whether `step_seconds` is set on the network."""
    promises: Promises | None
    """What silent nodes have promised; None if no node reports on change."""
    warn: WarningRule | None
    """None unless the quantity has `warn_within_seconds`."""
    unread: Mask | None
    """By row, the locations that have a position and no reading of any quantity. It is None if no
    such location is among `locations`."""
    common_thresholds: tuple[float | None, float | None]
    """The thresholds above and below for a place that has none of its own."""
    stand_in: Field | None = None
    """A field model to use in place of `model.field`, such as one with older parameters."""

    @classmethod
    def of(
        cls,
        state: State,
        status_at: float | None,
        locations: Iterable[str] | None,
        quantity: str | None,
        above: float | None = None,
        below: float | None = None,
        now: float = math.inf,
    ) -> Self:
        """Takes a snapshot, with `locations` in order of registration and without repeats.

        Statuses are included only if `status_at` gives the time at which to judge them. `above` and
        `below` replace the thresholds that are set. Silence is evidence up to `now`.
        """
        chosen, names = state.quantities[quantity], state.locations.names
        rows = np.arange(len(names))
        if locations is not None:
            wanted = set(map(state.locations.row_of, as_names(locations, "locations")))
            rows = np.array(sorted(wanted), np.intp)

        def threshold(side: str, asked: float | None) -> Array | None:
            if asked is not None:
                return np.full(len(rows), asked, np.float64)
            return None if (found := chosen.setting(side)) is None else found[rows]

        ranks = None if status_at is None else rules.ranks(state, chosen, status_at)
        warn_within = chosen.settings.warn_within_seconds
        newest = chosen.latest.time[rows]
        newest[newest <= NEVER] = np.nan
        return cls(
            quantity=quantity or state.quantities.first_name,
            model=state.model(chosen),
            rows=rows,
            locations=names.copy() if locations is None else [names[row] for row in rows],
            newest=newest,
            arrived_at=chosen.latest.arrived_at[rows],
            status=None if ranks is None else rules.NAMES[ranks[rows]],
            unsound=_unsound(ranks)[rows] if warn_within and ranks is not None else None,
            above=threshold("above", above),
            below=threshold("below", below),
            records=state.records(),
            step_seconds=state.settings.step_seconds or _rounded(chosen.beliefs.usual_gap),
            has_step=state.settings.step_seconds is not None,
            promises=state.promises(chosen, now),
            warn=WarningRule(warn_within, chosen.settings.warn_chance) if warn_within else None,
            unread=_unread(state, rows) if np.isnan(newest).any() else None,
            common_thresholds=(
                chosen.settings.above if above is None else above,
                chosen.settings.below if below is None else below,
            ),
        )

    def only(self, columns: Iterable[int]) -> Self:
        """The same snapshot for some of `locations`, given by index. Their order stays."""
        chosen = np.array(sorted(columns), np.intp)
        arrays = {name: getattr(self, name) for name in _BY_LOCATION}
        parts = {name: each[chosen] for name, each in arrays.items() if each is not None}
        return replace(self, locations=[self.locations[column] for column in chosen], **parts)

    @property
    def training(self) -> Training:
        """The job that learns the model's parameters. The first estimate runs it if needed."""
        return self.model.training

    def training_at(self, at: float, live: bool = False) -> Training:
        """The job that looking ahead from `at` needs. For a past time it may not be `training`."""
        return (self.model if live else self.model.as_of(at)).training

    @property
    def history_since(self) -> float:
        """The time of the network's oldest kept reading; NaN if there is none."""
        return oldest_time(self.records)

    @property
    def series_since(self) -> float:
        """Like `history_since`, but ignores readings from unset clocks, such as those of 1970."""
        return clocks.series_since(self.records)

    def estimates(self, at: float, live: bool = False, within: float | None = None) -> Estimates:
        """What each location would read at `at`, judged from the readings before and after it.

        `live` says that `at` is the present. A location whose clock runs fast is then estimated
        for the time that its own clock shows, so that its newest reading is not in the future.

        `within` adds the chances of a crossing in so many seconds from `at`. They use no reading
        after `at`. By default it is the setting `warn_within_seconds`.
        """
        # A fast clock's present is after `now`, and silence must count up to there too.
        if live and self.promises and self.promises.now < math.inf:
            unbounded = replace(self, promises=replace(self.promises, now=math.inf))
            return unbounded.estimates(at, live, within)
        past = self.model if live or (within is None and not self.warn) else self.model.as_of(at)
        span = self.span(within, known=past)
        # `taken` is when each newest reading can have been taken, and `lead` how far ahead of that
        # the location's clock stamped it.
        taken = np.minimum(self.newest, np.fmin(self.arrived_at, at) if live else at)
        lead = np.fmax(self.newest - taken, 0.0) if live else np.zeros(0)
        if span is None or (self.above is None and self.below is None):
            figures = _at_own_times(self._figures_at, at, lead)
            if self.warn:
                figures["warning"] = np.full(len(self.rows), None)
        else:
            lookout = Lookout(
                self.model, self.rows, self.above, self.below, self.promises, span, self.unread
            )
            known = lookout.knowing(past)
            figures = _at_own_times(partial(self._figures_ahead, known), at, lead)
            figures["crossing_at"] = at + figures.pop("crossing_in")
            if known is not lookout:
                figures |= self._figures_at(at)  # these do use the later readings
        return self._result(at, figures, at - taken if live else self._ages(at))

    def span(
        self, within: float | None, most: int | None = None, known: Model | None = None
    ) -> Span | None:
        """The span to look ahead, in `most` steps at most: `within`, or else the setting's.

        If the network has no step, it is the pace of the readings that the `known` model ends with.
        """
        if within is None and self.warn is None:
            return None
        most = most or most_steps(len(self.model.evidence.ids))
        step = self.step_seconds if self.has_step else _pace(known or self.model)
        if within is not None:
            return Span.asked(within, step, most)
        return self.warn and Span.fitted(self.warn.within, step, most)

    def estimates_at_ages(self, at: float, ages: Array) -> Estimates:
        """The estimates for `at`, as if each newest reading were at most `ages` seconds old."""
        times = np.fmin(self.newest + ages, at)
        earliest = times.min(initial=at)
        figures = _at_own_times(self._figures_at, earliest, times - earliest)
        return self._result(at, figures, times - self.newest)

    def series(self, times: Array, columns: slice = slice(None), blank: int = 0) -> Series:
        """Estimates at each of `times`, for the slice `columns` of the locations.

        The first `blank` times are not estimated: their figures are NaN.
        """
        found = self.model.predictor(self.unread).series(
            self.rows[columns], times[blank:], self.promises
        )
        figures, measured = self._figures(found, columns), found.measured
        if blank:
            before = (blank, 0), (0, 0)
            figures = {n: np.pad(it, before, constant_values=np.nan) for n, it in figures.items()}
            measured = np.pad(measured, before)
        return Series(times, self.locations[columns], measured=measured, **figures)

    def bands(self, times: Array) -> tuple[Array, Array]:
        """The low and high ends of the band that each location is silent within, at each time.

        Both are (time, location), and NaN where no band holds. The times ascend.
        """
        ends, evidence = np.full((2, len(times), len(self.rows)), np.nan), self.model.evidence
        for stretch, share in evidence.stretches(times):
            if self.promises and len(stretch.tracks):
                silence = self.promises.silence(evidence, stretch, self.rows, times[share])
                ends[:, share] = silence.low, silence.high
        low, high = ends % 360 if evidence.kind == "angle" else ends
        return low, high

    def readings(
        self, since: float = -math.inf, until: float = math.inf, after_id: int = -1
    ) -> Iterator[dict[str, NDArray[Any]]]:
        """The kept readings in order of time and `id`, as tables of a few thousand rows at most.

        To continue after a page, give its last time as `since` and its last id as `after_id`.
        """
        evidence = self.model.evidence
        record, ids = evidence.record, evidence.ids[self.rows]
        names = np.array(self.locations, object)
        wanted = np.zeros(int(evidence.ids.max(initial=0)) + 1, np.bool_)
        wanted[ids] = True
        for block in record.spanning(record.position(since), record.position(until, "right")):
            part = block.readings
            if len(ids) < len(evidence.ids):
                part = part[wanted.take(part.id, mode="clip").nonzero()[0]]
            if len(part) and part.time[0] == since:
                part = part[(part.time > since) | (part.id > after_id)]
            if len(part):
                yield {
                    "time": part.time,
                    "location": names[ids.searchsorted(part.id)],
                    "value": part.value,
                    "believed": evidence.believes(part),
                    "id": part.id,
                }

    def _ages(self, at: float) -> Array:
        """The seconds from each location's last reading before `at`; NaN if it has none."""
        ages, read_later = at - self.newest, self.newest > at
        if np.count_nonzero(read_later):
            evidence = self.model.evidence
            ids = evidence.ids[self.rows[read_later]]
            before = evidence.record.newest(ids, until=at, select=evidence.usable)
            found = np.full(len(ids), np.nan)
            found[ids.searchsorted(before.id)] = at - before.time
            ages[read_later] = found
        return ages

    def _result(self, at: float, figures: Figures, age: Array) -> Estimates:
        rules = self.model.rules
        rule = [each[self.rows] for each in rules] if rules else np.full((2, len(age)), np.nan)
        figures |= {"deadband": rule[0], "heartbeat_seconds": rule[1]}
        return Estimates(at, self.locations, age_seconds=age, status=self.status, **figures)

    def _figures_at(self, at: float, columns: slice | Rows = slice(None)) -> Figures:
        field = self.stand_in or self.model.predictor(self.unread)
        found = field.series(self.rows[columns], np.array([at], float), self.promises)
        return self._figures(found.first(), columns)

    def _figures_ahead(self, lookout: Lookout, at: float, columns: slice | Rows) -> Figures:
        lookout = lookout.only(columns)
        figures = lookout.figures(at)
        if self.warn:
            unsound = False if self.unsound is None else self.unsound[columns]
            figures["warning"] = warnings_of(lookout, figures, at, self.warn.chance, unsound)
        return figures

    def _figures(self, found: Prediction, columns: slice | Rows) -> Figures:
        above, below = (None if it is None else it[columns] for it in (self.above, self.below))
        return figures_of(found, above, below)


def _at_own_times(
    figures_at: Callable[[float, slice | Rows], Figures], at: float, lead: Array
) -> Figures:
    """Each location's figures for the time `at + lead`, where `lead` is in seconds.

    Locations with similar leads form a group, which is estimated at its largest lead.
    """
    if not np.count_nonzero(lead):
        return figures_at(at, slice(None))
    groups = np.ceil(lead * (TIME_GROUPS / lead.max()))
    members = [(groups == group).nonzero()[0] for group in np.unique(groups)]
    return joined(members, [figures_at(at + lead[each].max(), each) for each in members])


def _unsound(ranks: NDArray[np.uint8]) -> Mask:
    """The locations that are stale, silent or stuck; or all, if no sensor is left to go by."""
    faulty = np.array([status in ("stale", "silent", "stuck") for status in rules.STATUSES])
    reporting = (ranks == rules.RANK["ok"]) | (ranks == rules.RANK["suspect"])
    return np.asarray(faulty[ranks] | ~reporting.any())


def _unread(state: State, rows: Rows) -> Mask | None:
    """The locations that have a position and no reading, or None if none is among `rows`."""
    unread = np.isfinite(state.locations.lat) & np.isfinite(state.locations.lon)
    for quantity in state.quantities.by_name.values():
        unread &= ~quantity.reported()
    return unread if unread[rows].any() else None


def _pace(model: Model) -> float:
    """The median gap between a location's latest readings, bursts aside."""
    tracks = model.evidence.newest().tracks
    gaps = tracks.changes(tracks.time)
    return _rounded(typical(gaps[gaps > BURST_GAP]))


def _rounded(gap: float) -> float:
    """Rounds the usual gap for use as a step: 59.8 s becomes 60. A gap of 0 means unknown."""
    return float(round(gap, 0 if gap >= 10 else 3)) or UNKNOWN_STEP_SECONDS
