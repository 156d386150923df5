"""Made-up weather stations in a made-up valley: weather and faults as a function of time.

Time is divided into episodes. In each, a cold and a warm front cross the valley from new
directions, and three other stations have faults. The demo goes live at second 0, and negative
seconds are the history that it starts with.
"""

import math
import random
from typing import Any

STATIONS = (
    *("West Gate", "Salt Marsh", "Heron Pool", "Gorse Hill", "Old Quarry", "Alder Ford"),
    *("Mill Race", "High Crag", "Long Meadow", "Pump House", "Birch Copse", "Stone Bridge"),
    *("Orchard", "Reservoir", "Beacon Ridge", "Water Tower", "Vineyard", "Sheepfold"),
    *("Lime Kiln", "Fox Hollow", "Radio Mast", "Glasshouse", "Pine Wood", "East Gate"),
)
GUSTY = ("High Crag", "Beacon Ridge", "Radio Mast")
"""These stations change fastest, so they are polled more often."""
WATCHING = ("Salt Marsh", "Alder Ford", "Vineyard", "Fox Hollow")
"""These are battery nodes that nobody polls. They measure all the time, and report on change."""
POLLED = [name for name in STATIONS if name not in WATCHING]
VIRTUAL = {"Lower Field": (-0.27, -0.24)}
"""A place with no sensor, and its x and y."""
SHIFTED, SHIFTED_AT, SHIFT_DEGREES = "Orchard", -100.0, 2.0
"""From this second on, this station's thermometer reads too high, and so would hide a frost."""
_MAY_FAIL = [name for name in POLLED if name != SHIFTED]

ROWS, WIDTH = 4, 1.5
"""The number of rows of stations, and the valley's width. Its south-to-north length is 1."""
EPISODE_SECONDS = 120.0
MILD_DEGREES, FRONT_DEGREES = 4.0, 7.0
FRONT_SPEED = 0.033
FRONT_DEPTH = 0.3
COLD_FRONT_AT, WARM_FRONT_AT = 30.0, 90.0
"""When, in each episode, the front is over the middle of the valley."""
# When each fault starts and ends, in seconds from the start of an episode.
DEAD = (10.0, 62.0)
STUCK = (-12.0, 76.0)
"""The stuck fault starts early, because it takes eight equal readings to detect it."""
GLITCH = (100.0, 115.0)
POWER_ON_VALUE = 85.0
"""The glitch: what a DS18B20 thermometer reads just after a reset."""


class Valley:
    """Six columns of four stations, from west to east."""

    def __init__(self) -> None:
        self._random = draw = random.Random(7)
        columns = len(STATIONS) // ROWS
        self._sites = {
            name: (
                WIDTH * ((number // ROWS + draw.uniform(0.15, 0.85)) / columns - 0.5),
                (number % ROWS + draw.uniform(0.2, 0.8)) / ROWS - 0.5,
                draw.uniform(0, math.tau),
            )
            for number, name in enumerate(STATIONS)
        }
        self._glitched: set[int] = set()

    def locations(self) -> list[dict[str, Any]]:
        """The stations and the virtual sensor as PUT /locations takes them, placed in metres."""
        return [
            {
                "location": name,
                "lon": round(4000 * (x + WIDTH / 2)),
                "lat": round(4000 * (y + 0.5)),
                "watches": name in WATCHING,
                "enabled": name not in VIRTUAL,
            }
            for name, (x, y, *_) in {**self._sites, **VIRTUAL}.items()
        ]

    def read(self, name: str, second: float) -> dict[str, float | None]:
        """What the station measures. Only its thermometer can stick, shift or have a glitch."""
        if _faulty_station(second, DEAD, "Pump House") == name:
            return {"temperature": None, "humidity": None}
        humidity = round(self.humidity(name, second) + self._random.gauss(0, 0.3), 1)
        return {"temperature": self._thermometer(name, second), "humidity": humidity}

    def humidity(self, name: str, second: float) -> float:
        """The true humidity, in percent. Cold air is damper, and mist drifts through the valley."""
        x, y, _ = self._sites[name]
        mist = 5 * math.sin(second / 13 + 4 * y - x)
        return 58 - 3 * (self.temperature(name, second) - MILD_DEGREES) + mist

    def temperature(self, name: str, second: float) -> float:
        """The true temperature, in °C."""
        x, y, phase = self._sites[name]
        episode = _episode(second, 0.0)
        cold = sum(
            _behind(x, y, second - each * EPISODE_SECONDS - COLD_FRONT_AT, 0.2 + 1.9 * each)
            - _behind(x, y, second - each * EPISODE_SECONDS - WARM_FRONT_AT, 1.1 + 1.9 * each)
            for each in range(episode - 1, episode + 2)
        )
        gusts = math.sin(second / 3.1 + phase) + 0.6 * math.sin(second / 1.7 + 3 * phase)
        breeze = 0.35 * math.sin(second / 9 - 3 * x + 2 * y) + 0.4 * math.sin(phase)
        gusts *= 0.9 if name in GUSTY else 0.06
        return MILD_DEGREES - 1.2 * y + breeze + gusts - FRONT_DEGREES * cold

    def _thermometer(self, name: str, second: float) -> float:
        episode = _episode(second, GLITCH[0])
        if _faulty_station(second, GLITCH, "Glasshouse") == name and episode not in self._glitched:
            self._glitched.add(episode)
            return POWER_ON_VALUE
        if _faulty_station(second, STUCK, "Beacon Ridge") == name:
            second = _episode(second, STUCK[0]) * EPISODE_SECONDS + STUCK[0]
            return round(self.temperature(name, second), 2)
        shift = SHIFT_DEGREES if name == SHIFTED and second >= SHIFTED_AT else 0.0
        return round(self.temperature(name, second) + shift + self._random.gauss(0, 0.04), 2)


def _behind(x: float, y: float, since_middle: float, heading: float) -> float:
    """How fully a front has passed a point: 0 well ahead of the front, and 1 well behind it."""
    along = x * math.cos(heading) + y * math.sin(heading)
    return (1 + math.tanh((FRONT_SPEED * since_middle - along) / FRONT_DEPTH)) / 2


def _episode(second: float, start: float) -> int:
    return math.floor((second - start) / EPISODE_SECONDS)


def _faulty_station(second: float, fault: tuple[float, float], first: str) -> str | None:
    """The station that has this fault now, if any. `first` has it in episode 0."""
    start, end = fault
    episode = _episode(second, start)
    if episode < 0 or second - episode * EPISODE_SECONDS >= end:
        return None
    return _MAY_FAIL[(_MAY_FAIL.index(first) + 11 * episode) % len(_MAY_FAIL)]
