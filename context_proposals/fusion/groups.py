"""The two groups of road users that are judged, and what the network calls each."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import LABELS, PEOPLE, VEHICLES
from context_proposals.semantics.layout import DENSE_CLASSES

GROUPS = ("vehicles", "people")
VEHICLE, PERSON = 0, 1
# For each group: its two classes in the dense head, its context maps, and a mask of its labels.
HEAD_CLASSES = np.array(
    [
        [DENSE_CLASSES.index(name) for name in pair]
        for pair in (("car", "other"), ("pedestrian", "cyclist"))
    ]
)
NAMES = (("car", "car"), ("pedestrian", "cyclist"))
OWN_LABELS = np.array([np.isin(LABELS, pair) for pair in NAMES])

_GROUP_OF = {**dict.fromkeys(VEHICLES, VEHICLE), **dict.fromkeys(PEOPLE, PERSON)}


def groups_of(boxes: Boxes) -> np.ndarray:
    """(N,) `VEHICLE`, `PERSON`, or -1 for another class."""
    return np.fromiter(map(_group_of, map(str, boxes.names.tolist())), int, len(boxes))


@lru_cache(maxsize=1024)
def _group_of(name: str) -> int:
    return _GROUP_OF.get(name.strip().lower(), -1)
