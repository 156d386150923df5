"""Records what `Network.state()` gives: `python -m tests.scheduler.released.record`.

Run it once for each new format. The files of earlier formats are never recorded again.
"""

import json
import math
from pathlib import Path

from scheduler import Network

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


if __name__ == "__main__":
    networks = [lived(policy) for policy in ("evar-raptor", "paper-raptor")]
    recorded = [{"state": each.state(), "shown": shown(each)} for each in networks]
    with (FOLDER / f"format-{recorded[0]['state'].get('format', 1)}.json").open("x") as file:
        json.dump(recorded, file, default=plain, separators=(",", ":"))
