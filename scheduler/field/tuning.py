"""The field model's constants. None has a unit, so one set serves every quantity and every pace.

The benchmark `ablation` switches each mechanism off in turn, and shows what it earns.
"""

# The transform.
WARP_KNOTS = 11
"""The warp bends at this many quantiles of the readings."""
LEAST_NOISE_SHARE = 0.2
"""Noise is taken to be at least this share of the usual, at every level and time of day."""
LARGEST_CHANGE = 30.0
"""Learning caps a change at this many usual ones, so that moving a sensor sets no scale."""
SCALE_SLACK = 2.0
"""A location has the network's scale unless its changes are this many times larger or smaller."""
PRIOR_READINGS = 20.0
"""An estimate from few readings is pulled toward a default, which weighs as this many readings."""

# Seasonality.
LEAST_PERIODS = 3
"""A cycle is looked for once the record is this many of its periods long."""
MOST_HARMONICS = 40
"""A cycle keeps at most this many of its harmonics, strongest first."""
WEAK_POWER, STRONG_POWER = 2.0, 6.0
"""Multiples of the power of noise. A cycle needs one strong harmonic, and keeps the weak too."""
RECENT_MEMORY = 0.8
"""In the recent pattern, each day or week weighs this share of the one after it."""
LASTING_GROWTH = 0.5
"""If the daily cycle was larger or smaller over the last day, this share of that is kept."""

# Fitting the kernel.
EMBEDDING_DIMENSIONS = 6
"""The embedding is a learned space in which locations that move together are near each other."""
TRAINING_READINGS = 96
"""The number of readings in a training window."""
TRAINING_LOCATIONS = (24, 12, 24, 8)
"""The number of locations in successive training windows. Windows with many locations show which
move together. Windows with few reach further back, and show how they move in time."""
MOST_SKIPPED = 10.0
"""A training window skips up to this many readings between two that it keeps, on average. That
shows the long lags on which forecasts and sparse polling depend."""
DEGREES_OF_FREEDOM = 16.0
"""Training takes errors, and each window's scale, to have Student's t distribution with this many.
A few storms then do not outweigh all the calm days."""
FIRST_WEIGHT = 0.35
"""The weight of a location's first reading in a training window. That reading shows only the
location's level, which the other windows show too."""
EFFORT = 11.0
"""The optimiser's iterations number this many times the fifth root of the number of readings."""
SHARED_RATE, OWN_RATE = 0.25, 0.1
"""The learning rates of the network's hyperparameters, and of each location's own."""
OWN_PRIOR_SD = 0.5
"""The prior standard deviation of a location's own hyperparameters."""
ENOUGH_VISITS = 400
"""If training visits a location less often than this, its own learning rate is lowered."""

# Patches and windows. These trade accuracy for speed.
LARGEST_SINGLE_PATCH = 64
"""A network with more locations than this is cut into patches."""
CORE_SIZE, HALO_SIZE = 48, 16
"""A patch estimates the locations in its core, and also uses the readings of those in its halo."""
SHORTEST_WINDOW, LONGEST_WINDOW = 60, 128
"""In a network of one patch, a window has three readings for each location, within these bounds."""
READINGS_PER_MEMBER = 1.4
"""In a network of several patches, a window has only this many for each location."""
THINNING = 0.8
"""A window skips ever more of each location's older readings, and so reaches further back."""
SAME_TIME = 0.01
"""Times that differ by less than this share of the usual interval between readings count as one."""
SEGMENT_LENGTH = 48
"""The past is cut into segments of this many readings, or one for each location if that is more.
All times in a segment share a window."""
PAST_MARGIN = 0.7
"""That window holds the segment, and this share of an ordinary window's length around it."""

# Steps in a location's level.
LARGE_ERROR = 3.0
"""A step is looked for where an error is this many standard deviations, and twice those nearby."""
NEARBY_ERRORS = 5
"""The errors nearby are those of this many readings on either side."""
STEP_SIGNIFICANCE = 3.0
"""A step is accepted if its fitted size is this many standard errors."""
STEP_SHARE = 0.15
"""Its prior variance is this share of the amount by which its squared size passes that test."""
FURTHEST_LEVEL = 2.0
"""A window that starts this many standard deviations from a location's mean follows a step."""
LEAST_MEMORY = 0.35
"""In a field that forgets quickly, a surprise is less likely to last. So `STEP_SIGNIFICANCE` is
divided by the field's memory and `FURTHEST_LEVEL` by its square, with the memory at least this."""

# Calibration.
COMMON_MEMORY, OWN_MEMORY = 0.6, 2.0
"""How fast an error fades from the window's volatility, and from its location's. Each is a time
constant, as a multiple of the mean distance of the window's readings."""
LARGEST_ERROR = 12.0
"""In a location's volatility, an error counts as at most this many times those nearby."""
PRIOR_ERRORS = 4.0
"""Volatility is pulled toward 1, as if this many errors of ordinary size had been seen too."""
DAMPING = 1.0
"""A forecast's trend is divided by the recent rise in volatility, raised to this power."""
INTERVAL_HALF_WIDTH = 1.8
"""Of a 90% interval, in spreads. It is over the normal 1.645, since volatility is estimated."""
SHORT_RECORD = 150.0
"""A model that was fitted to n changes understates its variance by a share of about this over n."""
ROTA_INFLATION = 1.07
"""A fixed rota never reads most pairs of locations together. Its spreads are widened this much."""
HORIZON = 0.03
"""At ages beyond this share of the record's length, variance grows as a random walk's does."""

# Selection.
AGE_POWER, AGE_SLOPE = 0.4, 0.75
"""A poll's gain is multiplied by the location's age to a power, which rises from `AGE_POWER` by up
to `AGE_SLOPE` as the field remembers more. That looks beyond one step: for a random walk, a power
of 1 gives Whittle's index."""
LARGEST_COST = 16.0
"""A squared error is capped at this many times the upper decile, and an age at this many times the
median, so that no location can draw every poll."""
GARBAGE_ERROR, GARBAGE_COST = 300.0, 1.7
"""A squared error above `GARBAGE_ERROR` times the upper decile is taken to come from a broken
sensor, and counts as only `GARBAGE_COST` times it."""
CROSSING_COST = 100.0
"""An even chance of being beyond a threshold costs as much as this many average squared errors."""
CROSSING_WIDTH = 1.5
"""That chance is worked out with this many times the spread, since a poll must serve a while."""
GAIN_POWER = 0.7
"""A sleeping node's share of the wake-ups is its gain to this power. The best power is a half for
a random walk, and higher where errors stop growing."""
