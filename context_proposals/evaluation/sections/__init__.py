"""The parts of the accuracy report. Each scores one folder of a data set."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from context_proposals.evaluation.predictions import Sample
from context_proposals.evaluation.report import Finding
from context_proposals.evaluation.sections import (
    fusion,
    obstacles,
    pixels,
    proposals,
    robustness,
    safety,
    summary,
    tracking,
)

OBJECTS = "kitti/val"


@dataclass(frozen=True)
class Section:
    """`folder` is scored, and `also` names others that must lie in the data set."""

    folder: str
    measure: Callable[[Sample], dict[str, Finding]]
    also: tuple[str, ...] = ()


SECTIONS = {
    "summary": Section(OBJECTS, summary.summary),
    "recall": Section(OBJECTS, proposals.recall_by_class),
    "objects": Section(OBJECTS, proposals.objects),
    "filtering": Section(OBJECTS, fusion.filtering),
    "elsewhere": Section("elsewhere/val", robustness.other_camera),
    "bdd": Section("bdd/val", robustness.other_camera),
    "poses": Section(OBJECTS, safety.poses, safety.CUT_OUT_FROM),
    "damage": Section(OBJECTS, safety.damage),
    "mismatches": Section(OBJECTS, safety.mismatches),
    "perturbed": Section(OBJECTS, robustness.perturbed),
    "kitti-labels": Section("kitti_semantics/val", pixels.labels),
    "camvid-labels": Section("camvid/val", pixels.labels),
    "disparity": Section("kitti_stereo/val", pixels.disparity),
    "middlebury": Section("middlebury/val", pixels.indoor_disparity),
    "distance": Section(OBJECTS, pixels.distance),
    "obstacles": Section(obstacles.SCANS, obstacles.obstacles, (obstacles.IMAGES,)),
    "tracking": Section("sequences/val", tracking.tracking),
    "tracking-train": Section("sequences/train", tracking.tracking),
    "curves": Section(OBJECTS, proposals.curves),
    "edgeboxes": Section(OBJECTS, proposals.beside_edge_boxes),
}
FOR_ANY_FOLDER = [name for name, s in SECTIONS.items() if s.folder == OBJECTS and not s.also]
