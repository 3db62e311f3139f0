"""Semi-global matching (Hirschmüller 2008) of a strip of cells, in vectors of 64 lanes.

A strip is swept downwards, which stores its costs and that path, and then upwards, where each
row gets its other three paths and is finished. `sgm_ops.py` defines the result.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from context_proposals.depth import sgm_ops, simd
from context_proposals.depth.grid import Grid, Search
from context_proposals.depth.sgm_ops import (
    COLUMN_JUMP,
    GROUND_STEP,
    MARGIN,
    MAX_COST,
    NEIGHBOURS,
    NOISY_LEVEL,
    OVERHANG_STEP,
    ROW_JUMP,
    ROW_STEP,
    RUN_UP,
    UNIQUENESS,
    UNKNOWN,
)
from context_proposals.depth.simd import (
    LANES,
    add,
    differing_bits,
    first_lane,
    halved,
    lane_count,
    lanes_at_most,
    least,
    load,
    minimum,
    moved,
    next_lanes,
    pointer,
    previous_lanes,
    second_next_lanes,
    splat,
    store,
    subtract,
)
from context_proposals.runtime.compiled import depends_on, kernel, kernel_part
from context_proposals.runtime.recycling import recycled

_jump_penalty = kernel_part(sgm_ops.jump_penalty)
_subpixel = kernel_part(sgm_ops.subpixel)
_is_match = kernel_part(sgm_ops.is_match)

USUAL_LANES = (64, 128, 192)  # Each has its own kernel, which is a fifth faster.
_CODE_ROWS = 4  # Of one image for a row of cells: two narrow, then two wide.
# Rows of the volume: a run-up's costs, and the upward, rightward and leftward paths. The costs
# and the downward path of each of the strip's rows follow.
_WORK_ROWS = 4


def match_strips(
    start: int,
    stop: int,
    planes: np.ndarray,
    brightness: np.ndarray,
    grid: Grid,
    search: Search,
    cells: np.ndarray,
) -> None:
    """Write some strips' matches into the padded `cells`."""
    strip, columns, (lowest, lanes) = grid.strip_rows, grid.columns, search
    volume = _aligned(_WORK_ROWS + 2 * strip, columns, lanes)
    codes = np.zeros((2, _CODE_ROWS, 2 * columns + lanes + LANES), np.uint8)
    rivals = np.empty(2 * (columns + lanes) + LANES, np.uint8)
    notes = np.empty(2 * columns, np.int16)
    match_strip = _KERNELS.get(lanes, _KERNELS[0])
    for top in range(start * strip, stop * strip, strip):
        bottom = min(top + strip, grid.rows)
        match_strip(planes, brightness, lowest, top, bottom, volume, codes, rivals, notes, cells)


def _aligned(*shape: int) -> np.ndarray:
    """Bytes that start a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = recycled((size + LANES,), np.uint8)
    return room[-room.ctypes.data % LANES :][:size].reshape(shape)


@kernel_part
def _fill_census(grey: Any, stride: int, wide: int, count: int, codes: Any) -> None:
    """The census of `count` pixels, and then zeros. Both pointers need a vector to spare."""
    for x in range(0, count, LANES):
        centre, code = load(grey, x), splat(0)
        centre = add(centre, minimum(subtract(centre, splat(NOISY_LEVEL - 1)), splat(1 - wide)))
        for bit in range(8):
            at = x + NEIGHBOURS[wide, bit, 0] * stride + NEIGHBOURS[wide, bit, 1]
            code = add(add(code, code), minimum(subtract(load(grey, at), centre), splat(1)))
        store(codes, x, code)
    store(codes, count, splat(0))


@kernel_part
def _fill_codes(
    grey: Any, stride: int, plane: int, width: int, lanes: int, shift: int, span: int, codes: Any
) -> None:
    """Both images' rows of codes for a row of cells; the right image's moved by `shift`."""
    for index in range(2 * _CODE_ROWS):
        moves = shift if index >= _CODE_ROWS else 0
        first, stop = max(-moves, 0), min(width, width + lanes - moves)
        source = moved(grey, (index >> 1) * plane + (index & 1) * stride + first)
        target = moved(codes, index * span + first + moves)
        _fill_census(source, stride, index >> 1 & 1, stop - first, target)


@kernel_part
def _fill_costs(codes: Any, span: int, columns: int, lanes: int, costs: Any, bits: Any) -> None:
    """A row's costs, from rows of codes that lie `span` apart, and each cell's `bits` in one."""
    right = moved(codes, _CODE_ROWS * span)
    for column in range(columns):
        x = 2 * column
        narrow = codes[x] | codes[x + 1] | codes[x + span] | codes[x + span + 1]
        bits[column] = narrow | codes[x + 2 * span] | codes[x + 3 * span + 1]
        for lane in range(0, lanes, LANES):
            cost = splat(0)
            for at in (x + 2 * span, x + 3 * span + 1):
                cost = add(cost, differing_bits(splat(codes[at]), load(right, at + lane)))
            cost = halved(cost)
            for at in (x, x + 1, x + span, x + span + 1):
                cost = add(cost, differing_bits(splat(codes[at]), load(right, at + lane)))
            store(costs, column * lanes + lane, minimum(cost, splat(MAX_COST)))


@kernel_part
def _extend(
    source: Any, floor: int, steps: tuple[int, int], jump: int, costs: Any, lanes: int, path: Any
) -> int:
    """Write a cell's `path` from that of the cell before, whose minimum is `floor`.

    `steps` are the penalties for going farther and nearer. A `jump` of 0 starts the path afresh,
    whatever the source holds. Returns the new minimum.
    """
    before = lowest = splat(255)
    current = load(source, 0)
    for lane in range(0, lanes, LANES):
        after = load(source, lane + LANES) if lane + LANES < lanes else splat(255)
        farther = add(previous_lanes(before, current), splat(steps[0]))
        nearer = add(next_lanes(current, after), splat(steps[1]))
        reached = minimum(current, minimum(farther, nearer))
        extended = add(minimum(subtract(reached, splat(floor)), splat(jump)), load(costs, lane))
        store(path, lane, extended)
        lowest = minimum(lowest, extended)
        before, current = current, after
    return least(lowest)


@kernel_part
def _sum_paths(
    paths: Any, size: int, downward: Any, columns: int, lanes: int, rivals: Any, bests: Any
) -> None:
    """Turn the last of three `paths`, which lie `size` apart, into the sums of all four.

    Also finds each cell's least sum, and each right pixel's.
    """
    # Reading `rivals` back two bytes further on would stall, so an aligned copy slides along.
    window = moved(rivals, 2 * columns + lanes)
    for lane in range(0, lanes + LANES, LANES):
        store(window, lane, splat(255))
    for column in range(columns):
        lowest = splat(255)
        for lane in range(0, lanes, LANES):
            at = column * lanes + lane
            vertical = add(load(paths, at), load(downward, at))
            total = add(vertical, add(load(paths, at + size), load(paths, at + 2 * size)))
            store(paths, at + 2 * size, total)
            lowest = minimum(lowest, total)
            slid = minimum(total, second_next_lanes(load(window, lane), load(window, lane + LANES)))
            store(window, lane, slid)
            store(rivals, 2 * column + lane, slid)
        bests[column] = least(lowest)


@kernel_part
def _best_lane(sums: Any, lanes: int, best: int) -> tuple[int, int]:
    """The first lane with a cell's `best` sum, and how many are close to it."""
    first = close = 0
    for lane in range(lanes - LANES, -1, -LANES):
        total = load(sums, lane)
        mask = lanes_at_most(total, splat(best))
        first = lane + first_lane(mask) if mask else first
        close += lane_count(lanes_at_most(total, splat(best + UNIQUENESS - 1)))
    return first, close


@kernel_part
def _walk_row(costs: Any, brightness: Any, columns: int, lanes: int, paths: Any) -> None:
    """The rightward and the leftward path. They take turns, as each step waits for the last."""
    floor = other_floor = 0
    for index in range(2 * columns):
        way, steps = 1 - 2 * (index & 1), (ROW_STEP, ROW_STEP)
        column = columns - 1 - (index >> 1) if index & 1 else index >> 1
        jump = (index > 1) * _jump_penalty(brightness[column], brightness[column - way], ROW_JUMP)
        own = moved(costs, column * lanes)
        path = moved(paths, ((index & 1) * columns + column) * lanes)
        reached = _extend(moved(path, -way * lanes), floor, steps, jump, own, lanes, path)
        floor, other_floor = other_floor, reached


@kernel_part
def _choose(
    costs: Any, sums: Any, bests: Any, rivals: Any, columns: int, lanes: int, shift: int, cells: Any
) -> None:
    """Replace each cell's census bits by its value."""
    for column in range(columns):
        lane, close = _best_lane(moved(sums, column * lanes), lanes, bests[column])
        at, met = column * lanes + lane, 2 * column + lane
        around = sums[at - 1], sums[at], sums[at + 1] if lane < lanes - 1 else np.uint8(255)
        seen, value = (met >= shift) & (met - shift < 2 * columns), np.int16(UNKNOWN)
        if _is_match(cells[column], lane, close, around, rivals[met], seen):
            left, right = at - lanes * (column > 0), at + lanes * (column < columns - 1)
            raw = (
                costs[left - 1] + costs[at - 1] + costs[right - 1],
                costs[left] + costs[at] + costs[right],
                costs[left + 1] + costs[at + 1] + costs[right + 1],
            )
            value = _subpixel(lane, lanes, around, raw)
        cells[column] = value


def _strip_kernel(fixed_lanes: int) -> Any:
    """The kernel for this many lanes, or for any number if that is 0."""

    def match_strip(
        planes: np.ndarray,
        brightness: np.ndarray,
        lowest: int,
        top: int,
        bottom: int,
        volume: np.ndarray,
        code_rows: np.ndarray,
        rival_row: np.ndarray,
        notes: np.ndarray,
        cells: np.ndarray,
    ) -> None:
        rows, columns, span = cells.shape[0] - 2 * MARGIN, volume.shape[1], code_rows.shape[2]
        lanes = fixed_lanes if fixed_lanes else volume.shape[2]
        shift = lowest + lanes - 1  # Lane k of the cell at x then meets the right code at x + k.
        work, codes, rivals = pointer(volume), pointer(code_rows), pointer(rival_row)
        floors = pointer(notes)
        size, pitch, bests = columns * lanes, columns + 2 * MARGIN, moved(floors, columns)
        upward, plane = moved(work, size), 4 * pitch * (rows + 2 * MARGIN)
        highest, deepest = max(top - RUN_UP, 0), min(bottom + RUN_UP, rows) - 1
        for turn in range(bottom - highest + deepest + 1 - top):
            falling = highest + turn < bottom
            row = highest + turn if falling else deepest - (highest + turn - bottom)
            inside, origin = top <= row < bottom, (MARGIN + row) * pitch + MARGIN
            downward = moved(work, (_WORK_ROWS + 2 * max(row - top, 0) + 1) * size)
            costs = moved(downward, -size) if inside else work
            level = moved(pointer(brightness), origin)
            # Other strips' cells are not ours.
            found = moved(pointer(cells), origin) if inside else bests
            if falling or not inside:
                grey = moved(pointer(planes), 4 * (MARGIN + row) * pitch + 2 * MARGIN)
                _fill_codes(grey, 2 * pitch, plane, 2 * columns, lanes, shift, span, codes)
                _fill_costs(codes, span, columns, lanes, costs, found)

            source, path, back, steps = upward, upward, pitch, (GROUND_STEP, OVERHANG_STEP)
            if falling:
                source, path = moved(downward, -2 * size if row > top else 0), downward
                back, steps = -pitch, (OVERHANG_STEP, GROUND_STEP)
            begun = row != (highest if falling else deepest)
            for column in range(columns):
                at, floor = column * lanes, floors[column]
                jump = begun * _jump_penalty(level[column], level[column + back], COLUMN_JUMP)
                floors[column] = _extend(
                    moved(source, at), floor, steps, jump, moved(costs, at), lanes, moved(path, at)
                )

            if inside and not falling:
                _walk_row(costs, level, columns, lanes, moved(upward, size))
                _sum_paths(upward, size, downward, columns, lanes, rivals, bests)
                _choose(costs, moved(upward, 2 * size), bests, rivals, columns, lanes, shift, found)

    # Under one name, kernels that different processes had cached could get the same symbol.
    match_strip.__qualname__ += f"_{fixed_lanes}"
    return kernel(depends_on(sgm_ops, simd)(match_strip))


_KERNELS = {lanes: _strip_kernel(lanes) for lanes in (0, *USUAL_LANES)}
