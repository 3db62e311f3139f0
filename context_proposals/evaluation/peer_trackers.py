"""ByteTrack and OC-SORT from the optional package `trackers`, to compare with."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.metrics.difficulty import named
from context_proposals.metrics.filtering import CAR_NAMES, PERSON_NAMES

# The package's thresholds suit a stronger detector than a nano YOLO. The tuned ones gave the best
# HOTA with YOLOv8n on the validation sequences.
PEERS = {
    "ByteTrack": ("ByteTrackTracker", {}),
    "ByteTrack, tuned": (
        "ByteTrackTracker",
        {"track_activation_threshold": 0.4, "high_conf_det_threshold": 0.3},
    ),
    "OC-SORT": ("OCSORTTracker", {}),
    "OC-SORT, tuned": ("OCSORTTracker", {"high_conf_det_threshold": 0.25}),
}


def peer_tracks(peer: str, detections: Sequence[Boxes], rate: float) -> list[Boxes]:
    """Each frame's tracks. People and cars get a tracker each, as the peers know no classes."""
    import supervision
    import trackers

    kind, options = PEERS[peer]
    groups = (PERSON_NAMES, CAR_NAMES)
    frames: list[list[Boxes]] = [[] for _ in detections]
    for index, names in enumerate(groups):
        tracker = getattr(trackers, kind)(frame_rate=rate, **options)
        for parts, given in zip(frames, detections, strict=True):
            boxes = given[named(given, names)]
            rows = np.arange(len(boxes))
            found = tracker.update(supervision.Detections(boxes.xyxy, None, boxes.scores, rows))
            if len(found := found[found.tracker_id >= 0]):
                ids = len(groups) * found.tracker_id + index
                parts.append(Boxes(found.xyxy, found.confidence, boxes.names[found.class_id], ids))
    return [Boxes.concatenate(parts) for parts in frames]
