"""The learned cues for and against a detection, as a few numbers that rise with the evidence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from context_proposals.context import context_at
from context_proposals.core.classes import LABELS
from context_proposals.proposals.box_features import INNER
from context_proposals.proposals.dense import AGREEMENT, CLASS_SCORES, NEARBY_SCORES, UNSEEN
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.features import describe
from context_proposals.proposals.forest import Forest
from context_proposals.semantics.layout import DENSE_CLASSES, STRIDE

GROUPS = ("vehicles", "people")
VEHICLE, PERSON = 0, 1
# For each group, its two classes in the dense head and its two labels and context maps.
_HEAD = np.array(
    [
        [DENSE_CLASSES.index(n) for n in pair]
        for pair in (("car", "other"), ("pedestrian", "cyclist"))
    ]
)
_NAMES = (("car", "car"), ("pedestrian", "cyclist"))
_LABELS = np.array([[LABELS.index(name) for name in pair] for pair in _NAMES])

CUES = ("fit", "nearby", "agreement", "labels", "context", "objectness")
CONTEXT = CUES.index("context")
# Added before a logarithm: below this, a score or a share says no more than "nothing here".
FLOOR = 0.003
EDGE, LARGE = 4, 0.15  # Pixels, and a share of the image's height.


class Cues(NamedTuple):
    """For N boxes.

    Attributes:
        values: (N, len(CUES)).
        unseen: (N,) how sure the network is that the camera is blind there.
        height: (N,) in pixels of the network's input.
        cut: (N,) whether the box is large and the image's side or bottom cuts it off.
    """

    values: np.ndarray
    unseen: np.ndarray
    height: np.ndarray
    cut: np.ndarray


def read_cues(evidence: Evidence, xyxy: np.ndarray, groups: np.ndarray, forest: Forest) -> Cues:
    """For (N, 4) boxes inside the image, each of the group `VEHICLE` or `PERSON`."""
    features, scene = describe(evidence, xyxy), evidence.scene
    objectness = forest.predict(features)

    def best(columns: np.ndarray) -> np.ndarray:
        return np.log(np.take_along_axis(features, columns[groups], 1).max(axis=1) + FLOOR)

    maps = [np.maximum(*(evidence.context[name] for name in pair)) for pair in _NAMES]
    values = (
        best(CLASS_SCORES + _HEAD),
        best(NEARBY_SCORES + _HEAD),
        features[:, AGREEMENT],
        best(INNER + _LABELS),
        np.choose(groups, [context_at(map_, xyxy, scene.size) for map_ in maps]),
        np.log(objectness + 10 * FLOOR),
    )
    height = (xyxy[:, 3] - xyxy[:, 1]) * scene.grid_scale[1] * STRIDE
    at_edge = (xyxy[:, 0] < EDGE) | (xyxy[:, 2:] > np.array(scene.size[::-1]) - EDGE).any(axis=1)
    large = (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1) > LARGE * scene.size[0]
    return Cues(np.column_stack(values), features[:, UNSEEN], height, at_edge & large)
