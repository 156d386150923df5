"""The filter and the gradient against plain, slow versions of the same sums."""

import numpy as np
import pytest

from scheduler.field import kalman, kernel, training
from scheduler.field.belief import Belief, Dynamics
from scheduler.field.kalman import Posterior
from scheduler.field.kernel import Kernel
from scheduler.field.readings import Readings
from scheduler.field.scaling import Scaling

SIZE = 5


@pytest.fixture
def case():
    random = np.random.default_rng(0)
    network, locations = random.normal(0, 0.5, 16), random.normal(0, 0.4, (SIZE, 15))
    times = np.sort(random.uniform(0, 4, 30))
    return network, locations, random.integers(0, SIZE, 30), times, random.normal(size=30)


def dense(model, rows, times):
    in_time = kernel.correlations(times[:, None] - times, model.spans)[0]
    total = (model.covariance()[:, rows][:, :, rows] * in_time).sum(axis=0)
    return total + np.diag(model.noise[rows])


def test_the_gradient_is_the_likelihoods_slope(case):
    network, locations, rows, times, scores = case
    first = np.unique(rows, return_index=True)[1]

    def likelihood(network, locations):
        whole = dense(Kernel.of(network, locations, 1.0), rows, times)
        terms = [
            np.array([np.linalg.slogdet(part)[1], y @ np.linalg.solve(part, y), len(y)])
            for part, y in [(whole, scores), (whole[np.ix_(first, first)], scores[first])]
        ]
        volume, misfit, count = terms[0] - training.GIVEN * terms[1]
        return -(volume + (training.TAILS + count) * np.log(training.TAILS + misfit)) / 2

    def slopes(nudged, shape):
        nudges = 1e-5 * np.eye(np.prod(shape)).reshape(-1, *shape)
        return np.reshape([(nudged(each) - nudged(-each)) / 2e-5 for each in nudges], shape)

    shared, own = training.gradient(*case)
    assert shared == pytest.approx(
        slopes(lambda by: likelihood(network + by, locations), network.shape), abs=1e-5
    )
    assert own == pytest.approx(
        slopes(lambda by: likelihood(network, locations + by), locations.shape), abs=1e-5
    )


@pytest.mark.parametrize("frame", [1, 7, 29])
@pytest.mark.parametrize("at", [3.99, 6.0])
def test_frames_of_any_size_give_the_exact_posterior(case, monkeypatch, frame, at):
    monkeypatch.setattr(kalman, "JUMP", np.inf)
    monkeypatch.setattr(kalman, "COMMON_JUMP", np.inf)
    monkeypatch.setattr("scheduler.field.belief.LEVEL_DOUBT", 0.0)
    network, locations, rows, times, scores = case
    times[-1] = 4.5  # after one of the times asked about
    model = Kernel.of(network, locations, 1.0)
    dynamics, belief = Dynamics(model.spans, model.covariance(), model.noise, 1.0), Belief()
    belief.admit(np.ones(SIZE, bool), model.covariance())
    for start in range(0, len(rows), frame):
        part = slice(start, start + frame)
        calm = np.zeros(len(rows[part]), bool)
        posterior = Posterior(
            belief, dynamics, rows[part], times[part], scores[part, None], np.ones(1), calm
        )
        belief = posterior.settled()

    joint = dense(model, np.r_[rows, :SIZE], np.r_[times, [at] * SIZE])
    gain = np.linalg.solve(joint[:-SIZE, :-SIZE], joint[:-SIZE, -SIZE:]).T
    expected = joint[-SIZE:, -SIZE:] - gain @ joint[:-SIZE, -SIZE:]
    mean, covariance = posterior.forecast(at, joint=True)
    assert mean[:, 0] == pytest.approx(gain @ scores)
    assert covariance == pytest.approx(expected)
    assert posterior.forecast(at)[1] == pytest.approx(expected.diagonal())


def test_the_warp_evens_out_noise_that_grows_with_the_level_and_can_be_undone():
    random = np.random.default_rng(0)
    level = np.exp(np.sin(np.arange(2000) / 40) * 1.5)
    values = level * (1 + 0.1 * random.normal(size=2000))
    rows = np.zeros(2000, np.int64)
    scaling = Scaling.fit(Readings.of(rows, np.arange(2000.0), values), 1)

    def unevenness(series):
        changes = np.abs(np.diff(series))
        return changes[level[1:] > 3].mean() / changes[level[1:] < 0.3].mean()

    assert unevenness(scaling.scores(rows, values)) < unevenness(values) / 2.5
    beyond = np.linspace(-10, 20, 2000)
    assert scaling.values(rows, scaling.scores(rows, beyond)) == pytest.approx(beyond)
