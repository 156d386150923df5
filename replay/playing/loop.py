"""The replay loop. Each step gets a schedule, reports its readings and records the estimates."""

import itertools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from replay.interrupts import uninterrupted
from replay.networks.in_process import InProcess
from replay.networks.transport import (
    READINGS_PER_BATCH,
    Choice,
    Intervals,
    Settings,
    Transport,
    as_values,
)
from replay.playing.scenario import Scenario
from replay.playing.sleepers import Sleepers
from replay.scoring import Run, Score, first_scored
from replay.tables.table import sampled
from service.replies import Poll


class Detail(IntEnum):
    """How much a replay records. Each level includes the lower ones, and none changes the polls."""

    POLLS = 1
    ESTIMATES = 2
    """Every location is estimated at each scored step, which is several times slower."""
    HINDSIGHT = 3
    """At the end, the whole record is estimated again, from earlier and later readings."""
    TRACE = 4
    """Every schedule is kept."""


class Played(NamedTuple):
    """The result of one replay. It has a score and a run for each quantity."""

    scores: list[Score]
    runs: list[Run]
    schedules: list[Choice]


def play(pollers: Sequence["Poller"], steps: Iterable[int]) -> None:
    """Play the steps in order. Every poller finishes a step before any starts the next."""
    over_http = len(pollers) > 1 and not isinstance(pollers[0].network, InProcess)
    with ThreadPoolExecutor(len(pollers)) as pool:
        # With threads, a service works on one request while the next is sent.
        each = pool.map if over_http else map
        for step in steps:
            # If a stop signal arrived while a thread was starting, the pool would not wait for that
            # thread. Its poll could then re-create the network after the clean-up had deleted it.
            with uninterrupted:
                polls = each(Poller.poll, pollers, [step] * len(pollers))
            list(polls)


def play_in_process(
    scenario: Scenario, settings: Settings, steps: Iterable[int], detail: Detail
) -> Played:
    """Play one replay in this process, with no service."""
    poller = Poller(scenario, InProcess(scenario.locations(), settings), detail)
    with one_thread():
        play([poller], steps)
        return poller.finish()


def one_thread() -> AbstractContextManager[object]:
    """Limit linear algebra to one thread.

    More threads would round differently, which can change which location is polled.
    """
    limits: AbstractContextManager[object] = threadpool_limits(1)
    return limits


class Poller:
    """Acts as one network's gateway and as its nodes, which read from the tables."""

    def __init__(self, scenario: Scenario, network: Transport, detail: Detail) -> None:
        self._scenario, self.network, self._detail = scenario, network, detail
        self._names = scenario.table.locations
        self._columns = {name: column for column, name in enumerate(self._names)}
        self._sampled = sampled(scenario.tables)
        self._polled = np.zeros(self._sampled.shape, dtype=bool)
        self._sent, self._lost = self._polled.copy(), scenario.losses()
        self._first_scored = first_scored(len(scenario.times))
        self._informed_steps = 0
        self._estimates = {
            quantity: np.full((6 if scenario.warn_within else 4, *self._polled.shape), np.nan)
            for quantity in (scenario.quantities if detail >= Detail.ESTIMATES else ())
        }
        self._schedules: list[Choice] = []
        self._planned: list[list[str]] = []
        self._sleepers = Sleepers(scenario)
        self._fixed_reports = scenario.fixed_reports() if scenario.fixed_rule else None
        if scenario.history and self._first_scored:
            steps, columns = np.nonzero(self._sampled[: self._first_scored])
            self._report(steps.tolist(), columns.tolist())
            self._put_to_sleep(self._first_scored - 1, range(len(self._names)))

    def poll(self, step: int) -> None:
        at = float(self._scenario.times[step])
        schedule = self._choose(step, at)
        columns = [self._columns[pick.location] for pick in schedule.picks]
        self._report([step] * len(columns), columns)
        self._put_to_sleep(step, columns)
        self._informed_steps += schedule.phase == "informed"
        if step >= self._first_scored:
            for quantity, noted in self._estimates.items():
                noted[:, step] = self.network.estimates(at, quantity)[: len(noted)]
        if self._detail >= Detail.TRACE:
            self._schedules.append(schedule)

    def finish(self) -> Played:
        run = Run(self._polled, None, informed_steps=self._informed_steps, sent=self._sent)
        runs = [
            replace(
                run,
                estimates=Intervals(*noted[:3]),
                chance=noted[3],
                chance_within=noted[4] if self._scenario.warn_within else None,
                warning=noted[5] == 1 if self._scenario.warn_within else None,
                series=self._series(quantity) if self._detail >= Detail.HINDSIGHT else None,
            )
            for quantity, noted in self._estimates.items()
        ] or [run] * len(self._scenario.tables)
        return Played(self._scenario.score(runs), runs, self._schedules)

    def _choose(self, step: int, at: float) -> Choice:
        scenario = self._scenario
        if scenario.sleep:
            reasons = self._sleepers.reporting(step)
            return _unscored({self._names[column]: why for column, why in reasons.items()})
        if self._fixed_reports is not None:
            columns = np.flatnonzero(self._fixed_reports[step])
            return _unscored({self._names[column]: "fixed rule" for column in columns})
        if scenario.plan:
            self._planned = self._planned or self.network.plan(at, scenario.plan)
            return _unscored(dict.fromkeys(self._planned.pop(0), "planned"))
        if scenario.sparse:
            among = [self._names[column] for column in np.flatnonzero(self._sampled[step])]
            return self.network.schedule(at, among) if among else Choice("", [])
        return self.network.schedule(at, None)

    def _put_to_sleep(self, step: int, columns: Iterable[int]) -> None:
        at = float(self._scenario.times[step])
        for column in columns if self._scenario.sleep else ():
            # A node tries again in the next step, unless a reply reaches it.
            self._sleepers.repeat(column)
            if not self._lost.reports[step, column]:
                reply = self.network.wake(self._names[column], at)
                if not self._lost.replies[step, column]:
                    self._sleepers.tell(column, reply)

    def _series(self, quantity: str | None) -> Intervals | None:
        """Estimate the scored steps in hindsight, with one request per evenly spaced stretch."""
        times, start = self._scenario.times, self._first_scored
        series = np.full((3, *self._polled.shape), np.nan)
        gaps = np.diff(times[start:], append=times[-1] + self._scenario.step_seconds)
        for every, stretch in itertools.groupby(gaps.round(6).tolist()):
            count = len(list(stretch))
            part = self.network.series(float(times[start]), every, count, quantity)
            if np.isnan(part[:, 0]).all():  # the network no longer keeps history that old
                return None
            series[:, start : start + count] = part
            start += count
        return Intervals(*series)

    def _report(self, steps: list[int], columns: list[int]) -> None:
        scenario = self._scenario
        for start in range(0, len(steps), READINGS_PER_BATCH):
            batch = slice(start, start + READINGS_PER_BATCH)
            cells = np.array(steps[batch]), np.array(columns[batch])
            lost = self._lost.reports[cells]
            self._sent[cells], self._polled[cells] = True, ~lost
            readings = np.column_stack([table.values[cells] for table in scenario.tables])
            readings[lost] = np.nan
            # A gateway reports an unanswered poll, but nobody knows of a node's lost report.
            heard = ~lost if scenario.sleep or scenario.fixed_rule else slice(None)
            if names := [self._names[column] for column in cells[1][heard]]:
                values = as_values(readings[heard], scenario.quantities)
                self.network.observe(names, values, scenario.times[cells[0][heard]].tolist())


def _unscored(reasons: dict[str, str]) -> Choice:
    """A schedule whose polls have no scores, as when they come from a plan or from wake-ups."""
    return Choice("", [Poll(name, None, None, why, None) for name, why in reasons.items()])
