"""What a replay was worth, scored against the whole record."""

from replay.scoring.alarms import Thresholds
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
    "Mask",
    "Run",
    "Score",
    "Tally",
    "Thresholds",
    "calibration",
    "capture",
    "fill_unknown",
    "first_scored",
    "last_values",
    "pooled",
    "score",
]
