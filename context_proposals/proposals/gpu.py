"""Box features and the forests' votes on a GPU: buffers, transfers and launches."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import cuda

from context_proposals.depth import Depth
from context_proposals.proposals import gpu_kernels as kernels
from context_proposals.proposals.box_features import FEATURE_COUNT
from context_proposals.proposals.forest import Forest
from context_proposals.proposals.gpu_kernels import BOX_WARPS, WALKERS, WARP
from context_proposals.runtime.cuda.device_buffer import DeviceBuffer, over, stream

if TYPE_CHECKING:
    from context_proposals.semantics.gpu import DeviceOutput

_LEAST_ROOM = 64  # Boxes. Buffers hold a power of two, so that frames can share them.
_COLUMN_BLOCK = 128

# By the identity of the forests' arrays, for as long as those live.
_uploaded_forests: dict[tuple[int, ...], tuple[Any, Any]] = {}


def examine(
    scene: DeviceOutput,
    depth: Depth | None,
    view: tuple[Any, ...],
    xyxy: np.ndarray,
    forests: Sequence[Forest],
) -> tuple[np.ndarray, np.ndarray]:
    """(N, F) features and (forests, N) votes on the host, for at least one box and forest."""
    count = len(xyxy)
    room = max(1 << (count - 1).bit_length(), _LEAST_ROOM)
    sums = scene.sums or _integrals(scene)
    # One unknown pixel stands for no depth.
    host_disparity = depth.disparity if depth else np.full((1, 1), np.nan, np.float32)
    disparity = (depth and depth.resident) or DeviceBuffer.of(host_disparity)
    padded = np.zeros((room, 4))
    padded[:count] = xyxy
    boxes, features = DeviceBuffer.of(padded), DeviceBuffer(room, FEATURE_COUNT)
    votes = DeviceBuffer(len(forests), room, dtype=np.float64)
    kernels.describe[count, (WARP, BOX_WARPS), stream()](
        scene.dense.grid,
        sums[0].grid,
        sums[1].grid,
        disparity.grid,
        view,
        boxes.grid,
        features.grid,
    )
    kernels.vote[(count, len(forests)), WALKERS, stream()](
        *_resident_forests(forests), features.grid, votes.grid
    )
    result = features.start_download()[:count], votes.download()[:, :count]
    scene.sums = sums  # Only now are they complete, for any thread.
    return result


def _integrals(scene: DeviceOutput) -> tuple[DeviceBuffer, DeviceBuffer]:
    shapes = scene.probabilities.shape, scene.features.shape[1:]
    labels, features = (DeviceBuffer(h + 1, w + 1, c, dtype=np.int32) for h, w, c in shapes)
    kernels.sum_across[over(shapes[0][0], max(shape[2] for shape in shapes), 2)](
        scene.probabilities.grid, scene.features.grid, labels.grid, features.grid
    )
    blocks = math.ceil(max((w + 1) * c for _, w, c in shapes) / _COLUMN_BLOCK)
    kernels.sum_down[(blocks, 2), _COLUMN_BLOCK, stream()](labels.grid, features.grid)
    return labels, features


def _resident_forests(forests: Sequence[Forest]) -> tuple[Any, Any]:
    """The fields of one forest of all their trees, and where each one's trees begin and end."""
    key = tuple(id(forest.roots) for forest in forests)
    if key not in _uploaded_forests:
        starts = np.cumsum([0] + [len(forest.value) for forest in forests[:-1]]).tolist()
        moved = [
            forest._replace(roots=forest.roots + start, right=forest.right + start)
            for forest, start in zip(forests, starts, strict=True)
        ]
        nodes = tuple(cuda.to_device(np.concatenate(part)) for part in zip(*moved, strict=True))
        first_trees = cuda.to_device(np.cumsum([0] + [len(forest.roots) for forest in forests]))
        cuda.synchronize()
        _uploaded_forests.setdefault(key, (nodes, first_trees))
        for forest in forests:
            weakref.finalize(forest.roots, _uploaded_forests.pop, key, None)
    return _uploaded_forests[key]
