"""Score a replay against the whole record."""

from replay.scoring.alarms import AlarmThresholds
from replay.scoring.figures import (
    Mask,
    Run,
    calibration,
    capture,
    fill_unknown,
    first_scored,
    last_values,
    score,
)
from replay.scoring.tally import Score, Tally, pooled

__all__ = [
    "AlarmThresholds",
    "Mask",
    "Run",
    "Score",
    "Tally",
    "calibration",
    "capture",
    "fill_unknown",
    "first_scored",
    "last_values",
    "pooled",
    "score",
]
