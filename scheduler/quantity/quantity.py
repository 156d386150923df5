"""One quantity of a network: where its readings are sorted into new, late and no answer."""

import math
from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np

from scheduler.columns import NEVER, Array, Columns, Mask, Rows
from scheduler.field import Evidence
from scheduler.quantity import pooling, screening, update
from scheduler.quantity.beliefs import Beliefs
from scheduler.quantity.history import History
from scheduler.quantity.latest import Latest, Thresholds
from scheduler.quantity.model import Model
from scheduler.quantity.screening import Finding
from scheduler.quantity.tuning import OVERDUE_CYCLES
from scheduler.quantity.update import Update
from scheduler.readings import Readings, Verdict
from scheduler.settings import QuantitySettings

Report = tuple[int, int, float, float]
"""An item's place in its batch, its location's row, its time, and its value or NaN."""

# What a report turned out to be. An item with several values may be several of these.
NEW, LATE, DUPLICATE, NO_ANSWER, OLD_NO_ANSWER = 1, 2, 4, 8, 16


class Quantity:
    """Its tables have a row for each location, and its calls are given the locations' `ids`."""

    def __init__(self, settings: QuantitySettings) -> None:
        self.latest = Latest()
        self.beliefs = Beliefs()
        self.thresholds = Thresholds()
        self.history = History()
        self._model: Model | None = None
        self._model_is_current = False
        self.configure(settings)

    @property
    def tables(self) -> tuple[Columns, ...]:
        """All that has a row for each location."""
        return self.latest, self.beliefs, self.thresholds

    def configure(self, settings: QuantitySettings) -> None:
        """Takes new settings."""
        self.settings = settings
        low, high = settings.valid_range or (None, None)
        self.bounds = -math.inf if low is None else low, math.inf if high is None else high
        self._missing = frozenset([*settings.missing_values, -math.inf, math.inf])
        self.changed()

    def is_usable(self, value: float) -> bool:
        """Whether a value is a reading, and not a way of saying that there is none."""
        return self.bounds[0] <= value <= self.bounds[1] and value not in self._missing

    def observe(
        self,
        reports: list[Report],
        kinds: list[int],
        ids: Any,
        waits: dict[int, float],
        accuracy: float,
        paces: Callable[[], Array | None],
    ) -> list[Update]:
        """Takes reports in time order, and notes in `kinds` what each was. Returns the new ones.

        `waits` are the seconds from a polled location's last reading to its poll.
        """
        cells = self.latest.cells
        times, values, counts, missed = cells.time, cells.value, cells.readings, cells.missed
        (low, high), missing = self.bounds, self._missing
        updates: list[Update] = []
        kept: list[float] = []
        late = []
        for place, row, time, value in reports:
            elapsed = time - times[row]
            if not low <= value <= high or value in missing:
                kinds[place] |= self._no_answer(row, time, value)
            elif elapsed > 0.0:
                kinds[place] |= NEW
                times[row], values[row], missed[row] = time, value, 0.0
                counts[row] += 1.0
                if row in waits:
                    # A device's clock may crawl, but the time between its polls has still passed.
                    elapsed = max(elapsed, waits.pop(row))
                updates.append((row, time, value, elapsed))
                kept += (ids[row], time, value, 0.0)
            elif elapsed:
                kinds[place] |= LATE
                late.append((row, time, value))
            else:
                kinds[place] |= DUPLICATE

        findings = update.learn(self.beliefs, updates, accuracy, paces)
        self.history.add(kept, findings and _by_id(findings, ids))
        if late:
            rows, late_times, late_values = zip(*late, strict=True)
            readings = Readings.of([ids[row] for row in rows], late_times, late_values)
            self.history.add_late(readings, _by_id(update.screen_late(self.beliefs, late), ids))
        self._model_is_current = False
        return updates

    def correct(self, readings: Readings, ids: Array, accuracy: float) -> None:
        """Replaces or adds readings, none newer than its location's newest. They are believed."""
        self.history.replace(readings)
        rows = ids.searchsorted(readings.id)
        self._follow_history(
            np.unique(rows[readings.time >= self.beliefs.mean_time[rows]]), ids, accuracy
        )

    def remove_readings(
        self, row: int, since: float, until: float, ids: Array, accuracy: float
    ) -> int:
        """Returns how many of the location's readings that was."""
        removed = self.history.remove(int(ids[row]), since, until)
        newest, mean_time = self.latest.cells.time[row], self.beliefs.cells.mean_time[row]
        if since <= newest <= until or (removed and until >= mean_time):
            self._follow_history(np.array([row]), ids, accuracy)
        self.changed()
        return removed

    def pool_if_stale(self, paces: Callable[[], Array | None]) -> None:
        """While gateways are asking, the network's figures lag by a few cycles at most."""
        if self.beliefs.unpooled > OVERDUE_CYCLES * self.beliefs.size + 16:
            pooling.pool(self.beliefs, paces())

    def threshold(self, side: str) -> Array | None:
        """Each location's threshold "above" or "below", NaN for none; None if none has any.

        It is shared: do not change it.
        """
        if side not in self._thresholds:
            own, common = getattr(self.thresholds, side), getattr(self.settings, side)
            found = np.where(np.isnan(own), math.nan if common is None else common, own)
            self._thresholds[side] = None if common is None and np.isnan(own).all() else found
        return self._thresholds[side]

    def reported(self) -> Mask:
        """The locations that have a reading."""
        return self.latest.time > NEVER

    def changed(self) -> None:
        """Must follow any change of what `model` or `threshold` rests on."""
        self._model_is_current = False
        self._thresholds: dict[str, Array | None] = {}

    def model(self, ids: Array, lat: Array, lon: Array) -> Model:
        """The field model as of now. Making it learns nothing yet."""
        if self._model is None or not self._model_is_current:
            beliefs, latest = self.beliefs, self.latest
            doubted = ~np.isnan(beliefs.doubt)
            believed = ~doubted & (beliefs.stuck == 0) & self.reported()
            evidence = Evidence(
                ids=ids.astype(np.uint32),
                positions=np.array([lat, lon]).T,
                record=self.history.record(),
                last_time=np.where(believed, latest.time, beliefs.mean_time),
                last_value=np.where(believed, latest.value, beliefs.mean),
                doubt_time=np.where(doubted, latest.time, np.nan),
                doubt_value=np.where(doubted, latest.value, np.nan),
                bounds=self.bounds,
            )
            self._model = Model(evidence, self._model)
            self._model_is_current = True
        return self._model

    def _no_answer(self, row: int, time: float, value: float) -> int:
        cells = self.latest.cells
        newest = max(cells.time[row], cells.no_answer_time[row])
        if time <= newest:
            return DUPLICATE if time == newest else OLD_NO_ANSWER
        cells.no_answer_time[row], cells.missed[row] = time, 1.0
        cells.unusable_value[row] = value if math.isfinite(value) else math.nan
        return NO_ANSWER

    def _follow_history(self, rows: Rows, ids: Array, accuracy: float) -> None:
        """Goes back to each location's last believed reading, and screens the later ones anew."""
        self.changed()
        if not len(rows):
            return
        record, latest = self.history.record(), self.latest.cells
        wanted = ids[rows].astype(np.uint32)
        believed = _last_by_id(record.newest(wanted, believed=True))
        newest = _last_by_id(record.newest(wanted))
        updates: list[Update] = []
        cleared = []
        for row, location_id in zip(rows.tolist(), wanted.tolist(), strict=True):
            latest.time[row], latest.value[row] = newest.get(location_id, (NEVER, math.nan))
            since, value = believed.get(location_id, (NEVER, math.nan))
            if since == NEVER:
                self.beliefs.reset(row)
            else:
                screening.believe(self.beliefs, row, since, value)
            if since < latest.time[row]:
                later = record.between(math.nextafter(since, math.inf), latest.time[row])
                later = later[later.id == location_id]
                gaps = np.diff(later.time, prepend=since).tolist()
                updates += zip(repeat(row), later.time.tolist(), later.value.tolist(), gaps)
                cleared.append(Finding(row, since, latest.time[row], Verdict.BELIEVED))
        findings = update.learn(self.beliefs, updates, accuracy)
        self.history.add([], _by_id(cleared + findings, ids))


def _by_id(findings: list[Finding], ids: Any) -> list[Finding]:
    return [finding._replace(row=int(ids[finding.row])) for finding in findings]


def _last_by_id(readings: Readings) -> dict[int, tuple[float, float]]:
    found = zip(readings.time.tolist(), readings.value.tolist(), strict=True)
    return dict(zip(readings.id.tolist(), found, strict=True))
