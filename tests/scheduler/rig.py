"""A simulated network and its gateway, for the scheduler's tests."""

import json
import math
from collections import Counter

import numpy as np

from scheduler import POLICIES, Engine

EVERY_POLICY = list(POLICIES)
GUARDED = ["evar-raptor", "evar-field"]
START = 1_767_225_600.0
SKIP = object()
"""In place of a value: the gateway reports nothing at all."""


class Rig:
    """Locations that wander near 20. `faults[name]` maps a true value to what is reported."""

    def __init__(self, n=12, k=2, step=60.0, learned=False, sd=0.3, world=0, **settings):
        self.names = [f"s{i:03}" for i in range(n)]
        self.k, self.step, self.cycle = k, step, math.ceil(n / k)
        self.network = Engine(self.names, k=k, step_seconds=None if learned else step, **settings)
        self.at = START
        self.faults = {}
        self.convert = lambda value: value
        self.random = np.random.default_rng(world)
        self.sd = np.broadcast_to(sd, n).astype(float)
        self.levels = 20 + self.random.normal(0, 0.5, n)
        self.anomalies = self.random.normal(size=n)

    def truth(self, name):
        row = int(name[1:]) % len(self.levels)
        return float(self.levels[row] + self.sd[row] * self.anomalies[row])

    def tick(self):
        self.at += self.step
        self.anomalies = 0.9 * self.anomalies + 0.436 * self.random.normal(size=len(self.levels))

    def report(self, names, skew=0.0):
        sent = {name: self.faults.get(name, self.convert)(self.truth(name)) for name in names}
        sent = {name: value for name, value in sent.items() if value is not SKIP}
        return self.network.observe_many([*sent], [*sent.values()], [self.at + skew] * len(sent))

    def load(self, rows):
        """History: every location reports at every step, unasked."""
        for _ in range(rows):
            self.tick()
            self.report(self.names)
        return self

    def round(self, **ask):
        self.tick()
        schedule = self.network.schedule(self.at, **ask)
        self.report(schedule.locations)
        return schedule

    def run(self, cycles, **ask):
        return [self.round(**ask) for _ in range(round(cycles * self.cycle))]

    def warmed(self, cycles=8):
        self.run(cycles)
        return self

    def until_polled(self, name, cycles):
        """How many rounds it took for `name` to be handed out."""
        for rounds in range(1, round(cycles * self.cycle) + 1):
            if name in self.round().locations:
                return rounds
        raise AssertionError(f"{name} was not polled within {cycles} cycles")

    def column(self, column):
        table = self.network.overview(self.at)
        return dict(zip(table["location"], table[column], strict=True))


def polls(schedules):
    return Counter(name for schedule in schedules for name in schedule.locations)


def share(schedules, *names):
    counts = polls(schedules)
    return sum(counts[name] for name in names) / counts.total()


def reasons(schedules, *names):
    picks = [pick for schedule in schedules for pick in schedule.picks]
    return {pick.reason for pick in picks if not names or pick.location in names}


def longest_wait(schedules, names):
    """The most rounds between two hand-outs of any of `names`, both ends of the run included."""
    lists = [set(schedule.locations) for schedule in schedules]
    turns = [[i for i, listed in enumerate(lists) if name in listed] for name in names]
    return max(np.diff([-1, *each, len(lists)]).max() for each in turns)


def saved(network):
    """The state as strict JSON: NaN as null, and an infinity is an error."""

    def plain(array):
        return [None if math.isnan(value) else value for value in array.tolist()]

    return json.dumps(network.state(), default=plain, allow_nan=False)


def restored(network):
    return Engine.from_state(json.loads(saved(network)))


def rates(network):
    """The learned part of each location's rate, which no public figure gives alone."""
    return network.state(history=False)["quantities"][0]["beliefs"]["rate"]
