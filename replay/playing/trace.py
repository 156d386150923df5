"""Write every poll of a replay as CSV."""

import csv
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TextIO

from replay.playing.loop import Played
from replay.playing.scenario import Scenario
from service.values.names import inert

COLUMNS = "policy step time phase rank location reason score evar age_seconds value"


def write_trace(file: TextIO, scenario: Scenario, played: Mapping[str, Played]) -> None:
    """Write a row for each poll by each policy, with the readings that the poll found."""
    tables, rows = scenario.tables, csv.writer(file)
    rows.writerow([*COLUMNS.split(), *(inert(table.quantity) for table in tables[1:])])
    columns = {name: column for column, name in enumerate(scenario.table.locations)}
    for index, step in enumerate(scenario.steps):
        time = datetime.fromtimestamp(scenario.table.times[step], UTC).isoformat()
        for policy, replay in played.items():
            schedule = replay.schedules[index]
            for rank, pick in enumerate(schedule.picks, start=1):
                values = (table.values[step, columns[pick.location]] for table in tables)
                decision = (schedule.phase, rank, inert(pick.location), pick.reason)
                numbers = (pick.score, pick.evar, pick.age_seconds)
                readings = (None if math.isnan(value) else value for value in values)
                rows.writerow((policy, step, time, *decision, *numbers, *readings))
