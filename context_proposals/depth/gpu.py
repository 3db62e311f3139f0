"""Stereo and the cloud on a GPU: buffers, transfers and launches."""

from __future__ import annotations

import math
import threading

import numpy as np
from numba import cuda

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import gpu_kernels as kernels
from context_proposals.depth import sgm_ops
from context_proposals.depth.gpu_kernels import PATHS, WARP
from context_proposals.depth.sgm_ops import CENSUS_RADIUS, SUPPORT_COLUMNS, SUPPORT_ROWS, Search
from context_proposals.runtime.cuda import attach
from context_proposals.runtime.cuda.device_buffer import DeviceBuffer, over, stream

_PATH_WARPS = 2  # Small blocks spread the few long paths over all multiprocessors.
_ROW_WARPS = 16

_local = threading.local()


class Workspace:
    """One thread's buffers for pairs of one size and disparity range."""

    def __init__(self, left: tuple[int, ...], right: tuple[int, ...], search: Search) -> None:
        self.key = (left, right, search)
        rows, columns = sgm_ops.cell_shape(*left[:2])
        self._size = (*left[:2], rows, columns)
        self._search = search
        self._channels = (math.prod(left[2:]), math.prod(right[2:]))
        self._right_start = math.prod(left)
        self._staging = cuda.pinned_array(math.prod(left) + math.prod(right), np.uint8)
        self.pair = cuda.device_array(len(self._staging), np.uint8)
        self._greys = cuda.device_array(
            8 * (rows + CENSUS_RADIUS) * (columns + CENSUS_RADIUS), np.uint8
        )
        self._codes = cuda.device_array(2 * rows * (2 * columns + search.lanes), np.uint32)
        self._volumes = cuda.device_array(PATHS * rows * columns * search.lanes // 2, np.uint16)
        self._keys = cuda.device_array(2 * rows * columns, np.int32)
        padded = (rows + 2 * SUPPORT_ROWS) * (columns + 2 * SUPPORT_COLUMNS)
        self._cells = cuda.to_device(np.full(padded, sgm_ops.UNKNOWN, np.int16))
        self._clean = cuda.to_device(np.full(padded, sgm_ops.UNKNOWN, np.int16))
        cuda.synchronize()

    def upload(self, left: np.ndarray, right: np.ndarray) -> None:
        """Start sending both images. The last pair's result must have been waited for."""
        self._staging[: left.size] = left.reshape(-1)
        self._staging[left.size :] = right.reshape(-1)
        self.pair.copy_to_device(self._staging, stream=stream())

    def match(self) -> DeviceBuffer:
        """Start matching the uploaded pair."""
        height, width, rows, columns = size = self._size
        lowest, lanes = self._search
        span, shift, strip = 2 * columns + lanes, lowest + lanes - 1, sgm_ops.strip_rows(rows)
        paths = 2 * rows + columns * math.ceil(rows / strip)
        disparity = DeviceBuffer(height, width)
        kernels.make_grey[over(2 * (rows + CENSUS_RADIUS), 2 * (columns + CENSUS_RADIUS), 2)](
            self.pair, self._right_start, *self._channels, size, self._greys
        )
        kernels.describe[over(rows, span, 2)](self._greys, size, span, shift, self._codes)
        kernels.aggregate(lanes)[math.ceil(paths / _PATH_WARPS), (WARP, _PATH_WARPS), stream()](
            self._greys, self._codes, size, strip, self._volumes
        )
        kernels.choose(lanes)[rows, (WARP, _ROW_WARPS), stream(), 4 * span](
            self._volumes, self._codes, size, shift, self._keys, self._cells
        )
        kernels.despeckle[over(rows, columns)](self._cells, size, self._clean)
        kernels.enlarge[over(height, width)](self._clean, size, lowest, disparity.array)
        return disparity


def match(left: np.ndarray, right: np.ndarray, search: Search) -> np.ndarray:
    """The (H, W) float32 disparity of two checked images."""
    key = (left.shape, right.shape, search)
    if not hasattr(_local, "workspace") or _local.workspace.key != key:
        _local.workspace = Workspace(*key)
    _local.workspace.upload(left, right)
    disparity = _local.workspace.match()
    return attach(disparity.download(), disparity)


def cloud(disparity: DeviceBuffer, camera: StereoCamera) -> np.ndarray:
    """(H, W, 3) float32 metres on the host."""
    height, width = disparity.shape
    points = DeviceBuffer(height, width, 3)
    lens = sgm_ops.as_floats(camera)
    kernels.cloud[over(height, width)](disparity.array, height, width, lens, points.array)
    return points.download()
