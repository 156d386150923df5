"""The field model's constants. None has a unit, so one set serves every quantity and every pace.

`python -m benchmarks.ablation` switches each mechanism off in turn, and shows what it earns.
"""

# The transform.
KNOTS = 11
"""The warp bends at so many quantiles of the levels seen."""
CALMEST = 0.2
"""No level, and no time of day, counts as calmer than this share of the usual."""
LARGEST_CHANGE = 30.0
"""In a location's usual changes. A larger one, as when a sensor is moved, counts as only this."""
UNIT_SLACK = 2.0
"""A location shares the network's unit unless it is this many times livelier or calmer."""
PRIOR_READINGS = 20.0
"""What little data shows is pulled toward a plain default, which counts as so many readings."""

# Seasonality.
PERIODS = 3
"""A cycle is sought once the record is this many periods long."""
MOST_HARMONICS = 40
WEAK, STRONG = 2.0, 6.0
"""In times the power of noise. A cycle needs one strong harmonic, and then keeps the weak too."""
RECENT_MEMORY = 0.8
"""In the recent daily pattern, each day counts this share of the next. The same goes for weeks."""

# Fitting the kernel.
DIMENSIONS = 6
"""Of the embedding, in which locations that move together lie near each other."""
WINDOW = 96
WIDTHS = (24, 12, 24, 8)
"""Locations in a training window, in turn. Wide ones show who moves with whom, narrow ones how."""
MOST_SKIPPED = 4.0
"""Some windows skip readings, to show the slow process and what sparse polling will be like."""
TAILS = 16.0
"""Degrees of freedom of the errors, and of a window's scale. Storms then outweigh no calm days."""
FIRST_WEIGHT = 0.35
"""A location's first reading in a window mostly repeats what other windows show of its level."""
EFFORT = 11.0
"""The optimiser takes this many steps, times the fifth root of the number of readings."""
SHARED_RATE, OWN_RATE = 0.25, 0.1
"""Its largest steps, in the network's hyperparameters and in a location's own."""
OWN_SPREAD = 0.5
"""The prior standard deviation of a location's own hyperparameters."""
ENOUGH = 400
"""A location that training sees less often than this stays nearer the network's figures."""

# Patches and windows. These trade accuracy for speed.
ONE_PATCH = 64
"""A network with more locations than this is cut into patches."""
CORE, HALO = 48, 16
"""A patch answers for so many locations, and uses the readings of so many more around them."""
FEWEST, MOST = 60, 128
"""Bounds on a window's length, which is otherwise three readings a location."""
IN_PATCHES = 1.4
"""A large network has so many windows that they hold only this many readings a location."""
THINNING = 0.8
"""A window skips ever more of each location's older readings, and so reaches further back."""
SEGMENT = 48
"""Past times share a window while they fall among this many readings, or one a location."""
PAST = 0.7
"""A window of the past holds a segment, and this share of a window's length around it."""

# Steps.
LARGE_ERROR = 3.0
"""A step is looked for at an error of so many standard deviations, if it is twice those around."""
STEP = 3.0
"""It must then measure so many standard errors, or more where levels do not last."""
STEP_SHARE = 0.15
"""Its prior variance is this share of the excess."""
AROUND = 5
"""So many readings on either side are the ones around."""
FURTHEST = 2.0
"""Standard deviations from its learned level, beyond which a level that lasts has moved."""
LEAST_MEMORY = 0.35
"""`STEP` is divided by the field's memory, and `FURTHEST` by its square. It is at least this."""

# Calibration.
COMMON_MEMORY, OWN_MEMORY = 0.6, 2.0
"""How soon an error stops counting as volatility, in mean distances of the window's readings."""
LARGEST_ERROR = 12.0
"""In the errors around it. A larger one adds no more to its location's volatility."""
PRIOR_ERRORS = 4.0
"""Volatility, and trust in the model's foresight, start from so many ordinary errors."""
LEANING = True
"""Whether estimates lean toward the last value while that has been doing better."""
REACH = 1.8
"""Half of a 90% interval, in spreads. It is over 1.645, since volatility is only estimated."""
YOUNG = 150.0
"""A model that was fitted to n changes understates its variance by about this over n."""
ROTA = 1.07
"""A fixed rota never reads most pairs of locations together. Its spreads are widened this much."""
HORIZON = 0.03
"""Beyond this share of the record's length, variance grows with age as a random walk's does."""

# Selection.
AGE_POWER, AGE_SLOPE = 0.4, 0.75
"""A gain is multiplied by the location's age to a power, which rises as the field remembers more.
That looks beyond one step: for a random walk, a power of 1 gives Whittle's index."""
LARGEST_COST = 16.0
"""A squared error counts for at most so many upper deciles, and an age for so many typical ones."""
GARBAGE, GARBAGE_COST = 300.0, 1.7
"""A squared error beyond so many upper deciles is taken for garbage, and counts for fewer."""
ALARM = 100.0
"""A crossing that is wholly in doubt costs this many average squared errors."""
WIDEN = 1.5
"""Crossings count as in doubt over this many times the spread, since a poll lasts a while."""
GAIN_POWER = 0.7
"""Wake-ups go as the root of a gain where errors build up, and more steeply where they do not."""
