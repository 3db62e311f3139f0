"""The parts of the accuracy report. Each scores one folder of a data set."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from context_proposals.evaluation.predictions import Sample
from context_proposals.evaluation.report import Finding
from context_proposals.evaluation.sections import cues, fusion, pixels, proposals, robustness

OBJECTS = "kitti/val"


@dataclass(frozen=True)
class Section:
    """`folder` is scored, and `also` names others that must lie in the data set."""

    folder: str
    measure: Callable[[Sample], dict[str, Finding]]
    also: tuple[str, ...] = ()


SECTIONS = {
    "recall": Section(OBJECTS, proposals.recall_by_class),
    "objects": Section(OBJECTS, proposals.objects),
    "filtering": Section(OBJECTS, fusion.filtering),
    "elsewhere": Section("elsewhere/val", robustness.elsewhere),
    "perturbed": Section(OBJECTS, robustness.perturbed),
    "kitti-labels": Section("kitti_semantics/val", pixels.labels),
    "camvid-labels": Section("camvid/val", pixels.labels),
    "disparity": Section("kitti_stereo/val", pixels.disparity),
    "distance": Section(OBJECTS, pixels.distance),
    "curves": Section(OBJECTS, proposals.curves),
    "edgeboxes": Section(OBJECTS, proposals.beside_edge_boxes),
    "ablation": Section(OBJECTS, cues.ablation, ("kitti/train",)),
    "context": Section(OBJECTS, cues.context, ("kitti/train",)),
}
FOR_ANY_FOLDER = [name for name, s in SECTIONS.items() if s.folder == OBJECTS and not s.also]
