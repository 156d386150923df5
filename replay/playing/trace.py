"""Every decision of a replay, as CSV."""

import csv
import math
from datetime import UTC, datetime
from typing import TextIO

from replay.networks.transport import Schedule
from replay.tables import Table
from service.values import inert

COLUMNS = "policy step time phase rank location reason score evar age_seconds value"


class Trace:
    """A row for each location handed out, with the readings that it gave."""

    def __init__(self, file: TextIO, tables: list[Table], policies: list[str]) -> None:
        self._rows = csv.writer(file)
        self._rows.writerow([*COLUMNS.split(), *(inert(table.quantity) for table in tables[1:])])
        self._tables, self._policies = tables, policies
        self._columns = {name: column for column, name in enumerate(tables[0].locations)}

    def write(self, step: int, schedules: list[Schedule]) -> None:
        time = datetime.fromtimestamp(self._tables[0].times[step], UTC).isoformat()
        for policy, schedule in zip(self._policies, schedules, strict=True):
            for rank, pick in enumerate(schedule.picks, start=1):
                column = self._columns[pick.location]
                values = (table.values[step, column] for table in self._tables)
                decision = (schedule.phase, rank, inert(pick.location), pick.reason)
                numbers = (pick.score, pick.evar, pick.age_seconds)
                readings = (None if math.isnan(value) else value for value in values)
                self._rows.writerow((policy, step, time, *decision, *numbers, *readings))
