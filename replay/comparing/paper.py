"""Reproduce the paper's Figure 1, which plots EVAR capture against the scale d.

The paper's policies add dμ + d²v/2 to each location's score, where μ and v are the mean and
variance of the belief about it. The scale d is the network setting `risk`. This module also
measures what the figure leaves out, such as the error of the last values.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from replay.playing.loop import Detail, play_in_process
from replay.playing.policies import RANDOM, ROUND_ROBIN, label, resolve
from replay.playing.scenario import choose_k, prepare
from replay.playing.workers import Workers, choose_jobs
from replay.progress import Bar, no_bar
from replay.scoring import capture
from replay.tables import Table
from replay.tables.table import Mask
from replay.wording import NOT_MEASURED, TextTable, amount
from scheduler import PaperBeliefs

SCALES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
POLICIES = ("paper-raptor", "paper-pig", ROUND_ROBIN, RANDOM)

CAVEATS = (
    "EVAR capture depends on the readings' units: kelvin flatters every policy. The named "
    "temperature datasets are in °C.",
    "EVAR capture also scores each policy against that policy's own beliefs, so one that ignores "
    "most locations can score well. The error of the last values and the longest wait reveal such "
    "a policy.",
)
OTHER_FIGURES: tuple[tuple[str, str, Callable[[float], str]], ...] = (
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
    """The share of steps at which the paper's accuracy bound held, so polls went by score."""


@dataclass(frozen=True, eq=False)
class Panel:
    table: Table
    k: int
    points: dict[str, list[Point]]
    """Each policy's line, with a point for each d."""

    @property
    def title(self) -> str:
        unit = self.table.unit or "the file's own units"
        size = f"k = {self.k} of {len(self.table.locations):,}, {len(self.table.times):,} steps"
        return f"{self.table.name}: {size}, in {unit}"

    def text_table(self) -> TextTable:
        """EVAR capture at each d, and then each other figure's range over all d."""
        lines = self.points.values()
        rows = [
            [f"EVAR capture, d = {points[0].d:.0e}", *(_share(p.evar_capture) for p in points)]
            for points in zip(*lines, strict=True)
        ]
        for title, name, spell in OTHER_FIGURES:
            figures = ([getattr(point, name) for point in line] for line in lines)
            rows.append([title, *(_range(spell(min(each)), spell(max(each))) for each in figures)])
        return TextTable(self.title, ["", *map(label, self.points)], rows)


def panels(
    tables: Sequence[Table],
    k: int | None = None,
    policies: Sequence[str] = POLICIES,
    scales: Sequence[float] = SCALES,
    *,
    jobs: int | None = None,
    bar: Bar = no_bar,
) -> list[Panel]:
    """Replay every policy at every scale d, and return one panel of the figure for each table."""
    found = [Panel(table, choose_k(table, k), {name: [] for name in policies}) for table in tables]
    with Workers(choose_jobs(tables, jobs), bar) as workers:
        started = {}
        for panel, policy in product(found, policies):
            # Round robin and random do not depend on d, so one replay serves every scale.
            for group in [scales] if policy in (ROUND_ROBIN, RANDOM) else [[d] for d in scales]:
                task = partial(_points, panel.table, panel.k, policy, group)
                started[workers.start(task, range(len(panel.table.times)))] = panel.points[policy]
        for line, points in zip(started.values(), workers.results(list(started)), strict=True):
            line += points
    return found


def _points(
    table: Table, k: int, policy: str, scales: Sequence[float], steps: Iterable[int]
) -> list[Point]:
    scenario = prepare([table], sparse=False, risk=scales[0])
    settings = scenario.network_settings(resolve(policy), k)
    (score,), (run,), _ = play_in_process(scenario, settings, steps, Detail.POLLS)
    informed = run.informed_steps / len(table.times)
    return [
        Point(policy, d, share, score["rmse"], score.max_age_steps, informed)
        for d, share in zip(scales, evar_capture(table, run.polled, k, scales), strict=True)
    ]


def evar_capture(table: Table, polled: Mask, k: int, scales: Sequence[float]) -> list[float]:
    """For each scale d, the polled locations' EVAR as a share of that of the best k locations.

    EVAR is the paper's equation 24, worked out as if each location's true reading had been polled.
    """
    evar = np.empty((len(scales), *table.values.shape))
    beliefs = PaperBeliefs(len(table.locations))
    for step, (values, at) in enumerate(zip(table.values, table.times, strict=True)):
        evar[:, step] = [beliefs.evar_if_read(values, d) for d in scales]
        for column in np.flatnonzero(polled[step] & ~np.isnan(values)).tolist():
            beliefs.learn(column, values[column], at)
    return [capture(each, polled, k).value for each in evar]


def _share(captured: float) -> str:
    return NOT_MEASURED if np.isnan(captured) else f"{captured:.3f}"


def _range(lowest: str, highest: str) -> str:
    return lowest if lowest == highest else f"{lowest} to {highest}"
