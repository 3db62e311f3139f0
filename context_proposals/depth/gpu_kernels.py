"""The matcher of `sgm_ops.py` as CUDA kernels. `gpu.py` launches them.

Arrays are flat. A warp holds one cell's lanes, an equal run of them in each thread's registers,
so the two kernels that do are compiled for each number of lanes.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from numba import cuda, types
from numpy import int32, uint32, uint64

from context_proposals.depth import sgm_ops
from context_proposals.depth.sgm_ops import (
    CENSUS_RADIUS,
    MAX_COST,
    RUN_UP,
    STEP_PENALTY,
    SUPPORT_COLUMNS,
    SUPPORT_ROWS,
    UNKNOWN,
)
from context_proposals.runtime.compiled import cached, depends_on

WARP = 32
PATHS = 3
_WHOLE_WARP = 0xFFFFFFFF
_FAR = 255  # Above any sum.
_LANE_BITS = 16  # A key is a sum above a lane, so that the least key names the best lane.
_LANE_MASK = (1 << _LANE_BITS) - 1

_device = cuda.jit(device=True)
_luminance = _device(sgm_ops.luminance)
_census = _device(sgm_ops.census)
_jump_penalty = _device(sgm_ops.jump_penalty)
_subpixel = _device(sgm_ops.subpixel)
_is_match = _device(sgm_ops.is_match)
_despeckled = _device(sgm_ops.despeckled)
_pixel_disparity = _device(sgm_ops.pixel_disparity)
_back_project = _device(sgm_ops.back_project)


def _kernel(function: Any) -> Any:
    return cached(cuda.jit, depends_on(sgm_ops)(function))


@_kernel
def make_grey(
    pair: Any, right_start: int, left_channels: int, right_channels: int, size: Any, greys: Any
) -> None:
    """Both images' luminance, with the border repeated. A thread a padded pixel."""
    x, y, side = cuda.grid(3)
    height, width, rows, columns = size
    lines, stride = 2 * (rows + CENSUS_RADIUS), 2 * (columns + CENSUS_RADIUS)
    if x < stride and y < lines:
        row = min(max(y - CENSUS_RADIUS, 0), height - 1)
        column = min(max(x - CENSUS_RADIUS, 0), width - 1)
        channels = right_channels if side else left_channels
        at = side * right_start + (row * width + column) * channels
        greys[(side * lines + y) * stride + x] = pair[at] if channels == 1 else _luminance(pair, at)


@_kernel
def describe(greys: Any, size: Any, span: int, shift: int, codes: Any) -> None:
    """The 32 census bits of the 2x2 pixels at each column; the right image's moved by `shift`."""
    at, row, side = cuda.grid(3)
    _, _, rows, columns = size
    lines, stride = 2 * (rows + CENSUS_RADIUS), 2 * (columns + CENSUS_RADIUS)
    if at < span and row < rows:
        origin = (side * lines + 2 * row + CENSUS_RADIUS) * stride + CENSUS_RADIUS
        code = uint32(0)
        for pixel in range(4):
            x = at - side * shift + (pixel & 1)
            if 0 <= x < 2 * columns:
                byte = _census(greys, origin + (pixel >> 1) * stride + x, stride)
                code = uint32(code | uint32(byte) << 8 * pixel)
        codes[(side * rows + row) * span + at] = code


@_device
def _cost(left_code: int, right_code: int) -> Any:
    return min(int32(cuda.popc(uint32(left_code ^ right_code))), int32(MAX_COST))


@_device
def _warp_least(value: Any) -> Any:
    for distance in range(5):
        value = min(value, cuda.shfl_xor_sync(_WHOLE_WARP, value, 1 << distance))
    return value


@cache
def aggregate(lanes: int) -> Any:
    """The kernel in which each warp walks one path: along a row, or up a column of a strip.

    It fills three volumes, one a path, that add up to the CPU's sums. An element holds two
    adjacent lanes, and a cell's elements are ordered so that a warp writes them side by side.
    """
    run = lanes // WARP

    def walk(greys: Any, codes: Any, size: Any, strip: int, volumes: Any) -> None:
        _, _, rows, columns = size
        stride, span = 2 * (columns + CENSUS_RADIUS), 2 * columns + lanes
        thread = cuda.threadIdx.x
        warp = cuda.blockIdx.x * cuda.blockDim.y + cuda.threadIdx.y
        if warp < 2 * rows:  # The long paths come first, so that they start first.
            path, row, steps, run_up = warp & 1, warp >> 1, columns, 0
            column, down, across = path * (columns - 1), 0, 1 - 2 * path
        else:
            top, column = (warp - 2 * rows) // columns * strip, (warp - 2 * rows) % columns
            if top >= rows:
                return
            row = min(top + strip + RUN_UP, rows) - 1
            path, steps, run_up = 2, row + 1 - top, row + 1 - min(top + strip, rows)
            down, across = -1, 0
        # Unsigned, since Numba tests every signed index for being negative.
        grey_at = uint32((2 * row + CENSUS_RADIUS) * stride + 2 * column + CENSUS_RADIUS)
        left_at = uint32(row * span + 2 * column)
        to_right = uint32(rows * span + thread * run)
        out_at = ((path * rows + row) * columns + column) * (lanes // 2) + thread
        grey_step, code_step = 2 * (down * stride + across), down * span + 2 * across
        out_step = (down * columns + across) * (lanes // 2)

        state = cuda.local.array(run, int32)
        costs = cuda.local.array(run, int32)
        right = cuda.local.array(run, uint32)
        for k in range(run):
            state[k], right[k] = 0, codes[uint32(left_at + to_right + k)]
        left, grey, previous_grey = codes[left_at], greys[grey_at], greys[grey_at]
        floor = int32(0)
        for step in range(steps):
            jump = int32(_jump_penalty(grey, previous_grey, path == 2))
            for k in range(run):
                costs[k] = _cost(left, right[k])
            if step + 1 < steps:  # Fetch the next cell while this one is computed.
                grey_at, left_at = (
                    uint32(int32(grey_at) + grey_step),
                    uint32(int32(left_at) + code_step),
                )
                left, grey, previous_grey = codes[left_at], greys[grey_at], grey
                for k in range(run):
                    right[k] = codes[uint32(left_at + to_right + k)]
            before = cuda.shfl_up_sync(_WHOLE_WARP, state[run - 1], 1)
            beyond = cuda.shfl_down_sync(_WHOLE_WARP, state[0], 1)
            before = int32(_FAR) if thread == 0 else before
            beyond = int32(_FAR) if thread == WARP - 1 else beyond
            lowest = int32(_FAR)
            for k in range(run):
                after = state[k + 1] if k + 1 < run else beyond
                reached = min(state[k], int32(min(before, after) + STEP_PENALTY))
                penalty = min(int32(reached - floor), jump)
                before, state[k] = state[k], penalty + costs[k]
                lowest = min(lowest, state[k])
                costs[k] = penalty if path == 0 else state[k]  # Two of the paths bring the cost.
            floor = _warp_least(lowest)
            if step >= run_up:
                for k in range(run // 2):
                    volumes[uint64(out_at + k * WARP)] = costs[2 * k] | costs[2 * k + 1] << 8
            out_at += out_step

    return _kernel(walk)


@_device
def _summed(volumes: Any, at: int) -> Any:
    """Two lanes' sums in the two bytes of a number. No sum carries."""
    volume = len(volumes) // PATHS
    return int32(volumes[at]) + int32(volumes[at + volume]) + int32(volumes[at + 2 * volume])


@_device
def _sum_at(volumes: Any, cell: int, lane: int, run: int) -> Any:
    at = (cell * (run // 2) + lane % run // 2) * WARP + lane // run
    return _summed(volumes, at) >> 8 * (lane & 1) & 255


@_device
def _costs_around(codes: Any, row_start: int, column: int, columns: int, lane: int) -> Any:
    """One lane's costs in a cell and the two beside it."""
    total = 0
    for step in range(-1, 2):
        at = row_start + 2 * min(max(column + step, 0), columns - 1)
        total += _cost(codes[at], codes[len(codes) // 2 + at + lane])
    return total


@cache
def choose(lanes: int) -> Any:
    """The kernel in which each block finds one row's best lanes and checks them.

    It needs an int32 of shared memory for each column of `codes`.
    """
    run = lanes // WARP

    def pick(volumes: Any, codes: Any, size: Any, shift: int, keys: Any, cells: Any) -> None:
        _, width, _, columns = size
        row, thread, warps = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.y
        rank, span = cuda.threadIdx.y * WARP + thread, 2 * columns + lanes
        rivals = cuda.shared.array(0, types.int32)
        for at in range(rank, span, warps * WARP):
            rivals[at] = _FAR
        cuda.syncthreads()
        for column in range(cuda.threadIdx.y, columns, warps):
            cell = row * columns + column
            first = last = int32(_FAR << _LANE_BITS)
            for k in range(run // 2):
                both = _summed(volumes, (cell * (run // 2) + k) * WARP + thread)
                for half in range(2):
                    lane, total = thread * run + 2 * k + half, int32(both >> 8 * half & 255)
                    cuda.atomic.min(rivals, 2 * column + lane, total)
                    first = min(first, int32(total << _LANE_BITS | lane))
                    last = min(last, int32(total << _LANE_BITS | _LANE_MASK - lane))
            first, last = _warp_least(first), _warp_least(last)
            if thread == 0:
                keys[2 * cell], keys[2 * cell + 1] = first, last
        cuda.syncthreads()
        for column in range(rank, columns, warps * WARP):
            cell, x, value = row * columns + column, 2 * column, UNKNOWN
            best, near = keys[2 * cell] >> _LANE_BITS, keys[2 * cell] & _LANE_MASK
            far = _LANE_MASK - (keys[2 * cell + 1] & _LANE_MASK)
            code = codes[row * span + x]
            if _is_match(code, near, far, best, rivals[x + near], x + near - shift, width):
                after = min(near + 1, lanes - 1)
                sums = (
                    _sum_at(volumes, cell, near - 1, run),
                    best,
                    _sum_at(volumes, cell, after, run),
                )
                raw = (
                    _costs_around(codes, row * span, column, columns, near - 1),
                    _costs_around(codes, row * span, column, columns, near),
                    _costs_around(codes, row * span, column, columns, after),
                )
                value = _subpixel(near, lanes, sums, raw)
            cells[_padded(row, column, columns)] = value

    return _kernel(pick)


@_device
def _padded(row: int, column: int, columns: int) -> int:
    return (row + SUPPORT_ROWS) * (columns + 2 * SUPPORT_COLUMNS) + column + SUPPORT_COLUMNS


@_kernel
def despeckle(cells: Any, size: Any, clean: Any) -> None:
    """A thread a cell. Both arrays have a border of UNKNOWN."""
    column, row = cuda.grid(2)
    _, _, rows, columns = size
    if column < columns and row < rows:
        at = _padded(row, column, columns)
        clean[at] = _despeckled(cells, at, columns + 2 * SUPPORT_COLUMNS)


@_kernel
def enlarge(clean: Any, size: Any, lowest: int, disparity: Any) -> None:
    """A thread a pixel."""
    x, y = cuda.grid(2)
    height, width, _, columns = size
    if x < width and y < height:
        at = _padded(y >> 1, x >> 1, columns)
        over = _padded((y >> 1) + 2 * (y & 1) - 1, x >> 1, columns)
        beside = at + 2 * (x & 1) - 1
        disparity[y * width + x] = _pixel_disparity(clean[at], clean[beside], clean[over], lowest)


@_kernel
def cloud(disparity: Any, height: int, width: int, camera: Any, points: Any) -> None:
    """A thread a pixel."""
    x, y = cuda.grid(2)
    if x < width and y < height:
        at = y * width + x
        point = _back_project(disparity[at], x, y, camera)
        points[3 * at], points[3 * at + 1], points[3 * at + 2] = point
