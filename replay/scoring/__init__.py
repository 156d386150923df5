"""Score a replay against the whole record."""

from replay.scoring.alarms import AlarmThresholds
from replay.scoring.figures import (
    Run,
    calibration,
    capture,
    fill_unknown,
    first_scored,
    last_values,
    score,
)
from replay.scoring.tally import Score, Tally, pooled
from replay.scoring.warnings import WarningScorer

__all__ = [
    "AlarmThresholds",
    "Run",
    "Score",
    "Tally",
    "WarningScorer",
    "calibration",
    "capture",
    "fill_unknown",
    "first_scored",
    "last_values",
    "pooled",
    "score",
]
