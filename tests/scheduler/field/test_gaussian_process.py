"""The mathematics in the middle of the model, against independent calculations."""

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from scheduler.field import fit, likelihood, tuning
from scheduler.field.crossing import Runs
from scheduler.field.kernel import JITTER, covariance, covariance_at, in_space
from scheduler.field.posterior import Posterior, given
from tests.scheduler.field.feeding import START, in_turn, load, wander

TIME_SCALES, VARIANCES = np.array([0.7, 2.0, 9.0]), np.array([0.5, 1.5, 0.8])
ROUGH, SMOOTH, SLOW = (
    variance * Matern(scale, nu=nu)
    for variance, scale, nu in zip(
        VARIANCES, TIME_SCALES * [1, 3**0.5, 1], (0.5, 1.5, 0.5), strict=True
    )
)


def ours(left, right):
    """The covariance of one location with itself."""
    between = np.broadcast_to(VARIANCES[:, None, None], (3, len(left), len(right)))
    return covariance(between, *(times / TIME_SCALES[:, None] for times in (left, right)))


def test_the_kernel_and_the_posterior_are_scikit_learns():
    random = np.random.default_rng(0)
    times, asked = np.sort(random.uniform(0, 20, 30)), np.linspace(-3, 25, 15)
    values, noise = random.normal(size=30), random.uniform(0.01, 0.3, 30)
    reference = GaussianProcessRegressor(ROUGH + SMOOTH + SLOW, alpha=noise, optimizer=None)
    mean, joint = reference.fit(times[:, None], values).predict(asked[:, None], return_cov=True)

    posterior = Posterior(ours(times, times), noise, values)
    found, explained = posterior.predict_jointly(ours(asked, times))
    assert found == pytest.approx(mean, abs=1e-9)
    assert ours(asked, asked) - explained == pytest.approx(joint, abs=1e-9)
    assert VARIANCES.sum() - posterior.predict(ours(asked, times))[1] == pytest.approx(
        joint.diagonal()
    )
    density = stats.norm.logpdf(posterior.innovations).sum() - np.log(posterior.sd).sum()
    assert density == pytest.approx(reference.log_marginal_likelihood_value_)


def test_removing_effects_is_conditioning_with_their_covariance_added():
    random = np.random.default_rng(1)
    times, asked, values = np.arange(12.0), np.array([4.5, 13.0]), random.normal(size=12)
    effects, variances = 1.0 * (times >= [[3], [8]]), np.array([4.0, 0.5])
    weights = np.linalg.solve(
        ours(times, times) + 0.1 * np.eye(12) + effects.T * variances @ effects, values
    )

    posterior = Posterior(ours(times, times), 0.1, values)
    assert posterior.remove(effects, variances) == pytest.approx(variances * (effects @ weights))
    assert posterior.predict(ours(asked, times))[0] == pytest.approx(ours(asked, times) @ weights)


def test_what_is_left_given_other_points_is_the_schur_complement():
    joint = ours(np.arange(7.0), np.arange(7.0))
    expected = np.linalg.inv(np.linalg.inv(joint)[:3, :3])
    assert given(joint, 3, noise=0.0) == pytest.approx(expected)


def test_the_short_cut_for_one_time_gives_the_same_covariance():
    random = np.random.default_rng(2)
    between, right = random.normal(size=(3, 4, 9)), random.normal(size=(3, 9))
    left = random.normal(size=(3, 2, 1)) + [[[0]], [[1]], [[0]]] * random.normal(size=4)
    expected = [covariance(between, left[:, time], right) for time in range(2)]
    assert covariance_at(between, left, right) == pytest.approx(np.array(expected))


def test_a_networks_estimates_are_a_direct_solve_of_its_window(monkeypatch):
    monkeypatch.setattr(tuning, "DAMPING", 0)
    monkeypatch.setattr(tuning, "MOST_LEANING", 0)
    monkeypatch.setattr(tuning, "LEVEL_STEP_SIGNIFICANCE", np.inf)
    seen = in_turn(wander(200, 1, 3) + 0.5 * wander(200, 6, 2, 1), 2)
    field = load(seen).snapshot(START).model.field
    (stack,), parameters, at = field.present(), field.parameters, START + 60 * 201
    kernel, window = parameters.kernel, stack._windows
    rows, times = np.r_[window.member[0], range(6)], np.r_[window.time[0], [at] * 6]

    total = np.zeros((len(rows), len(rows)))
    for process, scale in enumerate(kernel.time_scales):
        common, near, local = kernel.amplitudes[rows, :, process].T.astype(float)
        points = kernel.embedding[rows] / kernel.length_scales[process]
        alike = np.exp(-((points - points[:, None]) ** 2).sum(axis=2))
        between = np.outer(common, common) + np.outer(near, near) * alike
        between += np.outer(local, local) * (rows == rows[:, None])
        own = (times - START - (process == 1) * kernel.delays[rows]) / scale
        lags = np.abs(own - own[:, None])
        total += between * np.exp(-lags) * (1 + lags * (process == 1))
    centre, unit = parameters.centre[rows], parameters.own_scale[rows]
    scores = (parameters.warp(window.value[0]) - centre[:-6]) / unit[:-6]
    noisy = total[:-6, :-6] + np.diag(kernel.noise_level[rows[:-6]])
    expected = total[-6:, :-6] @ np.linalg.solve(noisy, scores)

    mean = stack.predict(np.arange(6)[None], np.array([[at]]))[0].ravel()
    assert (mean - centre[-6:]) / unit[-6:] == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def delayed(monkeypatch):
    """A field whose trend reaches each location a little later, and its present window."""
    monkeypatch.setattr(tuning, "DAMPING", 0)
    monkeypatch.setattr(tuning, "MOST_LEANING", 0)
    river = wander(330, 1, 3)[:, 0].cumsum()
    truth = np.column_stack([river[30 - 3 * row : 330 - 3 * row] for row in range(6)])
    field = load(in_turn(truth + wander(300, 6, 2, 1), 2)).snapshot(START).model.field
    assert field.patches.longest_lead > 0
    return field, *field.present()


def test_a_forecast_from_the_state_is_a_direct_solve_for_each_time(delayed):
    _, stack = delayed
    times = START + 60 * np.array([299.0, 299.5, 300, 303, 310, 330, 400, 700])
    mean, _, variance = stack.predict(np.arange(6)[None], times[None])
    for index, time in enumerate(times):
        expected, _, joint = stack.predict_jointly(np.array([[time]]))
        assert mean[0, index] == pytest.approx(expected[0], abs=1e-2)
        assert variance[0, index] == pytest.approx(joint[0].diagonal(), rel=1e-2)


def test_the_short_cut_for_the_errors_correlation_gives_nearly_the_exact_chance(delayed):
    (field, stack), steps = delayed, 37
    times, runs = START + 60 * (299.5 + np.arange(steps)), Runs(steps)
    outlook, exact = field.outlook(np.arange(6), times), []
    for row in range(6):
        joint = stack.predict_jointly(times[None], np.full((1, steps), row))[2][0]
        exact.append((joint / np.sqrt(np.outer(joint.diagonal(), joint.diagonal())))[runs.pairs])
    chances = outlook.chance(field.series(np.arange(6), times).high.mean(axis=0), 1)
    found, expected = (
        runs.chance_by_run(chances, it)[-1]
        for it in (outlook.correlation(*runs.pairs), np.transpose(exact))
    )
    assert found == pytest.approx(expected, abs=0.01)
    assert (expected > chances.max(axis=0) + 0.1).all()


def log_likelihood(shared, own, times, scores, present):
    """Of one window, written out plainly."""
    time_scales, inverse_lengths, amplitudes, noise = likelihood.unpack(shared, own)
    between = in_space(amplitudes, own[:, likelihood.EMBEDDING] * inverse_lengths[:, None])[0]
    depths, places = present.nonzero()
    each = (
        np.array([times, times - own[:, likelihood.DELAY], times])[:, present]
        / time_scales[:, None]
    )
    total = covariance(between[:, places][:, :, places], each, each)
    factor = np.linalg.cholesky(total + np.diag(noise[places] + JITTER * total.diagonal()))
    innovations = np.linalg.solve(factor, scores[present])
    weights, tails = np.where(depths == 0, tuning.FIRST_WEIGHT, 1), tuning.DEGREES_OF_FREEDOM

    def loss(log_scale):
        densities = stats.t.logpdf(innovations, tails, scale=np.exp(log_scale / 2))
        prior = -tails / 2 * (log_scale + np.exp(-log_scale))
        return -(weights @ (densities - np.log(factor.diagonal())) + prior)

    return -optimize.minimize_scalar(loss, tol=1e-12).fun


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_that_ships_is_that_of_the_likelihood(seed):
    random = np.random.default_rng(seed)
    shared = fit.shared_ranges()[0] + random.normal(0, 0.2, len(fit.shared_ranges()[0]))
    own = random.normal(0, 0.3, (2, 4, likelihood.EMBEDDING.start + tuning.EMBEDDING_DIMENSIONS))
    times, scores = random.uniform(0, 3, (2, 3, 4)), random.standard_t(3, (2, 3, 4))
    present = np.ones(times.shape, bool)
    present[1, 0, 2] = False

    def total(vector):
        each = vector[len(shared) :].reshape(own.shape)
        windows = zip(each, times, scores, present, strict=True)
        return sum(log_likelihood(vector[: len(shared)], *window) for window in windows)

    numerical = optimize.approx_fprime(np.r_[shared, own.ravel()], total, 1e-6)
    d_shared, d_own = likelihood.gradient(shared, own, times, scores, present)
    assert np.r_[d_shared, d_own.ravel()] == pytest.approx(numerical, rel=0.01, abs=0.01)
