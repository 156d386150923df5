"""The one replay loop: ask for a schedule, report those readings, note the estimates."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from replay.scenario import Scenario, sampled
from replay.scoring import Run, first_scored
from replay.transport import Estimates, InProcess, Schedule, Transport, Value

READINGS_PER_BATCH = 5_000

Progress = Callable[[Sequence[int], str], Iterable[int]]
"""Yields the steps of a named piece of work, and may show how far it is."""


def no_progress(steps: Sequence[int], name: str) -> Iterable[int]:
    return steps


def steps_of(scenario: Scenario) -> range:
    """The steps on which a policy chooses."""
    steps = len(scenario.times)
    return range(first_scored(steps) if scenario.history else 0, steps)


def play(
    scenario: Scenario,
    networks: Sequence[Transport],
    steps: Iterable[int],
    *,
    estimates: bool = True,
    on_step: Callable[[int, list[Schedule]], None] | None = None,
) -> list[list[Run]]:
    """Stream the readings through each network. Gives a run for each network and quantity."""
    gateways = [_Gateway(scenario, network, estimates) for network in networks]
    with ThreadPoolExecutor(len(gateways)) as pool:
        for step in steps:
            if len(gateways) == 1 or isinstance(networks[0], InProcess):
                schedules = [gateway.poll(step) for gateway in gateways]
            else:
                # The service works on one request while the next is sent.
                schedules = list(pool.map(_Gateway.poll, gateways, [step] * len(gateways)))
            if on_step:
                on_step(step, schedules)
    return [gateway.runs() for gateway in gateways]


class _Gateway:
    """Polls the tables for one network, which sees only the readings that it asks for."""

    def __init__(self, scenario: Scenario, network: Transport, estimates: bool) -> None:
        self._scenario, self._network = scenario, network
        self._names = scenario.table.locations
        self._columns = {name: column for column, name in enumerate(self._names)}
        self._sampled = sampled(scenario.tables)
        self._polled = np.zeros(self._sampled.shape, dtype=bool)
        self._first_scored = first_scored(len(scenario.times))
        self._informed_steps = 0
        self._estimates = np.full((3, *self._polled.shape), np.nan) if estimates else None
        if scenario.history:
            steps, columns = np.nonzero(self._sampled[: self._first_scored])
            self._report(steps.tolist(), columns.tolist())

    def poll(self, step: int) -> Schedule:
        at = float(self._scenario.times[step])
        among = None
        if self._scenario.sparse:
            among = [self._names[column] for column in np.flatnonzero(self._sampled[step])]
        schedule = Schedule("", []) if among == [] else self._network.schedule(at, among)
        columns = [self._columns[pick.location] for pick in schedule.picks]
        self._report([step] * len(columns), columns)
        self._informed_steps += schedule.phase == "informed"
        if self._estimates is not None and step >= self._first_scored:
            self._estimates[:, step] = self._network.estimates(at)
        return schedule

    def runs(self) -> list[Run]:
        estimates = None if self._estimates is None else Estimates(*self._estimates)
        return [Run(self._polled, estimates, informed_steps=self._informed_steps)]

    def _report(self, steps: list[int], columns: list[int]) -> None:
        for start in range(0, len(steps), READINGS_PER_BATCH):
            batch = slice(start, start + READINGS_PER_BATCH)
            cells = steps[batch], columns[batch]
            self._polled[cells] = True
            readings = self._scenario.table.values[cells].tolist()
            values: list[Value] = [None if math.isnan(each) else each for each in readings]
            names = [self._names[column] for column in columns[batch]]
            self._network.observe(names, values, self._scenario.times[steps[batch]].tolist())
