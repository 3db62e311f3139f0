"""Tracks' positions and velocities in metres."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.depth import Depth, locate
from context_proposals.runtime.compiled import kernel
from context_proposals.tracking import kalman

# Metres a second: how much a velocity may change in a second, and how fast a new object may be.
DRIFT, FIRST_SPEED = 1.5, 15.0
# The error of a measured centre: pixels of disparity, pixels of the box, and metres for the guess
# at the object's hidden side.
DISPARITY_ERROR, BOX_ERROR, SHAPE_ERROR = 0.15, 2.0, 0.08
# A box within so many pixels of the image's side is cut, and has so many times the error.
BORDER, CUT_FACTOR = 4, 6.0
# A centre that is so many standard deviations off is of something else, such as an occluder.
GATE = 6.0
# Seconds without a measurement, after which such a centre is believed after all, and after which
# the position is unknown.
RESTART, STALE = 0.25, 1.0
# A velocity is given once its standard deviation is below this, in metres a second.
KNOWN_SPEED = 3.0
# Samples along each side of a box. More take longer, and the filter averages their noise anyway.
GRID = 8
# The weight of a new measurement of the size.
SIZE_GAIN = 0.3


@dataclass(frozen=True, eq=False)
class Positions:
    """A view of T tracks' columns, which its methods change in place.

    Attributes:
        states: (T, 7, 6) of `kalman`, NaN for a track that has no position.
        sizes: (T, 3) metres along the axes of the left optical frame.
        unmeasured: seconds since each was last measured.
    """

    states: np.ndarray
    sizes: np.ndarray
    unmeasured: np.ndarray

    @classmethod
    def unknown(cls, count: int) -> Positions:
        return cls(np.full((count, 7, 6), np.nan), np.full((count, 3), np.nan), np.zeros(count))

    @property
    def velocities(self) -> np.ndarray:
        """(T, 3), NaN until enough measurements have settled it."""
        known = kalman.variance(self.states)[:, 3:].max(axis=1) < KNOWN_SPEED**2
        return np.where(known[:, None], kalman.rate(self.states), np.nan)

    def forget(self, rows: np.ndarray | slice = slice(None)) -> None:
        self.states[rows] = self.sizes[rows] = np.nan

    def predict(self, seconds: float) -> None:
        kalman.predict(self.states, seconds, np.full((len(self.states), 3), DRIFT))
        self.unmeasured[:] += seconds

    def correct(
        self, rows: np.ndarray, boxes: Boxes, depth: Depth | None, pose: np.ndarray | None
    ) -> None:
        """Measure the boxes, which are those of the tracks in `rows`."""
        if depth and depth.camera:
            centres, sizes = locate(depth, boxes, GRID)
            axes, errors = _axes(centres), _errors(centres, boxes.xyxy, depth)
            if pose is not None:
                centres, axes = centres @ pose[:3, :3].T + pose[:3, 3], axes @ pose[:3, :3].T
            states = self.states[rows]
            offsets = np.linalg.norm(centres - kalman.mean(states), axis=1)
            spreads = (kalman.variance(states)[:, :3] + errors**2).sum(axis=1)
            fits = offsets < GATE * np.sqrt(spreads)
            free = np.isnan(states[:, -1, 0]) | (self.unmeasured[rows] > RESTART)
            new = ~fits & free & np.isfinite(centres[:, 2])
            ones = np.ones((new.sum(), 3))
            self.states[rows[new]] = kalman.start(centres[new], 1e3 * ones, FIRST_SPEED * ones)
            self.sizes[rows[new]] = sizes[new]
            used = np.flatnonzero(fits | new)
            rows = rows[used]
            kalman.correct(self.states, rows, centres[used], axes[used], errors[used])
            self.sizes[rows] += SIZE_GAIN * (sizes[used] - self.sizes[rows])
            self.unmeasured[rows] = 0
        self.forget(self.unmeasured > STALE)


@kernel
def _axes(centres: np.ndarray) -> np.ndarray:
    """(N, 3, 3) unit vectors across, down and along the ray to each centre."""
    axes = np.empty((len(centres), 3, 3))
    for n in range(len(centres)):
        x, y, z = centres[n]
        level, reach = np.hypot(x, z), np.sqrt(x * x + y * y + z * z)
        axes[n, 0] = z / level, 0.0, -x / level
        axes[n, 1] = -x * y / level / reach, level / reach, -z * y / level / reach
        axes[n, 2] = x / reach, y / reach, z / reach
    return axes


def _errors(centres: np.ndarray, xyxy: np.ndarray, depth: Depth) -> np.ndarray:
    """(N, 3) metres along `_axes`. Along the ray, stereo's grows with the square of the range."""
    camera = depth.camera
    assert camera
    pixels = (BOX_ERROR, BOX_ERROR, DISPARITY_ERROR / camera.baseline)
    errors = np.linalg.norm(centres, axis=1, keepdims=True) / camera.fx * pixels
    errors[:, 2] *= centres[:, 2]
    cut = (xyxy[:, 0] < BORDER) | (xyxy[:, 2] > depth.disparity.shape[1] - BORDER)
    return np.hypot(errors, SHAPE_ERROR) * np.where(cut, CUT_FACTOR, 1)[:, None]
