"""The matcher of `sgm_ops.py` on the CPU: buffers, threads, and the steps after matching."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import cpu_matching, sgm_ops, simd
from context_proposals.depth.grid import Grid, Search
from context_proposals.depth.sgm_ops import COLUMN_GAP, MARGIN, ROW_GAP, UNKNOWN
from context_proposals.depth.simd import moved, pointer
from context_proposals.runtime.compiled import depends_on, kernel, kernel_part, read_only
from context_proposals.runtime.recycling import recycled
from context_proposals.runtime.threads import in_bands

_despeckled = kernel_part(sgm_ops.despeckled)
_fill_gaps = kernel_part(sgm_ops.fill_gaps)
_pixel_disparity = kernel_part(sgm_ops.pixel_disparity)
_refined = kernel_part(sgm_ops.refined)
back_project = kernel_part(sgm_ops.back_project)


def match(
    left: np.ndarray, right: np.ndarray, passes: Sequence[tuple[Grid, Search]], threads: int
) -> np.ndarray:
    """(H, W) float32 disparity, NaN where unknown, from two checked images of one size.

    A later pass refines the first.
    """
    disparity = recycled(left.shape[:2], np.float32)
    for index, (grid, search) in enumerate(passes):
        cells = _cells(left, right, grid, search, threads)
        in_bands(_write_pixels, 2 * grid.rows, threads, cells, grid, search, index > 0, disparity)
    return disparity


def _cells(
    left: np.ndarray, right: np.ndarray, grid: Grid, search: Search, threads: int
) -> np.ndarray:
    """The padded cells, without speckles and small gaps."""
    planes = recycled(grid.planes_shape, np.uint8)

    def reduce(start: int, stop: int) -> None:
        for side in range(start, stop):
            grid.reduce((left, right)[side], planes[side])

    in_bands(reduce, 2, threads)
    brightness = grid.brightness(planes)
    cells, clean = np.full((2, *grid.padded), UNKNOWN, np.int16)
    in_bands(
        cpu_matching.match_strips, grid.strips, threads, planes, brightness, grid, search, cells
    )
    stride = grid.padded[1]

    def clean_rows(start: int, stop: int) -> None:
        _despeckle(start, stop, cells, clean)
        _fill(start, stop, clean, brightness, stride, 1, grid.columns, ROW_GAP)

    in_bands(clean_rows, grid.rows, threads)
    in_bands(_fill, grid.columns, threads, clean, brightness, 1, stride, grid.rows, COLUMN_GAP)
    return clean


def _write_pixels(
    start: int,
    stop: int,
    cells: np.ndarray,
    grid: Grid,
    search: Search,
    refining: bool,
    disparity: np.ndarray,
) -> None:
    room = np.empty(2 * cells.shape[1] + grid.width, np.float32)  # A reduced row and a full one.
    scales = grid.scale_y, grid.scale_x
    _enlarge(start, stop, cells, search.lowest, *scales, refining, room, disparity)


def cloud(disparity: np.ndarray, camera: StereoCamera) -> np.ndarray:
    """(H, W, 3) float32 metres in the left optical frame, NaN where unknown."""
    points = recycled((*disparity.shape, 3), np.float32)
    _cloud(read_only(disparity, np.float32), sgm_ops.as_floats(camera), points)
    return points


@kernel
@depends_on(sgm_ops, simd)
def _despeckle(start: int, stop: int, cells: np.ndarray, clean: np.ndarray) -> None:
    stride = cells.shape[1]
    for row in range(MARGIN + start, MARGIN + stop):
        source, target = moved(pointer(cells), row * stride), moved(pointer(clean), row * stride)
        for at in range(MARGIN, stride - MARGIN):
            target[at] = _despeckled(source, at, stride)


@kernel
@depends_on(sgm_ops, simd)
def _fill(
    start: int,
    stop: int,
    cells: np.ndarray,
    brightness: np.ndarray,
    apart: int,
    step: int,
    count: int,
    gap: tuple[int, int],
) -> None:
    """Fill the gaps in lines that begin this far `apart`."""
    for line in range(start, stop):
        first = MARGIN * (apart + step) + line * apart
        _fill_gaps(pointer(cells), pointer(brightness), first, step, count, gap)


@kernel
@depends_on(sgm_ops, simd)
def _enlarge(
    start: int,
    stop: int,
    cells: np.ndarray,
    lowest: int,
    scale_y: int,
    scale_x: int,
    refining: bool,
    room: np.ndarray,
    disparity: np.ndarray,
) -> None:
    """Write or refine the pixels of some rows of the reduced image."""
    (height, width), stride = disparity.shape, cells.shape[1]
    small, shift = pointer(room), simd.first_lane(scale_x)
    line = moved(small, 2 * stride) if shift else small
    for y in range(start, stop):
        own = moved(pointer(cells), (MARGIN + (y >> 1)) * stride + MARGIN)
        over = moved(own, (2 * (y & 1) - 1) * stride)
        for x in range(stride - 2 * MARGIN):
            small[2 * x] = _pixel_disparity(own[x], own[x - 1], over[x], lowest, scale_x)
            small[2 * x + 1] = _pixel_disparity(own[x], own[x + 1], over[x], lowest, scale_x)
        for x in range(width if shift else 0):
            line[x] = small[x >> shift]
        for row in range(y * scale_y, min((y + 1) * scale_y, height)):
            target = moved(pointer(disparity), row * width)
            for x in range(width):
                target[x] = _refined(target[x], line[x], scale_x) if refining else line[x]


@kernel
@depends_on(sgm_ops, simd)
def _cloud(disparity: np.ndarray, camera: tuple[Any, ...], points: np.ndarray) -> None:
    height, width = disparity.shape
    for y in range(height):
        source, line = moved(pointer(disparity), y * width), moved(pointer(points), 3 * y * width)
        for x in range(width):
            point = back_project(source[x], np.int32(x), y, camera)
            line[3 * x], line[3 * x + 1], line[3 * x + 2] = point
