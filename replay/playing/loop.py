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
from replay.scoring import Run, Score, first_scored
from replay.tables.table import sampled
from service.replies import Poll

ROUNDING_SECONDS = 1e-5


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
    """Acts as one network's gateway, and answers its polls from the tables."""

    def __init__(self, scenario: Scenario, network: Transport, detail: Detail) -> None:
        self._scenario, self.network, self._detail = scenario, network, detail
        self._names = scenario.table.locations
        self._columns = {name: column for column, name in enumerate(self._names)}
        self._sampled = sampled(scenario.tables)
        self._polled = np.zeros(self._sampled.shape, dtype=bool)
        self._first_scored = first_scored(len(scenario.times))
        self._informed_steps = 0
        self._estimates = {
            quantity: np.full((4, *self._polled.shape), np.nan)
            for quantity in (scenario.quantities if detail >= Detail.ESTIMATES else ())
        }
        self._schedules: list[Choice] = []
        self._planned: list[list[str]] = []
        self._wake_at = np.full(len(self._names), -np.inf)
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
                noted[:, step] = self.network.estimates(at, quantity)
        if self._detail >= Detail.TRACE:
            self._schedules.append(schedule)

    def finish(self) -> Played:
        run = Run(self._polled, None, informed_steps=self._informed_steps)
        runs = [
            replace(
                run,
                estimates=Intervals(*noted[:3]),
                chance=noted[3],
                series=self._series(quantity) if self._detail >= Detail.HINDSIGHT else None,
            )
            for quantity, noted in self._estimates.items()
        ] or [run] * len(self._scenario.tables)
        return Played(self._scenario.score(runs), runs, self._schedules)

    def _choose(self, step: int, at: float) -> Choice:
        scenario = self._scenario
        if scenario.sleep:
            # A node whose wake-up falls between two steps reports at the later one.
            due = np.flatnonzero(self._wake_at <= at + ROUNDING_SECONDS)
            return _unscored([self._names[column] for column in due], "wake-up")
        if scenario.plan:
            self._planned = self._planned or self.network.plan(at, scenario.plan)
            return _unscored(self._planned.pop(0), "planned")
        if scenario.sparse:
            among = [self._names[column] for column in np.flatnonzero(self._sampled[step])]
            return self.network.schedule(at, among) if among else Choice("", [])
        return self.network.schedule(at, None)

    def _put_to_sleep(self, step: int, columns: Iterable[int]) -> None:
        at = float(self._scenario.times[step])
        for column in columns if self._scenario.sleep else ():
            self._wake_at[column] = self.network.wake(self._names[column], at)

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
        for start in range(0, len(steps), READINGS_PER_BATCH):
            batch = slice(start, start + READINGS_PER_BATCH)
            cells = steps[batch], columns[batch]
            self._polled[cells] = True
            readings = np.column_stack([table.values[cells] for table in self._scenario.tables])
            values = as_values(readings, self._scenario.quantities)
            names = [self._names[column] for column in columns[batch]]
            self.network.observe(names, values, self._scenario.times[steps[batch]].tolist())


def _unscored(locations: list[str], reason: str) -> Choice:
    """A schedule whose polls have no scores, as when they come from a plan or from wake-ups."""
    return Choice("", [Poll(name, None, None, reason, None) for name in locations])
