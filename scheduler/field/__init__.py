"""The field model: a Gaussian process over time and locations.

`learn` turns the record into a few parameters. `Field` predicts from those and from the readings
near the time asked about. `choose` picks the polls that would remove the most error.

The Gaussian process models residuals. A reading becomes a residual in three stages:

    warped reading  the reading after `transform.Warp`, which evens out the noise
    deviation       (warped reading - the location's baseline) / the location's scale
    residual        (deviation - the location's level steps so far) / the seasonal scale

A level step is a sudden, lasting shift in one location's level. The seasonal scale lets errors be
larger where the seasonal pattern is high, as traffic counts' are by day.

A large network is cut into patches of neighbouring locations. A patch's locations are its members,
and are indexed from 0 within it. A window is the small set of a patch's readings on which the
Gaussian process is conditioned to answer one question. The interval, as a unit of time, is the
usual time between two readings of one location.
"""

from scheduler.field.cadence import cadence
from scheduler.field.field import Field
from scheduler.field.learning import learn, training_span
from scheduler.field.parameters import VERSION, Parameters
from scheduler.field.prediction import Prediction
from scheduler.field.selection import Objective, choose

__all__ = [
    "VERSION",
    "Field",
    "Objective",
    "Parameters",
    "Prediction",
    "cadence",
    "choose",
    "learn",
    "training_span",
]
