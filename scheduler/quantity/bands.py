"""The bands that were sent to a quantity's watching nodes."""

import math
from collections.abc import Sequence

from scheduler.columns import NEVER, Array, Columns, column
from scheduler.quantity.history import History
from scheduler.record import Record
from scheduler.silence import SentBands


class Bands(Columns):
    """The columns hold each location's last band, and `histories` all the bands, for the past."""

    low: Array = column(math.nan)
    high: Array = column(math.nan)
    followed: Array = column(NEVER)
    """The time of the last reading that a band was filed under."""

    def __init__(self, records: Sequence[Record] = ()) -> None:
        super().__init__()
        self.histories = [History(each) for each in records or [None] * len(SentBands._fields)]

    def file(self, row: int, location_id: float, time: float, until: float) -> None:
        """Keeps the row's last band, which holds from its reading at `time` to `until`."""
        cells = self.cells
        # A band that follows no new reading proves nothing: the node's probe may have failed.
        if time != cells.followed[row]:
            cells.followed[row] = time
            ends = cells.low[row], cells.high[row], until
            for history, value in zip(self.histories, ends, strict=True):
                history.add([location_id, time, value])

    def sent(self) -> SentBands:
        """All the kept bands, as of now."""
        return SentBands(*(history.record() for history in self.histories))
