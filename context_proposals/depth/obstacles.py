"""A thin cloud of what stands in the way: no ground, no sky and no stray matches."""

from __future__ import annotations

import math

import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import cpu, sgm_ops
from context_proposals.depth.ground import GroundPlane
from context_proposals.runtime.compiled import depends_on, kernel, read_only

MAX_POINTS = 4000
SPACING = math.radians(0.25)  # Between the rays that are sampled: 9 cm at 20 m.
MAX_RANGE = 40.0  # Metres.
MIN_PARALLAX = 1.0  # Pixels. With less, a point may be the sky.
# Lower points are the ground: a share of the camera's height, which is 25 cm on a car and 4 cm
# on a small robot, within limits in metres.
CLEARANCE, MIN_CLEARANCE, MAX_CLEARANCE = 0.15, 0.04, 0.25
# Metres. Higher points are overhead: Nav2's max_obstacle_height, or more for a tall vehicle.
CEILING, HEADROOM = 2.0, 0.3
DISPARITY_NOISE = 0.5  # Pixels.
# A point counts if its surface goes on for this many samples up and down. The matcher's mistakes
# are streaks along a row, so a level bar, such as a barrier, must be longer and higher.
UPRIGHT_REACH, LEVEL_REACH, LEVEL_CLEARANCES = 2, 8, 2
SAME_DEPTH = 0.03  # The share by which one surface's neighbouring depths may differ.


def find_obstacles(
    disparity: np.ndarray, camera: StereoCamera, ground: GroundPlane | None
) -> np.ndarray:
    """(M, 3) float32 metres in the left optical frame, at most MAX_POINTS, from (H, W) pixels.

    Without a ground plane nothing is left out for its height, since any point may be in the way.
    """
    plane, lowest, highest = np.zeros(4), -np.inf, np.inf
    if ground:
        plane = np.append(ground.normal, ground.height)
        lowest = min(max(CLEARANCE * ground.height, MIN_CLEARANCE), MAX_CLEARANCE)
        highest = max(CEILING, ground.height + HEADROOM)
    step = max(round(SPACING * camera.fx), 1)
    return _obstacles(
        read_only(disparity), sgm_ops.as_floats(camera), read_only(plane), lowest, highest, step
    )


@kernel
@depends_on(sgm_ops)
def _obstacles(
    disparity: np.ndarray,
    camera: tuple[float, ...],
    plane: np.ndarray,
    lowest: float,
    highest: float,
    step: int,
) -> np.ndarray:
    grid = disparity[step // 2 :: step, step // 2 :: step] - np.float32(camera[5])
    rows, columns = grid.shape
    stride = -(-columns // MAX_POINTS)
    quota = MAX_POINTS // -(-columns // stride)
    points, count = np.empty((MAX_POINTS, 3), np.float32), 0
    found = np.empty((rows, 3), np.float32)
    for column in range(0, columns, stride):
        size = 0
        for row in range(rows):
            if not MIN_PARALLAX <= grid[row, column] < np.inf:
                continue
            u, v = column * step + step // 2, row * step + step // 2
            x, y, z = cpu.back_project(disparity[v, u], u, v, camera)
            height = plane[0] * x + plane[1] * y + plane[2] * z + plane[3]
            # The ground's own points scatter by this much, so far ones need to be higher.
            scatter = plane[3] * DISPARITY_NOISE / grid[row, column]
            in_the_way = z < MAX_RANGE and lowest < height < highest and height >= 2 * scatter
            if in_the_way and (
                _continues(grid[:, column], row, UPRIGHT_REACH)
                or (
                    height > LEVEL_CLEARANCES * lowest
                    and _continues(grid[row], column, LEVEL_REACH)
                )
            ):
                found[size] = x, y, z
                size += 1
        # Evenly spread by depth, so that a column's nearest point always stays.
        order, kept = np.argsort(found[:size, 2]), min(size, quota)
        for rank in range(kept):
            points[count] = found[order[rank * size // kept]]
            count += 1
    return points[:count].copy()


@kernel
def _continues(parallax: np.ndarray, at: int, reach: int) -> bool:
    """Whether the samples within `reach` along a line all lie at about this one's depth."""
    tolerance = max(SAME_DEPTH * parallax[at], DISPARITY_NOISE)
    for other in range(max(at - reach, 0), min(at + reach + 1, len(parallax))):
        if not abs(parallax[other] - parallax[at]) < tolerance:
            return False
    return True
