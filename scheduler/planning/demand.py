"""Checks that k is large enough for every location's `max_age_seconds`."""

import math
from dataclasses import dataclass

import numpy as np

from scheduler.columns import NEVER, Mask
from scheduler.planning.calendar import whole_steps
from scheduler.polling.schedule import SLACK, TICK
from scheduler.state import State


@dataclass(frozen=True, slots=True)
class UnmetMaxAge:
    """With `k` polls a step, some readings will be older than their `max_age_seconds`.

    `locations` is how many have that setting. `k_needed` is the smallest k that would be enough,
    or None if no k would.
    """

    locations: int
    k: int
    k_needed: int | None
    reason: str


def unmet_max_age(state: State) -> UnmetMaxAge | None:
    """The shortfall in k, or None. If several gateways fall short, it describes the first."""
    locations, hand_outs, settings = state.locations, state.hand_outs, state.settings
    if not locations.uses("max_age_seconds"):
        return None
    # Sleeping nodes share the network's k. Without them, each gateway's own k must cover all the
    # locations that it reaches.
    rounds = hand_outs.gateways.rounds
    enabled = locations.enabled > 0
    sleepers = (hand_outs.wake_at > NEVER) | (hand_outs.woke_at > NEVER)
    if settings.step_seconds and (not rounds or (sleepers & enabled).any()):
        return _unmet(state, enabled, settings.k, settings.step_seconds, pollers=1)
    requests = [each.schedule.request for each in rounds]
    for request, pace in zip(requests, hand_outs.gateways.round_seconds.tolist(), strict=True):
        if step := settings.step_seconds or pace:
            reach = locations.reach(request.gateway)
            # Other gateways may poll the same locations. Estimate how many gateways do so, by
            # comparing the rate of all polls of these locations with this gateway's own rate.
            per_poll = hand_outs.gateways.poll_seconds[hand_outs.gateways.rows[request.gateway]]
            pollers = max(round(pace / per_poll / request.k), 1) if per_poll else 1
            if unmet := _unmet(state, reach.mask, request.k, step, pollers):
                return unmet
    return None


def _unmet(state: State, served: Mask, k: int, step: float, pollers: int) -> UnmetMaxAge | None:
    max_age = state.locations.max_age_seconds
    asking = served & ~np.isnan(max_age)
    count = int(np.count_nonzero(asking))
    shortest = np.maximum(state.locations.min_interval_seconds, step)
    if too_short := int(np.count_nonzero(asking & (max_age + TICK < shortest))):
        reason = (
            f"max_age_seconds is shorter than a step ({step:g} s) or than min_interval_seconds at "
            f"{too_short:,} of the locations, so no k can meet it; raise max_age_seconds, "
            "or lower step_seconds or min_interval_seconds"
        )
        return UnmetMaxAge(count, k, None, reason)
    polls = float((1 / whole_steps(max_age[asking], step)).sum()) / pollers
    # Locations without a max_age_seconds still need some polls.
    spare = count < np.count_nonzero(served)
    needed = math.floor(polls / SLACK) + 1 if spare else math.ceil(polls * SLACK)
    if needed <= k:
        return None
    reason = (
        f"max_age_seconds at {count:,} of the locations needs k = {needed:,}, but k is {k:,}, "
        "so their readings will be older; raise k, or max_age_seconds"
    )
    return UnmetMaxAge(count, k, needed, reason)
