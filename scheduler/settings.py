"""What a user can set, on a network and on a location, and the limits of both."""

import math
from dataclasses import dataclass

MAX_LOCATIONS = 250_000
MAX_GATEWAYS = 1_000
MAX_RISK = 1e6
MAX_WEIGHT = 1e6
FURTHEST_TIME = 1e15
"""Seconds either side of zero. It bounds durations as well."""


class LimitError(ValueError):
    """The network is as large as it may get."""


@dataclass(frozen=True, slots=True)
class Settings:
    """A network's settings. Where one is None, it is learned or does not apply."""

    k: int = 1
    policy: str = "evar-raptor"
    risk: float = 0.0
    accuracy: float = 0.5
    step_seconds: float | None = None
    answer_within_seconds: float | None = None
    valid_range: tuple[float | None, float | None] | None = None
    missing_values: tuple[float, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        low, high = self.bounds
        step, wait = self.step_seconds, self.answer_within_seconds or 0
        for holds, rule in (
            (isinstance(self.k, int) and self.k >= 1, "k must be a whole number, 1 or more"),
            (abs(self.risk) <= MAX_RISK, f"risk must lie within ±{MAX_RISK:g}"),
            (0 < self.accuracy <= 1, "accuracy must be above 0 and at most 1"),
            (step is None or 0 < step < math.inf, "step_seconds must be finite and above 0"),
            (0 <= wait < math.inf, "answer_within_seconds must be finite, and 0 or more"),
            (low <= high, "valid_range must be [lowest, highest], in that order"),
            (-math.inf < low <= high < math.inf, "write an open end of valid_range as None"),
            (all(map(math.isfinite, self.missing_values)), "missing_values must be finite"),
            (isinstance(self.seed, int) and self.seed >= 0, "seed must be 0, 1, 2 and so on"),
        ):
            if not holds:
                raise ValueError(rule)

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest usable reading."""
        largest = math.nextafter(math.inf, 0)
        low, high = self.valid_range or (None, None)
        return -largest if low is None else low, largest if high is None else high
