"""A network at a glance."""

from dataclasses import dataclass

import numpy as np

from scheduler.columns import NEVER, Array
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
    """When each location was last asked; NaN if it never was."""
    no_answer_time: Array
    """When a location last reported without a usable value; NaN if a reading has come since."""
    unusable_value: Array
    """The code, or value out of range, that a location last sent in place of a reading."""
    usual_gap: float
    """Seconds between two readings of a location."""
    with_thresholds: list[str]
    """The quantities that have a threshold at some location."""


def summarise(state: State, quantity: Quantity, phase: Phase) -> Summary:
    """A copy, which keeps while the network moves on."""
    beliefs, latest, hand_outs = quantity.beliefs, quantity.latest, state.hand_outs
    asked = [(each.schedule.request, each.gaps) for each in hand_outs.gateways.rounds]
    return Summary(
        phase=phase,
        warmed_up=int(np.count_nonzero(beliefs.warm * state.locations.enabled)),
        hand_outs=hand_outs.total,
        gateways=[GatewaySummary(it.gateway, it.k, it.at, tuple(gaps)) for it, gaps in asked],
        asked_at=np.where(hand_outs.asked_at > NEVER, hand_outs.asked_at, np.nan),
        no_answer_time=np.where(latest.missed > 0, latest.no_answer_time, np.nan),
        unusable_value=np.where(latest.missed > 0, latest.unusable_value, np.nan),
        usual_gap=beliefs.usual_gap,
        with_thresholds=[
            name
            for name, each in state.quantities.by_name.items()
            if each.threshold("above") is not None or each.threshold("below") is not None
        ],
    )
