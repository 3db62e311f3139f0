"""Cutting people out of the training frames, to paste them into others."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from context_proposals.boxes import areas, intersections
from context_proposals.classes import LABELS
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.training.corpus import Example
from context_proposals.training.network.crops import Sprite

PEOPLE_LABELS = [LABELS.index("pedestrian"), LABELS.index("cyclist")]
# Smaller people have too rough an outline.
LEAST_HEIGHT = 40
# A whole person covers more of their box than this; a hidden one does not.
LEAST_FILL = 0.33


def _lone_people(example: Example) -> Iterator[tuple[np.ndarray, str]]:
    """The boxes of people who overlap nobody else."""
    if example.all_boxed:
        people = example.xyxy[np.isin(example.classes, (1, 2))]
        for box, index in zip(example.xyxy, example.classes, strict=True):
            crowded = intersections(box[None], people).sum() > 1.1 * areas(box[None])[0]
            if index in (1, 2) and not crowded:
                yield np.maximum(box, 0).round().astype(int), DENSE_CLASSES[index]
    else:
        mask = (example.labels == PEOPLE_LABELS[0]).astype(np.uint8)
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(mask)[2][1:]:
            if 2.2 < height / width < 4.2:
                yield np.array([left, top, left + width, top + height]), "pedestrian"


def cut_sprites(example: Example, label: Callable[[np.ndarray], np.ndarray]) -> Iterator[Sprite]:
    """The example's people, outlined by its pixel labels or else by `label(image)`."""
    people = [(box, name) for box, name in _lone_people(example) if box[3] - box[1] >= LEAST_HEIGHT]
    if not people:
        return
    labels = label(example.image) if example.all_boxed else example.labels
    for (left, top, right, bottom), name in people:
        mask = np.isin(labels[top:bottom, left:right], PEOPLE_LABELS)
        if mask.size and mask.mean() > LEAST_FILL and mask.any(axis=1).mean() > 0.88:
            alpha = cv2.GaussianBlur(mask * np.uint8(255), (3, 3), 0)
            yield Sprite(np.dstack([example.image[top:bottom, left:right], alpha]), name)
