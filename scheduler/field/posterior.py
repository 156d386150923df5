"""A Gaussian process conditioned on observations: Rasmussen and Williams (2006), Algorithm 2.1."""

import numpy as np
from scipy.linalg import blas, lapack

from scheduler.columns import Array
from scheduler.field.kernel import Floats

BATCH = 8
"""BLAS solves right-hand sides in batches, whose size is this number or a divisor of it."""


class Posterior:
    """Conditions a process of mean zero on observations.

    Parameters
    ----------
    covariance
        The covariance matrix of the observations, without their noise.
    noise
        The variance of each observation's noise.

    Attributes
    ----------
    innovations
        Each observation's error, given those before it, in standard deviations.

    Examples
    --------
    >>> posterior = Posterior(np.array([[1.0]]), noise=3.0, observed=np.array([2.0]))
    >>> posterior.predict(cross=np.array([[1.0]]))
    (array([0.5]), array([0.25]))
    """

    def __init__(self, covariance: Floats, noise: Array | float, observed: Array) -> None:
        covariance = covariance.astype(float)
        covariance.reshape(-1)[:: len(observed) + 1] += noise
        # LAPACK is called directly: at these sizes, scipy's checks cost as much as the work.
        self._factor = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True, clean=False)[0]
        self.innovations: Array = blas.dtrsv(self._factor, observed, lower=True)

    def predict(self, cross: Floats) -> tuple[Floats, Floats]:
        """The mean at some points, and how much of their prior variance is explained.

        `cross` is the points' covariance with the observations, with a row for each point. The work
        is done in the dtype of `cross`, and single precision is nearly three times as fast as
        double.
        """
        whitened = self.whiten(cross)
        mean = np.vecdot(whitened, self.innovations.astype(cross.dtype))
        return mean, np.vecdot(whitened, whitened)

    def predict_jointly(self, cross: Floats) -> tuple[Floats, Floats]:
        """The mean at some points, and the matrix to subtract from their prior covariance."""
        whitened = self.whiten(cross)
        return whitened @ self.innovations.astype(cross.dtype), whitened @ whitened.T

    def predict_in_groups(self, cross: Floats) -> tuple[Floats, Floats]:
        """`predict_jointly` for many small groups of points.

        `cross` is (point, group, observation). The results are (point, group) and (point, point,
        group).
        """
        whitened = self.whiten(cross.reshape(-1, cross.shape[2])).reshape(cross.shape)
        mean = np.vecdot(whitened, self.innovations.astype(cross.dtype))
        return mean, np.vecdot(whitened[:, None], whitened)

    def sizes_alone(self, effects: Array) -> tuple[Array, Array]:
        """The least-squares size of each effect if it were the only one, and its standard error.

        An effect is a regressor: each row of `effects` is what that effect, at size 1, adds to the
        observations.
        """
        whitened = self.whiten(effects)
        precision = np.vecdot(whitened, whitened)
        return whitened @ self.innovations / precision, precision**-0.5

    def remove(self, effects: Array, variances: Array) -> Array:
        """Estimates the sizes of known effects, and takes them out of the observations.

        The sizes have independent normal priors with these `variances` (Rasmussen and Williams,
        section 2.7). Returns the sizes.
        """
        whitened = self.whiten(effects)
        precision = whitened @ whitened.T
        precision.reshape(-1)[:: len(variances) + 1] += 1 / variances
        sizes: Array = lapack.dposv(precision, whitened @ self.innovations)[1]
        self.innovations = self.innovations - sizes @ whitened
        return sizes

    @property
    def sd(self) -> Array:
        """The standard deviation of each observation, given those before it."""
        return np.asarray(self._factor.diagonal())

    def whiten(self, cross: Floats) -> Floats:
        """Multiplies each row of `cross` by the inverse of the Cholesky factor."""
        # BLAS rounds the rows of an incomplete batch differently. With the batch filled up, a
        # point's figures do not depend on which other points are asked for.
        count = len(cross)
        padded = np.empty((count + -count % BATCH, cross.shape[1]), cross.dtype)
        padded[:count], padded[count:] = cross, 0
        solve = blas.strsm if cross.dtype == np.float32 else blas.dtrsm
        whitened: Floats = solve(1.0, self._factor, padded.T, lower=True, overwrite_b=True).T
        return whitened[:count]


def given(joint: Array, unknown: int, noise: float) -> Array:
    """The covariance of the first `unknown` points, once all the others have been observed.

    `noise` is the variance of each observation's noise, as a share of that point's variance.
    """
    observed = joint[unknown:, unknown:]
    posterior = Posterior(observed, noise * observed.diagonal(), np.zeros(len(observed)))
    return joint[:unknown, :unknown] - posterior.predict_jointly(joint[:unknown, unknown:])[1]
