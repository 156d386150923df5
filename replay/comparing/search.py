"""Search for the k that reaches a given error, with as few replays as possible."""

import bisect
import math
from collections.abc import Callable

ErrorAt = Callable[[int], float]
"""An error as a function of k. Each new k costs a replay."""

# The ratio between neighbouring values of k in the search. At this spacing, interpolating between
# them is accurate to about 1%.
GRID_RATIO = 1.25


def k_grid(max_k: int, ratio: float = GRID_RATIO) -> list[int]:
    """Values of k from 1 to `max_k`, each about `ratio` times the last.

    >>> k_grid(12), k_grid(12, ratio=2)
    ([1, 2, 3, 4, 5, 6, 7, 8, 10, 12], [1, 2, 4, 8, 12])
    """
    grid = [1]
    while grid[-1] < max_k:
        grid.append(min(max_k, max(grid[-1] + 1, int(grid[-1] * ratio))))
    return grid


def matching_k(error_at: ErrorAt, target: float, max_k: int) -> float:
    """The k, perhaps fractional, at which the error falls to `target`.

    The squared error is interpolated between two values of k, since that is what alternating
    between them would give. The result is NaN if even k = 1 has an error below the target, and
    `max_k` if even `max_k` misses the target.
    """
    if not math.isfinite(target):
        return math.nan
    grid = k_grid(max_k)
    place = _first_within(error_at, target, grid)
    if place == 0:
        return 1.0 if error_at(1) == target else math.nan
    fewer, more = grid[place - 1], grid[place]
    if not error_at(more) <= target:
        return more
    # The errors are divided by the larger one, so that no square overflows.
    wanted, reached = (target / error_at(fewer)) ** 2, (error_at(more) / error_at(fewer)) ** 2
    return fewer + (more - fewer) * (1 - wanted) / (1 - reached)


def neighbours(k: float, max_k: int) -> list[int]:
    """The values on the search grid between which `matching_k` interpolated to get `k`."""
    grid = k_grid(max_k)
    place = bisect.bisect_left(grid, k)
    return grid[max(place - 1, 0) : place + 1]


def smallest_k(error_at: ErrorAt, limit: float, max_k: int) -> int | None:
    """Find a k whose error is within `limit`, while those of k - 1 and k - 2 are not; else None."""
    k = 1 + _first_within(error_at, limit, list(range(1, max_k + 1)))
    return k if error_at(k) <= limit else None


def _first_within(error_at: ErrorAt, limit: float, grid: list[int]) -> int:
    found = bisect.bisect_left(grid, True, hi=len(grid) - 1, key=lambda k: error_at(k) <= limit)
    # The error does not always fall as k rises. For example, it is high if a cycle of polls takes
    # exactly a day. So the search also tries the k just below the one that failed.
    if found >= 2 and error_at(grid[found - 2]) <= limit:
        return _first_within(error_at, limit, grid[: found - 1])
    return found
