"""What a replay was worth, scored against the whole record."""

from replay.scoring.figures import (
    Mask,
    Run,
    Score,
    Tally,
    Thresholds,
    calibration,
    capture,
    fill_unknown,
    first_scored,
    last_values,
    pooled,
    score,
)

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
