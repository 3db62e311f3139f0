"""One frame's boxes, with what two frames can compare of them: features and distance."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import PEOPLE, VEHICLES
from context_proposals.proposals.evidence import Evidence
from context_proposals.runtime.compiled import kernel, read_only
from context_proposals.semantics.layout import FEATURE_CHANNELS
from context_proposals.tracking.table import Table

# Of one frame's boxes, the first so many usable ones are followed.
MAX_BOXES = 500
# Pixels: the least side and the farthest corner of a box that is followed.
LEAST_SIDE, FARTHEST = 1.0, 1e6
# The middle of a box is sampled on a grid of this side. Its upper and lower half are pooled apart.
SAMPLES = 4
DESCRIPTOR_SIZE = 2 * FEATURE_CHANNELS

# Detectors waver between these names for one object.
_FAMILY_OF = {
    **dict.fromkeys(PEOPLE, "person"),
    **dict.fromkeys({*VEHICLES, "truck", "bus"}, "car"),
}


@dataclass(eq=False)
class Observations(Table):
    """N boxes that have an area.

    Attributes:
        rows: where each is in the `Boxes` that it came from.
        families: equal for the classes that one object may be given.
        descriptors: (N, DESCRIPTOR_SIZE) float32 unit vectors of the network's features.
        disparities: pixels, NaN where unknown.
    """

    rows: np.ndarray
    xyxy: np.ndarray
    scores: np.ndarray
    names: np.ndarray
    families: np.ndarray
    descriptors: np.ndarray
    disparities: np.ndarray

    @classmethod
    def of(cls, boxes: Boxes, evidence: Evidence | None = None) -> Observations:
        """Without evidence the descriptors are zero, and no kernel is called."""
        rows = np.flatnonzero((np.abs(boxes.xyxy) < FARTHEST).all(axis=1))
        sides = boxes.xyxy[rows, 2:] - boxes.xyxy[rows, :2]
        rows = rows[(sides >= LEAST_SIDE).all(axis=1)][:MAX_BOXES]
        xyxy, names = boxes.xyxy[rows], boxes.names[rows]
        families = np.array([_family(str(name)) for name in names], np.int64)
        descriptors = np.zeros((len(rows), DESCRIPTOR_SIZE), np.float32)
        disparities = np.full(len(rows), np.nan)
        if evidence:
            scene, depth = evidence.scene, evidence.depth
            disparity = read_only(depth.disparity if depth else [[np.nan]], np.float32)
            shares = xyxy / (scene.size[::-1] * 2)
            _describe(read_only(scene.features), disparity, shares, descriptors, disparities)
        return cls(rows, xyxy, boxes.scores[rows], names, families, descriptors, disparities)


@lru_cache(maxsize=1024)
def _family(name: str) -> int:
    name = name.strip().lower()
    return zlib.crc32(_FAMILY_OF.get(name, name).encode(errors="replace"))


@kernel
def _describe(
    features: np.ndarray,
    disparity: np.ndarray,
    shares: np.ndarray,
    descriptors: np.ndarray,
    disparities: np.ndarray,
) -> None:
    found = np.empty(SAMPLES**2)
    for n in range(len(shares)):
        left, top, right, bottom = shares[n]
        count = 0
        for row in range(SAMPLES):
            y = min(max(top + (row + 1) / (SAMPLES + 1) * (bottom - top), 0.0), 0.9999)
            half = descriptors[n, 2 * row // SAMPLES * FEATURE_CHANNELS :]
            for column in range(SAMPLES):
                x = min(max(left + (column + 2) / (SAMPLES + 3) * (right - left), 0.0), 0.9999)
                cell = features[int(y * features.shape[0]), int(x * features.shape[1])]
                for c in range(FEATURE_CHANNELS):
                    half[c] += np.float32(cell[c])
                value = disparity[int(y * disparity.shape[0]), int(x * disparity.shape[1])]
                if np.isfinite(value):  # An insertion sort.
                    place, count = count, count + 1
                    while place and found[place - 1] > value:
                        found[place], place = found[place - 1], place - 1
                    found[place] = value
        if 2 * count >= len(found):
            disparities[n] = found[count // 2]
        length = np.float32(1e-9)
        for c in range(DESCRIPTOR_SIZE):
            length += descriptors[n, c] ** 2
        scale = np.float32(1) / np.sqrt(length)
        for c in range(DESCRIPTOR_SIZE):
            descriptors[n, c] *= scale
