"""`Results`: every figure in one DataFrame, which the verdict, text, JSON and page all read."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from replay.playing.loop import Played
from replay.playing.policies import DEADBAND, ROUND_ROBIN
from replay.playing.scenario import Scenario
from replay.scoring import AlarmThresholds, Run, Score
from replay.tables import Table


class Row(NamedTuple):
    """One figure of one replay. Its fields are the frame's columns."""

    quantity: str
    policy: str
    k: int
    seed: int | None
    """None, except in the extra rows that hold a single seed's figures at `Results.k`."""
    figure: str
    value: float = math.nan
    difference: float = math.nan
    """This figure minus round robin's. `low` and `high` are its confidence interval."""
    low: float = math.nan
    high: float = math.nan
    ratio: float = math.nan
    """This figure divided by round robin's. `ratio_low` and `ratio_high` are its interval."""
    ratio_low: float = math.nan
    ratio_high: float = math.nan
    outcome: str = ""
    """How an error compares with round robin's: `better`, `same`, `worse` or `unknown`."""
    versus_last_values: str = ""
    """Like `outcome`, but compared with the baseline, which is round robin's last values."""
    versus_random: str = ""
    """Like `outcome`, but compared with the policy `random`."""
    versus_best: str = ""
    """Like `outcome`, but for a rival such as `DEADBAND`, and compared with the best policy."""
    warn_chance: float | None = None
    """None, except in the extra rows that hold the figures of warnings at each `warn_chance`."""


@dataclass(frozen=True, eq=False)
class Results:
    """The results of a comparison. The methods refer to one quantity, the one at `index`."""

    frame: pd.DataFrame
    """A `Row` for each figure of each replay, for every quantity."""
    scenario: Scenario
    k: int
    """The main k, at which the policies are compared in full.

    It is the k that was asked for or, with `max_error`, the smallest that meets that target.
    """
    asked: list[str]
    """The policies asked for, which need not include round robin."""
    sweep: list[int]
    max_error: float | None
    over_http: bool
    cycle_steps: float
    """How many steps round robin takes to go once round the locations."""
    block_steps: int
    """The length of the blocks that the bootstrap resamples."""
    played: dict[str, Played]
    """Each policy's replay at `k`, for the charts and the trace. Its scores pool all seeds."""
    index: int = 0

    @property
    def table(self) -> Table:
        return self.scenario.tables[self.index]

    @property
    def thresholds(self) -> AlarmThresholds | None:
        return self.scenario.thresholds[self.index]

    @property
    def warns(self) -> bool:
        """Whether this quantity's warnings were scored."""
        return bool(self.scenario.warn_within and self.thresholds)

    @property
    def warn_chance(self) -> float:
        """The `warn_chance` that was replayed."""
        return self.scenario.declared[self.index].warn_chance

    @property
    def warn_chances(self) -> list[float]:
        return sorted({row.warn_chance for row in self.rows if row.warn_chance is not None})

    @property
    def policies(self) -> list[str]:
        """The policies that were played, as asked for, and round robin last if it was not."""
        stand_ins = self.scenario.stand_ins(self.asked)
        return [name for name in dict.fromkeys([*self.asked, ROUND_ROBIN]) if name not in stand_ins]

    @property
    def shown(self) -> list[str]:
        """The policies, and then the fixed width if they played watching nodes."""
        return [*self.policies, DEADBAND] if self.scenario.on_change else self.policies

    @cached_property
    def quantities(self) -> list["Results"]:
        """A copy of these results for each quantity."""
        return [replace(self, index=index) for index in range(len(self.scenario.tables))]

    @cached_property
    def rows(self) -> list[Row]:
        own = self.frame[self.frame["quantity"] == self.table.quantity]
        return list(map(Row._make, own.itertuples(index=False)))

    def figures(
        self,
        policy: str,
        k: int | None = None,
        seed: int | None = None,
        warn_chance: float | None = None,
    ) -> dict[str, Row]:
        """One replay's rows by figure name, or an empty dict if that replay was not played."""
        key = policy, k or self.k, seed, warn_chance
        return {
            it.figure: it for it in self.rows if (it.policy, it.k, it.seed, it.warn_chance) == key
        }

    def row(self, policy: str, figure: str, k: int | None = None) -> Row:
        """One figure's row, which is all NaN if the figure was not measured."""
        blank = Row(self.table.quantity, policy, k or self.k, None, figure)
        return self.figures(policy, k).get(figure, blank)

    def value(self, policy: str, figure: str, k: int | None = None) -> float:
        return self.row(policy, figure, k).value

    def curve(self, policy: str, figure: str) -> dict[int, float]:
        """A figure's value at every k for which it was measured, in order of k."""
        rows = (row for row in self.rows if (row.policy, row.figure) == (policy, figure))
        points = (
            (row.k, row.value) for row in rows if row.seed is None and row.warn_chance is None
        )
        return {k: value for k, value in sorted(points) if not math.isnan(value)}

    def seeds(self, policy: str) -> list[int]:
        rows = (row for row in self.rows if row.policy == policy)
        return sorted({row.seed for row in rows if row.seed is not None})

    def run(self, policy: str) -> Run:
        return self.played[policy].runs[self.index]

    def score(self, policy: str) -> Score:
        return self.played[policy].scores[self.index]
