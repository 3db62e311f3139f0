"""What stereo alone can rule out (a wrong size, no footing, no relief), and what it supports.

Nothing here is learned. Each test gives the detection the benefit of the matcher's noise, and a
box with too little depth passes them all.
"""

from __future__ import annotations

import math

import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import Depth, GroundPlane
from context_proposals.runtime.compiled import kernel, read_only

REASONS = np.array(["", "wrong size", "out of place", "flat"], object)
PLAUSIBLE, WRONG_SIZE, OUT_OF_PLACE, FLAT = range(4)

# Metres, for (vehicles, people). Lorries are about 4 m tall, and KITTI's people up to 2.1 m; the
# rest allows for loose boxes. The least is a roof, or a head, that shows above something else.
MOST_HEIGHT, LEAST_HEIGHT = (4.5, 3.4), (0.25, 0.15)
# A box may end this high where something hides the rest, and the road may rise by this slope.
MOST_CLEARANCE, MOST_SLOPE = 2.0, 0.08
# Metres by which a body stands out even from a wall that it touches: a car's width, a stride.
LEAST_RELIEF = (1.5, 0.35)
# Metres: a head's top above the ground, from a child's on, and the least gap behind it.
HEAD_HEIGHTS, HEAD_ROOM = (0.8, 2.2), 0.5
# A box is flat with less than this share of that relief.
FLAT_SHARE = 0.75
# Pixels of disparity: the matcher's worst usual error, and the roughness that it gives a plane.
NOISE, ROUGHNESS = 0.6, 0.65
# Outside these camera heights, in metres, the baseline is wrong or the ground is not the ground.
CAMERA_HEIGHTS = (0.15, 4.5)
LEAST_WIDTH = 12  # Pixels. The matcher may give a thinner thing its background's depth.
GRID = 14  # Samples along each side of a box.
# The shares of them that must have a disparity. Beside an outline, one camera's view is blocked.
LEAST_KNOWN, LEAST_KNOWN_AT_OUTLINE = 0.6, 0.25


def implausibilities(depth: Depth | None, xyxy: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(N,) indices into `REASONS` for boxes inside the image, of group `VEHICLE` or `PERSON`."""
    if not (depth and depth.camera and (ground := _trusted_ground(depth))):
        return np.full(len(xyxy), PLAUSIBLE)
    camera = depth.camera
    disparity, xyxy = read_only(depth.disparity), read_only(xyxy, float)
    near, far, roughness = _measure(disparity, xyxy).T
    # Parallax at the box's nearest and farthest, at the limits of the noise.
    least_parallax = near - camera.disparity_offset - NOISE
    near = np.maximum(near - camera.disparity_offset, 0) + NOISE
    far = np.maximum(far - camera.disparity_offset - NOISE, 1e-3)
    reach = camera.fx * camera.baseline
    slope = (xyxy[:, 3] - xyxy[:, 1]) / camera.fy
    whole = (xyxy[:, 1] > 1) & (xyxy[:, 3] < len(disparity) - 1)
    too_large = slope * reach / near > np.take(MOST_HEIGHT, groups)
    too_small = whole & (slope * reach / far < np.take(LEAST_HEIGHT, groups))

    rise = _rays(camera, xyxy, xyxy[:, 3]) @ ground.normal - MOST_SLOPE
    floating = np.minimum(rise * reach / near, rise * reach / far) + ground.height > MOST_CLEARANCE

    least_parallax = np.maximum(least_parallax, 1e-3)
    relief = least_parallax - reach / (reach / least_parallax + np.take(LEAST_RELIEF, groups))
    flat = (relief > ROUGHNESS) & (roughness < np.minimum(FLAT_SHARE * relief, 1.5 * ROUGHNESS))
    return np.select([floating, too_large | too_small, flat], [OUT_OF_PLACE, WRONG_SIZE, FLAT], 0)


def has_head(depth: Depth | None, xyxy: np.ndarray) -> np.ndarray:
    """(N,) whether something ends at the box's top, free of what is behind, at a person's height.

    That speaks for a person of whom the network sees too little. Poles, trees and walls go on up.
    """
    if not (depth and depth.camera and (ground := _trusted_ground(depth))):
        return np.zeros(len(xyxy), bool)
    head, above = _tops(read_only(depth.disparity), read_only(xyxy, float)).T
    distance = depth.camera.depth(head)
    height = ground.elevation(_rays(depth.camera, xyxy, xyxy[:, 1]) * distance[:, None])
    free = above < depth.camera.disparity(distance + HEAD_ROOM) - NOISE
    return free & (height > HEAD_HEIGHTS[0]) & (height < HEAD_HEIGHTS[1])


def _trusted_ground(depth: Depth) -> GroundPlane | None:
    """Swapped, unrectified or covered cameras give none, and then no depth is trusted."""
    ground = depth.ground
    return ground if ground and CAMERA_HEIGHTS[0] < ground.height < CAMERA_HEIGHTS[1] else None


def _rays(camera: StereoCamera, xyxy: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(N, 3) at depth 1, through the middle of each box at these image rows."""
    across = ((xyxy[:, 0] + xyxy[:, 2]) / 2 - camera.cx) / camera.fx
    return np.column_stack([across, (rows - camera.cy) / camera.fy, np.ones(len(xyxy))])


@kernel
def _tops(disparity: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """(N, 2): the median disparity at the top of each box, and just above it."""
    tops, samples = np.full((len(xyxy), 2), np.nan), np.empty((3, GRID * GRID))
    for n in range(len(xyxy)):
        for part, (top, bottom) in enumerate(((0.03, 0.3), (-0.3, -0.1))):
            count = _sample(disparity, xyxy[n], 0.3, top, bottom, samples)
            if count >= LEAST_KNOWN_AT_OUTLINE * GRID * GRID:
                tops[n, part] = np.median(samples[2, :count])
    return tops


@kernel
def _measure(disparity: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """(N, 3): a box's near and far disparity, and how far from one plane it is with its rim."""
    measures = np.full((len(xyxy), 3), np.nan)
    samples = np.empty((3, GRID * GRID))
    for n in range(len(xyxy)):
        # Its upper part, as other things more often hide the lower.
        count = _sample(disparity, xyxy[n], 0.15, 0.1, 0.62, samples)
        if count >= LEAST_KNOWN * GRID * GRID and xyxy[n, 2] - xyxy[n, 0] >= LEAST_WIDTH:
            ordered = np.sort(samples[2, :count])
            measures[n, 0], measures[n, 1] = ordered[count - 1 - count // 20], ordered[count // 10]
            # A little wider than the box, to see an outline; and above the ground at its feet.
            count = _sample(disparity, xyxy[n], -0.1, -0.03, 0.8, samples)
            if count >= 0.85 * GRID * GRID:
                measures[n, 2] = _roughness(
                    samples[0, :count], samples[1, :count], samples[2, :count]
                )
    return measures


@kernel
def _sample(
    disparity: np.ndarray, box: np.ndarray, side: float, top: float, bottom: float, out: np.ndarray
) -> int:
    """Write (column, row, disparity) of the known samples in a part of the box; count them."""
    count = 0
    for row in range(GRID):
        v = box[1] + (top + (bottom - top) * row / (GRID - 1)) * (box[3] - box[1])
        for column in range(GRID):
            u = box[0] + (side + (1 - 2 * side) * column / (GRID - 1)) * (box[2] - box[0])
            if 0 <= u < disparity.shape[1] and 0 <= v < disparity.shape[0]:
                value = disparity[int(v), int(u)]
                if math.isfinite(value):
                    out[0, count], out[1, count], out[2, count] = column, row, value
                    count += 1
    return count


@kernel
def _roughness(u: np.ndarray, v: np.ndarray, disparity: np.ndarray) -> float:
    """The span of the residuals from the least-squares plane, without the outer twentieths."""
    u, v, d = u - u.mean(), v - v.mean(), disparity - disparity.mean()
    uu = uv = vv = ud = vd = 0.0
    for i in range(len(d)):
        uu, uv, vv = uu + u[i] * u[i], uv + u[i] * v[i], vv + v[i] * v[i]
        ud, vd = ud + u[i] * d[i], vd + v[i] * d[i]
    determinant = uu * vv - uv * uv
    residuals = np.sort(d - (u * (ud * vv - vd * uv) + v * (vd * uu - ud * uv)) / determinant)
    return residuals[-1 - len(d) // 20] - residuals[len(d) // 20]
