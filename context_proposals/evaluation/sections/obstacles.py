"""The obstacle cloud against lidar."""

from __future__ import annotations

from collections import Counter

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.evaluation.predictions import Sample, progress
from context_proposals.evaluation.report import Finding, Table
from context_proposals.io.kitti import TrackingSequence
from context_proposals.io.lidar import read_scan
from context_proposals.metrics import obstacle_bearings as bearings

# The scans are named after their frames' numbers in the sequence of the same name.
SCANS, IMAGES = "lidar/0000", "sequences/train/image_02/0000"


def obstacles(sample: Sample) -> dict[str, Finding]:
    sequence = TrackingSequence(sample.path.parents[1] / IMAGES)
    rows = {int(name): row for row, name in enumerate(sequence.names)}
    scans, counts, sizes = sorted(sample.path.glob("[0-9]*.bin")), Counter[str](), []
    for index in progress(range(len(scans)), "obstacles", sample.limit):
        frame = sequence[rows[int(scans[index].stem)]] if int(scans[index].stem) in rows else None
        if frame is None or frame.right is None or frame.camera is None:
            raise InputError(f"{scans[index]} has no calibrated pair in {IMAGES}: restore it.")
        points = sample.pipeline.matcher.measure(frame.left, frame.right, frame.camera).obstacles
        assert points is not None
        scan = read_scan(scans[index])
        counts += bearings.score_bearings(points, scan, frame.camera, frame.left.shape[:2])
        sizes.append(len(points))
    row = {
        "blocked bearings": counts["blocked"],
        "marked, %": 100 * counts["marked"] / (counts["blocked"] or np.nan),
        "of those in both images, %": 100
        * counts["visible and marked"]
        / (counts["visible"] or np.nan),
        "free bearings": counts["free"],
        "falsely marked, %": 100 * counts["falsely marked"] / (counts["free"] or np.nan),
        "not beside a blocked one, %": 100 * counts["in the open"] / (counts["free"] or np.nan),
        "most points": max(sizes, default=0),
    }
    note = (
        f"Bearings of 1° in the camera's view. One is blocked if lidar finds something "
        f"{bearings.LOWEST:g} to {bearings.HIGHEST:g} m above the road, and marked if our nearest "
        f"point has its range to within {100 * bearings.RANGE_TOLERANCE:g} %. Returns from the "
        f"lidar's own car, within {bearings.OWN_CAR:g} m, are left out. This is a training "
        "drive, and the cloud's thresholds were chosen on it."
    )
    title = f"Obstacles within {bearings.MAX_RANGE:g} m, against lidar"
    return {"obstacles": Table(title, {"obstacles": row}, note)}
