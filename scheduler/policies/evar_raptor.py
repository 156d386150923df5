"""evar-raptor, the default policy: the paper's score, with beliefs that follow a changing field."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import risk_term, top_k
from scheduler.policies import guards
from scheduler.policies.base import Cadence, Context, Policy, Queue
from scheduler.polling.schedule import Reason
from scheduler.quantity.quantity import Quantity
from scheduler.quantity.tuning import FURTHEST_STANDING
from scheduler.status import rules

DOUBTED_CYCLES = 0.15
"""After a doubted reading (an unconfirmed jump), a node sleeps for this share of a cycle."""
CROSSING_WEIGHT = 30.0
"""A poll that is sure to find a threshold crossed is worth this many ordinary polls."""
ALL_CLEAR_SHARE = 0.3
"""The worth of finding a location back on the safe side, relative to finding a new crossing."""


class EvarRaptor(Policy):
    """Polls the locations whose last reading is likely to be most wrong."""

    name = "evar-raptor"

    def informed(self, context: Context) -> bool:
        return any(each.beliefs.informed for each in context.state.quantities.weighted)

    def scores(self, context: Context) -> Array:
        """Equation 24, summed over the quantities: λ·Δt·Δn + d·(m − m̄)/s + d²/2.

        λ is the gain rate, Δt the idle time and Δn = Δt / cycle. d is the setting `risk`, m the
        location's last trusted reading, and m̄ and s the network's median and spread.
        """
        locations, weighted = context.state.locations, context.state.quantities.weighted
        total = None
        for quantity in weighted:
            idle = idle_of(context, quantity)
            scale = _scale(quantity, weighted[0])
            scores = context.rates(quantity) * (scale / context.cycle)
            scores *= idle
            scores *= idle
            for side, sign in ("above", 1.0), ("below", -1.0):
                if (threshold := quantity.setting(side)) is not None:
                    margin = sign * (threshold - quantity.beliefs.mean)
                    scores += _crossing_gain(context, quantity, margin, idle) * scale
            if locations.uses("weight"):
                scores *= locations.weight
            if (bonus := risk_bonus(quantity)) is not None:
                scores += bonus
            if len(context.state.quantities.by_name) > 1:
                scores *= quantity.settings.weight * reports(context, quantity)
            total = scores if total is None else total + scores
        return np.zeros(locations.size) if total is None else total

    def cadence(self, context: Context, sleeper: int, rows: slice) -> Cadence:
        if not context.informed:
            return super().cadence(context, sleeper, rows)
        return Cadence(guarded(context, roots(self.scores(context)[rows]), rows))

    def reason(self, context: Context, row: int) -> Reason:
        warm = any(each.beliefs.cells.warm[row] for each in context.state.quantities.weighted)
        return "evar" if context.informed and warm else "warm-up"

    def choose(self, context: Context, scores: Array, taken: Rows, k: int) -> Rows:
        return top_k(scores if context.informed else context.waited(), k, context.free)

    def queues(self, context: Context, scores: Array) -> Iterator[Queue]:
        return guards.queues(context, scores)


def roots(scores: Array) -> Array:
    """Relative polling frequencies, from each location's score after one idle cycle.

    A score grows as the square of the idle time, so the frequency is its square root.
    """
    return np.sqrt(np.maximum(scores, 0.0))


def guarded(context: Context, frequencies: Array, rows: slice) -> Array:
    """Raises the frequency of any location that is new or doubted, or would become overdue."""
    cycles = np.maximum(guards.due_cycles(context.state)[rows], DOUBTED_CYCLES)
    return np.asarray(np.maximum(frequencies, (frequencies.sum() / len(cycles) or 1.0) / cycles))


def reports(context: Context, quantity: Quantity) -> Mask:
    """The locations that are expected to include this quantity when they answer a poll."""
    state = context.state
    if len(state.quantities.by_name) == 1:
        return np.ones(state.locations.size, np.bool_)
    # If the quantity was already stale at the time of a location's last message, then the
    # location's messages have stopped including it.
    limit = rules.stale_after(state, quantity)
    left_out = rules.stale(state, quantity, context.at - context.idle, limit)
    return np.asarray(quantity.reported() & (quantity.latest.missed == 0) & ~left_out)


def idle_of(context: Context, quantity: Quantity) -> Array:
    """Seconds since each location last gave this quantity, or answered a poll without it."""
    state = context.state
    if len(state.quantities.by_name) == 1:
        return context.idle
    unpolled = np.maximum(state.hand_outs.seen_at - state.hand_outs.handed_at, 0.0)
    return context.idle + np.minimum(rules.lag(state, quantity), unpolled)


def risk_bonus(quantity: Quantity) -> Array | None:
    """The risk term of equation 24, or None if the setting `risk` is 0.

    Readings are first standardised by the network's median and spread.
    """
    if not quantity.settings.risk:
        return None
    beliefs = quantity.beliefs
    standing = (beliefs.mean - beliefs.centre) / beliefs.unit
    standing[np.isnan(standing)] = 0.0
    standing = np.minimum(np.maximum(standing, -FURTHEST_STANDING), FURTHEST_STANDING)
    return risk_term(standing, 1.0, quantity.settings.risk)


def _crossing_gain(context: Context, quantity: Quantity, margin: Array, idle: Array) -> Array:
    """The extra gain of a poll, in proportion to the chance of a crossing since the last reading.

    `margin` is how far that reading was on the safe side. It is negative if the reading was beyond
    the threshold, and NaN if there is no reading or no threshold. With warnings, a crossing that
    is still to come within `warn_within_seconds` counts too.
    """
    seconds = idle
    if within := quantity.settings.warn_within_seconds:
        seconds = idle + within * (margin >= 0)
    with np.errstate(all="ignore"):
        sd = np.sqrt(2 * context.rates(quantity) * seconds)
        chance = np.fmax(ndtr(-np.abs(margin) / sd), 0.0)
    chance[margin < 0] *= ALL_CLEAR_SHARE
    return np.asarray(CROSSING_WEIGHT * quantity.beliefs.usual_rate * idle * chance)


def _scale(quantity: Quantity, reference: Quantity) -> float:
    """The factor that turns a quantity's squared changes into gains that compare across units.

    For the `reference` quantity it is 1/s², where s is its spread. Any other quantity is scaled so
    that its usual gain equals that of the reference.
    """
    own, other = quantity.beliefs, reference.beliefs
    if quantity is reference or not (own.usual_rate and other.usual_rate):
        return 1 / own.unit**2
    return other.usual_rate / other.unit**2 / own.usual_rate
