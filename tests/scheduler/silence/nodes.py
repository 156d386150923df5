"""Simulated nodes that report on change, for the tests of silence."""

import numpy as np

from scheduler import Engine
from tests.scheduler.rig import START

STEP = 60.0


def walks(steps=400, n=8, seed=0, sd=0.2):
    """Unrelated random walks near 20, as (step, location)."""
    return 20 + np.random.default_rng(seed).normal(0, sd, (steps, n)).cumsum(axis=0)


def names_of(values):
    return [f"s{column}" for column in range(values.shape[1])]


def time_of(step):
    return START + STEP * step


def by_rule(values, deadband, heartbeat=24):
    """Marks the readings that devices with a fixed rule send."""
    sent = np.zeros(values.shape, bool)
    last, when = np.full(values.shape[1], np.nan), np.full(values.shape[1], -np.inf)
    for step, row in enumerate(values):
        sent[step] = ~np.isnan(row) & (
            (np.abs(row - last) >= deadband) | (step - when >= heartbeat)
        )
        last[sent[step]], when[sent[step]] = row[sent[step]], step
    return sent


def feed(network, values, sent, steps=slice(None)):
    """Reports the marked readings of these steps."""
    rows, columns = (sent & ~np.isnan(values))[steps].nonzero()
    rows += steps.start or 0
    names = np.array(names_of(values))[columns]
    network.observe_many(names, values[rows, columns], time_of(rows))
    return network


def fed(values, sent, **settings):
    return feed(Engine(names_of(values), **settings), values, sent)


def holds(band, value):
    low, high = band["low"], band["high"]
    return low <= value <= high if low <= high else value >= low or value <= high


class Field:
    """Watching nodes, but for those that are `asleep` or `polled`. The `deaf` ignore bands."""

    def __init__(self, values, k=1, asleep=(), polled=(), deaf=(), **settings):
        self.values, self.names, self.step = values, names_of(values), -1
        self.polled, self.deaf, self.dead = set(polled), set(deaf), set()
        watches = [name not in (*asleep, *polled) for name in self.names]
        nodes = [{"location": n, "watches": it} for n, it in zip(self.names, watches, strict=True)]
        self.network = Engine(nodes, k=k, step_seconds=STEP, **settings)
        self.sent = np.zeros(values.shape, bool)
        self.wake_at = {name: START for name in self.names if name not in polled}
        self.bands = {name: {} for name in self.names}

    @property
    def at(self):
        return time_of(self.step)

    def run(self, steps=None):
        for _ in range(len(self.values) - 1 - self.step if steps is None else steps):
            self.step += 1
            row = dict(zip(self.names, self.values[self.step].tolist(), strict=True))
            for name, wake_at in self.wake_at.items():
                bands = () if name in self.deaf else self.bands[name].values()
                due = wake_at <= self.at or not all(holds(band, row[name]) for band in bands)
                if due and name not in self.dead:
                    self._report(name, row[name])
                    self.wake_at[name] = self.network.wake(name, self.at)
                    self.bands[name] = self.network.bands(name)
            for name in self.network.schedule(self.at).locations if self.polled else ():
                self._report(name, row[name])
        return self

    def _report(self, name, value):
        self.sent[self.step, self.names.index(name)] = True
        self.network.observe(name, value, self.at)
