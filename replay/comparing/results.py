"""One frame of every figure. The verdict, the text, the JSON and the page all read it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from replay.networks.transport import Choice
from replay.playing.policies import ROUND_ROBIN
from replay.playing.scenario import Scenario
from replay.scoring import AlarmThresholds, Run, Score
from replay.tables import Table


class Row(NamedTuple):
    """One figure of one replay. Its fields are the frame's columns."""

    quantity: str
    policy: str
    k: int
    seed: int | None
    """None, but in the rows that each hold one seed of a pooled figure."""
    figure: str
    value: float = math.nan
    difference: float = math.nan
    """From round robin's figure. `low` and `high` bound it, and `ratio` has bounds too."""
    low: float = math.nan
    high: float = math.nan
    ratio: float = math.nan
    ratio_low: float = math.nan
    ratio_high: float = math.nan
    outcome: str = ""
    """For an error, against round robin's: `better`, `same`, `worse` or `unknown`."""
    versus_last_values: str = ""
    """The same, against today's practice, which is round robin's last values."""
    versus_random: str = ""


@dataclass(frozen=True, eq=False)
class Results:
    """All that the replays found, seen from one quantity. Nothing here can start a replay."""

    frame: pd.DataFrame
    """A `Row` for each figure of each replay, for every quantity."""
    scenario: Scenario
    k: int
    """Where the policies are compared in full: the k asked for, or found for `max_error`."""
    asked: list[str]
    """The policies asked for, which need not include round robin."""
    sweep: list[int]
    max_error: float | None
    over_http: bool
    cycle_steps: float
    """How many steps round robin takes to poll as often as there are locations."""
    block_steps: int
    all_runs: dict[str, list[Run]]
    all_scores: dict[str, list[Score]]
    """At `k`, by policy and then quantity: the arrays and step-by-step figures that are charted."""
    schedules: dict[str, list[Choice]]
    """At `k`, by policy, if a trace was asked for."""
    place: int = 0
    """Of the quantity that the methods answer for."""

    @property
    def table(self) -> Table:
        return self.scenario.tables[self.place]

    @property
    def thresholds(self) -> AlarmThresholds | None:
        return self.scenario.thresholds[self.place]

    @property
    def policies(self) -> list[str]:
        """Those asked for, in that order, and round robin."""
        return list(dict.fromkeys([*self.asked, ROUND_ROBIN]))

    @cached_property
    def quantities(self) -> list["Results"]:
        """The same results, seen from each quantity in turn."""
        return [replace(self, place=place) for place in range(len(self.scenario.tables))]

    @cached_property
    def rows(self) -> list[Row]:
        own = self.frame[self.frame["quantity"] == self.table.quantity]
        return list(map(Row._make, own.itertuples(index=False)))

    def figures(self, policy: str, k: int | None = None, seed: int | None = None) -> dict[str, Row]:
        """One replay's rows by figure; none if it was not played."""
        replay = policy, k or self.k, seed
        return {row.figure: row for row in self.rows if (row.policy, row.k, row.seed) == replay}

    def row(self, policy: str, figure: str, k: int | None = None) -> Row:
        """A blank row if the figure was not measured."""
        blank = Row(self.table.quantity, policy, k or self.k, None, figure)
        return self.figures(policy, k).get(figure, blank)

    def value(self, policy: str, figure: str, k: int | None = None) -> float:
        return self.row(policy, figure, k).value

    def curve(self, policy: str, figure: str) -> dict[int, float]:
        """A figure at every k where it was measured, in order."""
        rows = (row for row in self.rows if (row.policy, row.figure) == (policy, figure))
        points = ((row.k, row.value) for row in rows if row.seed is None)
        return {k: value for k, value in sorted(points) if not math.isnan(value)}

    def seeds(self, policy: str) -> list[int]:
        rows = (row for row in self.rows if row.policy == policy)
        return sorted({row.seed for row in rows if row.seed is not None})

    def run(self, policy: str) -> Run:
        return self.all_runs[policy][self.place]

    def score(self, policy: str) -> Score:
        return self.all_scores[policy][self.place]
