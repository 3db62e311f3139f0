"""Where a detection is in space, from its own points rather than its background's."""

from __future__ import annotations

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import VEHICLES
from context_proposals.depth import cpu, sgm_ops
from context_proposals.depth.geometry import Depth
from context_proposals.runtime.compiled import depends_on, kernel, kernel_part, read_only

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
        camera, (height, width) = sgm_ops.as_floats(depth.camera), depth.disparity.shape
        finite = np.isfinite(boxes.xyxy).all(axis=1, keepdims=True)
        xyxy = np.clip(np.where(finite, boxes.xyxy, 0), 0, [width, height] * 2)
        xyxy, depths = read_only(xyxy, np.float64), np.empty((len(boxes), grid * grid), np.float32)
        _sample(
            read_only(depth.disparity), camera, read_only(floor, np.float64), xyxy, grid, depths
        )
        order, shares = np.argsort(depths), (np.arange(grid) + 0.5) / grid
        middle = shares * (1 - shares)
        weights = np.outer(middle, middle**2).take(order)
        depths = np.take_along_axis(depths, order, axis=1)
        _locate(camera, xyxy, read_only(cars, bool), depths, weights, centres, sizes)
    return centres, sizes


@kernel
@depends_on(sgm_ops)
def _sample(
    disparity: np.ndarray,
    camera: tuple[float, ...],
    floor: np.ndarray,
    xyxy: np.ndarray,
    grid: int,
    depths: np.ndarray,
) -> None:
    """Each box's depths, row by row. They are infinite where unknown or on the ground."""
    height, width = disparity.shape
    for n in range(len(xyxy)):
        left, top, right, bottom = xyxy[n, 0], xyxy[n, 1], xyxy[n, 2], xyxy[n, 3]
        for row in range(grid):
            v = min(int(top + (row + 0.5) / grid * (bottom - top)), height - 1)
            for column in range(grid):
                u = min(int(left + (column + 0.5) / grid * (right - left)), width - 1)
                x, y, z = cpu.back_project(disparity[v, u], u, v, camera)
                clear = floor[0] * x + floor[1] * y + floor[2] * z + 1 > GROUND_CLEARANCE
                depths[n, row * grid + column] = z if z > 0 and clear else np.inf


@kernel
def _locate(
    camera: tuple[float, ...],
    xyxy: np.ndarray,
    cars: np.ndarray,
    depths: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """`depths` ascend in each box's row, and `weights` follow them."""
    fx, fy, cx, cy, baseline, _ = camera
    for n in range(len(xyxy)):
        left, top, right, bottom = xyxy[n, 0], xyxy[n, 1], xyxy[n, 2], xyxy[n, 3]
        count = 0
        while count < depths.shape[1] and depths[n, count] < np.inf:
            count += 1
        if right <= left or bottom <= top or count < MIN_SAMPLES:
            continue
        across, down = (right - left) / fx, (bottom - top) / fy  # Metres a metre of depth.
        # An object is no deeper than its box is large; a car may be seen end on.
        relief = max(across, down) if cars[n] else min(across, down)
        near = _near_face(depths[n], weights[n], count, relief, DISPARITY_NOISE / (fx * baseline))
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
        y = ((top + bottom) / 2 - cy) / fy * near
        centres[n, 0], centres[n, 1], centres[n, 2] = x, y, near + length / 2
        sizes[n, 0], sizes[n, 1], sizes[n, 2] = width, height, length


@kernel_part
def _near_face(
    depths: np.ndarray, weights: np.ndarray, count: int, relief: float, noise: float
) -> float:
    """The front of the heaviest slab of depths. One at z is `relief * z + noise * z * z` thick."""
    first = last = stop = 0
    heaviest = weight = 0.0
    for start in range(count):
        z = np.float64(depths[start])
        while stop < count and depths[stop] <= z + min(relief, 0.5) * z + noise * z * z:
            weight += weights[stop]
            stop += 1
        if weight > heaviest:
            heaviest, first, last = weight, start, stop
        weight -= weights[start]
    return np.float64(depths[first + int(NEAR_QUANTILE * (last - first))])
