"""A network at a glance."""

from dataclasses import dataclass

import numpy as np

from scheduler.columns import Array
from scheduler.polling.schedule import Phase
from scheduler.quantity.quantity import Quantity
from scheduler.state import State


@dataclass(frozen=True, slots=True)
class GatewaySummary:
    """A gateway that has asked for a list."""

    gateway: str
    k: int
    asked_at: float
    gaps: tuple[float, ...]
    """Seconds between its recent rounds."""


@dataclass(frozen=True, slots=True)
class Summary:
    """The figures about readings are one quantity's, and 0 until they are known."""

    phase: Phase
    warmed_up: int
    """Enabled locations whose warm-up is over."""
    hand_outs: int
    gateways: list[GatewaySummary]
    asked_at: Array
    """When each location was last asked."""
    unusable_value: Array
    """The code, or value out of range, that a location last sent in place of a reading."""
    usual_gap: float
    """Seconds between two readings of a location."""
    usual_change: float
    """How far a location's reading moves in that time."""


def summarise(state: State, quantity: Quantity, phase: Phase) -> Summary:
    """A copy, which keeps while the network moves on."""
    beliefs, latest = quantity.beliefs, quantity.latest
    asked = [(each.schedule.request, each.gaps) for each in state.hand_outs.gateways.rounds]
    return Summary(
        phase=phase,
        warmed_up=int(np.count_nonzero(beliefs.warm * state.locations.enabled)),
        hand_outs=state.hand_outs.total,
        gateways=[GatewaySummary(it.gateway, it.k, it.at, tuple(gaps)) for it, gaps in asked],
        asked_at=state.hand_outs.asked_at.copy(),
        unusable_value=np.where(latest.missed > 0, latest.unusable_value, np.nan),
        usual_gap=beliefs.usual_gap,
        usual_change=float(np.sqrt(2 * beliefs.usual_rate * beliefs.usual_gap)),
    )
