"""Each location as a random walk of its own."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Index = NDArray[np.int64]


class Field:
    """Estimates every location, and says which are most worth reading."""

    def __init__(self) -> None:
        # id -> time, value, squared change, time elapsed
        self._walks: dict[int, tuple[float, float, float, float]] = {}

    def learn(self, ids: Index, times: Array, values: Array, suspect: NDArray[np.bool_]) -> None:
        """Take in readings in arrival order. A NaN value forgets its location."""
        for i, t, y, wild in zip(
            ids.tolist(), times.tolist(), values.tolist(), suspect.tolist(), strict=True
        ):
            if y != y:
                self._walks.pop(i, None)
            elif not (wild and i in self._walks):
                t0, y0, change, elapsed = self._walks.get(i, (t, y, 0.0, 0.0))
                self._walks[i] = t, y, 0.9 * change + (y - y0) ** 2, 0.9 * elapsed + t - t0

    def estimate(self, ids: Index, at: float) -> tuple[Array, Array, Array, Array]:
        """The estimate, its standard deviation and a 90% interval; NaN where never read."""
        walks = [self._walks.get(i, (np.nan,) * 4) for i in ids.tolist()]
        time, value, change, elapsed = np.array(walks).reshape(-1, 4).T
        sd = np.sqrt(change * np.abs(at - time) / np.where(elapsed > 0, elapsed, 1))
        return value, sd, value - 1.645 * sd, value + 1.645 * sd

    def choose(
        self,
        ids: Index,
        candidates: Index,
        taken: Index,
        weights: Array,
        k: int,
        at: float,
        bonus: Array | None = None,
    ) -> tuple[Index, Array]:
        """The k candidates whose readings would teach most, with their gains."""
        variance = np.nan_to_num(self.estimate(ids, at)[1]) ** 2
        gains = weights * np.log1p(variance * len(ids) / (variance.sum() or 1.0)) / 2
        if bonus is not None:
            gains = gains + bonus
        rows = candidates[np.argsort(-gains[candidates], kind="stable")[:k]]
        return rows, gains[rows]

    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of all that was learned."""
        return {
            "ids": np.array(list(self._walks), np.int64),
            "walks": np.array(list(self._walks.values())).reshape(-1, 4),
        }

    @classmethod
    def from_state(cls, state: dict[str, NDArray[Any]]) -> Self:
        """The field that `state` was taken from."""
        field = cls()
        walks = map(tuple, state["walks"].tolist())
        field._walks = dict(zip(state["ids"].tolist(), walks, strict=True))
        return field
