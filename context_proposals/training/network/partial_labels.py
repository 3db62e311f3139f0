"""Pixel labels that allow several answers, for where the truth is only partly known.

The ids below `len(LABELS)` allow that label alone.
"""

from __future__ import annotations

import numpy as np

from context_proposals.core.classes import LABELS
from context_proposals.io.segmentation import IGNORED

ROAD, MARKING = LABELS.index("road"), LABELS.index("road_marking")
PEOPLE = [LABELS.index("pedestrian"), LABELS.index("cyclist")]
ROAD_USERS = [LABELS.index("car"), *PEOPLE]
# Most frames call a road marking road.
ROAD_OR_MARKING = len(LABELS)
# What a frame with boxes says of the pixels outside them: no road user.
NOBODY = ROAD_OR_MARKING + 1
# Plus a label: the teacher's guess. It calls markings road. It also overlooks thin poles, but
# a label that is allowed everywhere becomes the network's answer wherever it is in doubt.
GUESSED = NOBODY + 1

# Thin and rare labels count for more, as they do in the mean IoU.
EMPHASIS = {"road_marking": 2, "fence": 1.8, "pole": 2.5, "pedestrian": 2.5, "sign": 3}
EMPHASIS |= {"cyclist": 2.5, "pavement": 1.4}
GUESS_WEIGHT = 0.7


def label_tables() -> tuple[np.ndarray, np.ndarray]:
    """For each id: (256, len(LABELS)) which labels are right, and (256,) its weight in the loss."""
    count = len(LABELS)
    allowed, weights = np.ones((256, count), np.float32), np.ones(256, np.float32)
    guesses = np.s_[GUESSED : GUESSED + count]
    allowed[:count] = allowed[guesses] = np.eye(count)
    allowed[ROAD_OR_MARKING] = allowed[ROAD] + allowed[MARKING]
    allowed[GUESSED + ROAD, MARKING] = 1
    allowed[NOBODY, ROAD_USERS] = 0
    weights[:count] = [EMPHASIS.get(name, 1) for name in LABELS]
    weights[guesses] = GUESS_WEIGHT * weights[:count]
    weights[NOBODY], weights[IGNORED] = GUESS_WEIGHT, 0
    return allowed, weights
