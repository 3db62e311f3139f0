"""Bounding-box regression (Zhang et al., section 2.4)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from context_proposals.runtime.compiled import kernel, read_only

MOST_SHIFT = 1.0  # A linear model has no bounds of its own.


def shifts_between(xyxy: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(N, 4) the targets Tx, Ty, Tw and Th of equations 1 and 2."""
    sides, true_sides = xyxy[:, 2:] - xyxy[:, :2], truth[:, 2:] - truth[:, :2]
    moved = (truth[:, :2] + true_sides / 2 - xyxy[:, :2] - sides / 2) / sides
    return np.hstack([moved, np.log(true_sides / sides)])


def shifted(xyxy: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The inverse of `shifts_between`."""
    sides = xyxy[:, 2:] - xyxy[:, :2]
    centres = xyxy[:, :2] + sides * (0.5 + shifts[:, :2])
    halves = sides * np.exp(shifts[:, 2:]) / 2
    return np.hstack([centres - halves, centres + halves])


class Regressors(NamedTuple):
    """Four ridge regressors: `(features - means) @ weights + offsets`, with NaN as the mean."""

    means: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    def refine(self, xyxy: np.ndarray, features: np.ndarray) -> np.ndarray:
        shifts = _linear(read_only(features, np.float32), self.means, self.weights) + self.offsets
        return shifted(xyxy, np.clip(shifts, -MOST_SHIFT, MOST_SHIFT))


@kernel
def _linear(features: np.ndarray, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # Not a matrix product: BLAS would wake a pool of spinning threads of its own.
    result = np.empty((len(features), 4))
    for n in range(len(features)):
        x = y = w = h = np.float32(0)
        for f in range(len(means)):
            value = features[n, f] - means[f]
            value = value if value == value else np.float32(0)
            x, y = x + value * weights[f, 0], y + value * weights[f, 1]
            w, h = w + value * weights[f, 2], h + value * weights[f, 3]
        result[n] = x, y, w, h
    return result
