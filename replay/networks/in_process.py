"""A network inside the replay's own process, with no HTTP and no Redis."""

from collections.abc import Sequence

import numpy as np

from replay.errors import ReplayError
from replay.networks.transport import Choice, Settings, Value, WakeUp
from replay.tables.table import Array
from scheduler import Network


class InProcess:
    """The `Transport` that calls the scheduler directly."""

    def __init__(self, locations: Sequence[Settings], settings: Settings) -> None:
        try:
            self._network = Network(locations, **settings)
        except ValueError as error:
            raise ReplayError(f"a network cannot take this data: {error}") from error

    def schedule(self, at: float, among: list[str] | None) -> Choice:
        schedule = self._network.schedule(at, among=among)
        return Choice(schedule.phase, schedule.picks)

    def plan(self, at: float, steps: int) -> list[list[str]]:
        try:
            return [schedule.locations for schedule in self._network.plan(at, steps)]
        except ValueError as error:
            raise ReplayError(f"the plan was refused: {error}") from error

    def wake(self, location: str, at: float) -> WakeUp:
        wake_at, bands = self._network.wake(location, at), self._network.bands(location)
        return WakeUp(wake_at, {name: (it["low"], it["high"]) for name, it in bands.items()})

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None:
        self._network.observe_many(locations, values, times)

    def estimates(self, at: float, quantity: str | None) -> Array:
        known = self._network.estimates(at, quantity=quantity, status=False)
        chances = (each for each in (known.chance_above, known.chance_below) if each is not None)
        chance = sum(chances, start=np.zeros_like(known.estimate))
        within, warning = np.zeros((2, len(chance)))
        for each in known.chance_above_within, known.chance_below_within:
            within = within if each is None else np.fmax(within, each)
        if known.warning is not None:
            warning = known.warning.astype(bool)
        return np.array([known.estimate, known.low, known.high, chance, within, warning])

    def series(self, since: float, every: float, count: int, quantity: str | None) -> Array:
        known = self._network.series(since, since + every * (count - 1), every, None, quantity)
        return np.array([known.estimate, known.low, known.high])
