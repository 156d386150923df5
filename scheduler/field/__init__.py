"""The field model: a Gaussian process over time and locations.

`learn` turns history into a few parameters. `Field` predicts from those and from the readings near
the time asked about, and `choose` picks the polls that would remove the most error.
"""

from scheduler.field.cadence import cadence
from scheduler.field.learning import learn, training_span
from scheduler.field.model import Field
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
