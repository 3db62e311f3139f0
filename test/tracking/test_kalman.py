import numpy as np
from scipy.spatial.transform import Rotation

from context_proposals.tracking import kalman


def test_it_equals_the_textbooks_matrix_form():
    rng, eye = np.random.default_rng(0), np.eye(3)
    states = kalman.start(np.zeros((1, 3)), np.full((1, 3), 2.0), np.full((1, 3), 3.0))
    mean, covariance, picks = np.zeros(6), np.diag([4.0] * 3 + [9.0] * 3), np.eye(3, 6)
    for seed in range(10):
        seconds, drift, errors = rng.uniform(0.01, 0.3), rng.uniform(1, 2, 3), rng.uniform(1, 2, 3)
        value, axes = rng.uniform(-0.3, 0.3, 3), Rotation.random(None, seed).as_matrix()
        kalman.predict(states, seconds, drift[None])
        kalman.correct(states, np.array([0]), value[None], axes[None], errors[None])

        move = np.kron([[1, seconds], [0, 1]], eye)
        noise = [[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]]
        mean, covariance = move @ mean, move @ covariance @ move.T + np.kron(noise, eye * drift**2)
        spread = covariance[:3, :3] + axes.T @ np.diag(errors**2) @ axes
        gain = covariance[:, :3] @ np.linalg.inv(spread)
        mean, covariance = mean + gain @ (value - mean[:3]), covariance - gain @ picks @ covariance
        np.testing.assert_allclose(states[0], np.vstack([covariance, mean]), atol=1e-9)


def test_an_outlier_pulls_no_further_for_being_further_off():
    one = np.ones((2, 1))
    states = kalman.start(0 * one, one, one)
    kalman.correct(states, np.arange(2), np.array([[10.0], [1000.0]]), np.ones((2, 1, 1)), one)
    np.testing.assert_allclose(kalman.mean(states), np.sqrt(2) * one)
