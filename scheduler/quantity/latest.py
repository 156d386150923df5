"""What each location last reported of a quantity, and its own settings for it."""

import math

import numpy as np

from scheduler.columns import NEVER, Array, Columns, column


class Latest(Columns):
    """Each location's newest reading, believed or not. It stays even if the history drops it."""

    value: Array = column(math.nan)
    time: Array = column(NEVER)
    arrived_at: Array = column(math.nan)
    """When the reading arrived, or NaN if unknown. With a fast clock, `time` is later than this."""
    longest_gap: Array = column()
    """The longest recent wait for a new reading."""
    readings: Array = column()
    """How many new readings the location has sent."""
    no_answer_time: Array = column(NEVER)
    """The time of its last report without a usable value."""
    missed: Array = column()
    """Whether a report without a usable value has come since the newest reading."""
    unusable_value: Array = column(math.nan)
    """The last unusable value: a missing-value code, a value out of range, or NaN for a null."""

    def taken_at(self) -> Array:
        """When each newest reading was taken: as stamped, but no later than it came in."""
        return np.asarray(np.fmin(self.time, self.arrived_at))


class Overrides(Columns):
    """Each location's own settings for the quantity. NaN means that the quantity's applies."""

    above: Array = column(math.nan)
    below: Array = column(math.nan)
    deadband: Array = column(math.nan)
    heartbeat_seconds: Array = column(math.nan)
