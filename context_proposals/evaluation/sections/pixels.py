"""The accuracy of the labels and of depth."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.core.image_codec import decode
from context_proposals.depth import Depth, locate
from context_proposals.evaluation import baselines
from context_proposals.evaluation.predictions import Sample, progress
from context_proposals.evaluation.report import Finding, Table
from context_proposals.io.segmentation import SegmentationFolder
from context_proposals.metrics.difficulty import named
from context_proposals.metrics.disparity_error import d1
from context_proposals.metrics.miou import class_ious
from context_proposals.semantics import labels as label_image

DISPARITY_SCALE = 256  # of KITTI's 16-bit files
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
    def pairs(name: str, match: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for frame in sample.frames(name):
            path = sample.path / "disp_noc_0" / f"{frame.name}.png"
            if frame.right is None or not path.is_file():
                raise InputError(f"{path} or its right image is missing: restore it.")
            truth = decode(path.read_bytes(), str(path)) / DISPARITY_SCALE
            yield match(frame.left, frame.right), np.where(truth > 0, truth, np.nan)

    matchers = {
        "ours": sample.pipeline.matcher.match,
        **{name: partial(baselines.best_disparity, name) for name in baselines.MODES},
    }
    errors = {name: d1(pairs(name, match)) for name, match in matchers.items()}
    rows = {
        name: {"D1": error, "of 3-way's": error / (errors["OpenCV 3-way"] or np.nan)}
        for name, error in errors.items()
    }
    return {"disparity": Table("Pixels with a wrong disparity, %", rows)}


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
