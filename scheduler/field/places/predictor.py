"""Estimates at places with no sensor, kriged from the predictions for the sensors around them.

Kriging is linear, so this carries the field's own posterior to the place, for any time. A place's
error has three parts: what even perfect sensors would not say of it, the errors of the sensors'
estimates, and, outside the network, a part that grows with the distance.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask, Rows
from scheduler.field.distributions import unread_prediction
from scheduler.field.field import Field
from scheduler.field.kernel import COMMON, in_time
from scheduler.field.places.kriging import Kriging
from scheduler.field.places.layout import Layout
from scheduler.field.places.variation import (
    OWN_ERROR,
    Values,
    Variation,
    relative_to_first,
    sensors_of,
    unit_of,
    values_of,
)
from scheduler.field.prediction import Chance, Outlook, Prediction
from scheduler.silence import Promises

PRIOR_SENSORS = 4.0
"""The roughness at one time is judged from the sensors then. The usual roughness counts as this
many sensors more."""
FEW_SENSORS = 2.0
"""Roughness that is judged from n sensors is multiplied by about `1 + FEW_SENSORS / n`."""
BATCH = 2**19
"""Places are kriged in batches whose arrays hold about this many numbers, to bound the memory."""


class Predictor(Protocol):
    """The calls that `Field`, `Places` and `WithPlaces` have in common. `Field` describes them."""

    def series(self, rows: Rows, times: Array, promises: Promises | None = None) -> Prediction: ...

    def outlook(self, rows: Rows, times: Array, promises: Promises | None = None) -> Outlook: ...


class _Kriged(NamedTuple):
    """Means, and two variances that add up to the error's. All are (time, place)."""

    mean: Values
    own: Array
    """What the sensors' true values would leave unknown."""
    inherited: Array
    """What comes from the errors of the sensors' estimates."""


class Places:
    """Predicts as a `Field` does, but its rows are those of `places`, which holds (lat, lon).

    `positions` are those of the field's locations. A total gets no estimate, since a meter's count
    depends on when that meter was started.
    """

    def __init__(self, field: Field, positions: Array, variation: Variation, places: Array) -> None:
        self.evidence, self.parameters = field.evidence, field.parameters
        self._field, self._variation, self._places = field, variation, places
        self._sensors = sensors_of(field, positions)
        known = len(self._sensors) and field.parameters.kind != "total"
        self._layout = Layout(positions[self._sensors]) if known else None

    @property
    def usual_sd(self) -> float:
        """The standard deviation at a place that is inside the network, but near no sensor."""
        if self._layout is None:
            return math.nan
        variogram, roughness, _, _ = self._variation
        sd = math.sqrt(roughness * variogram.between(np.zeros(3), np.array([1.0, 0.0, 0.0])))
        is_angle = self.parameters.kind == "angle"
        return math.degrees(sd) if is_angle else sd * unit_of(self._field).magnitude

    def series(self, rows: Rows, times: Array, promises: Promises | None = None) -> Prediction:
        """The prediction for these places at each of the ascending `times`."""
        return self._prediction(self._krige(rows, times, promises))

    def outlook(self, rows: Rows, times: Array, promises: Promises | None = None) -> Outlook:
        """See `Field.outlook`.

        The inherited error persists as the nearest sensor's does. Of the place's own error, a share
        lasts, and the rest fades as the differences between sensors do.
        """
        kriged = self._krige(rows, times, promises)

        def correlation(left: Rows, right: Rows) -> Array:
            if self._layout is None or not len(rows):
                return np.zeros((len(left), len(rows)))
            kernel, lasting = self._field.patches.typical_kernel, self._variation.lasting
            variances = (np.delete(kernel.amplitudes[-1], COMMON, axis=0) ** 2).sum(axis=0)
            lags = (times[left] - times[right]) / kernel.time_scales[:, None]
            own = lasting + (1 - lasting) * np.average(in_time(lags), axis=0, weights=variances)
            nearest = self._layout.nearest(self._layout.points_at(self._places[rows]))
            sensors, columns = np.unique(self._sensors[nearest], return_inverse=True)
            inherited = self._field.outlook(sensors, times).correlation(left, right)[:, columns]
            share = kriged.own / (kriged.own + kriged.inherited)
            found = inherited * np.sqrt((1 - share[left]) * (1 - share[right]))
            return np.asarray(found + own[:, None] * np.sqrt(share[left] * share[right]))

        found = self._prediction(kriged)
        return Outlook(found.first(), found.chance, correlation)

    def _prediction(self, kriged: _Kriged) -> Prediction:
        mean, sd = kriged.mean.real, np.sqrt(kriged.own + kriged.inherited)
        if self.parameters.kind == "angle":
            # Directions that disagree have a short mean vector, whose angle is less sure.
            sd = np.degrees(sd / np.maximum(np.abs(kriged.mean), 1e-3))
            mean = np.angle(kriged.mean, deg=True)
        limits = self.parameters.limits.unbroken_by(self.evidence.newest().believed)
        lowest, highest = self.evidence.bounds
        bounds = max(lowest, limits.floor), min(highest, limits.ceiling)
        return unread_prediction(self.parameters.kind, unit_of(self._field), bounds, mean, sd)

    def _krige(self, rows: Rows, times: Array, promises: Promises | None) -> _Kriged:
        if not (layout := self._layout) or not len(rows) * len(times):
            return _Kriged(*np.full((3, len(times), len(rows)), np.nan))
        points = layout.points_at(self._places[rows])
        neighbourhoods, which = layout.around(points)
        used, columns = np.unique(neighbourhoods, return_inverse=True)
        columns, size = columns.reshape(neighbourhoods.shape), neighbourhoods.shape[1]
        values, sd = values_of(self._field, self._sensors[used], times, promises)
        batch, parts = max(BATCH // (size * (size + len(times))), 1), []
        for first in range(0, len(points), batch):
            part = slice(first, first + batch)
            needed, among = np.unique(which[part], return_inverse=True)
            sensors, near = layout.points[neighbourhoods[needed]], columns[needed]
            kriging = Kriging(self._variation.variogram, sensors, points[part], among)
            parts.append(_moments(self._variation, kriging, among, values[:, near], sd[:, near]))
        return _Kriged(*(np.concatenate(each, axis=1) for each in zip(*parts, strict=True)))


def _moments(
    variation: Variation, kriging: Kriging, which: Rows, values: Values, sd: Array
) -> _Kriged:
    """Kriges `values` and their `sd`, which are (time, neighbourhood, sensor).

    `which` is the index of each place's neighbourhood.
    """
    usual, freedom = variation.roughness, values.shape[2] - 1
    offsets = relative_to_first(values)
    # A faulty sensor's interval reaches out to its reading. Its spot is still known about as well
    # as one with no sensor.
    sd = np.minimum(sd, np.median(sd, axis=2, keepdims=True) + 2 * np.sqrt(usual))
    # Unsure estimates are smoother than the truth. So if they show less roughness than usual, it is
    # raised toward the usual, by at most what their errors could hide.
    shown = np.vecdot(offsets, (offsets.swapaxes(0, 1) @ kriging.precision).swapaxes(0, 1)).real
    hidden = np.vecdot(sd**2, kriging.precision.diagonal(0, 1, 2))
    squares = np.clip(freedom * usual, shown, shown + hidden)
    roughness = (squares + PRIOR_SENSORS * usual) / (freedom + PRIOR_SENSORS)
    roughness *= 1 + FEW_SENSORS / max(freedom, 1)

    # The record cannot show that the variogram levels off further out than the network reaches.
    outside = variation.variance * np.log(np.maximum(kriging.distance, 1))
    errors = kriging.weights * sd[:, which]
    return _Kriged(
        mean=values[:, which, 0] + np.vecdot(kriging.weights, offsets[:, which]),
        own=roughness[:, which] * kriging.variance + outside,
        inherited=OWN_ERROR * np.vecdot(errors, errors) + (1 - OWN_ERROR) * errors.sum(axis=2) ** 2,
    )


@dataclass(frozen=True, eq=False)
class WithPlaces:
    """Predicts as `field` does, except that the rows marked `unread` are asked of `places`."""

    field: Field
    places: Places
    unread: Mask

    def series(self, rows: Rows, times: Array, promises: Promises | None = None) -> Prediction:
        """The prediction for these locations at each of the ascending `times`."""
        unread = self.unread[rows]
        sensors = self.field.series(rows[~unread], times, promises)
        return _merged(unread, sensors, self.places.series(rows[unread], times, promises))

    def outlook(self, rows: Rows, times: Array, promises: Promises | None = None) -> Outlook:
        """See `Field.outlook`."""
        unread = self.unread[rows]
        sensors = self.field.outlook(rows[~unread], times, promises)
        places = self.places.outlook(rows[unread], times, promises)
        return Outlook(
            _merged(unread, sensors.first, places.first),
            _merged_chance(unread, sensors.chance, places.chance),
            lambda *it: _columns(unread, sensors.correlation(*it), places.correlation(*it)),
        )


def _merged(unread: Mask, sensors: Prediction, places: Prediction) -> Prediction:
    estimate, sd, low, high, measured = map(partial(_columns, unread), sensors[:-1], places[:-1])
    chance = _merged_chance(unread, sensors.chance, places.chance)
    return Prediction(estimate, sd, low, high, measured, chance)


def _merged_chance(unread: Mask, sensors: Chance, places: Chance) -> Chance:
    def chance(threshold: Array, side: int) -> Array:
        each = np.broadcast_to(threshold, (*threshold.shape[:-1], len(unread)))
        return _columns(unread, sensors(each[..., ~unread], side), places(each[..., unread], side))

    return chance


def _columns(unread: Mask, sensors: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    """One table, with the places' columns where `unread` is set and the sensors' elsewhere."""
    found = np.empty((*sensors.shape[:-1], len(unread)), sensors.dtype)
    found[..., ~unread], found[..., unread] = sensors, places
    return found
