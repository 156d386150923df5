"""Networks in a known condition, with readings that end about now."""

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


def ten_thousand(api):
    """On a grid of 100 by 100. Only the last is silent."""
    names = [f"station-{number:05}" for number in range(10_000)]
    api.put([{"location": name, "lat": n // 100, "lon": n % 100} for n, name in enumerate(names)])
    live_rounds(api, names, steps=1)
    api.report([reading(names[-1], None)])
    return names
