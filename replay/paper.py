"""The paper's Figure 1: EVAR capture against the scale d, and what that measure leaves out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from replay.evaluation import replay
from replay.figures import capture, score
from replay.loop import Watcher
from replay.policies import RANDOM, ROUND_ROBIN
from replay.progress import Progress, silently
from replay.summary import Grid
from replay.tables import Table
from replay.transport import Array, Plan
from replay.wording import NOT_MEASURED, amount
from scheduler.paper import PaperBeliefs

SCALES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
POLICIES = ("paper-raptor", "paper-pig", ROUND_ROBIN, RANDOM)

CAVEATS = (
    "EVAR capture depends on the readings' units: kelvin flatters every policy. "
    "The named temperature datasets are in °C.",
    "It also scores each policy against that policy's own beliefs, so one that ignores most "
    "locations can score well. The error of the last values and the longest wait show that.",
)
HIDDEN: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("Error of last values (RMSE)", "rmse", amount),
    ("Longest wait (steps)", "max_age_steps", "{:,}".format),
    ("Steps informed", "informed_share", "{:.0%}".format),
)


@dataclass(frozen=True)
class Point:
    policy: str
    d: float
    evar_capture: float
    rmse: float
    max_age_steps: int
    informed_share: float
    """Of the steps, those on which the accuracy bound held."""


@dataclass(frozen=True, eq=False)
class Panel:
    table: Table
    k: int
    points: list[Point]

    @property
    def title(self) -> str:
        unit = self.table.unit or "the file's own units"
        size = f"k = {self.k} of {len(self.table.locations):,}, {len(self.table.times):,} steps"
        return f"{self.table.name}: {size}, in {unit}"

    def of(self, policy: str) -> list[Point]:
        return [point for point in self.points if point.policy == policy]

    def grid(self) -> Grid:
        """Capture at each d, then the ranges over d of the figures that it hides."""
        lines = [self.of(policy) for policy in POLICIES]
        rows = [
            [f"EVAR capture, d = {points[0].d:.0e}", *(_share(p.evar_capture) for p in points)]
            for points in zip(*lines, strict=True)
        ]
        for label, name, spell in HIDDEN:
            figures = ([getattr(point, name) for point in line] for line in lines)
            rows.append([label, *(_range(spell(min(each)), spell(max(each))) for each in figures)])
        return Grid(self.title, ["", *POLICIES], rows)


def panel(
    table: Table, k: int, scales: Sequence[float] = SCALES, progress: Progress = silently
) -> Panel:
    """One dataset's part of the figure."""
    points = []
    for policy in POLICIES:
        # A baseline polls the same whatever d is, so one replay serves every scale.
        for group in [scales] if policy in (ROUND_ROBIN, RANDOM) else [[d] for d in scales]:
            name = f"{table.name}, {policy}" + (f", d = {group[0]:g}" if len(group) == 1 else "")
            hindsight = Hindsight(table, group)
            with progress(name, len(table.times)) as advance:
                watchers: list[Watcher] = [hindsight, advance]
                run = replay(table, policy, k, estimates=False, watchers=watchers, risk=group[0])
            scored = score(table.values, run)
            captured = [capture(evar, run.polled, k).value for evar in hindsight.evar]
            informed = hindsight.informed_steps / len(table.times)
            points += [
                Point(policy, d, share, scored["rmse"], scored.max_age_steps, informed)
                for d, share in zip(group, captured, strict=True)
            ]
    return Panel(table, k, points)


class Hindsight:
    """Watches a replay and notes equation 24 as each location's true reading would make it."""

    def __init__(self, table: Table, scales: Sequence[float]) -> None:
        self.evar: Array = np.empty((len(scales), *table.values.shape))
        self.informed_steps = 0
        self._table = table
        self._scales = scales
        self._beliefs = PaperBeliefs(len(table.locations))

    def __call__(self, step: int, plan: Plan, polled: list[int]) -> None:
        self.informed_steps += plan.phase == "informed"
        values, at = self._table.values[step], self._table.times[step]
        self.evar[:, step] = [self._beliefs.evar_if_read(values, d) for d in self._scales]
        for column in polled:
            if not np.isnan(values[column]):
                self._beliefs.learn(column, values[column], at)


def _share(captured: float) -> str:
    return NOT_MEASURED if np.isnan(captured) else f"{captured:.3f}"


def _range(lowest: str, highest: str) -> str:
    return lowest if lowest == highest else f"{lowest} to {highest}"
