"""The boxes that ranking starts from."""

from __future__ import annotations

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.proposals import dense as head
from context_proposals.proposals.dense import SCORES, cell_box, cell_strength, is_peak
from context_proposals.proposals.edgeboxes import edge_boxes
from context_proposals.proposals.evidence import Evidence
from context_proposals.runtime.compiled import depends_on, kernel, read_only
from context_proposals.semantics import NetworkOutput, layout

# Of the head's peaks, more than twice the proposals asked for add no recall.
PEAKS_A_PROPOSAL, LEAST_PEAKS = 2, 200
EDGE_BOXES = 2000
LEAST_SIDE = 2.0  # Pixels.


def candidates(evidence: Evidence, kind: str, proposals: int) -> np.ndarray:
    """(N, 4) boxes inside the image, of the kind that the `candidates` setting names."""
    scene = evidence.scene
    if kind == "edgeboxes":
        if evidence.image is None:
            raise InputError("EdgeBoxes candidates need the image: put it in the Evidence.")
        return inside(edge_boxes(evidence.image, EDGE_BOXES).xyxy, scene.size)
    return peaks(scene, max(PEAKS_A_PROPOSAL * proposals, LEAST_PEAKS))[0]


def peaks(scene: NetworkOutput, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The dense head's strongest peaks: (N, 4) boxes inside the image, and (N, 4) class scores."""
    boxes, cells = _peaks(read_only(scene.dense), count)
    scores = SCORES[scene.dense.reshape(-1, scene.dense.shape[2])[cells, : layout.BLIND]]
    return inside(boxes / scene.grid_scale, scene.size), scores


def inside(xyxy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The boxes cut to an image of (height, width), each left with some area."""
    limit = np.array(size[::-1])
    low = np.clip(xyxy[:, :2], 0, limit - LEAST_SIDE)
    return np.hstack([low, np.clip(xyxy[:, 2:], low + LEAST_SIDE, limit)])


@kernel
@depends_on(head, layout)
def _peaks(dense: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The strongest peaks' boxes, in cells, and their cells. Strengths are bytes: a bucket sort."""
    rows, columns = dense.shape[:2]
    strongest, following = np.full(256, -1), np.empty(rows * columns, np.int32)
    for y in range(rows - 1, -1, -1):
        for x in range(columns - 1, -1, -1):
            cell, strength = y * columns + x, cell_strength(dense, y, x)
            following[cell], strongest[strength] = strongest[strength], cell
    boxes, cells, found = np.empty((count, 4)), np.empty(count, np.int64), 0
    for cell in strongest[::-1]:
        while cell >= 0 and found < count:
            y, x = divmod(cell, columns)
            if is_peak(dense, y, x):
                boxes[found], cells[found] = cell_box(dense, y, x), cell
                found += 1
            cell = following[cell]
    return boxes[:found], cells[:found]
