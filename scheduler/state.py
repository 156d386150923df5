"""Everything that a network knows, and the limit on how much history it keeps."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from scheduler.columns import Columns
from scheduler.polling.handouts import HandOuts
from scheduler.polling.locations import Locations
from scheduler.quantity.history import History
from scheduler.quantity.model import Model
from scheduler.quantity.quantities import Quantities
from scheduler.quantity.quantity import Quantity
from scheduler.readings import READING_BYTES
from scheduler.record import Record
from scheduler.settings import Settings, check_size
from scheduler.silence import Promises

HISTORY_READINGS = 64 * 2**20 // READING_BYTES
TRIMMED_SHARE = 32
"""A full history is trimmed by 1/32 of its limit at a time, to avoid a trim for every reading."""


class State:
    """The settings, locations, hand-outs and quantities. Rows are in order of registration."""

    def __init__(self) -> None:
        self.settings = Settings()
        self.locations = Locations()
        self.hand_outs = HandOuts(self.locations)
        self.quantities = Quantities()
        self.history_limit = HISTORY_READINGS
        self.dropped_until = -math.inf
        """Readings up to this time were dropped to keep within `history_limit`."""
        self.untrimmed = 0
        """How many readings have been added since the limit was last checked."""

    def tables(self) -> list[Columns]:
        """Every table that has a row for each location."""
        own = [table for each in self.quantities.by_name.values() for table in each.tables]
        return [self.locations, self.hand_outs, *own]

    def register(self, names: Iterable[str], quantities: Sequence[str] = ()) -> None:
        """Adds the new locations among `names`, and `quantities`. If it raises, it adds none."""
        new = [name for name in dict.fromkeys(names) if name not in self.locations.rows]
        if not (new or quantities):
            return
        count = max(len(self.quantities.settings()) + len(quantities), 1)
        check_size(self.locations.size + len(new), count)
        if quantities:
            self.quantities.add(quantities)
        if new:
            self.locations.add(new)
            for table in self.tables():
                table.grow(self.locations.size)
            self.invalidate_models()

    def invalidate_models(self) -> None:
        """Call this after changing the locations or trimming the histories."""
        for quantity in self.quantities.by_name.values():
            quantity.changed()

    def model(self, quantity: Quantity) -> Model:
        """The quantity's field model as of now."""
        return quantity.model(self.locations, self.hand_outs.count, self.settings.step_seconds)

    def promises(self, quantity: Quantity, now: float = math.inf) -> Promises | None:
        """What the quantity's silent nodes have promised; None if no node reports on change."""
        rules, sent, latest = self.model(quantity).rules, quantity.bands.kept(), quantity.latest
        if rules is None and not len(sent.until):
            return None
        failed_at = np.where(latest.missed > 0, latest.no_answer_time, np.nan)
        step, alone = self.settings.step_seconds or 0.0, len(self.quantities.by_name) == 1
        min_interval = self.locations.min_interval_seconds.copy()
        return Promises(rules, sent, failed_at, min_interval, step, alone, now)

    def histories(self) -> list[History]:
        """Each quantity's history of readings, followed by all the histories of bands."""
        quantities = self.quantities.by_name.values()
        bands = [history for each in quantities for history in each.bands.histories]
        return [each.history for each in quantities] + bands

    def records(self) -> list[Record]:
        """Each quantity's history."""
        return [each.history.record() for each in self.quantities.by_name.values()]

    def bound_history(self, added: int, oldest: float) -> None:
        """Enforces `history_limit`. Call it with the count and oldest time of new readings."""
        slack = self.history_limit // TRIMMED_SHARE
        if oldest <= self.dropped_until:
            self._refuse_older(nearly_full=self.history_limit - 3 * slack)
        self.untrimmed += added
        if self.untrimmed > slack:
            self.untrimmed = 0
            self.trim_history(self.history_limit - slack)

    def trim_history(self, keep: int) -> None:
        """Drops the oldest readings, of whichever quantity, until at most `keep` are left."""
        histories = self.histories()
        if sum(map(len, histories)) <= keep:
            return
        records = [history.record() for history in histories]
        if (excess := sum(map(len, records)) - keep) > 0:
            times = np.concatenate([record[:excess].time for record in records])
            self.dropped_until = float(np.partition(times, excess - 1)[excess - 1])
            for history in histories:
                history.drop_until(self.dropped_until, counted=True)
            self.invalidate_models()

    def _refuse_older(self, nearly_full: int) -> None:
        """Drops new readings from before `dropped_until`, which would leave a hole after them.

        They stay if the rest of the history has shrunk to fewer than `nearly_full` readings.
        """
        histories = self.histories()
        records = [history.record() for history in histories]
        if sum(len(it) - it.position(self.dropped_until, "right") for it in records) < nearly_full:
            self.dropped_until = -math.inf  # the history is no longer full, so they may stay
            return
        for history in histories:
            history.drop_until(self.dropped_until, counted=False)
        self.invalidate_models()


def oldest_time(records: Iterable[Record]) -> float:
    """The time of the oldest reading in any of the records; NaN if there is none."""
    return min((record.since for record in records if len(record)), default=math.nan)
