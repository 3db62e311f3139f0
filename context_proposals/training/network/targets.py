"""What the dense head should say at each cell of a crop."""

from __future__ import annotations

import numpy as np

from context_proposals.semantics.layout import STRIDE

# A cell answers for a box within these shares of its half-width and half-height from its centre:
# with a score and a box up to CORE, and with a box alone up to RING.
CORE, RING = 0.45, 0.75
# A thin box counts as this wide, in pixels, so that its core always holds a cell.
LEAST_SIDE = 13.0
# An object weighs as much as this many cells, so that near cars do not drown far people.
CELLS_AN_OBJECT = 8.0
CORE_CELLS_A_PIXEL = np.pi / 4 * (CORE / STRIDE) ** 2


def dense_targets(
    xyxy: np.ndarray, classes: np.ndarray, background: np.ndarray
) -> dict[str, np.ndarray]:
    """Assign each cell to the box whose centre is nearest, in units of that box's size.

    Args:
        xyxy: (N, 4) boxes in crop pixels.
        classes: (N,) indices into `DENSE_CLASSES`.
        background: (h, w) the weight of "no object" at each cell; 0 where one may lack a box.

    Returns:
        Per cell: `object` (class index, or -1), `box` (4, h, w), `score_weight`, `box_weight`.
    """
    nearest = np.ones(background.shape, np.float32)
    owner = np.full(background.shape, -1)
    ys, xs = ((np.arange(side, dtype=np.float32) + 0.5) * STRIDE for side in background.shape)
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    sides = np.maximum(xyxy[:, 2:] - xyxy[:, :2], LEAST_SIDE)
    for index, ((x, y), (width, height)) in enumerate(zip(centres, sides, strict=True)):
        radius = np.sqrt((2 * (xs - x) / width) ** 2 + (2 * (ys[:, None] - y) / height) ** 2)
        closer = radius < nearest
        nearest[closer], owner[closer] = radius[closer], index
    # The row appended to each table is the one that an owner of -1 picks.
    weights = np.minimum(CELLS_AN_OBJECT / (CORE_CELLS_A_PIXEL * sides.prod(axis=1)), 2)
    weight = np.append(weights, 1)[owner]
    core, ring = nearest < CORE, nearest < RING
    return {
        "object": np.where(core, np.append(classes, -1)[owner], -1).astype(np.int8),
        "box": np.vstack([xyxy, [0, 0, 1, 1]]).astype(np.float32).T[:, owner],
        "score_weight": (weight * np.where(core, 1, background * ~ring)).astype(np.float32),
        "box_weight": (weight * np.where(core, 1, 0.3 * ring)).astype(np.float32),
    }
