"""Stereo and the cloud on a GPU: buffers, transfers and launches."""

from __future__ import annotations

import math
import threading
from typing import Any

import numpy as np
from numba import cuda

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import gpu_kernels as kernels
from context_proposals.depth import sgm_ops
from context_proposals.depth.gpu_kernels import PATHS, WARP
from context_proposals.depth.grid import Grid, Search
from context_proposals.depth.sgm_ops import COLUMN_GAP, ROW_GAP
from context_proposals.runtime.cuda import attach
from context_proposals.runtime.cuda.device_buffer import DeviceBuffer, over, stream

_PATH_WARPS = 2  # Small blocks spread the few long paths over all multiprocessors.
_ROW_WARPS = 16

_local = threading.local()


class Workspace:
    """One thread's buffers for pairs of one size and disparity range."""

    def __init__(self, grid: Grid, search: Search) -> None:
        self.key = (grid, search)
        cells, padded = grid.rows * grid.columns, math.prod(grid.padded)
        self._planes_size = math.prod(grid.planes_shape)
        self._staging = cuda.pinned_array(self._planes_size + padded, np.uint8)
        self._images = cuda.device_array(len(self._staging), np.uint8)
        self._planes = self._images[: self._planes_size]
        self._brightness = self._images[self._planes_size :]
        self._codes = cuda.device_array(2 * grid.rows * (2 * grid.columns + search.lanes), np.int64)
        self._volumes = cuda.device_array(PATHS * cells * search.lanes // 2, np.uint16)
        self._keys = cuda.device_array(2 * cells, np.int32)
        self._cells = cuda.to_device(np.full(padded, sgm_ops.UNKNOWN, np.int16))
        self._clean = cuda.to_device(np.full(padded, sgm_ops.UNKNOWN, np.int16))
        cuda.synchronize()

    def upload(self, left: np.ndarray, right: np.ndarray) -> None:
        """Reduce both images and start sending them. The last result must have been waited for."""
        grid, _ = self.key
        planes = self._staging[: self._planes_size].reshape(grid.planes_shape)
        grid.reduce(left, planes[0])
        grid.reduce(right, planes[1])
        self._staging[self._planes_size :] = grid.brightness(planes).reshape(-1)
        self._images.copy_to_device(self._staging, stream=stream())

    def match(self, coarse: DeviceBuffer | None = None) -> DeviceBuffer:
        """Start matching the uploaded pair. An earlier pass's result is refined in place."""
        grid, (lowest, lanes) = self.key
        height, width, rows, columns = size = grid.height, grid.width, grid.rows, grid.columns
        span, shift, stride = 2 * columns + lanes, lowest + lanes - 1, grid.padded[1]
        paths = 2 * (rows + columns * grid.strips)
        disparity = coarse or DeviceBuffer(height, width)
        kernels.describe[over(rows, span, 2)](self._planes, size, span, shift, self._codes)
        kernels.aggregate(lanes)[math.ceil(paths / _PATH_WARPS), (WARP, _PATH_WARPS), stream()](
            self._brightness, self._codes, size, grid.strip_rows, self._volumes
        )
        kernels.choose(lanes)[rows, (WARP, _ROW_WARPS), stream(), 4 * span](
            self._volumes, self._codes, size, shift, self._keys, self._cells
        )
        kernels.despeckle[over(rows, columns)](self._cells, size, self._clean)
        for lines in ((rows, stride, 1, columns, ROW_GAP), (columns, 1, stride, rows, COLUMN_GAP)):
            kernels.fill[math.ceil(lines[0] / WARP), WARP, stream()](
                self._clean, self._brightness, *lines
            )
        kernels.enlarge[over(height, width)](
            self._clean,
            size,
            lowest,
            grid.scale_y,
            grid.scale_x,
            coarse is not None,
            disparity.array,
        )
        return disparity


def match(left: np.ndarray, right: np.ndarray, passes: list[tuple[Grid, Search]]) -> np.ndarray:
    """The (H, W) float32 disparity of two checked images."""
    if [workspace.key for workspace in getattr(_local, "workspaces", ())] != passes:
        _local.workspaces = [Workspace(*each) for each in passes]
    disparity: Any = None
    for workspace in _local.workspaces:
        workspace.upload(left, right)
        disparity = workspace.match(disparity)
    return attach(disparity.download(), disparity)


def cloud(disparity: DeviceBuffer, camera: StereoCamera) -> np.ndarray:
    """(H, W, 3) float32 metres on the host."""
    height, width = disparity.shape
    points = DeviceBuffer(height, width, 3)
    lens = sgm_ops.as_floats(camera)
    kernels.cloud[over(height, width)](disparity.array, height, width, lens, points.array)
    return points.download()
