"""Devices with a fixed rule: report on a change of `deadband`, or else at a heartbeat."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from replay.tables.table import Array, Mask, Table, difference

ROUNDING_SECONDS = 1e-5
ROUNDING = 1e-9
"""A change from 0.2 to 0.3 reaches a deadband of 0.1, although in binary it falls just short."""


class FixedRule(NamedTuple):
    """The rule by which devices report, without being asked or answered.

    `deadband` is a number, or one for each location. With several quantities it has a row for each,
    and an infinite deadband means that the quantity sets off no report.
    """

    deadband: ArrayLike
    heartbeat_seconds: float

    def reports(self, tables: Sequence[Table], start: int = 0) -> Mask:
        """For each step and location, whether the device sends. All do so at the step `start`."""
        sent = np.zeros(tables[0].values.shape, bool)
        deadbands = np.broadcast_to(self.deadband, (1, len(tables), len(tables[0].locations)))
        for step, sends in enumerate(sending(tables, deadbands, self.heartbeat_seconds, start)):
            sent[start + step] = sends[0]
        return sent


def sending(
    tables: Sequence[Table], deadbands: Array, heartbeat_seconds: float, start: int
) -> Iterator[Mask]:
    """Play several rules side by side, and yield who sends at each step, as (rule, location).

    `deadbands` is (rule, quantity, location). A report holds every quantity. A blank cell sets off
    no report, but a heartbeat is sent even if it has no reading to carry.
    """
    readings = np.stack([table.values[start:] for table in tables], axis=1)
    angles = [place for place, table in enumerate(tables) if table.kind == "angle"]
    quiet = deadbands * (1 - ROUNDING)
    last = np.full((len(deadbands), *readings.shape[1:]), np.nan)
    due = np.full(last[:, 0].shape, -np.inf)
    for at, now, present in zip(
        tables[0].times[start:], readings, ~np.isnan(readings), strict=True
    ):
        change = now - last
        for place in angles:
            change[:, place] = difference(now[place], last[:, place], "angle")
        sends = (present & ~(np.abs(change) <= quiet)).any(axis=1) | (due <= at + ROUNDING_SECONDS)
        np.copyto(last, now, where=present & sends[:, None])
        due[sends] = at + heartbeat_seconds
        yield sends
