"""Sleeping nodes, which report at their wake-up. Watching ones also report on leaving a band."""

import numpy as np

from replay.networks.transport import WakeUp
from replay.playing.fixed_rule import ROUNDING_SECONDS
from replay.playing.scenario import Scenario


class Sleepers:
    """What each node was last told. A node that has been told nothing reports at once."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        shape = len(scenario.tables), len(scenario.table.locations)
        self._wake_at = np.full(shape[1], -np.inf)
        self._low, self._high = np.full((2, *shape), np.nan)

    def reporting(self, step: int) -> dict[int, str]:
        """The columns of the nodes that report in this step, each with its reason."""
        # A node whose wake-up falls between two steps reports at the later one.
        awake = self._wake_at <= self._scenario.times[step] + ROUNDING_SECONDS
        reports = awake.copy()
        for table, low, high in zip(self._scenario.tables, self._low, self._high, strict=True):
            reading = table.values[step]
            if table.kind == "angle":  # its band runs clockwise
                reports |= (reading - low) % 360 > high - low + 360 * (high < low)
            else:
                reports |= (reading < low) | (reading > high)
        return {it: "wake-up" if awake[it] else "change" for it in np.flatnonzero(reports).tolist()}

    def tell(self, column: int, reply: WakeUp) -> None:
        """Give a node the reply to its report."""
        self._wake_at[column] = reply.at
        for place, quantity in enumerate(self._scenario.quantities):
            # An only quantity is sent as plain numbers, so the network chose its name.
            band = reply.bands.get(quantity or next(iter(reply.bands), ""), (np.nan, np.nan))
            self._low[place, column], self._high[place, column] = band

    def repeat(self, column: int) -> None:
        """Make a node that got no reply report again in the next step."""
        self._wake_at[column] = -np.inf
