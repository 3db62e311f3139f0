"""A constant-velocity Kalman filter, for many tracks at once.

A state is (2 D + 1, 2 D) float64: the covariance and, in the last row, the mean. Both list D
coordinates and then their rates. The kernels change (N, 2 D + 1, 2 D) states in place.
"""

from __future__ import annotations

import numpy as np

from context_proposals.runtime.compiled import kernel

# A measurement further off than this many standard deviations counts for less (Huber's weight).
OUTLIER = 2.0


def mean(states: np.ndarray) -> np.ndarray:
    """(N, D) a view of the coordinates."""
    return states[:, -1, : states.shape[2] // 2]


def rate(states: np.ndarray) -> np.ndarray:
    """(N, D) a view of the coordinates' change in a second."""
    return states[:, -1, states.shape[2] // 2 :]


def variance(states: np.ndarray) -> np.ndarray:
    """(N, 2 D) of the coordinates and their rates."""
    return states.diagonal(axis1=1, axis2=2)


def start(values: np.ndarray, deviations: np.ndarray, rate_deviations: np.ndarray) -> np.ndarray:
    """States at rest at (N, D) values, with (N, D) standard deviations."""
    size = 2 * values.shape[1]
    states, diagonal = np.zeros((len(values), size + 1, size)), np.arange(size)
    states[:, diagonal, diagonal] = np.concatenate([deviations, rate_deviations], axis=1) ** 2
    mean(states)[:] = values
    return states


@kernel
def predict(states: np.ndarray, seconds: float, drift: np.ndarray) -> None:
    """Move on in time. `drift` is (N, D): the standard deviation of a rate's change in 1 s."""
    count = states.shape[2] // 2
    for n in range(len(states)):
        for i in range(count):
            for j in range(2 * count + 1):
                states[n, j, i] += seconds * states[n, j, count + i]
        for i in range(count):
            for j in range(2 * count):
                states[n, i, j] += seconds * states[n, count + i, j]
            noise = drift[n, i] ** 2 * abs(seconds)
            states[n, i, i] += noise * seconds**2 / 3
            states[n, i, count + i] += noise * seconds / 2
            states[n, count + i, i] += noise * seconds / 2
            states[n, count + i, count + i] += noise


@kernel
def correct(
    states: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    axes: np.ndarray,
    deviations: np.ndarray,
) -> None:
    """Take in (M, D) measured values for the (M,) rows.

    Their errors are independent along (M, D, D) unit vectors, with (M, D) standard deviations.
    """
    size = states.shape[2]
    shared = np.empty(size)
    for m in range(len(rows)):
        state = states[rows[m]]
        for k in range(size // 2):
            error, spread = 0.0, deviations[m, k] ** 2
            shared[:] = 0
            for i in range(size // 2):
                error += axes[m, k, i] * (values[m, i] - state[size, i])
                for j in range(size):
                    shared[j] += axes[m, k, i] * state[i, j]
            for i in range(size // 2):
                spread += axes[m, k, i] * shared[i]
            spread *= max(abs(error) / (OUTLIER * np.sqrt(spread)), 1.0)
            for i in range(size):
                gain = shared[i] / spread
                state[size, i] += gain * error
                for j in range(size):
                    state[i, j] -= gain * shared[j]
