"""What the field model costs as networks grow, in processor time and stored bytes."""

from time import process_time

import numpy as np

from scheduler.field import Field

CYCLES = 40


def measure(size: int) -> dict[str, str]:
    """Feed a ninth of the locations a step for `CYCLES` cycles, then ask once for each answer."""
    random, field, k = np.random.default_rng(0), Field(), -(-size // 9)
    steps = np.repeat(np.arange(9 * min(CYCLES, 400_000 // size)), k)
    ids, everyone = random.permutation(size)[np.arange(len(steps)) % size], np.arange(size)
    values = np.sin(steps / 7) + 0.1 * random.normal(size=len(steps))
    at, marks = 60.0 * (steps[-1] + 1), [process_time()]
    field.learn(ids, 60.0 * steps, values, np.zeros(len(ids), bool))
    marks.append(process_time())
    field.estimate(everyone, at)
    marks.append(process_time())
    field.choose(everyone, everyone, everyone[:0], np.ones(size), k, at)
    learn, estimate, choose = np.diff([*marks, process_time()])
    return {
        "locations": f"{size:,}",
        "µs a reading": f"{learn / len(ids) * 1e6:.0f}",
        "estimate, ms": f"{estimate * 1e3:.1f}",
        "choose a ninth, ms": f"{choose * 1e3:.1f}",
        "stored, MB": f"{sum(array.nbytes for array in field.state().values()) / 1e6:.2f}",
    }
