"""Tracks' positions and velocities in metres."""

from __future__ import annotations

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.depth import Depth, locate
from context_proposals.tracking import kalman

# Metres a second: how much a velocity may change in a second, and how fast a new object may be.
DRIFT, FIRST_SPEED = 1.5, 15.0
# The error of a measured centre: pixels of disparity, pixels of the box, and metres for the guess
# at the object's hidden side.
DISPARITY_ERROR, BOX_ERROR, SHAPE_ERROR = 0.15, 2.0, 0.08
# A box that the image's border cuts says so much less about where its object's centre is.
CUT_FACTOR = 6.0
# A velocity is given once its standard deviation is below this, in metres a second.
KNOWN_SPEED = 3.0
# A measurement this many standard deviations off is of something else, such as an occluder.
GATE = 5.0


def unknown(count: int) -> np.ndarray:
    """States that have no position yet."""
    return np.full((count, 7, 6), np.nan)


def predict(states: np.ndarray, seconds: float) -> None:
    kalman.predict(states, seconds, np.full((len(states), 3), DRIFT))


def correct(
    states: np.ndarray,
    sizes: np.ndarray,
    rows: np.ndarray,
    boxes: Boxes,
    depth: Depth | None,
    pose: np.ndarray | None,
) -> None:
    """Measure the boxes of the tracks in `rows`, and update their states and (T, 3) sizes."""
    if not (depth and depth.camera):
        return
    centres, measured_sizes = locate(depth, boxes)
    found = np.isfinite(centres[:, 2])
    rows, centres, xyxy, camera = rows[found], centres[found], boxes.xyxy[found], depth.camera
    sizes[rows] += 0.3 * (measured_sizes[found] - sizes[rows])
    # Stereo's error lies along the ray, and grows with the square of the range.
    ranges = np.linalg.norm(centres, axis=1)
    ray = centres / ranges[:, None]
    across = np.stack([ray[:, 2], np.zeros(len(ray)), -ray[:, 0]], axis=1)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    axes = np.stack([across, np.cross(ray, across), ray], axis=1)
    errors = np.outer(ranges / camera.fx, [BOX_ERROR, BOX_ERROR, DISPARITY_ERROR / camera.baseline])
    errors[:, 2] *= centres[:, 2]
    errors = np.hypot(errors, SHAPE_ERROR)
    errors[(xyxy[:, 0] < 3) | (xyxy[:, 2] > depth.disparity.shape[1] - 4)] *= CUT_FACTOR
    if pose is not None:
        centres, axes = centres @ pose[:3, :3].T + pose[:3, 3], axes @ pose[:3, :3].T
    new = np.isnan(states[rows, -1, 0])
    vague = np.full((new.sum(), 3), 1e3)
    states[rows[new]] = kalman.start(centres[new], vague, vague / 1e3 * FIRST_SPEED)
    sizes[rows[new]] = measured_sizes[found][new]
    kalman.correct(states, rows, centres, axes, errors)


def velocities(states: np.ndarray) -> np.ndarray:
    """(T, 3), NaN until two measurements or more have settled it."""
    known = kalman.variance(states)[:, 3:].max(axis=1) < KNOWN_SPEED**2
    return np.where(known[:, None], kalman.rate(states), np.nan)
