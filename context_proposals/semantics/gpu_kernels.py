"""What comes before and after the network, as CUDA kernels. `gpu.py` launches them."""

from __future__ import annotations

from typing import Any

from numba import cuda
from numpy import float32

from context_proposals.runtime import cuda_compat
from context_proposals.runtime.compiled import cached, depends_on
from context_proposals.semantics import cells, layout
from context_proposals.semantics.cells import blended_label, likeliest_label, position, unpack_cell

cuda_compat.teach_cuda()


def _kernel(function: Any) -> Any:
    return cached(cuda.jit, depends_on(cells, layout, cuda_compat)(function))


@cuda.jit(device=True)
def _between(pixel: int, count: int, pixels: int) -> tuple[int, int, int]:
    """The whole part of a pixel's `position`, and the cells on either side of it."""
    gap = ((2 * pixel + 1) * count + pixels) // (2 * pixels)
    return gap, max(gap - 1, 0), min(gap, count - 1)


@_kernel
def resize(image: Any, size: Any, resized: Any, new_size: Any) -> None:
    """Flat grey or BGR to flat BGR, within one level of OpenCV's. A thread a new pixel."""
    x, y = cuda.grid(2)
    (height, width, channels), (rows, columns) = size, new_size
    if x < columns and y < rows:
        row, above, below = _between(y, height, rows)
        column, left, right = _between(x, width, columns)
        down = float32(position(y, height, rows) - row)
        along = float32(position(x, width, columns) - column)
        for c in range(3):
            channel = min(c, channels - 1)
            p = float32(image[(above * width + left) * channels + channel])
            q = float32(image[(above * width + right) * channels + channel])
            r = float32(image[(below * width + left) * channels + channel])
            s = float32(image[(below * width + right) * channels + channel])
            p, r = p + along * (q - p), r + along * (s - r)
            resized[(y * columns + x) * 3 + c] = int(p + down * (r - p) + float32(0.5))


@_kernel
def unpack(
    labels: Any, scores: Any, boxes: Any, probabilities: Any, dense: Any, likeliest: Any
) -> None:
    """The heads have the network's batch axis. A thread a cell."""
    x, y = cuda.grid(2)
    if y < dense.shape[0] and x < dense.shape[1]:
        unpack_cell(labels[0], scores[0], boxes[0], y, x, probabilities, dense)
        likeliest[y, x] = likeliest_label(probabilities, y, x)


@_kernel
def label_pixels(probabilities: Any, likeliest: Any, result: Any) -> None:
    """A thread a pixel."""
    x, y = cuda.grid(2)
    (rows, columns), (height, width) = likeliest.shape, result.shape
    if x < width and y < height:
        row, above, below = _between(y, rows, height)
        column, left, right = _between(x, columns, width)
        a, b = likeliest[above, left], likeliest[above, right]
        c, d = likeliest[below, left], likeliest[below, right]
        down = float32(position(y, rows, height) - row)
        along = float32(position(x, columns, width)) - float32(column)
        result[y, x] = blended_label(
            probabilities, (above, below, left, right), (a, b, c, d), down, along
        )
