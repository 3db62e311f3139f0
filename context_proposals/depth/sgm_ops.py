"""The matcher's definition: its constants, and what it does to one pixel or one cell.

Costs are aggregated over cells of 2x2 pixels, but at every whole-pixel disparity and from the
census of all four pixels. That is a quarter of the work for the same depth resolution.
A cell's sum is twice its own cost plus the penalties of three paths, and fits in a byte.

The functions are plain Python that is compiled for both the CPU and CUDA. They take flat
arrays or pointers, in which `at` is a position and `stride` the length of a row. The constants
were chosen by D1 on KITTI 2015 and by the depth of distant people in KITTI's training frames.
"""

from __future__ import annotations

from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int16, uint8

from context_proposals.core.camera import StereoCamera

int32: Any = np.int32  # NumPy's stubs lose the type in `min` and `max`.

CENSUS_RADIUS = 3
# Of a cell's 32 census bits, about 16 differ by chance. Beyond this all matches are equally bad.
MAX_COST = 15
STEP_PENALTY = 10  # Hirschmüller's P1, for a change of one pixel.
JUMP_PENALTY = 32  # His P2, along a row. Any higher and distant people melt into the background.
EDGE_JUMP_PENALTY = 18  # P2 falls to this with the contrast between two cells.
# How much better another cell may match the same right pixel before the left-right check fails.
RIVAL_MARGIN = 5
RAW_WEIGHT = 3

# The vertical path runs upwards, from the near, well-textured ground. It starts afresh this many
# cells below each strip, so that strips are independent.
RUN_UP = 6
_STRIP_GROUP = 4  # Strips come in fours, to share evenly among one, two or four threads.
_MAX_STRIP_ROWS = 48

SUBPIXELS = 16  # Cells hold int16 sixteenths of a pixel above the lowest disparity searched.
UNKNOWN = -1024  # Far enough below zero to agree with no disparity.
SUPPORT_ROWS, SUPPORT_COLUMNS = 3, 2  # Radii in cells: upright, like people and poles.
MIN_SUPPORT = 14  # Two full columns of that window.
SAME_SURFACE = 2 * SUBPIXELS
SAME_SLOPE = 3 * SUBPIXELS // 2


class Search(NamedTuple):
    """The disparities `lowest` to `lowest + lanes - 1`, where `lanes` is a multiple of 64.

    Kernels keep them in descending order, so that the right pixels ascend.
    """

    lowest: int
    lanes: int


def cell_shape(height: int, width: int) -> tuple[int, int]:
    """Rows and columns of cells. An odd image repeats its last row or column."""
    return (height + 1) // 2, (width + 1) // 2


def strip_rows(rows: int) -> int:
    """Rows of cells in a strip. It depends on the image alone, never on the thread count."""
    strips = _STRIP_GROUP * -(-rows // (_STRIP_GROUP * _MAX_STRIP_ROWS))
    return -(-rows // strips)


def luminance(bgr: Any, at: int) -> Any:
    """(B + 2 G + R) / 4, which leaves grey pixels as they are."""
    return uint8((int32(bgr[at]) + 2 * int32(bgr[at + 1]) + int32(bgr[at + 2]) + 2) >> 2)


def census(grey: Any, at: int, stride: int) -> Any:
    """One bit for each of eight neighbours on a square: is it brighter?"""
    centre = grey[at]
    above, below = at - CENSUS_RADIUS * stride, at + CENSUS_RADIUS * stride
    return uint8(
        uint8(grey[above - CENSUS_RADIUS] > centre)
        | uint8(grey[above] > centre) << 1
        | uint8(grey[above + CENSUS_RADIUS] > centre) << 2
        | uint8(grey[at - CENSUS_RADIUS] > centre) << 3
        | uint8(grey[at + CENSUS_RADIUS] > centre) << 4
        | uint8(grey[below - CENSUS_RADIUS] > centre) << 5
        | uint8(grey[below] > centre) << 6
        | uint8(grey[below + CENSUS_RADIUS] > centre) << 7
    )


def jump_penalty(grey: int, previous_grey: int, vertical: bool) -> Any:
    """P2 between two cells. Depth edges tend to be image edges, and things stand upright."""
    contrast = abs(int32(grey) - int32(previous_grey))
    penalty = max(JUMP_PENALTY - (contrast >> 1), EDGE_JUMP_PENALTY)
    return penalty + (penalty >> 1) if vertical else penalty


def subpixel(lane: int, lanes: int, sums: tuple[int, ...], costs: tuple[int, ...]) -> Any:
    """A cell's value, by a V-shaped fit to its best lane and the one on either side.

    The sums alone lock onto whole pixels, because of P1. So the fit adds `costs`, the raw costs
    of those three lanes in this cell and the two beside it.
    """
    whole = (lanes - 1 - lane) * SUBPIXELS
    before = int32(sums[0]) + RAW_WEIGHT * int32(costs[0])
    best = int32(sums[1]) + RAW_WEIGHT * int32(costs[1])
    after = int32(sums[2]) + RAW_WEIGHT * int32(costs[2])
    slope = max(max(before, after) - best, 1)
    # Counted from half a pixel lower, so that truncation rounds.
    shift = float32(SUBPIXELS * (after - before + slope) + slope) / float32(2 * slope)
    fraction = min(max(int32(shift), 0), SUBPIXELS) - SUBPIXELS // 2
    return int16(whole + fraction if lane < lanes - 1 else whole)


def is_match(
    code: int, first: int, last: int, best: int, rival: int, right_x: int, width: int
) -> Any:
    """Whether to trust a cell whose first and last lanes with the `best` sum are these.

    `code` has no census bits where the image is flat, as in a blown-out sky.
    `rival` is the least sum of any cell for the same right pixel, at column `right_x`. A best
    lane of 0 means that the surface is probably nearer than the search reaches.
    """
    return (
        (code != 0)
        & (first > 0)
        & (last - first <= 1)
        & (int32(best) <= int32(rival) + RIVAL_MARGIN)
        & (right_x >= 0)
        & (right_x < width)
    )


def despeckled(cells: Any, at: int, stride: int) -> Any:
    """The mean of a cell and the adjacent ones on its surface, or UNKNOWN if it is a speckle."""
    centre = cells[at]
    support, count, total = int16(0), int16(0), int16(0)
    for row in range(-SUPPORT_ROWS, SUPPORT_ROWS + 1):
        for column in range(-SUPPORT_COLUMNS, SUPPORT_COLUMNS + 1):
            step = int16(cells[at + row * stride + column] - centre)
            support = int16(support + (abs(step) <= SAME_SURFACE))
    for row in range(-1, 2):
        for column in range(-1, 2):
            step = int16(cells[at + row * stride + column] - centre)
            near = abs(step) <= SAME_SLOPE
            count = int16(count + near)
            total = int16(total + (step + SAME_SLOPE if near else 0))
    mean = int32(float32(int16(2 * total + count)) / float32(int16(2 * count))) - SAME_SLOPE
    return int16(centre + mean if (centre >= 0) & (support >= MIN_SUPPORT) else UNKNOWN)


def pixel_disparity(cell: int, beside: int, over: int, lowest: int) -> Any:
    """float32 pixels, or NaN: a cell's value, moved a quarter towards the two cells that the
    pixel touches if they continue its surface."""
    across, down = int16(beside - cell), int16(over - cell)
    quarters = int32(
        4 * int32(cell)
        + (across if abs(across) <= SAME_SLOPE else 0)
        + (down if abs(down) <= SAME_SLOPE else 0)
    )
    disparity = float32(quarters) * float32(1 / (4 * SUBPIXELS)) + float32(lowest)
    return disparity if cell >= 0 else float32(np.nan)


def as_floats(camera: StereoCamera) -> tuple[Any, ...]:
    """The camera's fields as a kernel's argument. This function itself is not compiled."""
    return tuple(map(float32, astuple(camera)))


def back_project(disparity: float, x: int, y: int, camera: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    """Metres in the left optical frame. `camera` comes from `as_floats`."""
    fx, fy, cx, cy, baseline, offset = camera
    parallax = disparity - offset
    z = fx * baseline / parallax if parallax > 0 else float32(np.nan)
    return (float32(x) - cx) * (float32(1) / fx) * z, (float32(y) - cy) * (float32(1) / fy) * z, z
