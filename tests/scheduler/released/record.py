"""Records what `Network.state()` gives: `python -m tests.scheduler.released.record [LABEL]`.

Run it once for each new format, and with a label such as `bands` when a format gains something.
Earlier files are never recorded again.
"""

import json
import math
import sys
from pathlib import Path

import numpy as np

from scheduler import Engine, Network

FOLDER = Path(__file__).parent
NAMES = ["dock", "roof", "wild", "stuck", "dead"]
AT = 60 * 121
SHOWN = ("location", "status", "value", "time", "readings", "hand_outs", "mean", "lat", "weight")


def plain(array):
    return [None if isinstance(it, float) and math.isnan(it) else it for it in array.tolist()]


def shown(network):
    table = network.overview(AT)
    upcoming = network.schedule(AT, gateway="g", preview=True).locations
    return {name: plain(table[name]) for name in SHOWN} | {"next": upcoming}


def lived(policy):
    network = Network(NAMES, k=2, policy=policy, risk=0.5, valid_range=[-50, None])
    network.put_locations([{"location": "roof", "lat": 1.5, "weight": 2, "gateways": ["g"]}])
    for step in range(120):
        for name in network.schedule(60 * step, gateway="g").locations:
            value = 20 + math.sin(step / 3 + NAMES.index(name))
            network.observe(name, {"stuck": 20.31, "dead": None}.get(name, value), 60 * step)
    network.observe("wild", 85.0, 60 * 120)
    return network


def shown_of_watcher(network):
    """The settings, the standing bands, and the band at each step of the past."""
    table = network.overview(AT)
    names = "watches", "serviced_at", "deadband", "heartbeat_seconds", "wake_at"
    past = Engine.from_state(network.state()).snapshot(locations=["mast"])
    return {name: plain(table[name]) for name in names} | {
        "warning": [network.settings.warn_within_seconds, network.settings.warn_chance],
        "bands": network.bands("mast"),
        "past": [plain(end.ravel()) for end in past.bands(np.arange(30.0, AT, 60))],
    }


def with_a_watcher(network):
    network.configure(step_seconds=60, warn_within_seconds=600, warn_chance=0.2)
    network.put_locations([{"location": "mast", "watches": True, "serviced_at": 60}])
    network.put_locations([{"location": "dead", "deadband": 0.5, "heartbeat_seconds": 3600}])
    for step in range(100, 121, 2):
        network.observe("mast", 20 + math.sin(step / 3), 60 * step)
        network.wake("mast", 60 * step)
    return network


if __name__ == "__main__":
    networks = [with_a_watcher(lived(policy)) for policy in ("evar-raptor", "paper-raptor")]
    recorded = [
        {"state": each.state(), "shown": shown(each), "watcher": shown_of_watcher(each)}
        for each in networks
    ]
    name = "-".join(["format", str(recorded[0]["state"]["format"]), *sys.argv[1:]])
    with (FOLDER / f"{name}.json").open("x") as file:
        json.dump(recorded, file, default=plain, separators=(",", ":"))
