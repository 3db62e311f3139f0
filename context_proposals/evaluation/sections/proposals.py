"""How well proposals and objects cover the labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.evaluation.predictions import Sample
from context_proposals.evaluation.report import Chart, Exhibit, Finding, Gallery, Table
from context_proposals.io.kitti import Labels
from context_proposals.metrics.average_precision import average_precision
from context_proposals.metrics.difficulty import LEVELS, SCORED_CLASSES, counted
from context_proposals.metrics.recall import best_overlaps, percent, recall
from context_proposals.proposals.edgeboxes import edge_boxes

COUNTS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
OVERLAPS = np.linspace(0.5, 0.95, 10)
HEADLINES = ((100, 0.5), (20, 0.5), (100, 0.7))
EDGE_BOX_FRAMES = 40  # unless a number is asked for: EdgeBoxes takes seconds a frame


def recall_by_class(sample: Sample) -> dict[str, Finding]:
    predictions = sample.predictions
    ours, labels = predictions.proposals, predictions.labels
    stereo = list(compress(ours, predictions.stereo)), list(compress(labels, predictions.stereo))
    rows = {"all": headlines(ours, labels), "stereo frames": headlines(*stereo)}
    rows |= {name: headlines(ours, labels, classes=(name,)) for name in SCORED_CLASSES}
    rows |= {
        f"{name}, {level}": headlines(ours, labels, level, (name,))
        for level in ("easy", "hard")
        for name in SCORED_CLASSES
    }
    peers = {name: headlines(found.given, labels) for name, found in predictions.filtered.items()}
    missed = []
    for image, boxes, truth in zip(predictions.images, ours, labels, strict=True):
        overlaps = best_overlaps([boxes], [truth], [100])[:, 0]
        objects = truth.boxes[counted(truth)]
        missed += [
            Exhibit(image, objects.xyxy[row], f"{objects.names[row]}, IoU {overlaps[row]:.2f}")
            for row in np.flatnonzero(overlaps < 0.5)
        ]
    return {
        "recall": Table("Recall of the proposals, %", rows, "Moderate, unless a level is named."),
        "detector_recall": Table("Recall of the outside detectors, %", peers),
        "uncovered": Gallery("Objects that the top 100 proposals miss", missed),
    }


def objects(sample: Sample) -> dict[str, Finding]:
    predictions = sample.predictions
    rows = {
        name: {
            f"AP{points} {level}": average_precision(
                predictions.objects, predictions.labels, name, level, points
            )
            for points in (11, 40)
            for level in LEVELS
        }
        for name in SCORED_CLASSES
    }
    return {"objects": Table("Average precision of the forest detector, %", rows)}


def curves(sample: Sample) -> dict[str, Finding]:
    return _curves(sample, "curves", with_edge_boxes=False)


def beside_edge_boxes(sample: Sample) -> dict[str, Finding]:
    sample = replace(sample, limit=sample.limit or EDGE_BOX_FRAMES)
    return _curves(sample, "edgeboxes", with_edge_boxes=True)


def _curves(sample: Sample, key: str, with_edge_boxes: bool) -> dict[str, Finding]:
    labels, frames, rank = [], [], sample.pipeline.proposer.rank
    for frame in sample.frames(key):
        evidence = sample.observe(frame)
        labels.append(sample.folder.labels(frame.name))
        methods = {
            "proposals": rank(evidence, COUNTS[-1]),
            "without regression": rank(evidence, COUNTS[-1], regress=False),
            **sample.detections(frame.name),
        }
        if with_edge_boxes:
            methods["plain EdgeBoxes"] = edge_boxes(frame.left, COUNTS[-1])
        frames.append(methods)
    boxes = {name: [frame[name] for frame in frames] for name in frames[0]}
    return _recall_charts(boxes, labels, key)


def _recall_charts(
    boxes: Mapping[str, Sequence[Boxes]], labels: Sequence[Labels], key: str
) -> dict[str, Finding]:
    best = {name: best_overlaps(found, labels, COUNTS) for name, found in boxes.items()}
    frames = f"{len(labels)} frames"
    findings: dict[str, Finding] = {
        key: Table(
            f"Recall of each method on {frames}, %",
            {
                name: headlines(found, labels, at=(*HEADLINES, (1000, 0.5), (1000, 0.7)))
                for name, found in boxes.items()
            },
            "Here the top 20 and 100 are the head of a list of 1000, drawn from more candidates.",
        )
    }
    for overlap in (0.5, 0.7):
        findings[f"{key}_at_iou_{overlap}"] = Chart(
            f"Recall at IoU {overlap}, {frames}",
            ("proposals", "recall, %"),
            {
                name: (COUNTS, [percent(column >= overlap) for column in overlaps.T])
                for name, overlaps in best.items()
            },
            x_scale="log",
        )
    for count in (100, 1000):
        findings[f"{key}_at_{count}"] = Chart(
            f"Recall of {count} proposals, {frames}",
            ("IoU", "recall, %"),
            {
                name: (OVERLAPS, [percent(overlaps[:, COUNTS.index(count)] >= o) for o in OVERLAPS])
                for name, overlaps in best.items()
            },
        )
    return findings


def headlines(
    boxes: Sequence[Boxes],
    labels: Sequence[Labels],
    level: str = "moderate",
    classes: Sequence[str] = SCORED_CLASSES,
    at: Sequence[tuple[int, float]] = HEADLINES,
) -> dict[str, float]:
    return {
        "objects": sum(int(counted(truth, level, classes).sum()) for truth in labels),
        **{
            f"{count} at IoU {overlap}": recall(boxes, labels, count, overlap, level, classes)
            for count, overlap in at
        },
    }
