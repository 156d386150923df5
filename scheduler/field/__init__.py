"""The field model: a Gaussian process over time and locations.

`learn` turns the record into a few parameters. `Field` predicts from those and from the readings
near the time asked about. `choose` picks the polls that would remove the most error.

A reading becomes a residual, which the Gaussian process models, in three moves:

    warped reading  the reading through `transform.Warp`, which evens out the noise
    deviation       that, less the location's `baseline`, over the location's scale
    residual        that, less any `steps` in the location's level, over the cycles' scale

A large network is cut into `patches`. A member is a location's index within one patch, and a
window is the few readings of a patch on which one answer rests.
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
