"""Estimates at places with no sensor: virtual sensors, and the cells of a map.

Its parts, from the smallest to the whole:

    layout.py     the sensors as points on a plane, and the neighbourhood of each place
    kriging.py    the variogram, and the weights that it gives to a place's sensors
    variation.py  learns the variogram and its usual factor from the record
    predictor.py  a place's estimate and error, from those of its sensors
"""

from scheduler.field.places.predictor import Places, Predictor, WithPlaces
from scheduler.field.places.variation import Variation, learn_variation

__all__ = ["Places", "Predictor", "Variation", "WithPlaces", "learn_variation"]
