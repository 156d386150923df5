"""One quantity of a network. It classifies each report as new, late or no answer, and keeps it."""

import math
from collections.abc import Callable
from itertools import compress, repeat

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import NEVER, Array, Columns, Mask, Rows
from scheduler.polling.locations import Locations
from scheduler.quantity import fast_clocks, pooling, surprises, update
from scheduler.quantity.bands import SentLog
from scheduler.quantity.beliefs import Beliefs
from scheduler.quantity.history import History
from scheduler.quantity.latest import Latest, Overrides
from scheduler.quantity.model import Model, Setup
from scheduler.quantity.tuning import (
    LONGEST_GAP_FADE,
    LONGEST_GAP_GROWTH,
    OVERDUE_CYCLES,
)
from scheduler.quantity.update import Update
from scheduler.readings import NO_READINGS, VOUCHED, Readings, is_usable
from scheduler.screening import BURST_GAP, Evidence, Verdict
from scheduler.screening.faults import STUCK_REPEATS
from scheduler.settings import QuantitySettings

Report = tuple[int, int, float, float]
"""An item's index in its batch, its location's row, its time, and its value or NaN."""

# Flags for what a report turned out to be. An item with several values may get several of them.
NEW, LATE, DUPLICATE, NO_ANSWER, OLD_NO_ANSWER = 1, 2, 4, 8, 16
CONFLICT, SAME_STAMP = 32, 64
"""`CONFLICT`: a different value is already kept for that location and time. `SAME_STAMP` is added
if the kept value is the location's newest reading."""
OVERTAKES = 128
"""The report arrived after readings to which a fast clock had given later times. Those readings
were moved back to before it."""


class Quantity:
    """A quantity's settings, history and beliefs. Callers pass `ids`, each location's id by row."""

    def __init__(self, settings: QuantitySettings) -> None:
        self.latest = Latest()
        self.beliefs = Beliefs()
        self.overrides = Overrides()
        self.bands = SentLog()
        self.history = History()
        self._model: Model | None = None
        self._model_is_current = False
        self.configure(settings)

    @property
    def tables(self) -> tuple[Columns, ...]:
        """The tables that have a row for each location."""
        return self.latest, self.beliefs, self.overrides, self.bands

    @property
    def histories(self) -> list[History]:
        """The history of the readings, and then those of the bands."""
        return [self.history, *self.bands.histories]

    def configure(self, settings: QuantitySettings) -> None:
        """Replaces the settings."""
        self.settings = settings
        self.bounds = _bounds(settings)
        self._missing = frozenset([*settings.missing_values, -math.inf, math.inf])
        self.changed()

    def is_usable(self, value: float) -> bool:
        """Whether a value is a reading, and not a way of saying that there is none."""
        return self.bounds[0] <= value <= self.bounds[1] and value not in self._missing

    def usable(self, readings: Readings) -> Readings:
        """The readings that the settings `valid_range` and `missing_values` do not rule out."""
        return readings.usable(self.bounds, self.settings.missing_values)

    def observe(
        self,
        reports: list[Report],
        flags: list[int],
        ids: Array,
        waits: dict[int, float],
        arrival: float,
        accuracy: float,
        paces: Callable[[], Array | None],
    ) -> list[Update]:
        """Takes in reports that are in time order, and returns those that are new readings.

        What each report turned out to be is added to its item's entry in `flags`. `waits` gives, by
        row, the seconds from a polled location's last reading to its poll. `arrival` is when the
        batch arrived, or NaN if that is not known. `accuracy` is the network's setting of that
        name. `paces` returns the cycle of each location's gateway, or None if there is only one
        gateway.
        """
        self._model_is_current = False
        superseded = self.history.superseded
        if superseded.blocks and reports and reports[0][2] <= superseded.until:
            reports = self._without_resends(reports, flags, ids)
        updates, old = self._take_newer(reports, flags, ids, waits, arrival, accuracy, paces)
        if not old:
            return updates

        # A report may look old only because the location's clock used to run fast. If so, move the
        # wrongly stamped readings back, and try the old reports again.
        overtaking = fast_clocks.overtaking(self.latest, self.history, reports, ids, arrival)
        if overtaking:
            for row, time in overtaking.items():
                fast_clocks.move_before(self.latest, self.history, row, int(ids[row]), time)
            self._follow_history(np.array(sorted(overtaking)), ids, accuracy)
            for index, row, _, _ in old:
                flags[index] |= OVERTAKES if row in overtaking else 0
            more, old = self._take_newer(old, flags, ids, waits, arrival, accuracy, paces)
            updates += more
        self._take_older(old, flags, ids)
        return updates

    def correct(self, readings: Readings, ids: Array, accuracy: float) -> None:
        """Stores corrections, which replace any reading of the same time and are always believed.

        No correction may be newer than its location's newest reading.
        """
        self.history.replace(Readings.of(readings.id, readings.time, readings.value, VOUCHED))
        rows = ids.searchsorted(readings.id)
        self._follow_history(
            np.unique(rows[readings.time >= self.beliefs.mean_time[rows]]), ids, accuracy
        )

    def remove_readings(
        self, row: int, since: float, until: float, ids: Array, accuracy: float
    ) -> int:
        """Removes the location's readings from `since` to `until`, and returns their number."""
        removed, *_ = (each.remove(int(ids[row]), since, until) for each in self.histories)
        newest, mean_time = self.latest.cells.time[row], self.beliefs.cells.mean_time[row]
        if since <= newest <= until or (removed and until >= mean_time):
            self._follow_history(np.array([row]), ids, accuracy)
        self.changed()
        return removed

    def follow_settings(self, before: QuantitySettings, ids: Array, accuracy: float) -> None:
        """Brings each location's newest reading and belief in line with new settings.

        The history stays whole, so a reading that is no longer ruled out counts again.
        """
        rules = [(_bounds(each), each.missing_values) for each in (before, self.settings)]
        if rules[0] == rules[1]:
            return

        def differs(values: Array) -> Mask:
            return np.asarray(is_usable(values, *rules[0]) != is_usable(values, *rules[1]))

        # A location is affected if the new rules change whether one of its readings is usable, and
        # that reading is no older than the one on which its belief rests.
        affected = differs(self.latest.value) | differs(self.beliefs.mean)
        for block in self.history.record().blocks:
            readings = block.readings[differs(block.readings.value)]
            rows = ids.searchsorted(readings.id)
            affected[rows[~(readings.time < self.beliefs.mean_time[rows])]] = True
        self._follow_history(affected.nonzero()[0], ids, accuracy)

    def after_hand_out(self, paces: Callable[[], Array | None]) -> None:
        """Brings up to date what rests on the hand-outs, and the beliefs' shared statistics."""
        if self._model and self._model.rules:
            self._model_is_current = False  # a location that is polled has no fixed rule
        if self.beliefs.unpooled > OVERDUE_CYCLES * self.beliefs.read_count + 16:
            pooling.pool(self.beliefs, paces())

    def setting(self, name: str) -> Array | None:
        """Each location's value of a setting that it may override, such as "above"; NaN if unset.

        Returns None if no location has one. The array is cached, so do not change it.
        """
        if name not in self._by_location:
            own, common = getattr(self.overrides, name), getattr(self.settings, name)
            found = np.where(np.isnan(own), math.nan if common is None else common, own)
            self._by_location[name] = None if common is None and np.isnan(own).all() else found
        return self._by_location[name]

    def reported(self) -> Mask:
        """The locations that have a reading."""
        return self.latest.time > NEVER

    def changed(self) -> None:
        """Clears the cached model and settings. Call it after changing what they rest on."""
        self._model_is_current = False
        self._by_location: dict[str, Array | None] = {}
        self._no_angle_until = 0

    def model(self, locations: Locations, hand_outs: Array, step: float | None) -> Model:
        """The current field model. Its parameters are not learned until they are needed.

        `hand_outs` is how many times each location has been handed out, and `step` is the
        network's `step_seconds`.
        """
        if self._model is None or not self._model_is_current:
            watching_step = None
            if step and locations.uses("watches"):
                watching_step = np.where(locations.watches, step, np.nan)
            setup = Setup(
                positions=np.array([locations.lat, locations.lon]).T,
                serviced_at=locations.serviced_at.copy(),
                kind=self.settings.kind,
                deadband=self.setting("deadband"),
                heartbeat=self.setting("heartbeat_seconds"),
                unasked=self.latest.readings > 2 * hand_outs,
                sent=self.bands.kept(),
                watching_step=watching_step,
            )
            virtual = None
            if locations.uses("enabled"):
                virtual = (locations.enabled == 0) & ~self.reported()
            evidence = self._evidence(locations.id, self._last_dropped(locations.id), virtual)
            self._model = Model(evidence, setup, self._model)
            self._model_is_current = True
        return self._model

    def is_angle(self, current_model: Callable[["Quantity"], Model]) -> bool:
        """Whether `current_model` would find an angle. For another kind, it is seldom called."""
        if len(self.history) < self._no_angle_until:
            return False
        model = current_model(self)
        if model.training.kind() != "angle":
            # The kind is recognised from `training_span`, which moves at multiples of this stride.
            record = model.evidence.record
            stride = 2 ** max(len(record).bit_length() - 3, 0)
            self._no_angle_until = len(record) + stride - (len(record) + record.dropped) % stride
        return model.evidence.kind == "angle"

    def verdicts(self, evidence: Evidence) -> NDArray[np.uint8]:
        """The verdict on each location's newest reading."""
        verdicts = evidence.newest_verdicts()
        if len(evidence.last_dropped):
            # The history has dropped all of these locations' readings, so screening has nothing to
            # judge. Take their verdicts from evar-raptor's beliefs instead.
            rows, beliefs = evidence.ids.searchsorted(evidence.last_dropped.id), self.beliefs
            stuck = (beliefs.repeats[rows] >= STUCK_REPEATS) & (beliefs.mean[rows] != 0)
            verdicts[rows] = np.where(
                np.isnan(beliefs.doubt[rows]), Verdict.STUCK * stuck, Verdict.SUSPECT
            )
        return verdicts

    def _evidence(
        self, ids: Array, last_dropped: Readings = NO_READINGS, virtual: Mask | None = None
    ) -> Evidence:
        rules = self.bounds, self.settings.missing_values
        return Evidence(ids.astype(np.uint32), self.history.record(), *rules, last_dropped, virtual)

    def _last_dropped(self, ids: Array) -> Readings:
        """The last trusted reading of each location whose readings the history no longer holds."""
        record, beliefs = self.history.record(), self.beliefs
        rows = (self.latest.time < (record.since if len(record) else math.inf)).nonzero()[0]
        if not len(rows) or not len(rows := rows[~np.isnan(beliefs.mean[rows])]):
            return NO_READINGS
        rows = rows[beliefs.mean_time[rows].argsort(kind="stable")]
        return Readings.of(ids[rows], beliefs.mean_time[rows], beliefs.mean[rows], VOUCHED)

    def _without_resends(self, reports: list[Report], flags: list[int], ids: Array) -> list[Report]:
        """Leaves out resends of readings that have since been corrected or moved."""
        sent = _readings(reports, ids)
        resent = self.history.superseded.values_at(sent) == sent.value
        for index, _, _, _ in compress(reports, resent):
            flags[index] |= DUPLICATE
        return list(compress(reports, ~resent))

    def _take_newer(
        self,
        reports: list[Report],
        flags: list[int],
        ids: Array,
        waits: dict[int, float],
        arrival: float,
        accuracy: float,
        paces: Callable[[], Array | None],
    ) -> tuple[list[Update], list[Report]]:
        """Takes in the reports that are not older than their location's newest reading.

        Returns the new readings among them, and the older reports, which are left for the caller.
        """
        cells, id_of = self.latest.cells, ids.data
        times, values, counts, missed = cells.time, cells.value, cells.readings, cells.missed
        arrivals, longest_gaps = cells.arrived_at, cells.longest_gap
        (low, high), missing, no_answer_times = self.bounds, self._missing, cells.no_answer_time
        updates: list[Update] = []
        kept: list[float] = []
        old, answered_again = [], []
        for report in reports:
            index, row, time, value = report
            elapsed = time - times[row]
            if elapsed < 0.0:
                old.append(report)
                continue
            if not low <= value <= high or value in missing:
                flags[index] |= self._no_answer(row, time, value, arrival)
                continue
            if not elapsed:
                flags[index] |= DUPLICATE if value == values[row] else CONFLICT | SAME_STAMP
                continue
            flags[index] |= NEW
            # A logger may read every minute and upload once a day. The gap that decides when it is
            # stale is then the time between uploads.
            delayed = arrival > time and arrival - arrivals[row] > 0.5 * elapsed
            gap, longest = arrival - times[row] if delayed else elapsed, longest_gaps[row]
            # The longest gap fades slowly, and grows by a limited factor at a time, so that one
            # outage does not set it. A location with no real gap yet takes this one in full.
            faded = longest - LONGEST_GAP_FADE * elapsed
            if gap < faded:
                longest_gaps[row] = faded
            elif gap < LONGEST_GAP_GROWTH * longest or (longest < BURST_GAP and times[row] > NEVER):
                longest_gaps[row] = gap
            else:
                longest_gaps[row] = LONGEST_GAP_GROWTH * longest
            times[row], values[row], arrivals[row], missed[row] = time, value, arrival, 0.0
            counts[row] += 1.0
            if row in waits:
                # A device's clock may run slow, so count at least the time that the scheduler saw
                # pass.
                elapsed = max(elapsed, waits.pop(row))
            updates.append((row, time, value, elapsed))
            kept += (id_of[row], time, value)
            if time <= no_answer_times[row]:
                answered_again.append(report)

        if answered_again:
            # The history may hold an unusable value for the same time, which the new one replaces.
            self.history.replace(_readings(answered_again, ids))
        update.learn(self.beliefs, updates, accuracy, paces)
        self.history.add(kept)
        return updates, old

    def _take_older(self, reports: list[Report], flags: list[int], ids: Array) -> None:
        """Adds late readings to the history, where it has none for that time. No belief changes."""
        late = []
        for report in reports:
            if self.is_usable(report[3]):
                late.append(report)
            else:
                flags[report[0]] |= OLD_NO_ANSWER
        if not late:
            return
        kept = self.history.add_late(_readings(late, ids))
        for (index, _, _, _), is_kept in zip(late, kept.tolist(), strict=True):
            flags[index] |= LATE if is_kept else CONFLICT

    def _no_answer(self, row: int, time: float, value: float, arrival: float) -> int:
        """Records a report that has no usable value, and returns its flag."""
        cells = self.latest.cells
        newest = max(cells.time[row], cells.no_answer_time[row])
        if time <= newest:
            return DUPLICATE if time == newest else OLD_NO_ANSWER
        # A stamp from a fast clock is capped at its arrival, or later failures would look old.
        cells.no_answer_time[row], cells.missed[row] = arrival if arrival < time else time, 1.0
        cells.unusable_value[row] = value if math.isfinite(value) else math.nan
        return NO_ANSWER

    def _follow_history(self, rows: Rows, ids: Array, accuracy: float) -> None:
        """Rebuilds these locations' newest readings and beliefs after their history has changed.

        Each goes back to its last believed reading, and then takes in any later ones again.
        """
        self.changed()
        if not len(rows):
            return
        record, latest = self.history.record(), self.latest.cells
        wanted = ids[rows].astype(np.uint32)
        evidence = self._evidence(ids)
        evidence.screen_as(self.settings.kind or "level")
        believed = evidence.newest().believed
        newest = _last_by_id(record.newest(wanted, select=self.usable))
        last_kept = _last_by_id(record.newest(wanted))
        updates: list[Update] = []
        for row, location_id in zip(rows.tolist(), wanted.tolist(), strict=True):
            latest.time[row], latest.value[row] = newest.get(location_id, (NEVER, math.nan))
            time, value = last_kept.get(location_id, (NEVER, math.nan))
            if time > latest.time[row]:  # the settings rule it out, so it was no answer
                latest.no_answer_time[row] = max(latest.no_answer_time[row], time)
                latest.missed[row], latest.unusable_value[row] = 1.0, value
            elif time >= latest.no_answer_time[row]:
                latest.missed[row] = 0.0
            last, since = believed.edges[row + 1] - 1, NEVER
            if last < believed.edges[row]:
                self.beliefs.reset(row)
            else:
                since = believed.time.item(last)
                surprises.trust(self.beliefs, row, since, believed.value.item(last))
            if since < latest.time[row]:
                later = record.between(math.nextafter(since, math.inf), latest.time[row])
                later = self.usable(later[later.id == location_id])
                gaps = np.diff(later.time, prepend=since).tolist()
                updates += zip(repeat(row), later.time.tolist(), later.value.tolist(), gaps)
        update.learn(self.beliefs, updates, accuracy)


def _bounds(settings: QuantitySettings) -> tuple[float, float]:
    low, high = settings.valid_range or (None, None)
    return -math.inf if low is None else low, math.inf if high is None else high


def _readings(reports: list[Report], ids: Array) -> Readings:
    _, rows, times, values = zip(*reports, strict=True)
    return Readings.of(ids[list(rows)], times, values)


def _last_by_id(readings: Readings) -> dict[int, tuple[float, float]]:
    found = zip(readings.time.tolist(), readings.value.tolist(), strict=True)
    return dict(zip(readings.id.tolist(), found, strict=True))
