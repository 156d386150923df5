"""Watching nodes that keep their bands, for a network of a running service."""

import itertools

from tests.support.api import START, near_twenty, reading

STEP = 60


class Watchers:
    """`log` has the location, value and time of each report, and the wake-up that it got."""

    def __init__(self, names):
        self.log, self.step = [], 0
        self._orders = dict.fromkeys(names, (START, None))

    def run(self, apis, steps):
        """Goes on for some steps. The reports go to each of `apis` in turn."""
        turns = itertools.cycle(apis)
        for _ in range(steps):
            at = START + self.step * STEP
            for name, (wake_at, band) in self._orders.items():
                value = near_twenty(name, self.step)
                if at >= wake_at or (band and not band["low"] <= value <= band["high"]):
                    next(turns).report(reading(name, value, at))
                    given = next(turns).get("/wake", location=name, at=at)
                    self._orders[name] = at + given["sleep_seconds"], given["bands"].get("value")
                    self.log.append((name, value, at, given))
            self.step += 1
