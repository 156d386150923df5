"""How a reading changes the beliefs. An ordinary one takes a short cut past `surprises`."""

import math
from collections.abc import Callable

from scheduler.columns import Array
from scheduler.evar import LARGEST
from scheduler.quantity import pooling, surprises
from scheduler.quantity.beliefs import Beliefs
from scheduler.quantity.tuning import (
    DRIFT_STEP,
    GAIN_CLIP,
    GAP_STEP,
    LEVEL_MEMORY,
    MEMORY,
    ODD_PACE,
    PRIOR_CYCLES,
    SWING_MEMORY,
)

Update = tuple[int, float, float, float]
"""A row, its reading's time and value, and the seconds since its previous reading.

It is a plain tuple for speed: making a named tuple would take longer than learning from it.
"""


def learn(
    beliefs: Beliefs,
    updates: list[Update],
    accuracy: float,
    paces: Callable[[], Array | None] = lambda: None,
) -> None:
    """Learns from readings, which are in time order, and pools the beliefs whenever that is due."""
    done = 0
    while done < len(updates):
        run = updates[done : done + beliefs.pool_after - beliefs.unpooled]
        done += _learn_until_pooling(beliefs, run, accuracy)
        if beliefs.unpooled >= beliefs.pool_after:
            pooling.pool(beliefs, paces())


def _learn_until_pooling(beliefs: Beliefs, run: list[Update], accuracy: float) -> int:
    """Learns from `run`, and returns how many readings it used. It is written for speed."""
    cells = beliefs.cells
    means, mean_times, gaps = cells.mean, cells.mean_time, cells.gap
    swings, unsettled = cells.swing, cells.unsettled
    alphas, betas, rates, prior_rates = cells.alpha, cells.beta, cells.rate, cells.prior_rate
    anomalies, follows, reverts = cells.anomaly, cells.follow, cells.revert
    shift = beliefs.shift
    shift_step, shift_reach, least_clip = pooling.learning_limits(beliefs)
    calm = min(beliefs.leeway * beliefs.usual_swing, LARGEST)

    for taken, (row, time, value, elapsed) in enumerate(run, 1):
        change = value - means[row]
        size = abs(change)
        gap = gaps[row]
        usual_pace = gap / ODD_PACE < elapsed < gap * ODD_PACE
        if usual_pace and 0.0 < size < calm and value and not unsettled[row]:
            means[row], mean_times[row] = value, time
            gaps[row] = gap = gap + GAP_STEP * (elapsed - gap)
        else:
            lesson = surprises.examine(beliefs, row, time, value, elapsed, accuracy)
            if lesson is None:
                shift_step = pooling.learning_limits(beliefs)[0]  # a new location changes it
                continue
            change, elapsed = lesson
            size, gap = abs(change), gaps[row]

        swing = swings[row] * SWING_MEMORY
        swings[row] = size if size > swing else swing

        # The drift is corrected by its own error, with a step of normalised least mean squares.
        anomaly, follow, revert = anomalies[row], follows[row], reverts[row]
        innovation = change - follow * shift + revert * anomaly
        gain = 0.5 * innovation * innovation
        predicted = rates[row] * elapsed
        step = DRIFT_STEP * innovation / (shift * shift + anomaly * anomaly + predicted + gain)
        follows[row] = follow + step * shift
        reverts[row] = revert - step * anomaly
        anomalies[row] = anomaly = LEVEL_MEMORY * (anomaly + change)
        pull = anomaly - shift
        if not -shift_reach < pull < shift_reach:
            pull = math.copysign(shift_reach, pull)
        shift += shift_step * pull

        # The gamma update of equation 14. Old gains fade by MEMORY, and the network's rate is the
        # prior.
        most = GAIN_CLIP * predicted + least_clip
        alphas[row] = alpha = MEMORY * alphas[row] + (gain if gain < most else most)
        betas[row] = beta = MEMORY * betas[row] + elapsed
        prior = PRIOR_CYCLES * gap
        rates[row] = (alpha + prior * prior_rates[row]) / (beta + prior)

        if not calm and size:
            # The first change of all gives the network its scale, so pool at once.
            beliefs.pooled, beliefs.unpooled, beliefs.pool_after = 0, 1, 1
            return taken
    beliefs.shift = shift
    beliefs.unpooled += len(run)
    return len(run)
