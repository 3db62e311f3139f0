"""The accuracy of the labels and of depth."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.core.image_codec import decode
from context_proposals.depth import Depth, locate
from context_proposals.evaluation import baselines
from context_proposals.evaluation.predictions import Sample, progress
from context_proposals.evaluation.report import Finding, Table
from context_proposals.io.segmentation import SegmentationFolder
from context_proposals.metrics.difficulty import named
from context_proposals.metrics.disparity_error import d1, disparity_errors
from context_proposals.metrics.miou import class_ious
from context_proposals.semantics import labels as label_image

DISPARITY_SCALE = 256  # of KITTI's 16-bit files
ENLARGED = (1920, 1080)
MAX_DISTANCE = 40  # metres


def labels(sample: Sample) -> dict[str, Finding]:
    name, folder = sample.path.parent.name, SegmentationFolder(sample.path)
    frames = map(folder.__getitem__, progress(range(len(folder)), name, sample.limit))
    ious = class_ious(
        (label_image(sample.pipeline.semantics.infer(image)), truth) for _, image, truth in frames
    )
    row = {"mIoU": float(np.mean(list(ious.values()))), **ious}
    return {name: Table(f"Label IoU on {name}, %", {"labels": row}, "Markings count as road.")}


def disparity(sample: Sample) -> dict[str, Finding]:
    def scores(name: str, match: Any) -> dict[str, float]:
        pairs = _true_pairs(sample, name)
        return disparity_errors((match(left, right), truth) for _, left, right, truth in pairs)

    ours = sample.pipeline.matcher.match
    peers = {name: partial(baselines.best_disparity, name) for name in baselines.MODES}
    rows = {name: scores(name, match) for name, match in {"ours": ours, **peers}.items()}
    for row in rows.values():
        row["of 3-way's"] = row["D1"] / (rows["OpenCV 3-way"]["D1"] or np.nan)
    rows["ours, enlarged to {}x{}".format(*ENLARGED)] = disparity_errors(
        (
            ours(cv2.resize(left, ENLARGED), cv2.resize(right, ENLARGED)),
            cv2.resize(truth, ENLARGED, interpolation=cv2.INTER_NEAREST_EXACT)
            * (ENLARGED[0] / truth.shape[1]),
        )
        for _, left, right, truth in _true_pairs(sample, "enlarged")
    )
    note = "D1 counts each hole as its farther neighbour. The other columns leave holes out."
    return {"disparity": Table("Pixels with a wrong disparity, %", rows, note)}


def indoor_disparity(sample: Sample) -> dict[str, Finding]:
    rows = {}
    for name, left, right, truth in _true_pairs(sample, "middlebury"):
        ours = d1([(sample.pipeline.matcher.match(left, right), truth)])
        theirs = d1([(baselines.best_disparity("OpenCV 3-way", left, right), truth)])
        rows[name] = {"ours": ours, "OpenCV 3-way": theirs, "of 3-way's": ours / (theirs or np.nan)}
    return {"middlebury": Table("D1 of small indoor pairs, %", rows)}


def _true_pairs(sample: Sample, title: str) -> Iterator[tuple[str, Any, Any, np.ndarray]]:
    """Each frame's name, left and right images, and true disparity with NaN where unknown."""
    for frame in sample.frames(title):
        path = sample.path / "disp_noc_0" / f"{frame.name}.png"
        if frame.right is None or not path.is_file():
            raise InputError(f"{path} or its right image is missing: restore it.")
        truth = decode(path.read_bytes(), str(path)) / DISPARITY_SCALE
        yield frame.name, frame.left, frame.right, np.where(truth > 0, truth, np.nan)


def distance(sample: Sample) -> dict[str, Finding]:
    errors: list[float] = []
    for frame in sample.frames("distance"):
        if frame.right is not None and frame.camera:
            truth = sample.folder.labels(frame.name)
            true = np.hypot(truth.locations[:, 0], truth.locations[:, 2])
            cars = named(truth.boxes, ("Car",)) & (truth.occlusion == 0) & (true < MAX_DISTANCE)
            matched = sample.pipeline.matcher.match(frame.left, frame.right, frame.camera)
            centres, _ = locate(Depth(matched, frame.camera), truth.boxes[cars])
            errors.extend(100 * np.abs(np.hypot(centres[:, 0], centres[:, 2]) / true[cars] - 1))
    median = float(np.median(np.nan_to_num(errors, nan=np.inf))) if errors else np.nan
    row = {"objects": len(errors), "median error": median}
    title = f"Distance of unoccluded cars within {MAX_DISTANCE} m, %"
    return {"distance": Table(title, {"cars": row}, "A car that is not located counts as wrong.")}
