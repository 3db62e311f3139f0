"""Integral images, box features and forests as CUDA kernels. `gpu.py` launches them."""

from __future__ import annotations

from typing import Any

from numba import cuda, types

from context_proposals.depth import sgm_ops
from context_proposals.proposals import box_features, dense, forest
from context_proposals.proposals.box_features import (
    FEATURE_COUNT,
    GEOMETRY,
    HISTOGRAMS,
    SEMANTIC,
    in_cells,
    measure_geometry,
    pool_features,
    pool_labels,
)
from context_proposals.proposals.dense import read_votes
from context_proposals.proposals.forest import Forest, walk
from context_proposals.runtime import cuda_compat
from context_proposals.runtime.compiled import cached, depends_on
from context_proposals.semantics import layout

WARP = 32
# A box's parts are worked on side by side. Unlike work in one warp would take turns, so the
# geometry, the votes and the pooled features have a warp each, and the histograms the rest.
BOX_WARPS = 3 + -(-2 * HISTOGRAMS // WARP)
WALKERS = 64  # Threads that share a forest's trees.

cuda_compat.teach_cuda()


def _kernel(function: Any) -> Any:
    return cached(cuda.jit, depends_on(box_features, dense, forest, layout, sgm_ops)(function))


@cuda.jit(device=True)
def _sum_row(grid: Any, sums: Any, y: int, c: int) -> None:
    if y < grid.shape[0] and c < grid.shape[2]:
        total = sums[y + 1, 0, c] = 0
        for x in range(grid.shape[1]):
            total += int(grid[y, x, c])
            sums[y + 1, x + 1, c] = total


@cuda.jit(device=True)
def _sum_column(sums: Any, at: int) -> None:
    x, c = at // sums.shape[2], at % sums.shape[2]
    if x < sums.shape[1]:
        total = sums[0, x, c] = 0
        for y in range(1, sums.shape[0]):
            total += int(sums[y, x, c])
            sums[y, x, c] = total


@_kernel
def sum_across(probabilities: Any, features: Any, label_sums: Any, feature_sums: Any) -> None:
    """A thread for each channel of each row of both grids."""
    c, y, second = cuda.grid(3)
    if second:
        _sum_row(features[0], feature_sums, y, c)
    else:
        _sum_row(probabilities, label_sums, y, c)


@_kernel
def sum_down(label_sums: Any, feature_sums: Any) -> None:
    """A thread for each channel of each column of both grids."""
    at, second = cuda.grid(2)
    _sum_column(feature_sums if second else label_sums, at)


@_kernel
def describe(
    head: Any, label_sums: Any, feature_sums: Any, disparity: Any, view: Any, xyxy: Any, rows: Any
) -> None:
    """A block a box. `view` is the camera, the ground and the cells a pixel, as in `Grids`."""
    n, lane, warp = cuda.blockIdx.x, cuda.threadIdx.x, cuda.threadIdx.y
    camera, ground, grid_scale = view
    box, out = (xyxy[n, 0], xyxy[n, 1], xyxy[n, 2], xyxy[n, 3]), rows[n]
    cells, histogram = in_cells(box, grid_scale), (warp - 3) * WARP + lane
    scratch = cuda.shared.array(FEATURE_COUNT, types.float32)
    if warp == 0 and lane == 0:
        measure_geometry(disparity, camera, ground, box, scratch)
        for column in range(GEOMETRY, SEMANTIC):
            out[column] = scratch[column]
    elif warp == 1 and lane == 0:
        read_votes(head, cells, out)
    elif warp == 2 and lane < 2:
        pool_features(feature_sums, cells, lane, out)
    elif 0 <= histogram < 2 * HISTOGRAMS:
        pool_labels(label_sums, cells, histogram, out)


@_kernel
def vote(nodes: Any, features: Any, votes: Any) -> None:
    """A block a box. `nodes` are the fields of a `Forest`."""
    n, walker = cuda.blockIdx.x, cuda.threadIdx.x
    trees = Forest(nodes[0], nodes[1], nodes[2], nodes[3], nodes[4])
    totals = cuda.shared.array(WALKERS, types.float64)
    totals[walker] = 0
    for tree in range(walker, len(trees.roots), WALKERS):
        totals[walker] += walk(trees, trees.roots[tree], features, n)
    cuda.syncthreads()
    if walker == 0:
        total = 0.0
        for other in range(WALKERS):
            total += totals[other]
        votes[n] = total / len(trees.roots)
