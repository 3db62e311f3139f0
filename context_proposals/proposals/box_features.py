"""The features of one box (Zhang et al., section 2.2), each in constant time."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from context_proposals.core.classes import LABELS
from context_proposals.depth.sgm_ops import back_project
from context_proposals.proposals.dense import VOTE_COUNT, Box, read_votes
from context_proposals.runtime.cuda_compat import inlined
from context_proposals.semantics.layout import BYTES, FEATURE_CHANNELS

LABEL_COUNT = len(LABELS)
CELLS = 6  # Along each side of a box. The 20 at its border and its inner quarter have a histogram.
ENLARGED = math.sqrt(1.5)  # The second box has 1.5 times the area.
HISTOGRAMS = 4 * CELLS - 4 + 1
SAMPLES = 5  # Points along each side of a box. Odd, so that one is its centre.
POINTS = SAMPLES**2

# Where each cue's values start in a box's feature vector.
HEAD = 0
CNN = HEAD + VOTE_COUNT
GEOMETRY = CNN + 2 * FEATURE_CHANNELS
SEMANTIC = GEOMETRY + 12
FEATURE_COUNT = SEMANTIC + 2 * HISTOGRAMS * LABEL_COUNT
CUES = {
    "head": range(HEAD, CNN),
    "cnn": range(CNN, GEOMETRY),
    "geometry": range(GEOMETRY, SEMANTIC),
    "semantic": range(SEMANTIC, FEATURE_COUNT),
}
# The label histogram of the box's inner quarter.
INNER = SEMANTIC + (HISTOGRAMS - 1) * LABEL_COUNT
_FEATURE_STEP = BYTES["features"][0]
# The row and the column of each cell at the border.
BORDER = np.array([at for at in np.ndindex(CELLS, CELLS) if {0, CELLS - 1} & set(at)], float)

_back_project = register_jitable(back_project)


@inlined
def _span(low: float, high: float, cells: int) -> tuple[int, int]:
    """The whole cells, at least one, that stand for a span. None if it is outside the grid."""
    if high <= 0 or low >= cells:
        return 0, 0
    first = int(min(max(low + 0.5, 0.0), cells - 1.0))
    return first, max(int(min(high + 0.5, cells)), first + 1)


@inlined
def _pool(sums: np.ndarray, box: Box, unit: float, count: int, out: np.ndarray, at: int) -> None:
    """Each channel's mean over a box, from the grid's integral image; zeros outside the grid."""
    left, right = _span(box[0], box[2], sums.shape[1] - 1)
    top, bottom = _span(box[1], box[3], sums.shape[0] - 1)
    scale = np.float32(unit / max((right - left) * (bottom - top), 1))
    # Unsigned, or Numba's test for negative indices keeps the loop from being vectorised.
    x0, x1, y0, y1 = np.uintp(left), np.uintp(right), np.uintp(top), np.uintp(bottom)
    for c in range(count):
        total = sums[y1, x1, c] - sums[y1, x0, c] - sums[y0, x1, c] + sums[y0, x0, c]
        out[np.uintp(at + c)] = np.float32(np.int32(total)) * scale


@inlined
def _scaled(box: Box, factor: float) -> Box:
    across, down = (box[2] - box[0]) * (factor - 1) / 2, (box[3] - box[1]) * (factor - 1) / 2
    return box[0] - across, box[1] - down, box[2] + across, box[3] + down


@inlined
def in_cells(box: Box, grid_scale: Any) -> Box:
    across, down = grid_scale
    return box[0] * across, box[1] * down, box[2] * across, box[3] * down


@inlined
def pool_features(sums: np.ndarray, cells: Box, index: int, out: np.ndarray) -> None:
    """The feature map's mean over the box (index 0), or over its middle (1)."""
    coarse = cells[0] / 2, cells[1] / 2, cells[2] / 2, cells[3] / 2
    part = _scaled(coarse, 1 / 3) if index else coarse
    _pool(sums, part, _FEATURE_STEP, FEATURE_CHANNELS, out, CNN + index * FEATURE_CHANNELS)


@inlined
def pool_labels(sums: np.ndarray, cells: Box, index: int, out: np.ndarray) -> None:
    """One of the box's `HISTOGRAMS` or, past those, of the enlarged box's."""
    box = cells if index < HISTOGRAMS else _scaled(cells, ENLARGED)
    place = index if index < HISTOGRAMS else index - HISTOGRAMS
    if place == HISTOGRAMS - 1:
        part = _scaled(box, 0.5)
    else:
        width, height = (box[2] - box[0]) / CELLS, (box[3] - box[1]) / CELLS
        left, top = box[0] + BORDER[place, 1] * width, box[1] + BORDER[place, 0] * height
        part = left, top, left + width, top + height
    _pool(sums, part, 1 / 255, LABEL_COUNT, out, SEMANTIC + index * LABEL_COUNT)


@register_jitable
def measure_geometry(
    disparity: np.ndarray, camera: Any, ground: Any, box: Box, out: np.ndarray
) -> None:
    """Mean, median, centre and span of x, height above the ground and z, in metres; or NaN.

    The part of `out` for the semantic context holds the points meanwhile.
    """
    for column in range(GEOMETRY, SEMANTIC):
        out[column] = np.nan
    count = 0
    for sample in range(POINTS):
        u = box[0] + (sample % SAMPLES + 0.5) / SAMPLES * (box[2] - box[0])
        v = box[1] + (sample // SAMPLES + 0.5) / SAMPLES * (box[3] - box[1])
        if not (0 <= u < disparity.shape[1] and 0 <= v < disparity.shape[0]):
            continue
        x, y, z = _back_project(disparity[int(v), int(u)], int(u), int(v), camera)
        if z > 0:
            point = x, ground[0] * x + ground[1] * y + ground[2] * z + ground[3], z
            for axis in range(3):
                out[SEMANTIC + axis * POINTS + count] = point[axis]
                if sample == POINTS // 2:
                    out[GEOMETRY + 6 + axis] = point[axis]
            count += 1
    for axis in range(3 if count else 0):
        first, total = SEMANTIC + axis * POINTS, 0.0
        for i in range(first, first + count):  # An insertion sort.
            value, place = out[i], i
            while place > first and out[place - 1] > value:
                out[place] = out[place - 1]
                place -= 1
            out[place], total = value, total + value
        out[GEOMETRY + axis] = total / count
        out[GEOMETRY + 3 + axis] = (out[first + count // 2] + out[first + (count - 1) // 2]) / 2
        out[GEOMETRY + 9 + axis] = out[first + count - 1] - out[first]


@register_jitable
def describe_box(frame: Any, box: Box, out: np.ndarray) -> None:
    """Write the `FEATURE_COUNT` values of a box in image pixels. `frame` is a `Grids`."""
    measure_geometry(frame.disparity, frame.camera, frame.ground, box, out)
    cells = in_cells(box, frame.grid_scale)
    read_votes(frame.dense, cells, out)
    for index in range(2):
        pool_features(frame.feature_sums, cells, index, out)
    for index in range(2 * HISTOGRAMS):
        pool_labels(frame.label_sums, cells, index, out)
