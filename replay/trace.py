"""Every decision of a replay, as CSV."""

import csv
import math
from datetime import UTC, datetime
from typing import TextIO

from replay.loop import Watcher
from replay.tables import Table
from replay.transport import Plan
from service.values import inert

COLUMNS = "policy step time phase rank location reason score evar age_seconds value"


class Trace:
    """A row for each location handed out, with the reading that it gave."""

    def __init__(self, file: TextIO, table: Table) -> None:
        self._rows = csv.writer(file)
        self._rows.writerow(COLUMNS.split())
        self._table = table

    def watcher(self, policy: str) -> Watcher:
        def write(step: int, plan: Plan, columns: list[int]) -> None:
            time = datetime.fromtimestamp(self._table.times[step], UTC).isoformat()
            for rank, (pick, column) in enumerate(zip(plan.picks, columns, strict=True), start=1):
                value = float(self._table.values[step, column])
                decision = (plan.phase, rank, inert(pick.location), pick.reason)
                numbers = (pick.score, pick.evar, pick.age_seconds)
                reading = None if math.isnan(value) else value
                self._rows.writerow((policy, step, time, *decision, *numbers, reading))

        return write
