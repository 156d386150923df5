"""A network in which one sensor has stepped away from the others."""

import math
import random

from tests.support.api import START

NAMES = [f"well-{number}" for number in range(6)]
STEPS, STEPPED_AT, SIZE = 200, START + 120 * 60, 1.5


def with_a_shift(api):
    """`head` steps up at well-3. `temp`, the first quantity, has no shift."""
    draw, items = random.Random(0), []
    for step in range(STEPS):
        for name in NAMES:
            at = START + 60 * step
            values = {it: math.sin(step / 9) + draw.gauss(10, 0.1) for it in ("temp", "head")}
            values["head"] += SIZE * (name == "well-3" and at >= STEPPED_AT)
            items.append({"location": name, "values": values, "time": at})
    api.report(items)
