"""One frame's boxes, with what two frames can compare of them: features and distance."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import PEOPLE, VEHICLES
from context_proposals.fusion.screening import tamed
from context_proposals.proposals.evidence import Evidence
from context_proposals.runtime.compiled import read_only
from context_proposals.tracking import appearance
from context_proposals.tracking.table import Table

# Of one frame's boxes, the first so many usable ones are followed.
MAX_BOXES = 500
LEAST_SIDE = 1.0  # Pixels.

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
        features: float32 unit descriptors, zero where unknown.
        disparities: pixels, NaN where unknown.
    """

    rows: np.ndarray
    xyxy: np.ndarray
    scores: np.ndarray
    names: np.ndarray
    families: np.ndarray
    features: np.ndarray
    disparities: np.ndarray

    @staticmethod
    def usable(boxes: Boxes) -> np.ndarray:
        """The rows that can be followed."""
        left, top, right, bottom = tamed(boxes.xyxy).T
        return np.flatnonzero(np.minimum(right - left, bottom - top) >= LEAST_SIDE)[:MAX_BOXES]

    @classmethod
    def of(
        cls, boxes: Boxes, evidence: Evidence | None = None, among: np.ndarray | None = None
    ) -> Observations:
        """`among` marks the only rows to take."""
        rows = cls.usable(boxes)
        rows = rows if among is None else rows[among[rows]]
        xyxy, names = boxes.xyxy[rows], boxes.names[rows]
        families = np.fromiter(map(_family, map(str, names.tolist())), np.int64, len(names))
        features = np.zeros((len(rows), appearance.FEATURE_COUNT), np.float32)
        disparities = np.full(len(rows), np.nan)
        if evidence:
            shares = xyxy / (evidence.scene.size[::-1] * 2)
            appearance.pool_features(read_only(evidence.scene.features), shares, features)
            if evidence.depth:
                disparity = read_only(evidence.depth.disparity)
                appearance.median_disparities(disparity, shares, disparities)
        return cls(rows, xyxy, boxes.scores[rows], names, families, features, disparities)


@lru_cache(maxsize=1024)
def _family(name: str) -> int:
    name = name.strip().lower()
    return zlib.crc32(_FAMILY_OF.get(name, name).encode(errors="replace"))
