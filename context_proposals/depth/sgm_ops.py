"""The matcher's definition: its constants, and what it does to one pixel, cell or line.

Costs are aggregated over cells of 2x2 pixels, but at every whole-pixel disparity and from the
census of all four pixels. That is a quarter of the work for the same depth resolution.
A cell's sum is that of four paths, and fits in a byte. Pixels here are the reduced image's.

The functions are plain Python that is compiled for both the CPU and CUDA. They take flat
arrays or pointers, in which `at` is a position and `stride` the length of a row. The constants
were chosen by D1 on KITTI 2015 and Middlebury, and by the depth of thin things.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32, int16

from context_proposals.core.camera import StereoCamera
from context_proposals.runtime.compiled import read_only

int32: Any = np.int32  # NumPy's stubs lose the type in `min` and `max`.

MARGIN = 3  # Cells around every array, as far as a census or the speckle filter looks.
# A census has a bit for each of eight (down, right) neighbours: is it brighter? The narrow one
# is of the sharp image, and keeps outlines. The wide one is of the blurred image, for faint
# texture.
NEIGHBOURS = read_only(
    [
        [(-2, -2), (-3, 0), (-2, 2), (0, -3), (0, 3), (2, -2), (3, 0), (2, 2)],
        [(-4, -5), (-2, 0), (-4, 5), (0, -5), (0, 5), (4, -5), (2, 0), (4, 5)],
    ]
)
NOISY_LEVEL = 32  # From this brightness on, the narrow census takes one grey level for noise.
# A cell's cost is the Hamming distance of its four pixels' narrow codes, plus half that of the
# wide codes of the two on its diagonal. Beyond this all matches are equally bad.
MAX_COST = 15

# Hirschmüller's P1, for a change of one pixel. It is low for coming nearer down the image, as
# the ground does.
ROW_STEP, GROUND_STEP, OVERHANG_STEP = 10, 4, 12
# His P2, which falls with the contrast between two cells: from, to, and eighths a grey level.
ROW_JUMP, COLUMN_JUMP = (45, 9, 6), (40, 27, 3)
# The vertical paths start afresh this many cells outside each strip, so that strips are
# independent.
RUN_UP = 6

UNIQUENESS = 11  # By this much a best sum must beat all but the two beside it.
# How much better another cell may match the same right pixel before the left-right check fails.
RIVAL_MARGIN = 3
RAW_WEIGHT = 3

SUBPIXELS = 16  # Cells hold int16 sixteenths of a pixel above the lowest disparity searched.
UNKNOWN = -1024  # Far enough below zero to agree with no disparity.
SUPPORT_ROWS, SUPPORT_COLUMNS = 3, 2  # Radii in cells: upright, like people and poles.
MIN_SUPPORT = 12
SAME_SURFACE = 2 * SUBPIXELS
SAME_SLOPE = 3 * SUBPIXELS // 2

# The longest gap that is interpolated, in cells, and the sixteenths a cell by which its ends
# may differ, beyond GAP_TOLERANCE 64ths of their disparity.
ROW_GAP, COLUMN_GAP = (32, 0), (24, SUBPIXELS)
GAP_TOLERANCE = 6
SAME_BRIGHTNESS = 8
MAX_REFINEMENT = 4  # Pixels.


def jump_penalty(brightness: int, previous: int, limits: tuple[int, int, int]) -> Any:
    """P2 between two cells. Depth edges tend to be image edges."""
    highest, lowest, rate = limits
    return max(highest - (rate * abs(int32(brightness) - int32(previous)) >> 3), lowest)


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


def is_match(code: int, lane: int, close: int, sums: Any, rival: int, seen: bool) -> Any:
    """Whether to trust a cell whose first best lane is this, with these three `sums` around it.

    `code` has no census bits where the image is flat, as in a blown-out sky. A best lane of 0
    means that the surface is probably nearer than the search reaches. `close` counts the lanes
    within UNIQUENESS of the best. `rival` is the least sum of any cell for the same right pixel,
    and `seen` is whether that pixel lies in the image.
    """
    limit = int32(sums[1]) + UNIQUENESS
    return (
        (code != 0)
        & (lane > 0)
        & (close == 1 + int32(sums[0] < limit) + int32(sums[2] < limit))
        & (int32(sums[1]) <= int32(rival) + RIVAL_MARGIN)
        & seen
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


def fill_gaps(
    cells: Any, brightness: Any, start: int, step: int, count: int, gap: tuple[int, int]
) -> None:
    """Interpolate along one line of cells, between two matches that lie on one surface.

    A cell that looks like neither end stays unknown, since it may be a plain thing before them.
    """
    longest, slope = gap
    length = count + longest  # Since the last match.
    for index in range(count):
        end = start + index * step
        length += 1
        if cells[end] < 0:
            continue
        if 1 < length <= longest + 1:
            begin = end - length * step
            first, last = int32(cells[begin]), int32(cells[end])
            if abs(last - first) <= slope * length + (GAP_TOLERANCE * min(first, last) >> 6):
                for inner in range(1, length):
                    at = begin + inner * step
                    own = int32(brightness[at])
                    unlike = min(abs(own - brightness[begin]), abs(own - brightness[end]))
                    value = float32(first * length + (last - first) * inner) / float32(length)
                    alike = (length == 2) | (unlike <= SAME_BRIGHTNESS)
                    cells[at] = int16(value) if alike else int16(UNKNOWN)
        length = 0


def pixel_disparity(cell: int, beside: int, over: int, lowest: int, scale: int) -> Any:
    """float32 pixels of the full image, or NaN: a cell's value, moved a quarter towards the two
    cells that the pixel touches if they continue its surface."""
    across, down = int16(beside - cell), int16(over - cell)
    quarters = int32(
        4 * int32(cell)
        + (across if abs(across) <= SAME_SLOPE else 0)
        + (down if abs(down) <= SAME_SLOPE else 0)
    )
    disparity = float32(quarters) * float32(scale / (4 * SUBPIXELS)) + float32(scale * lowest)
    return disparity if cell >= 0 else float32(np.nan)


def refined(coarse: float, fine: float, scale: int) -> Any:
    """A second match's disparity, where it bears out the first. `scale` is the second's."""
    return fine if abs(fine - coarse) <= float32(MAX_REFINEMENT * scale) else coarse


def as_floats(camera: StereoCamera) -> tuple[Any, ...]:
    """The camera's fields as a kernel's argument. This function itself is not compiled."""
    return tuple(map(float32, vars(camera).values()))


def back_project(disparity: float, x: int, y: int, camera: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    """Metres in the left optical frame. `camera` comes from `as_floats`."""
    fx, fy, cx, cy, baseline, offset = camera
    parallax = disparity - offset
    z = fx * baseline / parallax if parallax > 0 else float32(np.nan)
    return (float32(x) - cx) * (float32(1) / fx) * z, (float32(y) - cy) * (float32(1) / fy) * z, z
