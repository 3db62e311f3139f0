"""The ground plane, by RANSAC on a grid of disparities.

A plane in space is also one in (u, v, parallax), where u and v are the slopes of a pixel's ray.
It is fitted there, because stereo's noise is even in disparity but grows with the square of
depth. A plane's three coefficients are its downward normal times fx * baseline / height.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.runtime.compiled import kernel, read_only

SAMPLES = 2000
# Beyond these limits the plane is taken for a wall. Positive pitch looks down.
MIN_PITCH, MAX_PITCH, MAX_ROLL = math.radians(-30), math.radians(65), math.radians(25)
# A sample is on the plane within 3 % of the camera's height (5 cm on a car), or within the
# matcher's noise in pixels.
RELATIVE_TOLERANCE, NOISE = 0.03, 0.5
# Nothing is seen through the ground. This tells it from a plane through the roofs of cars.
BELOW_TOLERANCES, BELOW_PENALTY = 4, 1.0
MIN_SHARE = 0.03  # Of all the grid's samples, that must be on the plane.
MAX_HYPOTHESES, REFITS = 256, 4
# Fixed draws make the fit repeatable. The root favours the later samples, low in the image.
_DRAWS = read_only(np.sqrt(np.random.default_rng(0).random((2048, 3))))


@dataclass(frozen=True, eq=False)
class GroundPlane:
    """The points p of the left optical frame with `normal @ p + height == 0`.

    Attributes:
        normal: (3,) unit vector that points up: (0, -1, 0) for a level camera.
        height: of the camera above the plane, in metres.
    """

    normal: np.ndarray
    height: float

    def elevation(self, points: np.ndarray) -> np.ndarray:
        """(...) metres above the ground of (..., 3) points."""
        return points @ self.normal + self.height


def fit_ground(disparity: np.ndarray, camera: StereoCamera) -> GroundPlane | None:
    """The lowest large plane that is roughly level, or None. `disparity` is (H, W) pixels."""
    step = max(1, round(math.sqrt(disparity.size / SAMPLES)))
    grid = disparity[step // 2 :: step, step // 2 :: step] - np.float32(camera.disparity_offset)
    rows, columns = np.nonzero((grid > 2 * NOISE) & (grid < np.inf))
    needed = max(3, MIN_SHARE * grid.size)
    if len(rows) < needed:
        return None
    u = (columns * step + step // 2 - camera.cx) / camera.fx
    v = (rows * step + step // 2 - camera.cy) / camera.fy
    rays, parallax = np.array([u, v, np.ones_like(u)]), grid[rows, columns]
    tolerance = np.maximum(RELATIVE_TOLERANCE * parallax, NOISE)
    samples = np.array([u, v, parallax, tolerance], np.float32)
    plane = np.array(_best_hypothesis(samples, _DRAWS))
    for _ in range(REFITS):  # Least squares with Tukey's weights.
        residual = (parallax - plane @ rays) / tolerance
        if np.count_nonzero(np.abs(residual) < 1) < needed:
            return None
        weighted = rays * np.maximum(1 - residual**2, 0) ** 2
        plane = np.linalg.lstsq(weighted @ rays.T, weighted @ parallax, rcond=None)[0]
    if not _is_level(*plane):
        return None
    scale = float(np.linalg.norm(plane))
    return GroundPlane(-plane / scale, camera.fx * camera.baseline / scale)


@kernel
def _is_level(a: float, b: float, c: float) -> bool:
    return abs(a) < math.tan(MAX_ROLL) * b and math.tan(MIN_PITCH) * b < c < math.tan(MAX_PITCH) * b


@kernel
def _best_hypothesis(samples: np.ndarray, draws: np.ndarray) -> tuple[float, float, float]:
    """The best plane through three of the (4, N) samples; zeros if none is level."""
    u, v, parallax, tolerance = samples[0], samples[1], samples[2], samples[3]
    best, best_score, tried = (0.0, 0.0, 0.0), 0.0, 0
    for draw in range(len(draws)):
        i = int(draws[draw, 0] * len(u))
        j = int(draws[draw, 1] * len(u))
        k = int(draws[draw, 2] * len(u))
        u1, v1, p1 = u[j] - u[i], v[j] - v[i], parallax[j] - parallax[i]
        u2, v2, p2 = u[k] - u[i], v[k] - v[i], parallax[k] - parallax[i]
        a, b = (p1 * v2 - p2 * v1) / (u1 * v2 - u2 * v1), (u1 * p2 - u2 * p1) / (u1 * v2 - u2 * v1)
        c = parallax[i] - a * u[i] - b * v[i]
        if not _is_level(float(a), float(b), float(c)):
            continue
        on = below = 0
        for n in range(len(u)):
            residual = parallax[n] - (a * u[n] + b * v[n] + c)
            on += abs(residual) < tolerance[n]
            below += residual < np.float32(-BELOW_TOLERANCES) * tolerance[n]
        if on - BELOW_PENALTY * below > best_score:
            best, best_score = (float(a), float(b), float(c)), on - BELOW_PENALTY * below
        tried += 1
        if tried == MAX_HYPOTHESES:
            break
    return best
