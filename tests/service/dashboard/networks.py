"""Networks in a known condition, with readings that end about now."""

import math
import random
import sys
import time

from tests.support.api import near_twenty, reading

DEMO = [sys.executable, "-m", "service", "--demo"]
PLACES = ["dock", "roof", "cellar", "attic", "porch", "shed", "gate"]


def live_rounds(api, names, steps=20, sensor=near_twenty):
    """Every location's reading, ten minutes apart. A sensor that gives `...` sends nothing."""
    now = time.time()
    values = [(name, sensor(name, step), step) for step in range(steps) for name in names]
    api.report(
        [reading(name, v, now - 600 * (steps - step)) for name, v, step in values if v is not ...]
    )


def with_trouble(api):
    """The shed is silent, the cellar stuck, the roof suspect and the porch stale."""

    def sensor(name, step):
        if name == "porch" and step > 4:
            return ...
        return 20.31 if name == "cellar" else near_twenty(name, step)

    api.put([{"location": name, "lat": n % 3, "lon": n} for n, name in enumerate(PLACES)])
    api.put(["spare", {"location": "retired", "enabled": False}])
    live_rounds(api, PLACES, sensor=sensor)
    api.report([reading("shed", None), reading("roof", 85)])
    api.configure(k=3)


def with_quantities(api):
    """The shed is silent, the roof's moisture probe dead, and the cellar frozen.

    The gate never had a moisture probe.
    """
    api.configure(quantities={"temp": {"unit": "°C", "below": 0}, "moisture": {"unit": "m³/m³"}})
    api.put([{"location": name, "lat": n % 3, "lon": n} for n, name in enumerate(PLACES)])
    now, items = time.time(), []
    for step in range(20):
        for name in PLACES:
            values = {"temp": round(near_twenty(name, step) - 25 * (name == "cellar"), 1)}
            if name != "gate":
                values["moisture"] = round(near_twenty(name[::-1], step + 5) / 50, 3)
            items.append({"location": name, "values": values, "time": now - 600 * (20 - step)})
    api.report(items)
    api.report({"location": "shed", "values": {"temp": None, "moisture": None}})
    api.report({"location": "roof", "values": {"temp": 20.2, "moisture": None}})


def orchard(api, levels, **settings):
    """Thermometers that stay near their `levels`, by name, with a frost threshold."""
    api.configure(quantities={"temp": {"unit": "°C", "below": 0}, **settings})
    api.put([{"location": name, "lat": n // 6, "lon": n % 6} for n, name in enumerate(levels)])
    live_rounds(api, levels, sensor=lambda n, step: round(near_twenty(n, step) - 20 + levels[n], 2))


def sleepers(api):
    """27 nodes with a step of an hour. The wake-up of node-03 has passed; node-05 sent a null."""
    names = [f"node-{number:02}" for number in range(27)]
    api.configure(k=9, step_seconds=3600, answer_within_seconds=4 * 3600, below=0)
    api.put([{"location": name, "lat": n // 6, "lon": n % 6} for n, name in enumerate(names)])
    long_ago = time.time() - 4 * 3600
    api.report(
        [
            reading(name, round(near_twenty(name, step), 2), long_ago - 3 * 3600 * (20 - step))
            for step in range(21)
            for name in names
        ]
    )
    api.put([{"location": "node-03", "max_age_seconds": 2 * 3600}])
    api.get("/wake", location="node-03", at=long_ago)
    awake = [name for name in names if name != "node-03"]
    api.report(
        [reading(name, round(near_twenty(name, 21), 2), time.time() - 600) for name in awake]
    )
    api.report(reading("node-05", None))
    for name in awake:
        api.get("/wake", location=name)
    return names


def _weather(step, lat, lon):
    """A field that is smooth in time and space, for positions a few units apart."""
    return math.sin(step / 9 + lon / 4) + math.sin(step / 5 - lat / 3) / 2 + lon / 5 - lat / 7


def field(api, place=lambda row, column: (row, column), change=lambda name, step: 0, steps=90):
    """Twelve thermometers on a grid, `r0c0` to `r2c3`, read every ten minutes.

    `place` gives the position of each, and `change` is added to its readings.
    """
    cells = {f"r{row}c{column}": (row, column) for row in range(3) for column in range(4)}
    positions = {name: place(*cell) for name, cell in cells.items()}
    api.put([{"location": name, "lat": lat, "lon": lon} for name, (lat, lon) in positions.items()])
    noise = random.Random(0)

    def sensor(name, step):
        return round(_weather(step, *cells[name]) + change(name, step) + noise.gauss(0, 0.03), 2)

    live_rounds(api, cells, steps, sensor)


def with_frost_ahead(api, **settings):
    """A field that is cooling. None of it is below 0 yet, and `r2c0` is the coldest."""
    api.configure(step_seconds=600, quantities={"temp": {"unit": "°C", "below": 0, **settings}})
    field(api, change=lambda name, step: 10 - max(step - 70, 0) * 0.38 - 0.6 * (name == "r2c0"))


def with_shift(api):
    """`r1c1` has read 1.5 too high for the last five hours."""
    api.configure(quantities={"temp": {"unit": "°C"}})
    field(api, change=lambda name, step: 20 + 1.5 * (name == "r1c1" and step >= 60))


def with_nodes_that_report_on_change(api):
    """The dock watches, and has been sent its bands. The roof has a fixed rule."""
    api.configure(step_seconds=600, quantities={"temp": {"unit": "°C"}})
    api.put([{"location": "dock", "watches": True}])
    api.put([{"location": "roof", "deadband": 0.5, "heartbeat_seconds": 7200}])
    live_rounds(api, PLACES, sensor=lambda name, step: round(near_twenty(name, step), 2))
    return api.get("/wake", location="dock")["bands"]["temp"]


def with_wrong_clocks(api):
    """The dock's clock is stuck, the roof's was reset and the gate's runs five minutes ahead."""
    live_rounds(api, PLACES)
    now = time.time()
    api.report(reading("dock", 20.1, now - 60))
    api.post(reading("dock", 20.2, now - 60))
    api.post([reading("roof", 20.0, 41), reading("gate", 20.2, now + 300)])


def with_long_names(api):
    """Every column of the list is in use, and holds as much as it is likely to."""
    names = [f"north-field-irrigation-block-{n}-barometer-beside-the-old-pump-house" for n in "123"]
    api.configure(step_seconds=86_400, quantities={"air": {"unit": "Pa", "above": 2e5, "below": 1}})
    live_rounds(api, names, sensor=lambda n, step: round(101_305 + near_twenty(n, step), 3))
    api.report(reading(names[0], None))
    for name in names:
        api.get("/wake", location=name)


def ten_thousand(api):
    """On a grid of 100 by 100. Only the last is silent."""
    names = [f"station-{number:05}" for number in range(10_000)]
    api.put([{"location": name, "lat": n // 100, "lon": n % 100} for n, name in enumerate(names)])
    live_rounds(api, names, steps=1)
    api.report([reading(names[-1], None)])
    return names
