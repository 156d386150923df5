"""The state of every location for one quantity, which is what `GET /locations` returns."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import NEVER
from scheduler.frames import frame_of
from scheduler.quantity.quantity import Quantity
from scheduler.state import State
from scheduler.status import clocks, rules

if TYPE_CHECKING:
    from scheduler.frames import DataFrame


class Overview(dict[str, NDArray[Any]]):
    """Arrays by name, with a row for each location. NaN is unknown or unset."""

    def to_frame(self) -> "DataFrame":
        """A DataFrame, indexed by location, whose times are UTC timestamps."""
        times = "time", "late_time", "wake_at", "asked_at", "no_answer_time", "serviced_at"
        return frame_of(self, ["location"], times)


def overview_of(state: State, quantity: Quantity, at: float) -> Overview:
    """Builds the overview at time `at`. Its columns are copies, so the network may change."""
    locations, hand_outs = state.locations, state.hand_outs
    latest, beliefs, read = quantity.latest, quantity.beliefs, quantity.reported()
    rate = beliefs.rates() / beliefs.unit**2 if beliefs.usual_swing else 0.0
    gateways = np.empty(locations.size, object)
    gateways.fill(())
    for name, reach in locations.gateways.items():
        gateways[locations.rows[name]] = reach
    return Overview(
        location=np.array(locations.names, object),
        status=rules.NAMES[rules.ranks(state, quantity, at)],
        value=latest.value.copy(),
        time=np.where(read, latest.time, np.nan),
        readings=latest.readings.astype(np.int64),
        mean=beliefs.mean.copy(),
        sd=np.where(read, beliefs.spread, np.nan),
        gain_rate=np.where(read, rate, np.nan),
        above=quantity.overrides.above.copy(),
        below=quantity.overrides.below.copy(),
        deadband=quantity.overrides.deadband.copy(),
        heartbeat_seconds=quantity.overrides.heartbeat_seconds.copy(),
        # These two describe a report without a usable value, until a reading follows it.
        no_answer_time=np.where(latest.missed > 0, latest.no_answer_time, np.nan),
        unusable_value=np.where(latest.missed > 0, latest.unusable_value, np.nan),
        hand_outs=hand_outs.count.astype(np.int64),
        asked_at=np.where(hand_outs.asked_at > NEVER, hand_outs.asked_at, np.nan),
        wake_at=np.where(hand_outs.wake_at > NEVER, hand_outs.wake_at, np.nan),
        late_time=np.where(clocks.stopped(state), hand_outs.bad_stamp, hand_outs.late_time),
        lat=locations.lat.copy(),
        lon=locations.lon.copy(),
        gateways=gateways,
        enabled=locations.enabled > 0,
        weight=locations.weight.copy(),
        min_interval_seconds=locations.min_interval_seconds.copy(),
        max_age_seconds=locations.max_age_seconds.copy(),
        watches=locations.watches > 0,
        serviced_at=locations.serviced_at.copy(),
    )
