"""The field model as a reader of the reading log, and the estimates that it gives."""

from dataclasses import dataclass

import numpy as np

from scheduler.columns import NEVER, Array
from scheduler.evar import LARGEST
from scheduler.field import Field
from scheduler.ledger import Kind


@dataclass(frozen=True, slots=True)
class Estimates:
    """What every location would read at `at`, with a 90% interval; NaN before its first reading."""

    at: float
    locations: list[str]
    estimate: Array
    sd: Array
    low: Array
    high: Array
    age_seconds: Array


@dataclass(frozen=True, slots=True)
class Subjects:
    """The locations to estimate: a copy, so that the network may move on meanwhile."""

    names: list[str]
    ids: Array
    newest: Array


class FieldReader:
    """A field model, and how far into the log it has read."""

    def __init__(self, field: Field | None = None, position: int = 0) -> None:
        self.field = field or Field()
        self.position = position

    def read(self, rows: Array) -> None:
        """Learns from the log's next rows."""
        ids, times, values, kinds = rows[rows[:, 3] != Kind.LATE].T
        if len(ids):
            values = np.clip(values, -LARGEST, LARGEST)
            self.field.learn(ids.astype(np.int64), times.copy(), values, kinds == Kind.SUSPECT)
        self.position += len(rows)

    def estimates(self, subjects: Subjects, at: float) -> Estimates:
        """The model's view of `subjects` at a time."""
        estimate, sd, low, high = self.field.estimate(subjects.ids.astype(np.int64), at)
        age = np.where(subjects.newest > NEVER, np.maximum(at - subjects.newest, 0.0), np.nan)
        return Estimates(at, subjects.names, estimate, sd, low, high, age)
