"""Every decision of a replay, as CSV."""

import csv
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TextIO

from replay.networks.transport import Choice
from replay.playing.scenario import Scenario
from service.values.names import inert

COLUMNS = "policy step time phase rank location reason score evar age_seconds value"


def write_trace(file: TextIO, scenario: Scenario, schedules: Mapping[str, list[Choice]]) -> None:
    """A row for each location that each policy handed out, with the readings that it gave."""
    tables, rows = scenario.tables, csv.writer(file)
    rows.writerow([*COLUMNS.split(), *(inert(table.quantity) for table in tables[1:])])
    columns = {name: column for column, name in enumerate(scenario.table.locations)}
    for step, *of_step in zip(scenario.steps, *schedules.values(), strict=True):
        time = datetime.fromtimestamp(scenario.table.times[step], UTC).isoformat()
        for policy, schedule in zip(schedules, of_step, strict=True):
            for rank, pick in enumerate(schedule.picks, start=1):
                values = (table.values[step, columns[pick.location]] for table in tables)
                decision = (schedule.phase, rank, inert(pick.location), pick.reason)
                numbers = (pick.score, pick.evar, pick.age_seconds)
                readings = (None if math.isnan(value) else value for value in values)
                rows.writerow((policy, step, time, *decision, *numbers, *readings))
