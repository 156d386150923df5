"""How evar-raptor handles an unusual reading: a first one, a jump, an outage or a burst.

A jump is *doubted*: it is kept out of the beliefs, and the location is polled again. That affects
only the polls. Statuses and estimates use `scheduler.screening`, which judges from the history.
"""

import math

from scheduler.evar import clamp
from scheduler.quantity.beliefs import Beliefs
from scheduler.quantity.tuning import (
    GAP_STEP,
    LIVELY,
    LIVELY_SWING_MEMORY,
    NEW_PACE_SECONDS,
    ODD_PACE,
    OVERDUE_CYCLES,
    RATE_CAP,
    UNMOVED_RATE,
    WARM_UP_LEAST,
    WARM_UP_MOST,
    YOUNG_SWING_CEILING,
)
from scheduler.screening import BURST_GAP

SHORTEST_GAP = 1e-9
ABSURD = 1e30
"""Until the network's usual change is known, a change must be this large to count as garbage."""
DRY_SPELL_LEEWAY = 100.0
"""After a run of zeros, a rise may be this many times larger than usual, as when rain starts."""
CONFIRMS = 0.45
"""A reading confirms a doubted one if the two differ by less than this share of the jump."""


def examine(
    beliefs: Beliefs,
    row: int,
    time: float,
    value: float,
    elapsed: float,
    accuracy: float,
) -> tuple[float, float] | None:
    """Trusts or doubts a reading that came `elapsed` seconds after the location's previous one.

    Returns the change and the seconds from which to update the rate, or None to leave it as it is.
    """
    cells = beliefs.cells
    value = clamp(value)
    readings = cells.young_readings[row]
    if not readings:
        cells.mean[row], cells.mean_time[row], cells.young_readings[row] = value, time, 1.0
        cells.rate[row] = cells.prior_rate[row] = beliefs.usual_rate or UNMOVED_RATE
        cells.rate_cap[row] = max(cells.rate_cap[row], RATE_CAP * beliefs.usual_rate)
        beliefs.read_count += 1
        return None

    elapsed = elapsed if elapsed > SHORTEST_GAP else SHORTEST_GAP
    mean, doubt = cells.mean[row], cells.doubt[row]
    in_wild_run = not math.isnan(doubt) or cells.shifted[row]
    outage = _follow_pace(beliefs, row, elapsed)
    moved = value != mean
    change = _judge(beliefs, row, value, outage)
    cells.repeats[row] = 0.0 if moved else cells.repeats[row] + 1
    if readings <= WARM_UP_MOST:
        cells.young_readings[row] = readings = readings + 1
        _warm_up(beliefs, row, change or 0.0, accuracy)

    doubted = not math.isnan(cells.doubt[row])
    if not doubted:
        cells.mean_time[row] = time

    cells.shifted[row] = not doubted and abs(value - doubt) < abs(value - mean)
    if doubted and not in_wild_run:
        # Only the first of several jumps in a row earns a second poll. Otherwise a broken sensor
        # would take all the polls.
        cells.due_cycles[row] = 0.0
    else:
        cells.due_cycles[row] = OVERDUE_CYCLES if cells.warm[row] else 1.0
    lively = cells.swing[row] > LIVELY * beliefs.usual_swing > 0
    if lively:
        cells.swing[row] *= LIVELY_SWING_MEMORY
    young, odd = readings <= WARM_UP_MOST, cells.odd_gap[row] > 0
    cells.unsettled[row] = doubted or cells.shifted[row] or lively or not moved or young or odd
    # The gap of an outage or a burst would give a false rate, so nothing is learned from it.
    burst = cells.odd_gap[row] > 0 and cells.burst_seconds[row] > elapsed
    return None if outage or burst or change is None else (change, elapsed)


def trust(beliefs: Beliefs, row: int, time: float, value: float) -> None:
    """Makes a reading the location's mean without examining it. The rate is left as it is."""
    cells = beliefs.cells
    cells.mean[row], cells.mean_time[row], cells.doubt[row] = clamp(value), time, math.nan
    cells.due_cycles[row] = OVERDUE_CYCLES if cells.warm[row] else 1.0
    cells.repeats[row] = 0.0


def _follow_pace(beliefs: Beliefs, row: int, elapsed: float) -> bool:
    """Updates the location's usual gap between readings. Returns True for an outage."""
    cells = beliefs.cells
    gap = cells.gap[row] or beliefs.usual_gap or elapsed
    before, cells.odd_gap[row] = cells.odd_gap[row], 0.0
    if gap / ODD_PACE < elapsed < gap * ODD_PACE:
        cells.gap[row] = gap + GAP_STEP * (elapsed - gap)
        return False
    longer = elapsed > gap
    again = before > 0 and (before > gap) == longer
    if longer:
        new_pace = again or gap < BURST_GAP
    else:
        # Short gaps come from a backlog delivered at once, or from a faster pace. Only a faster
        # pace lasts.
        lasted = cells.burst_seconds[row] = elapsed + (cells.burst_seconds[row] if again else 0.0)
        new_pace = again and lasted >= min(gap, NEW_PACE_SECONDS)
    if not new_pace:
        cells.gap[row], cells.odd_gap[row] = gap, elapsed
        return bool(longer)
    # The pace has changed. Keep the old rate, but give it the weight of only a few new gaps.
    before = before if again else elapsed
    cells.gap[row] = gap = min(before, elapsed) if longer else max(before, elapsed)
    if (excess := cells.beta[row] / (WARM_UP_LEAST * gap)) > 1:
        cells.alpha[row] /= excess
        cells.beta[row] /= excess
    return bool(elapsed > gap * ODD_PACE)


def _judge(beliefs: Beliefs, row: int, value: float, outage: bool) -> float | None:
    """Trusts `value` as the location's new mean, or else holds it as a doubted reading.

    Returns the change from which to update the rate, or None to leave it as it is.
    """
    cells = beliefs.cells
    mean, doubt = cells.mean[row], cells.doubt[row]
    change = value - mean
    size = abs(change)
    swing = max(cells.swing[row], beliefs.usual_swing)
    ends_dry_spell = cells.repeats[row] >= WARM_UP_LEAST and mean == 0 < value
    if ends_dry_spell:
        limit = DRY_SPELL_LEEWAY * beliefs.leeway * swing or ABSURD
    elif beliefs.usual_swing:
        limit = beliefs.leeway * swing * (2 if outage else 1)
    else:
        limit = 0.0 if cells.repeats[row] and (mean or value < 0) else ABSURD
    echoed = False
    if outage:
        # A jump across an outage is trusted if the last location to return jumped the same way.
        echoed = abs(change - beliefs.outage_jump) < CONFIRMS * size
        beliefs.outage_jump = change

    if size <= limit:
        cells.mean[row], cells.doubt[row] = value, math.nan
        return _within_ceiling(beliefs, row, change, lift=ends_dry_spell)
    senseless = size > (YOUNG_SWING_CEILING * beliefs.usual_swing or ABSURD)
    # If the second reading jumps to near the network's median, the first one was garbage, as from a
    # sensor that has just powered up. Trust the second at once, and learn nothing from the jump.
    bad_start = cells.young_readings[row] == 1 and abs(value - beliefs.centre) < 0.1 * size
    if bad_start or echoed or abs(value - doubt) < CONFIRMS * size:
        cells.mean[row], cells.doubt[row] = value, math.nan
        if bad_start or senseless:
            return None
        # A confirmed jump shows that the location is livelier than thought, but not by how much.
        return _within_ceiling(beliefs, row, math.copysign(min(size, limit) or size, change))

    cells.doubt[row] = value
    if math.isnan(doubt) or senseless or not beliefs.usual_swing:
        return None
    # Two different wild readings in a row may only mean that the location is lively, so its swing
    # grows. During warm-up it grows to the smaller jump, and later it at most doubles.
    shown = min(size, abs(doubt - mean))
    if cells.young_readings[row] > WARM_UP_MOST:
        shown = min(shown, 2 * swing)
    return _within_ceiling(beliefs, row, math.copysign(shown, change))


def _within_ceiling(beliefs: Beliefs, row: int, change: float, lift: bool = False) -> float:
    """The change, or 0 if it is larger than any working sensor of this network would give.

    A large change raises the location's ceiling if it comes in the first few readings, or if `lift`
    is set.
    """
    if not beliefs.usual_swing:
        return change if abs(change) < ABSURD else 0.0
    cells = beliefs.cells
    liveliness = abs(change) / beliefs.usual_swing
    if liveliness > LIVELY and (lift or cells.young_readings[row] <= WARM_UP_MOST):
        cells.swing_ceiling[row] = YOUNG_SWING_CEILING
    return change if liveliness < cells.swing_ceiling[row] else 0.0


def _warm_up(beliefs: Beliefs, row: int, change: float, accuracy: float) -> None:
    """Ends the location's warm-up by the paper's Corollary 7, or at `WARM_UP_MOST` readings.

    The condition is αβ > 1/c², where α is the sum of gains, c is `accuracy`, and β = n·(n − 1) for
    n readings. The whole network's warm-up ends once more than half of the locations that have a
    reading are warm, or once any location has more than `WARM_UP_MOST` readings.
    """
    cells = beliefs.cells
    readings = cells.young_readings[row]
    if not cells.warm[row] and readings >= WARM_UP_LEAST:
        alpha = cells.alpha[row] + change * change / 2
        bound = (beliefs.spread / accuracy) * (beliefs.spread / accuracy)
        if readings >= WARM_UP_MOST or alpha * readings * (readings - 1) > bound > 0:
            cells.warm[row] = 1.0
            beliefs.warm_count += 1
    if 2 * beliefs.warm_count > beliefs.read_count or readings > WARM_UP_MOST:
        beliefs.informed = True
