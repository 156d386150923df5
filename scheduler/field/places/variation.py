"""Learns from a record how a quantity varies from place to place.

It is learned apart from the field's parameters, and only when a place is first asked about, so a
network with no virtual sensor and no map pays nothing for it.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Rows
from scheduler.field.field import Field
from scheduler.field.geometry import is_placed
from scheduler.field.places.kriging import PRIORS, Variogram, fit_variogram
from scheduler.field.places.layout import Layout
from scheduler.field.transform import IDENTITY, Warp
from scheduler.silence import Promises

MOST_TIMES, MOST_ESTIMATES = 64, 2**16
"""The variogram is fitted to the estimates at 64 times. A large network gets fewer times, so that
there are at most about 65,000 estimates."""
OWN_ERROR = 0.5
"""The share of the variance of a sensor's estimate that its neighbours' estimates do not share."""
PRIOR_SHARE = 0.1
"""Roughness is pulled toward the variance of all values, which weighs as this share of a sensor.
Two sensors that happen to agree thus do not make the whole map certain."""

Values = NDArray[Any]
"""Estimates in the form that is kriged. A level is scaled by `unit_of`, and an angle is a point on
the unit circle."""


class Variation(NamedTuple):
    """How a quantity varies from place to place.

    Attributes
    ----------
    roughness
        What the variogram is usually multiplied by, to bring it to the scale of the values.
    lasting
        The share of the roughness that is the same at all times, such as that of a frost hollow.
    variance
        The variance of all the values, over places and times.
    """

    variogram: Variogram
    roughness: float
    lasting: float
    variance: float


def learn_variation(field: Field, positions: Array) -> Variation:
    """Fits the variation to the field's estimates at times from across its record."""
    rows, record = sensors_of(field, positions), field.evidence.record
    if not len(rows):
        return Variation(Variogram.from_scores(np.zeros(len(PRIORS))), 1.0, 1.0, 1.0)
    layout = Layout(positions[rows])
    count = np.clip(MOST_ESTIMATES // len(rows), 4, MOST_TIMES)
    chosen = np.random.default_rng(0).integers(len(record), size=count).tolist()
    times = np.unique([record[at : at + 1].time for at in chosen])
    used, columns = np.unique(layout.samples, return_inverse=True)
    columns, sensors = columns.reshape(layout.samples.shape), layout.points[layout.samples]
    values, sd = values_of(field, rows[used], times)
    variance = float(values.var()) or float(np.mean(sd**2)) or 1.0

    maps, size = relative_to_first(values[:, columns]), layout.samples.shape[1]
    products = _products(maps)
    # Estimates are smoother than the readings that they stand for, so their errors are added back.
    errors = OWN_ERROR * np.median(sd[:, columns] ** 2, axis=(0, 2))
    products += errors[:, None, None] * np.eye(size)
    variogram = fit_variogram(sensors, products)
    precision = variogram.precision(sensors) / len(sensors)
    squares = float((precision * products).sum()) + PRIOR_SHARE * variance
    lasting = float((precision * _products(maps.mean(axis=0, keepdims=True))).sum()) / squares
    return Variation(variogram, squares / (size - 1 + PRIOR_SHARE), lasting, variance)


def sensors_of(field: Field, positions: Array) -> Rows:
    """The rows of the locations that have both a position and a reading."""
    read = np.diff(field.evidence.newest().tracks.edges) > 0
    return np.flatnonzero(is_placed(positions) & read)


def unit_of(field: Field) -> Warp:
    """Divides readings by their typical size, so that their squares cannot overflow."""
    return replace(IDENTITY, magnitude=field.parameters.warp.magnitude)


def values_of(
    field: Field, rows: Rows, times: Array, promises: Promises | None = None
) -> tuple[Values, Array]:
    """The sensors' estimates and standard deviations, as (time, row), in the form that is kriged.

    A sensor's shift is taken out, since it says nothing of the places around it.
    """
    found, shifts = field.series(rows, times, promises), field.patches.baseline.shifts
    estimate = found.estimate - shifts.at(rows, times[:, None]) if shifts else found.estimate
    if field.parameters.kind == "angle":
        return np.exp(1j * np.radians(estimate)), np.radians(found.sd)
    return unit_of(field)(estimate), unit_of(field)(found.sd)


def relative_to_first(values: Values) -> Values:
    """Each value less the first of its neighbourhood, so that equal values give exact zeros."""
    return values - values[..., :1]


def _products(maps: Values) -> Array:
    """The mean products of each two sensors' values. `maps` is (time, neighbourhood, sensor)."""
    return np.asarray(np.einsum("tni,tnj->nij", maps, maps.conj()).real / len(maps))
