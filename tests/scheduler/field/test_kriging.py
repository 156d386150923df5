"""Kriging against the textbook, and the variogram's fit against a field of known shape."""

import numpy as np
import pytest

from scheduler.field.places.kriging import Kriging, Variogram, fit_variogram

VARIOGRAM = Variogram(
    length_scale=0.5, stretch=1.3, shear=0.1, power=1.5, nugget=0.1, noise_level=0.02, rim=0.05
)
POINTS = np.random.default_rng(0).random((45, 3)) * [2, 2, 4]
POINTS[:5] = POINTS[5:10]  # only sensors in one spot tell the noise from the nugget
# Any large constant turns a variogram into a covariance whose mean is as good as unknown.
COVARIANCE = 1e5 - VARIOGRAM.between(POINTS[:, None], POINTS) + VARIOGRAM.noise_level * np.eye(45)


def test_kriging_is_a_gaussian_process_with_an_unknown_mean():
    found = Kriging(VARIOGRAM, POINTS[None, :40], POINTS[40:], np.zeros(5, np.intp))
    weights = np.linalg.solve(COVARIANCE[:40, :40], COVARIANCE[:40, 40:])
    variance = np.diag(COVARIANCE[40:, 40:] - COVARIANCE[40:, :40] @ weights)
    np.testing.assert_allclose(found.weights, weights.T, atol=1e-5)
    np.testing.assert_allclose(found.variance, variance, rtol=1e-4)


def test_the_fit_finds_the_variogram_that_made_the_values():
    sensors, products = np.tile(POINTS, (30, 1, 1)), np.tile(7 * COVARIANCE, (30, 1, 1))
    assert [*fit_variogram(sensors, products)] == pytest.approx([*VARIOGRAM], rel=0.1)
