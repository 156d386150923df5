"""The bands that were sent to a quantity's watching nodes, and what choosing the next needs."""

import math
from collections.abc import Sequence

from scheduler.columns import NEVER, Array, Columns, column
from scheduler.polling.schedule import Band
from scheduler.quantity.history import History
from scheduler.record import Record
from scheduler.silence import SentBands

Reading = tuple[float, float, float]
"""A location's id, a time and a value."""

MEMORY = 500.0
"""How far changes persist is judged from about this many reports."""
PRIOR_MOVES = 20.0
"""It is pulled toward zero, as if this many moves had shown no persistence."""
MISSED_WEIGHT = 0.25
"""The weight of the latest report in a node's share of missed changes."""
MOST_LEAN = 0.8
"""A band is moved ahead of the reading by at most this share of its half-width."""


class SentLog(Columns):
    """The columns describe each location's last band. `histories` holds all the kept bands."""

    low: Array = column(math.nan)
    high: Array = column(math.nan)
    followed: Array = column(NEVER)
    """The time of the reading that the band followed."""
    value: Array = column(math.nan)
    """That reading's value."""
    move: Array = column()
    """How that reading ended the band before: from -1, by its low end, to 1, by its high end."""
    missed: Array = column()
    """The share of recent exits from the band that the node reported only at its wake-up."""

    def __init__(self, records: Sequence[Record] = ()) -> None:
        super().__init__()
        self.histories = [*map(History, records)] or [History() for _ in SentBands._fields]
        self.usual_change = 0.0
        """The usual change over a cycle, as a long average. It is 0 until one has been seen."""
        self.changes_noted = 0
        self.products = self.squares = 0.0
        """Fading sums of each move times the one before, and of that one's square."""

    def lean(self, row: int, value: float) -> float:
        """How far ahead of a new reading to place its band, as a share of the half-width.

        Where one rise mostly follows another, as in a well, a band that lies ahead lasts longer.
        """
        persistence = self.products / (self.squares + PRIOR_MOVES)
        return min(max(persistence, 0.0), MOST_LEAN) * self._move(row, value)

    def has_left(self, row: int, value: float) -> bool:
        """Whether a value is outside the location's last band. Across north, `low` is higher."""
        low, high = self.cells.low[row], self.cells.high[row]
        return bool(high < value < low if low > high else value < low or value > high)

    def note_change(self, change: float) -> None:
        """Updates `usual_change`. It is a geometric mean, which a storm hardly moves."""
        if 0 < change < math.inf:
            usual, share = self.usual_change or change, 1 / (1 + self.changes_noted)
            self.usual_change = usual ** (1 - share) * change**share
            self.changes_noted += 1

    def send(self, row: int, reading: Reading, band: Band, until: float, was_due: bool) -> bool:
        """Notes a band that follows the location's newest reading. Returns whether it is kept.

        It is not kept if it follows no new reading, since the node's probe may have failed.
        """
        (location_id, time, value), cells = reading, self.cells
        move, left = self._move(row, value), self.has_left(row, value)
        cells.low[row], cells.high[row] = band.low, band.high
        if time == cells.followed[row] or math.isnan(band.low):
            return False
        if left:
            cells.missed[row] += MISSED_WEIGHT * (was_due - cells.missed[row])
        self.products += move * cells.move[row] - self.products / MEMORY
        self.squares += cells.move[row] ** 2 - self.squares / MEMORY
        cells.followed[row], cells.value[row], cells.move[row] = time, value, move
        for history, end in zip(self.histories, (band.low, band.high, until), strict=True):
            history.add([location_id, time, end])
        return True

    def kept(self) -> SentBands:
        """All the kept bands, as of now."""
        return SentBands(*(history.record() for history in self.histories))

    def _move(self, row: int, value: float) -> float:
        cells = self.cells
        half = cells.high[row] / 2 - cells.low[row] / 2
        move = (value - cells.value[row]) / half if half > 0 else math.nan
        return 0.0 if math.isnan(move) else min(max(move, -1.0), 1.0)
