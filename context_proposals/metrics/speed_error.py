"""How far tracks' velocities are from those of the labelled objects that they follow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.io.kitti_text import Labels
from context_proposals.metrics.filtering import TRUE_OVERLAP

MAX_RANGE = 25.0  # Metres.


def velocity_pairs(
    stamps: Sequence[float],
    labels: Sequence[Labels],
    tracks: Sequence[Boxes],
    velocities: Sequence[np.ndarray],
) -> dict[str, np.ndarray]:
    """For each labelled class, (N, 2, 3) true and tracked velocities relative to the camera.

    There is a row for each frame of each object within `MAX_RANGE` that a track follows. The true
    velocity is from the labels of the frames before and after; the tracked one may be NaN.
    """
    places = [dict(zip(each.boxes.ids, each.locations, strict=True)) for each in labels]
    pairs = defaultdict(list)
    for frame in range(1, len(labels) - 1):
        before, now, after = places[frame - 1 : frame + 2]
        truth = labels[frame].boxes
        overlaps = iou(truth.xyxy, tracks[frame].xyxy)
        for id_, name, overlap in zip(truth.ids, truth.names, overlaps, strict=True):
            near = id_ >= 0 and np.linalg.norm(now[id_]) <= MAX_RANGE
            if near and id_ in before and id_ in after and overlap.max(initial=0) >= TRUE_OVERLAP:
                true = (after[id_] - before[id_]) / (stamps[frame + 1] - stamps[frame - 1])
                pairs[name].append([true, velocities[frame][overlap.argmax()]])
    return {name: np.array(rows) for name, rows in pairs.items()}


def speed_error(pairs: np.ndarray) -> dict[str, float]:
    """Medians in metres a second, in which a track with no velocity yet is infinitely wrong."""
    speeds = np.linalg.norm(pairs, axis=2)
    errors = np.abs(speeds[:, 1] - speeds[:, 0]), np.linalg.norm(pairs[:, 1] - pairs[:, 0], axis=1)
    speed, velocity = np.median(np.where(np.isnan(errors), np.inf, errors), axis=1)
    return {
        "boxes": len(pairs),
        "true speed": np.median(speeds[:, 0]),
        "speed error": speed,
        "velocity error": velocity,
    }
