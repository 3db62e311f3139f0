"""How boxes move in the image.

A box is filtered as its centre's x and y in pixels, and the logarithms of its aspect and of its
height. So an approaching object grows in proportion, and a stride does not change its height.
Errors of the centre are in units of the box's own size, which makes them the same on any camera.
"""

from __future__ import annotations

import numpy as np

from context_proposals.runtime.compiled import kernel
from context_proposals.tracking import kalman

# Standard deviations for the four coordinates: of a perfect detection, of a new box's rates, and of
# their change in a second. Rates also change by the share AGILITY of themselves.
NOISE = np.array([0.035, 0.02, 0.1, 0.03])
FIRST_RATE = np.array([1.0, 0.3, 0.2, 0.3])
DRIFT, AGILITY = np.array([0.25, 0.1, 0.2, 0.1]), 0.4
# A box of score 0 has so much more noise, and so has one that is wholly hidden.
WEAK_NOISE, HIDDEN_NOISE = 2.0, 1.0
# The share of its rates that an unseen box loses in a second.
DAMPING = 0.45


@kernel
def coordinates(xyxy: np.ndarray) -> np.ndarray:
    """(N, 4) of (N, 4) boxes that have an area."""
    values = np.empty((len(xyxy), 4))
    for n in range(len(xyxy)):
        width, height = xyxy[n, 2] - xyxy[n, 0], xyxy[n, 3] - xyxy[n, 1]
        values[n, 0], values[n, 1] = xyxy[n, 0] + width / 2, xyxy[n, 1] + height / 2
        values[n, 2], values[n, 3] = np.log(width / height), np.log(height)
    return values


@kernel
def corners(states: np.ndarray) -> np.ndarray:
    """(N, 4) boxes of the filter's states."""
    xyxy = np.empty((len(states), 4))
    for n in range(len(states)):
        x, y, aspect, height = states[n, -1, :4]
        across, down = np.exp(aspect + height) / 2, np.exp(height) / 2
        xyxy[n, 0], xyxy[n, 1], xyxy[n, 2], xyxy[n, 3] = x - across, y - down, x + across, y + down
    return xyxy


def noise(values: np.ndarray, scores: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """(N, 4) standard deviations of measured coordinates. `hidden` is the share of each box."""
    return _units(values) * NOISE * (1 + WEAK_NOISE * (1 - scores) + HIDDEN_NOISE * hidden)[:, None]


def start(values: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    return kalman.start(values, deviations, _units(values) * FIRST_RATE)


def predict(states: np.ndarray, seconds: float, unseen: np.ndarray) -> None:
    """`unseen` marks the boxes that the last frame did not show. They keep their shape."""
    rates, damped = kalman.rate(states), np.exp(-DAMPING * abs(seconds))
    rates[unseen] *= (damped, damped, 0, damped)
    kalman.predict(states, seconds, _units(kalman.mean(states)) * DRIFT + AGILITY * np.abs(rates))


def correct(
    states: np.ndarray, rows: np.ndarray, values: np.ndarray, deviations: np.ndarray
) -> None:
    kalman.correct(states, rows, values, np.eye(4)[None].repeat(len(rows), axis=0), deviations)


def _units(values: np.ndarray) -> np.ndarray:
    """(N, 4): the side of a square of the box's area, its height, 1 and 1."""
    units = np.ones((len(values), 4))
    units[:, 0], units[:, 1] = np.exp(values[:, 3] + values[:, 2] / 2), np.exp(values[:, 3])
    return units
