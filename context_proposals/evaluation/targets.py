"""The figures that the project aims for, and where in a report each is found."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from context_proposals.evaluation.perturbations import PERTURBATIONS
from context_proposals.evaluation.report import Finding, Table


@dataclass(frozen=True)
class Target:
    table: str
    row: str
    column: str
    least: float = -math.inf
    most: float = math.inf


_DETECTORS = ("hog", "detr", "fpn")
ACCURACY = (
    *(
        Target("recall", row, column, least)
        for row in ("all", "stereo frames")
        for column, least in (("100 at IoU 0.5", 97), ("20 at IoU 0.5", 94), ("100 at IoU 0.7", 85))
    ),
    Target("recall", "Pedestrian", "100 at IoU 0.5", 90),
    Target("objects", "Car", "AP11 moderate", 85),
    Target("objects", "Pedestrian", "AP11 moderate", 60),
    Target("objects", "Cyclist", "AP11 moderate", 60),
    Target("filtering", "detr", "false_rejected", 50),
    Target("filtering", "detr", "true_lost", most=0.6),
    Target("filtering", "hog", "false_rejected", 90),
    Target("filtering", "hog", "true_lost", most=1.2),
    Target("filtering", "fpn", "true_lost", most=1.2),
    *(Target("filtering", name, "true_people_lost", most=1.2) for name in _DETECTORS),
    *(Target("filtering", name, "weak_true_rejected", most=5) for name in _DETECTORS),
    Target("gains", "detr", "AP gain", 6),
    Target("gains", "fpn", "AP gain", 0.5),
    Target("gains", "detr", "found", 25),
    Target("gains", "detr", "false_a_frame", most=0.2),
    *(Target("elsewhere", name, "true_people_lost", most=1.2) for name in _DETECTORS),
    *(Target("perturbed", name, "of plain", 95) for name in PERTURBATIONS),
    *(
        Target("perturbed", name, f"{detector} true_lost", most=2)
        for name in PERTURBATIONS
        for detector in _DETECTORS
    ),
    Target("kitti_semantics", "labels", "mIoU", 62),
    Target("camvid", "labels", "mIoU", 68),
    Target("disparity", "ours", "of 3-way's", most=0.7),
    Target("distance", "cars", "median error", most=5),
)
SPEED = (
    Target("speed_up", "median", "whole frame against SGBM", 2),
    Target("speed_up", "median", "stereo against 3-way", 4),
    Target("start", "Python", "first result, s", most=3),
    Target("start", "Python", "resident, MB", most=500),
    Target("topics", "as given", "answered", 98),
    Target("topics", "as given", "median_ms", most=100),
    Target("topics", "as given", "resident_mb", most=500),
    Target("devices", "equal", "disparity", 100),
    Target("devices", "equal", "points", 100),
    Target("kernels", "equal", "labels", 100),
    Target("endurance", "Python", "most", most=500),
)


def compared(findings: Mapping[str, Finding], targets: Iterable[Target]) -> Table:
    """The targets that were measured, each beside its figure."""
    rows = {}
    for target in targets:
        table = findings.get(target.table)
        cells = table.rows.get(target.row, {}) if isinstance(table, Table) else {}
        value = cells.get(target.column, math.nan)
        if not math.isnan(value):
            bound = f">= {target.least:g}" if target.most == math.inf else f"<= {target.most:g}"
            rows[f"{target.table}: {target.row}, {target.column}"] = {
                "measured": value,
                "target": bound,
                "met": "yes" if target.least <= value <= target.most else "NO",
            }
    return Table("Targets", rows)
