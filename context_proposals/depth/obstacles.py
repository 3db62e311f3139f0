"""A thin cloud of what stands in the way: no ground, no sky and no stray matches.

Samples of the image vote in a u-disparity map (columns by disparities), where whatever is
upright gathers its votes in one cell. A cell counts if it is tall, or if it is low but wide.
"""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import cpu, sgm_ops
from context_proposals.depth.ground import GroundPlane
from context_proposals.runtime.compiled import depends_on, kernel, kernel_part, read_only

MAX_POINTS = 4000
# Between the rays that are sampled, down and across: 9 and 6 cm at 20 m.
ROW_SPACING, COLUMN_SPACING = math.radians(0.25), math.radians(0.16)
MAX_RANGE = 40.0  # Metres.
MIN_PARALLAX = 1.0  # Pixels. With less, a point may be the sky.
GROUND_NOISE = 1.0  # Pixels of disparity: twice the matcher's.
# The least rise from the ground just before it that makes an obstacle: a share of the camera's
# height, within limits in metres. On a car it is more than a kerb and less than a lying person.
RISE, MIN_RISE, MAX_RISE = 0.11, 0.03, 0.18
CLEARANCE = 1.4  # Rises. The ground may lie this far above its plane, as a pavement does.
# Metres. Higher points are overhead: Nav2's max_obstacle_height, or more for a tall vehicle.
CEILING, HEADROOM = 2.0, 0.3

# The map's bins are even in the root of the parallax: each is 3 % of the depth at 40 pixels.
BINS_PER_ROOT, MAX_PARALLAX = 10, 1024
GROUND_BINS = (2, 6)  # The ground just before a cell lies from and up to this many bins nearer.
# A matcher spreads an object's depth over the plain background beside it, so a vote's weight is
# the image's relative contrast there. Even the plainest surface keeps a share.
FULL_CONTRAST, DARK_LEVEL, MIN_WEIGHT, WEIGHT_WITHOUT_IMAGE = 0.2, 60, 0.15, 0.3
TALL_VOTES = 1.4
# That fringe also has less than this share of the votes of a column this near.
FRINGE_SHARE, FRINGE_COLUMNS = 0.5, 2
WIDE = math.radians(0.95)  # A low thing must reach this far to either side of its middle.
SKIRT = math.radians(2.5)  # This near to a tall thing, a low one is its depth on the ground.
SKIRT_VOTES = 2.5  # What has fewer may itself be a part of the low thing.

_NO_IMAGE = np.empty((0, 0, 1), np.uint8)


def find_obstacles(
    disparity: np.ndarray,
    camera: StereoCamera,
    ground: GroundPlane | None,
    image: np.ndarray | None = None,
) -> np.ndarray:
    """(M, 3) float32 metres in the left optical frame, at most MAX_POINTS, from (H, W) pixels.

    Without a ground plane nothing is left out for its height, since any point may be in the way.
    `image` is the left one, uint8 BGR or grey, of the same size. It sharpens objects' outlines.
    """
    plane, rise, highest = np.array([0, 0, 0, 1], np.float32), 0.0, math.inf  # All is 1 m high.
    if ground:
        plane = np.append(ground.normal, ground.height).astype(np.float32)
        rise = min(max(RISE * ground.height, MIN_RISE), MAX_RISE)
        highest = max(CEILING, ground.height + HEADROOM)
    down = max(round(ROW_SPACING * camera.fy), 1)
    across = max(round(COLUMN_SPACING * camera.fx), math.ceil(2 * disparity.shape[1] / MAX_POINTS))
    grid = read_only(disparity[down // 2 :: down, across // 2 :: across])
    rig, steps = sgm_ops.as_floats(camera), (down, across)
    levels = np.empty(grid.shape, np.int16)
    heights, depths = np.empty((2, *grid.shape), np.float32)
    _measure(grid, rig, plane, steps, levels, heights, depths)

    shape = (GROUND_BINS[1] + levels.max(initial=0), grid.shape[1])
    (votes, *floor), raised = np.zeros((3, *shape), np.float32), np.zeros(shape, np.uint8)
    samples = np.empty((grid.size, 4), np.int16)
    pixels = read_only(_NO_IMAGE if image is None else np.atleast_3d(image))
    # The ground's own points scatter by this much for each metre of depth.
    scatter = GROUND_NOISE * ground.height / (camera.fx * camera.baseline) if ground else 0.0
    limits = float(rise), float(highest), float(scatter)
    count = _vote(levels, heights, depths, pixels, steps, limits, *floor, votes, raised, samples)
    if not count:
        return np.empty((0, 3), np.float32)

    tall, wide = _tall_and_wide(votes, raised, camera.fx / across)
    points, nearest = np.empty((MAX_POINTS, 3), np.float32), np.full(grid.shape[1], -1)
    return points[: _thin(grid, rig, steps, samples[:count], tall, wide, nearest, points)]


def _tall_and_wide(
    votes: np.ndarray, raised: np.ndarray, columns_a_radian: float
) -> tuple[np.ndarray, np.ndarray]:
    """Two uint8 masks of the map's cells."""

    def window(bins: int, columns: int) -> np.ndarray:
        return np.ones((2 * bins + 1, 2 * columns + 1), np.uint8)

    own, strongest = cv2.dilate(votes, window(1, 0)), cv2.dilate(votes, window(1, FRINGE_COLUMNS))
    tall = ((votes >= TALL_VOTES) & (own >= FRINGE_SHARE * strongest)).view(np.uint8)
    width = 2 * max(round(WIDE * columns_a_radian), 1) + 1
    runs = cv2.boxFilter(raised, -1, (width, 1), normalize=False) >= width - 1  # Noise makes gaps.
    skirted = tall & (votes >= SKIRT_VOTES)
    wide = runs > cv2.dilate(skirted, window(1, round(SKIRT * columns_a_radian)))
    return tall, wide.view(np.uint8)


@kernel
def _vote(
    levels: np.ndarray,
    heights: np.ndarray,
    depths: np.ndarray,
    image: np.ndarray,
    steps: tuple[int, int],
    limits: tuple[float, float, float],
    floor_sums: np.ndarray,
    floor_counts: np.ndarray,
    votes: np.ndarray,
    raised: np.ndarray,
    samples: np.ndarray,
) -> int:
    """List and count the samples above the ground, and fill the (bins, columns) maps.

    A sample is its row, column and bin, and whether it is raised above the ground before it.
    One map has the votes of those that are clear of the plane, another a 1 for a raised one.
    Each also counts in the bin on either side of its own.
    """
    (rows, columns), (rise, highest, scatter), count = levels.shape, limits, 0
    for row in range(rows - 1, -1, -1):  # Upwards, so that the nearer ground comes first.
        for column in range(columns):
            level, height = levels[row, column], heights[row, column]
            if level == 0 or not height < highest:
                continue
            least_rise = max(rise, scatter * depths[row, column])
            clearance = max(CLEARANCE * rise, least_rise)
            is_clear, is_raised = height > clearance, height > clearance + least_rise
            if not is_clear:
                floor_sums[level, column] += height
                floor_counts[level, column] += 1
            if height > least_rise and not is_raised:
                total, seen = 0.0, 0
                for nearer in range(level + GROUND_BINS[0], level + GROUND_BINS[1]):
                    total += floor_sums[nearer, column]
                    seen += floor_counts[nearer, column]
                is_raised = height - total / max(seen, 1) > least_rise
            if not (is_clear or is_raised):
                continue
            above, below = levels[max(row - 1, 0), column], levels[min(row + 1, rows - 1), column]
            if min(abs(above - level), abs(below - level)) <= 1:  # Or else it is a speck.
                weight = _weight(image, row, column, steps) if is_clear else 0.0
                for near in range(level - 1, level + 2):
                    votes[near, column] += weight
                    raised[near, column] |= is_raised
                samples[count, 0], samples[count, 1], samples[count, 2] = row, column, level
                samples[count, 3] = is_raised
                count += 1
    return count


@kernel
@depends_on(sgm_ops)
def _measure(
    grid: np.ndarray,
    camera: tuple[float, ...],
    plane: np.ndarray,
    steps: tuple[int, int],
    levels: np.ndarray,
    heights: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Each sample's bin, which is 0 if it is unknown or far, and its height and depth."""
    least = np.float32(max(MIN_PARALLAX, camera[0] * camera[4] / MAX_RANGE))
    a, b, c, offset = plane[0], plane[1], plane[2], plane[3]
    for row in range(len(grid)):
        level, height, depth, line = levels[row], heights[row], depths[row], grid[row]
        for column in range(len(line)):
            u, v = _pixel(row, column, steps)
            x, y, z = cpu.back_project(line[column], u, v, camera)
            parallax = line[column] - camera[5]
            known = (parallax >= least) & (parallax < np.inf)
            root = np.sqrt(min(parallax, np.float32(MAX_PARALLAX)) if known else np.float32(0))
            level[column] = np.int32(np.float32(BINS_PER_ROOT) * root)
            height[column], depth[column] = a * x + b * y + c * z + offset, z


@kernel_part
def _pixel(row: int, column: int, steps: tuple[int, int]) -> tuple[Any, int]:
    down, across = steps
    return np.int32(column * across + (across >> 1)), row * down + (down >> 1)


@kernel_part
def _weight(image: np.ndarray, row: int, column: int, steps: tuple[int, int]) -> float:
    if image.size == 0:
        return WEIGHT_WITHOUT_IMAGE
    (u, v), reach = _pixel(row, column, steps), max(steps[1] >> 1, 1)
    green, last = image.shape[2] // 2, image.shape[1] - 1
    left, right = image[v, max(u - reach, 0), green], image[v, min(u + reach, last), green]
    contrast = abs(np.float32(right) - np.float32(left)) / (image[v, u, green] + DARK_LEVEL)
    return min(max(contrast * (1 / FULL_CONTRAST), MIN_WEIGHT), 1.0)


@kernel
@depends_on(sgm_ops)
def _thin(
    grid: np.ndarray,
    camera: tuple[float, ...],
    steps: tuple[int, int],
    samples: np.ndarray,
    tall: np.ndarray,
    wide: np.ndarray,
    nearest: np.ndarray,
    points: np.ndarray,
) -> int:
    """Of the samples in cells that count, each column's nearest and an even share of the rest.

    `nearest` is for each column's row, and starts at -1. Returns the number of points.
    """
    count = size = owed = 0
    for index in range(len(samples)):
        row, column, level = samples[index, 0], samples[index, 1], samples[index, 2]
        if tall[level, column] or samples[index, 3] & wide[level, column]:
            samples[count, 0], samples[count, 1] = row, column
            count += 1
            if nearest[column] < 0 or grid[row, column] > grid[nearest[column], column]:
                nearest[column] = row
    for index in range(count):
        row, column = samples[index, 0], samples[index, 1]
        owed += min(MAX_POINTS - len(nearest), count)
        if owed >= count or row == nearest[column]:
            u, v = _pixel(row, column, steps)
            point = cpu.back_project(grid[row, column], u, v, camera)
            points[size, 0], points[size, 1], points[size, 2] = point
            size += 1
        owed -= count if owed >= count else 0
    return size
