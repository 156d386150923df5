"""evar-raptor's constants. One set serves every quantity and every pace."""

# Learning. At each reading, a running figure is multiplied by its *_MEMORY constant, or moves
# towards the new value by the share that its *_STEP constant gives.
MEMORY = 0.9
PRIOR_CYCLES = 2.0
"""The prior for a location's rate is the network's usual rate, weighted as this many readings."""
GAIN_CLIP = 25.0
"""One reading counts for at most this many times its predicted gain."""
RATE_CAP = 16.0
"""No rate exceeds this many times the median, which allows √16 = 4 times the usual polls."""
LIVELY_RATE_CAP = 9.0
"""Replaces `RATE_CAP` for a location whose changes are so large that they might be garbage."""
GAP_STEP = 0.2
LONGEST_GAP_FADE = 0.05
"""The longest recent gap fades by this share of the time that passes, not with each reading."""
LONGEST_GAP_GROWTH = 4.0
"""One outage multiplies the longest recent gap by at most this."""

LEVEL_MEMORY = 0.92
DRIFT_STEP = 0.08
DRIFT_WEIGHT = 4.0
"""The weight of predictable change (drift) relative to random change, which builds up more slowly.
"""
SHIFT_CYCLES = 0.35
"""The network's `shift` is a moving average over this share of one cycle's readings."""

# Surprises. A location's *swing* is its largest recent change between two readings.
WILD = 5.0
"""A change this many times the location's swing is doubted until the next reading."""
SWING_MEMORY = 0.995
LIVELY = 10.0
"""A location is *lively* if its swing is over this many times the network's usual swing. Its swing
then fades by `LIVELY_SWING_MEMORY`, which is faster.
"""
LIVELY_SWING_MEMORY = 0.96
SWING_CEILING = 100.0
"""After warm-up, a change this many times the network's usual swing counts as garbage."""
YOUNG_SWING_CEILING = 1e4
"""Replaces `SWING_CEILING` for a location that has had large changes since its first readings."""
ODD_PACE = 12.5
"""A gap this many times longer or shorter than usual is an outage or a burst."""
NEW_PACE_SECONDS = 60.0
"""A burst is a new pace once it has lasted this long, or as long as the usual gap."""

# Guards.
WARM_UP_LEAST, WARM_UP_MOST = 3, 6
"""The fewest and the most readings that a location's warm-up takes."""
OVERDUE_CYCLES = 4.0
"""A location that goes unread for this many cycles is polled first."""
UPHEAVAL_SHARE = 0.25
"""If this share of the latest readings jump the same way, all older readings are out of date."""
FURTHEST_STANDING = 6.0
"""In the risk term, a reading is clipped to this many spreads from the network's median."""

UNMOVED_RATE = 1e-200
"""The rate until any reading has changed. It is above 0 so that the stalest location ranks first.
"""
