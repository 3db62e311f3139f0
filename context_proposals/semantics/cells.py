"""What is done for one cell or pixel of the network's output, on the CPU and in CUDA alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from context_proposals.core.classes import LABELS
from context_proposals.runtime.cuda_compat import inlined, product
from context_proposals.semantics.layout import BOX, BYTES, DENSE_CHANNELS

LABEL_COUNT = len(LABELS)
# exp(logit - the cell's highest logit), by their difference in bytes.
_EXPONENTIALS = np.exp(-np.arange(256) * BYTES["labels"][0]).astype(np.float32)


@inlined
def unpack_cell(
    labels: np.ndarray,
    scores: np.ndarray,
    boxes: np.ndarray,
    y: int,
    x: int,
    probabilities: np.ndarray,
    dense: np.ndarray,
) -> None:
    """Take a cell's part of the heads' four answers, and the softmax of its labels."""
    row, column, part = y >> 1, x >> 1, 2 * (y & 1) + (x & 1)
    highest, total = 0, np.float32(0)
    for c in range(LABEL_COUNT):
        highest = max(highest, labels[row, column, 4 * c + part])
    for c in range(LABEL_COUNT):
        total += _EXPONENTIALS[np.uint8(highest - labels[row, column, 4 * c + part])]
    scale = np.float32(255) / total
    for c in range(LABEL_COUNT):
        share = _EXPONENTIALS[np.uint8(highest - labels[row, column, 4 * c + part])]
        probabilities[y, x, c] = np.uint8(product(share, scale) + np.float32(0.5))
    for c in range(BOX):
        dense[y, x, c] = scores[row, column, 4 * c + part]
    for c in range(DENSE_CHANNELS - BOX):
        dense[y, x, BOX + c] = boxes[row, column, 4 * c + part]


@inlined
def likeliest_label(probabilities: np.ndarray, y: int, x: int) -> int:
    best: Any = 0
    for c in range(LABEL_COUNT):  # The low bits carry the label, without a branch.
        best = max(best, np.int64(probabilities[y, x, c]) << 4 | 15 - c)
    return 15 - (best & 15)


@inlined
def position(pixel: Any, cells: int, pixels: int) -> Any:
    """Where a pixel's centre lies, if that of cell n is at n + 1."""
    return (pixel + 0.5) * cells / pixels + 0.5


@inlined
def blended_label(probabilities: np.ndarray, cells: Any, rivals: Any, down: Any, along: Any) -> int:
    """The likeliest of four labels, at float32 shares of the way between four cells' centres.

    `cells` are the rows above and below, and the columns to the left and right.
    """
    above, below, left, right = cells
    best = 0
    for label in rivals:
        p = np.float32(probabilities[above, left, label])
        q = np.float32(probabilities[above, right, label])
        r = np.float32(probabilities[below, left, label])
        s = np.float32(probabilities[below, right, label])
        p, r = p + product(along, q - p), r + product(along, s - r)
        best = max(best, int(np.float32(64) * (p + product(down, r - p))) << 4 | int(label))
    return best & 15
