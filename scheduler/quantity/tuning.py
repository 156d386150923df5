"""evar-raptor's constants. One set serves every quantity and every pace."""

# Learning. A memory is the share that survives each of the location's readings.
MEMORY = 0.9
PRIOR_CYCLES = 2.0
"""How many cycles of evidence the network's own rate is worth."""
GAIN_CLIP = 25.0
"""One reading counts for at most this many times its predicted gain."""
RATE_CAP = 16.0
"""No rate exceeds this many times the median. A location's polls grow as its rate's root."""
LIVELY_RATE_CAP = 9.0
"""The cap for a location so lively that it might be sending garbage."""
GAP_STEP = 0.2
LONGEST_GAP_FADE = 0.05
"""The longest recent gap shrinks by this share of the time that passes, so no burst shrinks it."""
LONGEST_GAP_GROWTH = 4.0
"""One outage multiplies it by at most this."""

LEVEL_MEMORY = 0.92
DRIFT_STEP = 0.08
DRIFT_WEIGHT = 4.0
"""A foreseen change is an error already, while an unforeseen one only builds up."""
SHIFT_CYCLES = 0.35
"""The network's shift averages this share of a cycle's readings."""

# Surprises.
WILD = 5.0
"""A change this many times the largest of late is doubted until the next reading."""
SWING_MEMORY = 0.995
LIVELY = 10.0
"""A swing this many times the network's is soon forgotten, unless it keeps recurring."""
LIVELY_SWING_MEMORY = 0.96
SWING_CEILING = 100.0
"""A settled location that turns this many times livelier than the network is sending garbage."""
YOUNG_SWING_CEILING = 1e4
"""The same for a location that was so from its first readings."""
ODD_PACE = 12.5
"""A gap this many times longer or shorter than usual is an outage or a burst."""
NEW_PACE_SECONDS = 60.0
"""A burst is a new pace once it has lasted this long, or as long as the usual gap."""
BURST_GAP = 0.01
"""Seconds. A pace that is faster than this was a burst, as soon as a longer gap follows."""

# Guards.
WARM_UP_LEAST, WARM_UP_MOST = 3, 6
OVERDUE_CYCLES = 4.0
UPHEAVAL_SHARE = 0.25
"""When this share of the latest readings are wild the same way, every older one is out of date."""
FURTHEST_STANDING = 6.0
"""In the risk term, no reading counts as more than this many s from the network's centre."""

UNMOVED_RATE = 1e-200
"""Stands in for the rate until anything has changed, so that the stalest still ranks first."""
