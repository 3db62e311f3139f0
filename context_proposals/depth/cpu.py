"""Semi-global matching (Hirschmüller 2008) and the point cloud on the CPU.

Each row of cells is finished in two sweeps, so no cost volume is stored and the working set
stays in the L2 cache. `pixels.py` defines the result.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import sgm_ops, simd
from context_proposals.depth.sgm_ops import (
    CENSUS_RADIUS,
    MAX_COST,
    RUN_UP,
    STEP_PENALTY,
    SUPPORT_COLUMNS,
    SUPPORT_ROWS,
    UNKNOWN,
    Search,
)
from context_proposals.depth.simd import (
    LANES,
    add,
    differing_bits,
    first_lane,
    lanes_at_most,
    last_lane,
    least,
    load,
    minimum,
    next_lanes,
    pointer,
    previous_lanes,
    splat,
    store,
    subtract,
)
from context_proposals.runtime.compiled import depends_on, kernel, read_only
from context_proposals.runtime.threads import in_bands

_inline = numba.njit(error_model="numpy", forceinline=True)
_luminance = _inline(sgm_ops.luminance)
_census = _inline(sgm_ops.census)
_jump_penalty = _inline(sgm_ops.jump_penalty)
_subpixel = _inline(sgm_ops.subpixel)
_is_match = _inline(sgm_ops.is_match)
_despeckled = _inline(sgm_ops.despeckled)
_pixel_disparity = _inline(sgm_ops.pixel_disparity)
back_project = _inline(sgm_ops.back_project)

_USUAL_LANES = 128


def match(left: np.ndarray, right: np.ndarray, search: Search, threads: int) -> np.ndarray:
    """(H, W) float32 disparity, NaN where unknown, from two checked images of one size."""
    height, width = left.shape[:2]
    rows, columns = sgm_ops.cell_shape(height, width)
    strip = sgm_ops.strip_rows(rows)
    cells = np.full((rows + 2 * SUPPORT_ROWS, columns + 2 * SUPPORT_COLUMNS), UNKNOWN, np.int16)
    left, right = read_only(np.atleast_3d(left)), read_only(np.atleast_3d(right))
    in_bands(_match_strips, -(-rows // strip), threads, left, right, *search, strip, cells)
    disparity = np.empty((height, width), np.float32)
    in_bands(_finish_rows, rows, threads, cells, search.lowest, disparity)
    return disparity


def cloud(disparity: np.ndarray, camera: StereoCamera) -> np.ndarray:
    """(H, W, 3) float32 metres in the left optical frame, NaN where unknown."""
    points = np.empty((*disparity.shape, 3), np.float32)
    _cloud(read_only(disparity, np.float32), sgm_ops.as_floats(camera), points)
    return points


@_inline
def _aligned(size: int) -> np.ndarray:
    """Bytes that start a cache line, so that no vector straddles two."""
    room = np.empty(size + LANES, np.uint8)
    skip = -np.intp(room.ctypes.data) % LANES
    return room[skip : skip + size]


@_inline
def _fill_grey(image: np.ndarray, top: int, grey: np.ndarray) -> None:
    """Rows of the image from `top` on, with its border repeated as far as the census looks."""
    height, width, channels = image.shape
    for row in range(len(grey)):
        line = grey[row]
        source, target = pointer(image[min(max(top + row, 0), height - 1)]), pointer(line)
        if channels == 1:
            for x in range(width):
                target[CENSUS_RADIUS + x] = source[x]
        else:
            for x in range(width):
                target[CENSUS_RADIUS + x] = _luminance(source, 3 * x)
        line[:CENSUS_RADIUS] = line[CENSUS_RADIUS]
        line[CENSUS_RADIUS + width :] = line[CENSUS_RADIUS + width - 1]


@_inline
def _fill_census(grey: Any, at: int, stride: int, shift: int, codes: np.ndarray) -> None:
    """Two rows of census codes, moved right by `shift`."""
    for row in range(2):
        target = pointer(codes[row])
        for x in range(max(0, -shift), min(stride - 2 * CENSUS_RADIUS, codes.shape[1] - shift)):
            target[x + shift] = _census(grey, at + row * stride + x, stride)


@_inline
def _fill_costs(
    left: Any, right: Any, x: int, stride: int, lanes: int, costs: Any, sums: Any
) -> None:
    """The costs and first sums of the cell whose top left pixel is in column x."""
    for lane in range(0, lanes, LANES):
        cost = splat(0)
        for at in (x, x + 1, x + stride, x + stride + 1):
            cost = add(cost, differing_bits(splat(left[at]), load(right, at + lane)))
        cost = minimum(cost, splat(MAX_COST))
        store(costs, x // 2 * lanes + lane, cost)
        store(sums, x // 2 * lanes + lane, add(cost, cost))


@_inline
def _advance(
    path: Any, at: int, floor: int, jump: int, costs: Any, sums: Any, cell: int, lanes: int
) -> int:
    """Extend `path[at:]`, whose minimum is `floor`, to a cell, and return its new minimum.

    The cell's sums gain the path's penalties.
    """
    before = lowest = splat(255)
    current = load(path, at)
    for lane in range(0, lanes, LANES):
        after = load(path, at + lane + LANES) if lane + LANES < lanes else splat(255)
        stepped = minimum(previous_lanes(before, current), next_lanes(current, after))
        reached = minimum(current, add(stepped, splat(STEP_PENALTY)))
        penalty = minimum(subtract(reached, splat(floor)), splat(jump))
        extended = add(penalty, load(costs, cell + lane))
        store(path, at + lane, extended)
        store(sums, cell + lane, add(penalty, load(sums, cell + lane)))
        lowest = minimum(lowest, extended)
        before, current = current, after
    return least(lowest)


@_inline
def _best_lanes(sums: Any, cell: int, lanes: int) -> tuple[int, int]:
    """The first and the last lane that hold a cell's least sum."""
    lowest = splat(255)
    for lane in range(0, lanes, LANES):
        lowest = minimum(lowest, load(sums, cell + lane))
    best = splat(least(lowest))
    first, last = lanes, 0
    for lane in range(0, lanes, LANES):
        mask = lanes_at_most(load(sums, cell + lane), best)
        first = min(first, lane + first_lane(mask) + lanes * (mask == 0))
        last = max(last, lane + last_lane(mask) - lanes * (mask == 0))
    return first, last


@_inline
def _match_strip(
    left: np.ndarray,
    right: np.ndarray,
    lowest: int,
    lanes: int,
    top: int,
    bottom: int,
    cells: np.ndarray,
) -> None:
    rows, columns = len(cells) - 2 * SUPPORT_ROWS, cells.shape[1] - 2 * SUPPORT_COLUMNS
    start = min(bottom + RUN_UP, rows)
    stride, span = 2 * (columns + CENSUS_RADIUS), 2 * columns + lanes
    shift = lowest + lanes - 1  # Lane k of the cell at x then meets the right code at x + k.
    greys = np.empty((2, 2 * (start - top + CENSUS_RADIUS), stride), np.uint8)
    _fill_grey(left, 2 * top - CENSUS_RADIUS, greys[0])
    _fill_grey(right, 2 * top - CENSUS_RADIUS, greys[1])
    codes = np.zeros((2, 2, span), np.uint8)
    room = _aligned((3 * columns + 1) * lanes).reshape(-1, lanes)
    room[:columns] = 0
    upward, across = pointer(room), pointer(room[-1])
    costs, sums = pointer(room[columns]), pointer(room[2 * columns])
    floors, rivals = np.zeros(columns, np.uint8), np.empty(span, np.uint8)
    grey, left_codes, right_codes = pointer(greys[0]), pointer(codes[0]), pointer(codes[1])

    for row in range(start - 1, top - 1, -1):
        origin = (2 * (row - top) + CENSUS_RADIUS) * stride + CENSUS_RADIUS
        _fill_census(grey, origin, stride, 0, codes[0])
        _fill_census(pointer(greys[1]), origin, stride, shift, codes[1])
        room[-1], floor = 0, 0
        for column in range(columns):
            at, cell = origin + 2 * column, column * lanes
            _fill_costs(left_codes, right_codes, 2 * column, span, lanes, costs, sums)
            jump = _jump_penalty(grey[at], grey[at + 2 * stride], True)
            floors[column] = _advance(upward, cell, floors[column], jump, costs, sums, cell, lanes)
            if row < bottom:
                jump = _jump_penalty(grey[at], grey[at - 2], False)
                floor = _advance(across, 0, floor, jump, costs, sums, cell, lanes)
        if row >= bottom:
            continue
        room[-1], floor = 0, 0
        rivals[:] = 255
        for column in range(columns - 1, -1, -1):
            at, cell = origin + 2 * column, column * lanes
            jump = _jump_penalty(grey[at], grey[at + 2], False)
            floor = _advance(across, 0, floor, jump, costs, sums, cell, lanes)
            for lane in range(0, lanes, LANES):
                known = load(pointer(rivals), 2 * column + lane)
                store(pointer(rivals), 2 * column + lane, minimum(known, load(sums, cell + lane)))
        found = pointer(cells[SUPPORT_ROWS + row])
        for column in range(columns):
            x, cell = 2 * column, column * lanes
            first, last = _best_lanes(sums, cell, lanes)
            best, rival = sums[cell + first], pointer(rivals)[x + first]
            code = (
                left_codes[x] | left_codes[x + 1] | left_codes[x + span] | left_codes[x + span + 1]
            )
            if _is_match(code, first, last, best, rival, x + first - shift, left.shape[1]):
                at = cell + first
                beside = at - lanes * (column > 0), at + lanes * (column < columns - 1)
                raw = (
                    costs[beside[0] - 1] + costs[at - 1] + costs[beside[1] - 1],
                    costs[beside[0]] + costs[at] + costs[beside[1]],
                    costs[beside[0] + 1] + costs[at + 1] + costs[beside[1] + 1],
                )
                around = sums[at - 1], best, sums[at + 1]
                found[SUPPORT_COLUMNS + column] = _subpixel(first, lanes, around, raw)


@kernel
@depends_on(sgm_ops, simd)
def _match_strips(
    start: int,
    stop: int,
    left: np.ndarray,
    right: np.ndarray,
    lowest: int,
    lanes: int,
    strip: int,
    cells: np.ndarray,
) -> None:
    for top in range(start * strip, stop * strip, strip):
        bottom = min(top + strip, len(cells) - 2 * SUPPORT_ROWS)
        if lanes == _USUAL_LANES:  # A constant lets LLVM unroll the loops over lanes.
            _match_strip(left, right, lowest, _USUAL_LANES, top, bottom, cells)
        else:
            _match_strip(left, right, lowest, lanes, top, bottom, cells)


@kernel
@depends_on(sgm_ops, simd)
def _finish_rows(start: int, stop: int, cells: np.ndarray, lowest: int, out: np.ndarray) -> None:
    """Despeckle rows of cells, and write their pixels."""
    rows, stride = len(cells) - 2 * SUPPORT_ROWS, cells.shape[1]
    height, width = out.shape
    clean = np.full((stop - start + 2, stride), UNKNOWN, np.int16)
    for row in range(max(start - 1, 0), min(stop + 1, rows)):
        source, target = pointer(cells[SUPPORT_ROWS + row]), pointer(clean[row - start + 1])
        for at in range(SUPPORT_COLUMNS, stride - SUPPORT_COLUMNS):
            target[at] = _despeckled(source, at, stride)
    for y in range(2 * start, min(2 * stop, height)):
        row = y // 2 - start + 1
        own = pointer(clean[row, SUPPORT_COLUMNS:])
        over, line = pointer(clean[row + 2 * (y % 2) - 1, SUPPORT_COLUMNS:]), pointer(out[y])
        for x in range(width // 2):
            line[2 * x] = _pixel_disparity(own[x], own[x - 1], over[x], lowest)
            line[2 * x + 1] = _pixel_disparity(own[x], own[x + 1], over[x], lowest)
        if width % 2:
            x = width // 2
            line[2 * x] = _pixel_disparity(own[x], own[x - 1], over[x], lowest)


@kernel
@depends_on(sgm_ops, simd)
def _cloud(disparity: np.ndarray, camera: tuple[Any, ...], points: np.ndarray) -> None:
    for y in range(len(disparity)):
        source, line = pointer(disparity[y]), pointer(points[y])
        for x in range(disparity.shape[1]):
            point = back_project(source[x], np.int32(x), y, camera)
            line[3 * x], line[3 * x + 1], line[3 * x + 2] = point
