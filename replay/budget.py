"""Questions about k, answered with as few replays as will do."""

import bisect
import math
from collections.abc import Callable

ErrorAt = Callable[[int], float]
"""An error as a function of k. Each new k costs a replay."""

# Rungs this close keep interpolation between them within about a percent.
RUNG_RATIO = 1.25


def ladder(locations: int, ratio: float = RUNG_RATIO) -> list[int]:
    """Values of k from 1 to all the locations, each about `ratio` times the last.

    >>> ladder(12), ladder(12, ratio=2)
    ([1, 2, 3, 4, 5, 6, 7, 8, 10, 12], [1, 2, 4, 8, 12])
    """
    rungs = [1]
    while rungs[-1] < locations:
        rungs.append(min(locations, max(rungs[-1] + 1, int(rungs[-1] * ratio))))
    return rungs


def matching_k(error_at: ErrorAt, target: float, locations: int) -> float:
    """The k, perhaps fractional, at which the error falls to `target`; NaN if k = 1 is below it.

    Between two rungs the squared error is interpolated, which is what using each for a share of
    the time would give.
    """
    if not math.isfinite(target):
        return math.nan
    rungs = ladder(locations)
    rung = _first_within(error_at, target, rungs)
    if rung == 0:
        return 1.0 if error_at(1) == target else math.nan
    fewer, more = rungs[rung - 1], rungs[rung]
    # As shares of the larger error, so that no square overflows.
    wanted, reached = (target / error_at(fewer)) ** 2, (error_at(more) / error_at(fewer)) ** 2
    return fewer + (more - fewer) * (1 - wanted) / (1 - reached) if reached < 1 else more


def smallest_k(error_at: ErrorAt, limit: float, locations: int) -> int | None:
    """A k whose error is within `limit` while the two below are not; None if even N falls short."""
    k = 1 + _first_within(error_at, limit, list(range(1, locations + 1)))
    return k if error_at(k) <= limit else None


def _first_within(error_at: ErrorAt, limit: float, rungs: list[int]) -> int:
    found = bisect.bisect_left(rungs, True, hi=len(rungs) - 1, key=lambda k: error_at(k) <= limit)
    # One k can be unlucky, as when its cycle matches a day, and must not hide a good one below.
    if found >= 2 and error_at(rungs[found - 2]) <= limit:
        return _first_within(error_at, limit, rungs[: found - 1])
    return found
