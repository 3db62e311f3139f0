"""Where a detection is in space, from its own points rather than its background's."""

from __future__ import annotations

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import VEHICLES
from context_proposals.depth import cpu, sgm_ops
from context_proposals.depth.geometry import Depth
from context_proposals.runtime.compiled import depends_on, kernel, read_only

GRID = 20  # Samples along each side of a box.
MIN_SAMPLES = 8
GROUND_CLEARANCE = 0.1  # Shares of the camera's height; lower points are the road.
# Metres: the mean car of KITTI's training labels. Stereo sees only its near side.
CAR_LENGTH, CAR_WIDTH = 3.9, 1.6
DISPARITY_NOISE = 0.5  # Pixels.
NEAR_QUANTILE = 0.1  # Of an object's depths, that marks its near face despite the noise.


def locate(depth: Depth | None, boxes: Boxes, grid: int = GRID) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) centres and (N, 3) sizes in metres, along the axes of the left optical frame.

    Both are NaN where a box has too little depth. Width and height are measured. The extent
    along z is hidden, so it is inferred: a car's from its usual footprint, anything else's as
    the lesser of its width and height. Each box is sampled at `grid` by `grid` points.
    """
    centres, sizes = np.full((2, len(boxes), 3), np.nan)
    if depth is not None and depth.camera is not None and len(boxes):
        ground = depth.ground
        # Scaled so that `floor @ point` is -1 on the ground and 0 at the camera's height.
        floor = ground.normal / ground.height if ground else np.zeros(3)
        cars = [str(name).lower() in VEHICLES for name in boxes.names]
        _locate(
            read_only(depth.disparity),
            sgm_ops.as_floats(depth.camera),
            read_only(floor, np.float64),
            read_only(boxes.xyxy),
            read_only(cars, bool),
            grid,
            centres,
            sizes,
        )
    return centres, sizes


@kernel
@depends_on(sgm_ops)
def _locate(
    disparity: np.ndarray,
    camera: tuple[float, ...],
    floor: np.ndarray,
    xyxy: np.ndarray,
    cars: np.ndarray,
    grid: int,
    centres: np.ndarray,
    sizes: np.ndarray,
) -> None:
    fx, fy, cx, cy, baseline, _ = camera
    for n in range(len(xyxy)):
        if not np.isfinite(xyxy[n]).all():
            continue
        left, right = max(xyxy[n, 0], 0), min(xyxy[n, 2], disparity.shape[1])
        top, bottom = max(xyxy[n, 1], 0), min(xyxy[n, 3], len(disparity))
        if right <= left or bottom <= top:
            continue
        depths, weights = _samples(disparity, camera, floor, left, top, right, bottom, grid)
        if len(depths) < MIN_SAMPLES:
            continue
        across, down = (right - left) / fx, (bottom - top) / fy  # Metres a metre of depth.
        # An object is no deeper than its box is large; a car may be seen end on.
        relief = max(across, down) if cars[n] else min(across, down)
        near = _near_face(depths, weights, relief, DISPARITY_NOISE / (fx * baseline))
        width, height = across * near, down * near
        length = min(width, height)
        if cars[n]:
            # Seen from one side, a car's box also spans its flank.
            flank = max((left - cx) / fx, (cx - right) / fx, 0.0) * CAR_LENGTH
            width = max(width - flank, min(width, CAR_WIDTH))
            turned = min(max((width - CAR_WIDTH) / (CAR_LENGTH - CAR_WIDTH), 0.0), 1.0)
            length = CAR_LENGTH + turned * (CAR_WIDTH - CAR_LENGTH)
        # The box's edge that is farther from the optical axis belongs to the near face.
        x_left, x_right = (left - cx) / fx * near, (right - cx) / fx * near
        x = x_right - width / 2 if x_left + x_right > 0 else x_left + width / 2
        centres[n] = x, ((top + bottom) / 2 - cy) / fy * near, near + length / 2
        sizes[n] = width, height, length


@kernel
@depends_on(sgm_ops)
def _samples(
    disparity: np.ndarray,
    camera: tuple[float, ...],
    floor: np.ndarray,
    left: float,
    top: float,
    right: float,
    bottom: float,
    grid: int,
) -> tuple[np.ndarray, np.ndarray]:
    """A box's depths above the ground, in ascending order, weighted towards its middle."""
    depths, weights, count = np.empty(grid * grid), np.empty(grid * grid), 0
    for row in range(grid):
        for column in range(grid):
            s, t = (column + 0.5) / grid, (row + 0.5) / grid
            u = min(int(left + s * (right - left)), disparity.shape[1] - 1)
            v = min(int(top + t * (bottom - top)), len(disparity) - 1)
            x, y, z = cpu.back_project(disparity[v, u], u, v, camera)
            if z > 0 and floor[0] * x + floor[1] * y + floor[2] * z + 1 > GROUND_CLEARANCE:
                depths[count], weights[count] = z, (s * (1 - s)) ** 2 * t * (1 - t)
                count += 1
    order = np.argsort(depths[:count])
    return depths[order], weights[order]


@kernel
def _near_face(depths: np.ndarray, weights: np.ndarray, relief: float, noise: float) -> float:
    """The front of the heaviest slab of depths. One at z is `relief * z + noise * z * z` thick."""
    first = last = stop = 0
    heaviest = weight = 0.0
    for start in range(len(depths)):
        z = depths[start]
        while stop < len(depths) and depths[stop] <= z + min(relief, 0.5) * z + noise * z * z:
            weight += weights[stop]
            stop += 1
        if weight > heaviest:
            heaviest, first, last = weight, start, stop
        weight -= weights[start]
    return depths[first + int(NEAR_QUANTILE * (last - first))]
