"""The matcher of `sgm_ops.py` as CUDA kernels. `gpu.py` launches them.

Arrays are flat. A warp holds one cell's lanes, an equal run of them in each thread's registers,
so the two kernels that do are compiled for each number of lanes. `size` is the full image's
height and width, and the rows and columns of cells.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from numba import cuda, types
from numpy import int32, int64, uint32, uint64

from context_proposals.depth import sgm_ops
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
from context_proposals.runtime.compiled import cached, depends_on

WARP = 32
PATHS = 4
_WHOLE_WARP = 0xFFFFFFFF
_FAR = 255  # Above any sum.
_LANE_BITS = 16  # A key is a sum above a lane, so that the least key names the best lane.
_LANE_MASK = (1 << _LANE_BITS) - 1

_device = cuda.jit(device=True)
_jump_penalty = _device(sgm_ops.jump_penalty)
_subpixel = _device(sgm_ops.subpixel)
_is_match = _device(sgm_ops.is_match)
_despeckled = _device(sgm_ops.despeckled)
_fill_gaps = _device(sgm_ops.fill_gaps)
_pixel_disparity = _device(sgm_ops.pixel_disparity)
_refined = _device(sgm_ops.refined)
_back_project = _device(sgm_ops.back_project)


def _kernel(function: Any) -> Any:
    return cached(cuda.jit, depends_on(sgm_ops)(function))


@_device
def _padded(row: int, column: int, columns: int) -> int:
    return (row + MARGIN) * (columns + 2 * MARGIN) + column + MARGIN


@_device
def _census(planes: Any, at: int, stride: int, wide: int) -> Any:
    centre, code = int32(planes[at]), int32(0)
    centre += int32(centre >= NOISY_LEVEL and not wide)
    for bit in range(8):
        neighbour = at + NEIGHBOURS[wide, bit, 0] * stride + NEIGHBOURS[wide, bit, 1]
        code = 2 * code + int32(planes[neighbour] > centre)
    return code


@_kernel
def describe(planes: Any, size: Any, span: int, shift: int, codes: Any) -> None:
    """The census bits of the 2x2 pixels at each column; the right image's moved by `shift`.

    A code has the 32 narrow bits below the 16 wide ones.
    """
    at, row, side = cuda.grid(3)
    _, _, rows, columns = size
    lines, stride = 2 * (rows + 2 * MARGIN), 2 * (columns + 2 * MARGIN)
    if at < span and row < rows:
        origin = (2 * side * lines + 2 * (row + MARGIN)) * stride + 2 * MARGIN
        code = int64(0)
        for byte in range(6):
            wide = byte >> 2
            pixel = 3 * (byte & 1) if wide else byte
            x = at - side * shift + (pixel & 1)
            if 0 <= x < 2 * columns:
                centre = origin + (wide * lines + (pixel >> 1)) * stride + x
                code |= int64(_census(planes, centre, stride, wide)) << 8 * byte
        codes[(side * rows + row) * span + at] = code


@_device
def _cost(left_code: int, right_code: int) -> Any:
    differing = left_code ^ right_code
    narrow = int32(cuda.popc(uint32(differing & 0xFFFFFFFF)))
    wide = int32(cuda.popc(uint32(differing >> 32)))
    return min(int32(narrow + (wide + 1 >> 1)), int32(MAX_COST))


@_device
def _warp_least(value: Any) -> Any:
    for distance in range(5):
        value = min(value, cuda.shfl_xor_sync(_WHOLE_WARP, value, 1 << distance))
    return value


@_device
def _warp_sum(value: Any) -> Any:
    for distance in range(5):
        value = int32(value + cuda.shfl_xor_sync(_WHOLE_WARP, value, 1 << distance))
    return value


@cache
def aggregate(lanes: int) -> Any:
    """The kernel in which each warp walks one path: along a row, or a column of a strip.

    It fills four volumes, one a path, that add up to the CPU's sums. An element holds two
    adjacent lanes, and a cell's elements are ordered so that a warp writes them side by side.
    """
    run = lanes // WARP

    def walk(brightness: Any, codes: Any, size: Any, strip: int, volumes: Any) -> None:
        _, _, rows, columns = size
        span = 2 * columns + lanes
        thread = cuda.threadIdx.x
        warp = cuda.blockIdx.x * cuda.blockDim.y + cuda.threadIdx.y
        way = 1 - 2 * (warp & 1)
        if warp < 2 * rows:  # The long paths come first, so that they start first.
            path, row, steps, run_up = warp & 1, warp >> 1, columns, 0
            column, down, across = path * (columns - 1), 0, way
            limits, farther, nearer = ROW_JUMP, ROW_STEP, ROW_STEP
        else:
            line = (warp >> 1) - rows
            top, column = line // columns * strip, line % columns
            if top >= rows:
                return
            bottom = min(top + strip, rows)
            if way > 0:
                row, farther, nearer = max(top - RUN_UP, 0), OVERHANG_STEP, GROUND_STEP
                steps = bottom - row
            else:
                row, farther, nearer = min(bottom + RUN_UP, rows) - 1, GROUND_STEP, OVERHANG_STEP
                steps = row + 1 - top
            path, run_up, limits = 2 + (warp & 1), steps - (bottom - top), COLUMN_JUMP
            down, across = way, 0
        # Unsigned, since Numba tests every signed index for being negative.
        grey_at = uint32(_padded(row, column, columns))
        left_at = uint32(row * span + 2 * column)
        to_right = uint32(rows * span + thread * run)
        out_at = ((path * rows + row) * columns + column) * (lanes // 2) + thread
        grey_step, code_step = down * (columns + 2 * MARGIN) + across, down * span + 2 * across
        out_step = (down * columns + across) * (lanes // 2)

        state = cuda.local.array(run, int32)
        costs = cuda.local.array(run, int32)
        right = cuda.local.array(run, int64)
        for k in range(run):
            state[k], right[k] = 0, codes[uint32(left_at + to_right + k)]
        left, grey, previous_grey = codes[left_at], brightness[grey_at], brightness[grey_at]
        floor = int32(0)
        for step in range(steps):
            jump = int32(_jump_penalty(grey, previous_grey, limits))
            for k in range(run):
                costs[k] = _cost(left, right[k])
            if step + 1 < steps:  # Fetch the next cell while this one is computed.
                grey_at, left_at = (
                    uint32(int32(grey_at) + grey_step),
                    uint32(int32(left_at) + code_step),
                )
                left, grey, previous_grey = codes[left_at], brightness[grey_at], grey
                for k in range(run):
                    right[k] = codes[uint32(left_at + to_right + k)]
            before = cuda.shfl_up_sync(_WHOLE_WARP, state[run - 1], 1)
            beyond = cuda.shfl_down_sync(_WHOLE_WARP, state[0], 1)
            before = int32(_FAR) if thread == 0 else before
            beyond = int32(_FAR) if thread == WARP - 1 else beyond
            lowest = int32(_FAR)
            for k in range(run):
                after = state[k + 1] if k + 1 < run else beyond
                reached = min(state[k], min(int32(before + farther), int32(after + nearer)))
                penalty = min(int32(reached - floor), jump)
                before, state[k] = state[k], penalty + costs[k]
                lowest = min(lowest, state[k])
            floor = _warp_least(lowest)
            if step >= run_up:
                for k in range(run // 2):
                    volumes[uint64(out_at + k * WARP)] = state[2 * k] | state[2 * k + 1] << 8
            out_at += out_step

    walk.__qualname__ += f"_{lanes}"  # See `cpu_matching._strip_kernel`.
    return _kernel(walk)


@_device
def _summed(volumes: Any, at: int) -> Any:
    """Two lanes' sums in the two bytes of a number. No sum carries."""
    total = int32(0)
    for path in range(PATHS):
        total = int32(total + volumes[at + path * (len(volumes) // PATHS)])
    return total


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
        _, _, _, columns = size
        row, thread, warps = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.y
        rank, span = cuda.threadIdx.y * WARP + thread, 2 * columns + lanes
        rivals = cuda.shared.array(0, types.int32)
        for at in range(rank, span, warps * WARP):
            rivals[at] = _FAR
        cuda.syncthreads()
        totals = cuda.local.array(run, int32)
        for column in range(cuda.threadIdx.y, columns, warps):
            cell = row * columns + column
            key, close = int32(_FAR << _LANE_BITS), int32(0)
            for k in range(run // 2):
                both = _summed(volumes, (cell * (run // 2) + k) * WARP + thread)
                totals[2 * k], totals[2 * k + 1] = both & 255, both >> 8
            for k in range(run):
                cuda.atomic.min(rivals, 2 * column + thread * run + k, totals[k])
                key = min(key, int32(totals[k] << _LANE_BITS | thread * run + k))
            key = _warp_least(key)
            for k in range(run):
                close = int32(close + (totals[k] < (key >> _LANE_BITS) + UNIQUENESS))
            close = _warp_sum(close)
            if thread == 0:
                keys[2 * cell], keys[2 * cell + 1] = key, close
        cuda.syncthreads()
        for column in range(rank, columns, warps * WARP):
            cell, x, value = row * columns + column, 2 * column, UNKNOWN
            best, near = keys[2 * cell] >> _LANE_BITS, keys[2 * cell] & _LANE_MASK
            after = min(near + 1, lanes - 1)
            sums = (
                _sum_at(volumes, cell, max(near - 1, 0), run),
                best,
                _sum_at(volumes, cell, after, run) if after > near else _FAR,
            )
            code, seen = codes[row * span + x], 0 <= x + near - shift < 2 * columns
            if _is_match(code, near, keys[2 * cell + 1], sums, rivals[x + near], seen):
                raw = (
                    _costs_around(codes, row * span, column, columns, near - 1),
                    _costs_around(codes, row * span, column, columns, near),
                    _costs_around(codes, row * span, column, columns, after),
                )
                value = _subpixel(near, lanes, sums, raw)
            cells[_padded(row, column, columns)] = value

    pick.__qualname__ += f"_{lanes}"
    return _kernel(pick)


@_kernel
def despeckle(cells: Any, size: Any, clean: Any) -> None:
    """A thread a cell. Both arrays have a border of UNKNOWN."""
    column, row = cuda.grid(2)
    _, _, rows, columns = size
    if column < columns and row < rows:
        at = _padded(row, column, columns)
        clean[at] = _despeckled(cells, at, columns + 2 * MARGIN)


@_kernel
def fill(
    cells: Any, brightness: Any, lines: int, apart: int, step: int, count: int, gap: Any
) -> None:
    """A thread for each of the lines, which begin this far `apart`."""
    line = cuda.grid(1)
    if line < lines:
        _fill_gaps(cells, brightness, MARGIN * (apart + step) + line * apart, step, count, gap)


@_kernel
def enlarge(
    clean: Any, size: Any, lowest: int, scale_y: int, scale_x: int, refining: bool, disparity: Any
) -> None:
    """A thread a pixel."""
    u, v = cuda.grid(2)
    height, width, _, columns = size
    if u < width and v < height:
        x, y = u // scale_x, v // scale_y
        at = _padded(y >> 1, x >> 1, columns)
        over = clean[_padded((y >> 1) + 2 * (y & 1) - 1, x >> 1, columns)]
        beside = clean[at + 2 * (x & 1) - 1]
        value, to = _pixel_disparity(clean[at], beside, over, lowest, scale_x), v * width + u
        disparity[to] = _refined(disparity[to], value, scale_x) if refining else value


@_kernel
def cloud(disparity: Any, height: int, width: int, camera: Any, points: Any) -> None:
    """A thread a pixel."""
    x, y = cuda.grid(2)
    if x < width and y < height:
        at = y * width + x
        point = _back_project(disparity[at], x, y, camera)
        points[3 * at], points[3 * at + 1], points[3 * at + 2] = point
