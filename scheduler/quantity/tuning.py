"""evar-raptor's constants. One set serves every quantity and every pace."""

# Learning. With each reading, a figure is multiplied by its MEMORY, or moves by its STEP.
MEMORY = 0.9
PRIOR_CYCLES = 2.0
"""In a location's rate, the network's usual rate weighs as much as this many of its readings."""
GAIN_CLIP = 25.0
"""One reading counts for at most this many times its predicted gain."""
RATE_CAP = 16.0
"""No rate exceeds this many times the median, which allows √16 = 4 times the usual polls."""
LIVELY_RATE_CAP = 9.0
"""The cap for a location so lively that it might be sending garbage."""
GAP_STEP = 0.2
LONGEST_GAP_FADE = 0.05
"""The longest recent gap fades by this share of the time that passes, not with each reading."""
LONGEST_GAP_GROWTH = 4.0
"""One outage multiplies the longest recent gap by at most this."""

LEVEL_MEMORY = 0.92
DRIFT_STEP = 0.08
DRIFT_WEIGHT = 4.0
"""How much more foreseen change counts than random change, which builds up only slowly."""
SHIFT_CYCLES = 0.35
"""The network's shift averages this share of a cycle's readings."""

# Surprises.
WILD = 5.0
"""A change this many times the location's swing is doubted until the next reading."""
SWING_MEMORY = 0.995
LIVELY = 10.0
"""A location whose swing is this many times the network's is lively. That swing fades faster."""
LIVELY_SWING_MEMORY = 0.96
SWING_CEILING = 100.0
"""After warm-up, a change this many times the network's usual swing counts as garbage."""
YOUNG_SWING_CEILING = 1e4
"""The same limit, for a location that has been lively since its first readings."""
ODD_PACE = 12.5
"""A gap this many times longer or shorter than usual is an outage or a burst."""
NEW_PACE_SECONDS = 60.0
"""A burst is a new pace once it has lasted this long, or as long as the usual gap."""
BURST_GAP = 0.01
"""A usual gap under this many seconds came from a burst, so the first longer gap replaces it."""

# Guards.
WARM_UP_LEAST, WARM_UP_MOST = 3, 6
"""How many readings a location's warm-up takes."""
OVERDUE_CYCLES = 4.0
"""A location that goes unread for this many cycles is polled first."""
UPHEAVAL_SHARE = 0.25
"""If this share of the latest readings jump the same way, all older readings are out of date."""
FURTHEST_STANDING = 6.0
"""In the risk term, no reading counts as more than this many s from the network's centre."""

UNMOVED_RATE = 1e-200
"""Stands in for the rate until anything has changed, so that the stalest still ranks first."""
