"""The field model's constants. None has a unit, so one set serves every quantity and every pace.

The benchmark `ablation` switches each mechanism off in turn, and shows what it earns.
"""

# The transform.
WARP_KNOTS = 11
"""The warp bends at this many quantiles of the readings."""
LEAST_NOISE_SHARE = 0.2
"""At every level and time of day, noise is taken to be at least this share of its usual size."""
LARGEST_CHANGE = 30.0
"""Learning caps a change at this many times the usual change, so that the one jump from moving a
sensor does not inflate its scale."""
SCALE_SLACK = 2.0
"""A location has the network's scale unless its changes are this many times larger or smaller."""
PRIOR_READINGS = 20.0
"""An estimate from few readings is pulled toward a default, which weighs as this many readings."""

# Seasonality.
LEAST_PERIODS = 3
"""A seasonal pattern is looked for once the record is this many of its periods long. A year's
first harmonic is looked for after one year."""
MOST_HARMONICS = 40
"""A seasonal pattern keeps at most this many of its harmonics, strongest first."""
WEAK_POWER, STRONG_POWER = 2.0, 6.0
"""A seasonal pattern is fitted if some harmonic has `STRONG_POWER` times the power that noise would
give it. The pattern then keeps the harmonics that have over `WEAK_POWER` times that power."""
RECENT_MEMORY = 0.8
"""In the recent pattern, each day or week weighs this share of the one after it."""
LASTING_GROWTH = 0.5
"""If the daily pattern was larger or smaller than usual over the last day, this share of the
difference is expected to last."""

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
"""Training takes errors to have Student's t distribution with this many degrees of freedom, so that
a few storms do not outweigh all the calm days. It is also the weight, in readings, of the prior
that pulls each training window's scale toward 1."""
FIRST_WEIGHT = 0.35
"""The weight of a location's first reading in a training window. That reading shows only the
location's level, which the other windows show too."""
EFFORT = 11.0
"""For n readings, the optimiser runs `EFFORT * n ** 0.2` iterations."""
SHARED_RATE, OWN_RATE = 0.25, 0.1
"""The learning rates of the network's hyperparameters, and of each location's own."""
OWN_PRIOR_SD = 0.5
"""The prior standard deviation of a location's own hyperparameters."""
ENOUGH_VISITS = 400
"""If all the training windows together hold fewer readings per location than this, `OWN_RATE` is
lowered."""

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
"""Going back through a location's readings, a window skips about this many more after each one that
it takes, and so reaches further back. At 0.8 it takes the last, 2nd, 3rd, 6th and 9th last."""
SAME_TIME = 0.01
"""Times that differ by less than this share of the usual interval between readings count as one."""
SEGMENT_LENGTH = 48
"""The past is cut into segments of this many readings, or one for each location if that is more.
All times in a segment share a window."""
PAST_MARGIN = 0.7
"""A segment's window holds the segment's readings and some from either side. Those extra readings
number this share of the length of a window of the present."""

# Level steps.
LARGE_ERROR = 3.0
"""A level step is looked for where an error is over this many standard deviations, and is also over
twice the size of the errors nearby."""
NEARBY_ERRORS = 5
"""The errors nearby are those of this many readings on either side."""
LEVEL_STEP_SIGNIFICANCE = 3.0
"""A level step is accepted if its fitted size is over this many standard errors."""
LEVEL_STEP_SHARE = 0.15
"""A level step's prior variance is this share of (its fitted size² - the least accepted size²)."""
FURTHEST_LEVEL = 2.0
"""If a location's first reading in a window is over this many standard deviations from its
baseline, the location is taken to have made a level step before the window."""
LEAST_AUTOCORRELATION = 0.35
"""A surprise is less likely to last where the autocorrelation between successive readings is low.
So `LEVEL_STEP_SIGNIFICANCE` is divided by that autocorrelation, and `FURTHEST_LEVEL` by its square.
An autocorrelation below this value is raised to it first."""

# Calibration.
COMMON_MEMORY, OWN_MEMORY = 0.6, 2.0
"""The time constants with which an error fades from the whole window's volatility and from its own
location's. The unit is the mean distance of the window's readings from the time asked about."""
LARGEST_ERROR = 12.0
"""In a location's volatility, an error counts as at most this many times those nearby."""
PRIOR_ERRORS = 4.0
"""Volatility is pulled toward 1, as if this many errors of ordinary size had been seen too."""
MOST_LEANING = 1.0
"""While last values have been doing better, estimates move up to this share of the way to them."""
DAMPING = 1.0
"""A forecast's trend is divided by the recent rise in volatility, raised to this power."""
VOLATILITY_HALF_LIFE = 1.0
"""In a forecast, volatility is half way back to the usual after this many intervals."""
MOST_FADING = 3.0
"""Volatility fades by at most this factor. Any more is taken to show a lasting change."""
FORECAST_WIDENING = 0.3
"""A long forecast's spread is widened by this share, times the squared autocorrelation."""
INTERVAL_HALF_WIDTH = 1.8
"""Half the width of a 90% interval, in spreads. It is more than a normal distribution's 1.645,
because the volatility is only an estimate."""
SHORT_RECORD = 150.0
"""A model that was fitted to n changes between readings is overconfident, so its variance is
multiplied by about `1 + SHORT_RECORD / n`."""
ROUND_ROBIN_INFLATION = 1.07
"""Spreads are multiplied by this if the record was polled by round robin. Most pairs of locations
are then never read together, so the model cannot check how they are correlated."""
HORIZON = 0.03
"""Once the nearest reading is further away than this share of the record's time span, variance
grows as a random walk's does."""

# Crossings.
CORRELATION_POWER = 0.6
"""The correlations between a forecast's errors are raised to this power. Real errors go together
more than a Gaussian process's do, since one storm makes them all large."""

# Selection.
AGE_POWER, AGE_SLOPE = 0.4, 0.75
"""The cost that a poll removes is multiplied by the time since the location's last reading, raised
to the power `AGE_POWER + AGE_SLOPE * autocorrelation ** 3`. This makes up for a greedy choice
looking only one step ahead: for a random walk, a power of 1 gives Whittle's index."""
LARGEST_COST = 16.0
"""So that no location can draw every poll, its squared error is capped at this many times the
locations' upper decile, and the time since its last reading at this many times their median."""
GARBAGE_ERROR, GARBAGE_COST = 300.0, 1.7
"""A squared error above `GARBAGE_ERROR` times the upper decile is taken to come from a broken
sensor, and counts as only `GARBAGE_COST` times that decile."""
CROSSING_COST = 100.0
"""An even chance of being beyond a threshold costs as much as this many average squared errors."""
CROSSING_WIDTH = 1.5
"""The chance of being beyond a threshold is worked out with this many times the spread, since the
error will keep growing until the location's next poll."""
LOOKS_AHEAD = (0.5, 1.0)
"""With warnings, polls also go by the forecasts for these shares of `warn_within_seconds`."""
GAIN_POWER = 0.7
"""A sleeping node's share of the wake-ups is its gain to this power. The best power is a half for
a random walk, and higher where errors stop growing."""
