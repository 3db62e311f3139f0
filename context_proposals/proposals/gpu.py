"""Box features and forests on a GPU: buffers, transfers and launches."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import cuda

from context_proposals.depth import Depth
from context_proposals.proposals import gpu_kernels as kernels
from context_proposals.proposals.box_features import FEATURE_COUNT
from context_proposals.proposals.gpu_kernels import BOX_WARPS, WALKERS, WARP
from context_proposals.runtime.cuda import attach, device_copy
from context_proposals.runtime.cuda.device_buffer import DeviceBuffer, over, stream

if TYPE_CHECKING:
    from context_proposals.proposals.forest import Forest
    from context_proposals.semantics.gpu import DeviceOutput

_LEAST_ROOM = 64  # Boxes. Buffers hold a power of two, so that frames can share them.
_COLUMN_BLOCK = 128


def describe(
    scene: DeviceOutput, depth: Depth | None, view: tuple[Any, ...], xyxy: np.ndarray
) -> np.ndarray:
    """(N, F) features on the host, for at least one box."""
    count = len(xyxy)
    room = max(1 << (count - 1).bit_length(), _LEAST_ROOM)
    sums = scene.sums or _integrals(scene)
    # One unknown pixel stands for no depth.
    host_disparity = depth.disparity if depth else np.full((1, 1), np.nan, np.float32)
    disparity = device_copy(host_disparity) or DeviceBuffer.of(host_disparity)
    padded = np.zeros((room, 4))
    padded[:count] = xyxy
    boxes, features = DeviceBuffer.of(padded), DeviceBuffer(room, FEATURE_COUNT)
    kernels.describe[count, (WARP, BOX_WARPS), stream()](
        scene.dense.grid,
        sums[0].grid,
        sums[1].grid,
        disparity.grid,
        view,
        boxes.grid,
        features.grid,
    )
    host = features.download()[:count]
    scene.sums = sums  # Only now are they complete, for any thread.
    return attach(host, features)


def predict(forest: Forest, features: DeviceBuffer, count: int) -> np.ndarray:
    """(count,) the forest's vote on the first rows of the features, on the host."""
    nodes = device_copy(forest.roots)
    if nodes is None:
        nodes = tuple(cuda.to_device(np.array(part)) for part in forest)
        cuda.synchronize()
        attach(forest.roots, nodes)
    votes = DeviceBuffer(features.shape[0], dtype=np.float64)
    kernels.vote[count, WALKERS, stream()](nodes, features.grid, votes.array)
    return votes.download()[:count]


def _integrals(scene: DeviceOutput) -> tuple[DeviceBuffer, DeviceBuffer]:
    shapes = scene.probabilities.shape, scene.features.shape[1:]
    labels, features = (DeviceBuffer(h + 1, w + 1, c, dtype=np.int32) for h, w, c in shapes)
    kernels.sum_across[over(shapes[0][0], max(shape[2] for shape in shapes), 2)](
        scene.probabilities.grid, scene.features.grid, labels.grid, features.grid
    )
    blocks = math.ceil(max((w + 1) * c for _, w, c in shapes) / _COLUMN_BLOCK)
    kernels.sum_down[(blocks, 2), _COLUMN_BLOCK, stream()](labels.grid, features.grid)
    return labels, features
