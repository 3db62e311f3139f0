"""Statistics of the disparity in a part of each box, from a fixed grid of samples."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from context_proposals.depth import Depth
from context_proposals.runtime.compiled import kernel, read_only


class Part(NamedTuple):
    """In shares of a box: how far in from its sides, and from where to where down from its top.

    Attributes:
        grid: samples along each side. least_known: the share of them that must have a disparity.
    """

    inset: float
    top: float
    bottom: float
    grid: float
    least_known: float


def parallaxes(depth: Depth, xyxy: np.ndarray, part: Part) -> np.ndarray:
    """(3, N) pixels: far (the 10th percentile), median and near (the 95th); NaN if too unknown."""
    assert depth.camera
    found = _quantiles(read_only(depth.disparity), read_only(xyxy, float), Part(*map(float, part)))
    return found.T - depth.camera.disparity_offset


def planes(depth: Depth, xyxy: np.ndarray, part: Part) -> np.ndarray:
    """(2, N) pixels: the disparity's distance from one plane, and that plane's downward rise."""
    return _planes(read_only(depth.disparity), read_only(xyxy, float), Part(*map(float, part))).T


@kernel
def _sample(disparity: np.ndarray, box: np.ndarray, part: Part, out: np.ndarray) -> int:
    """Write (column, row, disparity) of the known samples, in shares of the part; count them."""
    count, grid, (inset, top, bottom) = 0, int(part.grid), (part.inset, part.top, part.bottom)
    for row in range(grid):
        down = row / (grid - 1)
        v = box[1] + (top + (bottom - top) * down) * (box[3] - box[1])
        for column in range(grid):
            along = column / (grid - 1)
            u = box[0] + (inset + (1 - 2 * inset) * along) * (box[2] - box[0])
            if 0 <= u < disparity.shape[1] and 0 <= v < disparity.shape[0]:
                value = disparity[int(v), int(u)]
                if 0 < value < math.inf:  # Drivers mark holes with 0 or -1.
                    out[0, count], out[1, count], out[2, count] = along, down, value
                    count += 1
    return count


@kernel
def _quantiles(disparity: np.ndarray, xyxy: np.ndarray, part: Part) -> np.ndarray:
    found, samples = np.full((len(xyxy), 3), np.nan), np.empty((3, int(part.grid**2)))
    for n in range(len(xyxy)):
        count = _sample(disparity, xyxy[n], part, samples)
        if count >= max(part.least_known * part.grid**2, 1):
            ordered = np.sort(samples[2, :count])
            found[n, 0], found[n, 1] = ordered[count // 10], ordered[count // 2]
            found[n, 2] = ordered[count - 1 - count // 20]
    return found


@kernel
def _planes(disparity: np.ndarray, xyxy: np.ndarray, part: Part) -> np.ndarray:
    """By least squares. The span of the residuals leaves out the outer twentieths."""
    found, samples = np.full((len(xyxy), 2), np.nan), np.empty((3, int(part.grid**2)))
    for n in range(len(xyxy)):
        count = _sample(disparity, xyxy[n], part, samples)
        if count < part.least_known * part.grid**2:
            continue
        u, v, d = samples[0, :count], samples[1, :count], samples[2, :count]
        mean_u, mean_v = u.mean(), v.mean()
        uu = uv = vv = ud = vd = 0.0
        for i in range(count):
            du, dv = u[i] - mean_u, v[i] - mean_v
            uu, uv, vv = uu + du * du, uv + du * dv, vv + dv * dv
            ud, vd = ud + du * d[i], vd + dv * d[i]
        determinant = uu * vv - uv * uv
        along, down = (ud * vv - vd * uv) / determinant, (vd * uu - ud * uv) / determinant
        for i in range(count):
            d[i] -= along * u[i] + down * v[i]
        residuals = np.sort(samples[2, :count])
        found[n, 0], found[n, 1] = residuals[-1 - count // 20] - residuals[count // 20], down
    return found
