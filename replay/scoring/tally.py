"""Figures are kept as a sum and a count for each step, so that the bootstrap can resample them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from replay.tables.table import Array


@dataclass(frozen=True, eq=False)
class Tally:
    """One figure, as a sum and a count for each scored step."""

    sums: Array
    counts: Array
    form: Literal["mean", "root mean", "total"] = "mean"
    scale: float = 1.0
    """Errors are divided by this before squaring, so that they neither overflow nor underflow."""

    @property
    def value(self) -> float:
        """The figure over all scored steps; NaN if there was nothing to count."""
        return float(self.of(self.sums.sum(), self.counts.sum()))

    def of(self, sums: Array | np.float64, counts: Array | np.float64) -> Array:
        """Compute the figure from totals of the sums and counts, such as a bootstrap resample's."""
        if self.form == "total":
            return np.asarray(sums * (self.counts.sum() / counts))
        with np.errstate(invalid="ignore"):
            mean = np.asarray(sums / counts)
        return self.scale * (np.sqrt(mean) if self.form == "root mean" else mean)


@dataclass(frozen=True, eq=False)
class Score:
    """Every figure of one run, or of several seeds' runs together."""

    tallies: dict[str, Tally]
    max_age_steps: int

    def __getitem__(self, name: str) -> float:
        """A figure by name; NaN if it was not measured."""
        if name == "max_age_steps":
            return self.max_age_steps
        return self.tallies[name].value if name in self.tallies else math.nan

    @property
    def figures(self) -> dict[str, float]:
        return {name: self[name] for name in (*self.tallies, "max_age_steps")}


def pooled(scores: Sequence[Score]) -> Score:
    """Combine several runs on one table into one score, in which every step counts equally."""
    tallies = {name: _mean([each.tallies[name] for each in scores]) for name in scores[0].tallies}
    return Score(tallies, max(each.max_age_steps for each in scores))


def _mean(tallies: Sequence[Tally]) -> Tally:
    scale = max(tally.scale for tally in tallies)
    return replace(
        tallies[0],
        sums=np.mean([tally.sums * (tally.scale / scale) ** 2 for tally in tallies], axis=0),
        counts=np.mean([tally.counts for tally in tallies], axis=0),
        scale=scale,
    )
