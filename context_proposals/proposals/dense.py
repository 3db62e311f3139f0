"""Reading the dense head: its boxes, its peaks, and what it says of any box.

Boxes here are (left, top, right, bottom) in cells of the head. Like those of `box_features`, the
functions handle one cell or box and allocate nothing, so they compile for the CPU and for CUDA.
"""

from __future__ import annotations

import math

import numpy as np
from numba.extending import register_jitable

from context_proposals.runtime.cuda_compat import inlined
from context_proposals.semantics.layout import (
    BLIND,
    BOX,
    BYTES,
    DENSE_CLASSES,
    OFFSET_UNIT,
    SIZE_UNIT,
    STRIDE,
)

Box = tuple[float, float, float, float]

_BYTE = np.arange(256)
SCORES = 1 / (1 + np.exp((BYTES["scores"][1] - _BYTE) * BYTES["scores"][0]))
_VALUES = (_BYTE - BYTES["boxes"][1]) * BYTES["boxes"][0]
OFFSETS, SIDES = _VALUES * OFFSET_UNIT, np.exp(_VALUES) * SIZE_UNIT / STRIDE

# Neighbouring cells whose boxes overlap by this much have found the same object.
SAME_OBJECT = 0.7
# A box is read at VOTERS x VOTERS cells, which span this share of it.
VOTERS, VOTING_SPAN = 7, 0.6

# The columns that `read_votes` writes.
CLASS_SCORES = 0  # For each dense class, the best score of a cell times its box's fit with ours.
NEARBY_SCORES = len(DENSE_CLASSES)  # The same, whatever the fit.
SHIFT = 2 * len(DENSE_CLASSES)  # Four regression targets, towards the box that the cells agree on.
AGREEMENT = SHIFT + 4  # The cells' IoU with our box, weighted by their scores.
UNSEEN = AGREEMENT + 1  # How sure the network is that the camera sees nothing here.
VOTE_COUNT = UNSEEN + 1
# A cell's box fits ours not at all at the first IoU, and fully from the second.
NO_FIT, FULL_FIT = 0.15, 0.7


@inlined
def overlap(a: Box, b: Box) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    shared = max(width, 0.0) * max(height, 0.0)
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / max(union, 1e-9)


@inlined
def cell_box(dense: np.ndarray, y: int, x: int) -> Box:
    width, height = SIDES[dense[y, x, BOX + 2]], SIDES[dense[y, x, BOX + 3]]
    left = x + 0.5 + (OFFSETS[dense[y, x, BOX]] - 0.5) * width
    top = y + 0.5 + (OFFSETS[dense[y, x, BOX + 1]] - 0.5) * height
    return left, top, left + width, top + height


@inlined
def cell_strength(dense: np.ndarray, y: int, x: int) -> int:
    """The byte of the cell's highest class score."""
    return max(max(dense[y, x, 0], dense[y, x, 1]), max(dense[y, x, 2], dense[y, x, 3]))


@inlined
def is_peak(dense: np.ndarray, y: int, x: int) -> bool:
    """Whether no stronger neighbour has found the same object. People side by side both stay."""
    strength, box = cell_strength(dense, y, x), cell_box(dense, y, x)
    for row in range(max(y - 1, 0), min(y + 2, dense.shape[0])):
        for column in range(max(x - 1, 0), min(x + 2, dense.shape[1])):
            rival = cell_strength(dense, row, column)
            earlier = row < y or (row == y and column < x)
            stronger = rival > strength or (rival == strength and earlier)
            if stronger and overlap(box, cell_box(dense, row, column)) > SAME_OBJECT:
                return False
    return True


@register_jitable
def read_votes(dense: np.ndarray, box: Box, votes: np.ndarray) -> None:
    """Write the `VOTE_COUNT` values of a box that has an area."""
    width, height = box[2] - box[0], box[3] - box[1]
    middle_x, middle_y = box[0] + width / 2, box[1] + height / 2
    # Thin boxes are read a little past their sides, as their object may be a cell away.
    step_x = max(width * VOTING_SPAN / (VOTERS - 1), 0.4)
    step_y = max(height * VOTING_SPAN / (VOTERS - 1), 0.4)
    for column in range(SHIFT):
        votes[column] = 0
    # Our own box casts a tiny vote, which decides where no cell agrees with it.
    weights = 1e-9
    left, top, right, bottom = (
        box[0] * weights,
        box[1] * weights,
        box[2] * weights,
        box[3] * weights,
    )
    agreement, scores, unseen = 0.0, 1e-9, 0.0
    for i in range(-(VOTERS // 2), VOTERS // 2 + 1):
        y = int(min(max(middle_y + i * step_y, 0.0), dense.shape[0] - 1.0))
        for j in range(-(VOTERS // 2), VOTERS // 2 + 1):
            x = int(min(max(middle_x + j * step_x, 0.0), dense.shape[1] - 1.0))
            theirs = cell_box(dense, y, x)
            iou = overlap(box, theirs)
            fit = min(max((iou - NO_FIT) * (1 / (FULL_FIT - NO_FIT)), 0.0), 1.0)
            for c in range(BLIND):
                score = SCORES[dense[y, x, c]]
                votes[CLASS_SCORES + c] = max(votes[CLASS_SCORES + c], score * fit)
                votes[NEARBY_SCORES + c] = max(votes[NEARBY_SCORES + c], score)
            score = SCORES[cell_strength(dense, y, x)]
            agreement, scores = agreement + score * iou, scores + score
            unseen += SCORES[dense[y, x, BLIND]]
            weight = score * score * max(iou - 0.55, 0.0)
            left, top = left + weight * theirs[0], top + weight * theirs[1]
            right, bottom = right + weight * theirs[2], bottom + weight * theirs[3]
            weights += weight
    votes[SHIFT] = ((left + right) / (2 * weights) - middle_x) / width
    votes[SHIFT + 1] = ((top + bottom) / (2 * weights) - middle_y) / height
    votes[SHIFT + 2] = math.log((right - left) / (weights * width))
    votes[SHIFT + 3] = math.log((bottom - top) / (weights * height))
    votes[AGREEMENT] = agreement / scores
    votes[UNSEEN] = unseen / VOTERS**2
