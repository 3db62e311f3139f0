"""What is lost when people lie down, the view is poor, or the inputs do not fit each other."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import LABELS
from context_proposals.evaluation.mismatches import OTHER_PIXELS, WRONG_DEPTHS
from context_proposals.evaluation.perturbations import damaged
from context_proposals.evaluation.poses import POSES, staged
from context_proposals.evaluation.predictions import Sample, progress
from context_proposals.evaluation.report import Finding, Table
from context_proposals.evaluation.stand_ins import jittered_labels
from context_proposals.fusion import Verdict
from context_proposals.io.kitti import Labels
from context_proposals.io.segmentation import SegmentationFolder
from context_proposals.metrics.filtering import Outcomes
from context_proposals.metrics.recall import percent
from context_proposals.synthetic.cutouts import pedestrians
from context_proposals.synthetic.damage import DAMAGES

CUT_OUT_FROM = ("kitti_semantics/val", "camvid/val")
LEAST_CUT_OUT = 40  # Pixels of height.
# Unless a number of frames is asked for.
POSE_FRAMES, DAMAGE_FRAMES, PEOPLE_A_FRAME = 35, 50, 4
STRENGTHS = (0.25, 0.5, 0.75, 1.0)
LIDAR = "labels, jittered"
POOLED = "The true boxes of all the detectors are pooled."


@dataclass
class Tally:
    """Verdicts on several detectors' boxes, pooled."""

    parts: list[Outcomes] = field(default_factory=list)
    warned: list[bool] = field(default_factory=list)

    def add(self, given: Boxes, verdict: Verdict, labels: Labels, threshold: float) -> None:
        self.parts.append(Outcomes.of([given], [verdict.margins], [labels], threshold))
        self.warned.append(bool(verdict.warnings))

    def row(self) -> dict[str, Any]:
        summary = Outcomes.concatenate(self.parts).summary()
        shown = ("true", "true_lost", "true_people_lost", "false_rejected", "unjudged")
        return {key: summary[key] for key in shown} | {"warned": percent(np.array(self.warned))}


def poses(sample: Sample) -> dict[str, Finding]:
    people = [
        pixels
        for folder in CUT_OUT_FROM
        for _, image, labels in SegmentationFolder(sample.path.parents[1] / folder)
        for pixels in pedestrians(image, labels == LABELS.index("pedestrian"), LEAST_CUT_OUT)
    ]
    folder, rng = sample.folder, np.random.default_rng(0)
    rows: dict[str, dict[str, float]] = {}
    stereo = [row for row, name in enumerate(folder.names) if name in folder.right_paths]
    for name, pose in POSES.items() if people else ():
        lost: dict[str, list[bool]] = defaultdict(list)
        for kind, frames in (("with stereo", stereo), ("without", range(len(folder)))):
            for index in progress(frames, name, sample.limit or POSE_FRAMES):
                frame = (
                    folder[index] if kind == "with stereo" else replace(folder[index], right=None)
                )
                chosen = [
                    pose(people[rng.integers(len(people))], rng) for _ in range(PEOPLE_A_FRAME)
                ]
                frame = staged(frame, chosen, folder.labels(frame.name).boxes.xyxy, rng)
                assert frame.detections is not None
                verdict = sample.pipeline.fusion.judge(sample.observe(frame), frame.detections)
                lost[kind] += list(verdict.margins < 0)
        rows[name] = {}
        for kind, flags in lost.items():
            rows[name] |= {f"people {kind}": len(flags), f"lost {kind}": percent(np.array(flags))}
    note = f"Synthetic: {len(people)} cut-out people, and rendered ones, put into the lane."
    return {"poses": Table("People lost in each pose, %", rows, note)}


def damage(sample: Sample) -> dict[str, Finding]:
    """Each strength has its own frames. The detections are those of the undamaged image."""
    rows: dict[str, dict[str, float]] = {}
    count = min(sample.limit or DAMAGE_FRAMES, len(sample.folder))
    for name in DAMAGES:
        rows[name] = {}
        for number, strength in enumerate(STRENGTHS):
            tally, change = Tally(), damaged(name, strength)
            for step in progress(range(count), name):
                place = (step + number / len(STRENGTHS)) / count
                frame = sample.folder[int(place * len(sample.folder))]
                evidence, labels = (
                    sample.observe(change.frame(frame)),
                    sample.folder.labels(frame.name),
                )
                for detector, given in sample.detections(frame.name).items():
                    verdict = sample.pipeline.fusion.judge(evidence, given)
                    tally.add(given, verdict, labels, sample.threshold_of(detector))
            row = tally.row() if tally.parts else defaultdict(lambda: np.nan)
            rows[name] |= {f"{k} at {strength:g}": row[k] for k in ("true_lost", "unjudged")}
    key = f"damage_{sample.path.parent.name}"
    title = f"Each kind of damage to {sample.path.parent.name}, at each strength, %"
    return {key: Table(title, rows, f"{count} frames a cell. {POOLED}")}


def mismatches(sample: Sample) -> dict[str, Finding]:
    fusion, rng = sample.pipeline.fusion, np.random.default_rng(0)
    tallies: dict[str, Tally] = defaultdict(Tally)
    for frame in sample.frames("mismatches"):
        evidence, labels = sample.observe(frame), sample.folder.labels(frame.name)
        lidar = jittered_labels(labels.boxes, rng)
        tallies[LIDAR].add(lidar, fusion.judge(evidence, lidar), labels, 0.5)
        depths = {}
        if evidence.depth and evidence.depth.camera:
            depths = {name: change(evidence.depth) for name, change in WRONG_DEPTHS.items()}
        for detector, given in sample.detections(frame.name).items():
            cases = {"as they are": (evidence, given)}
            for name, change in OTHER_PIXELS.items():
                cases[name] = evidence, replace(given, xyxy=change(given.xyxy, evidence.scene.size))
            cases |= {name: (replace(evidence, depth=each), given) for name, each in depths.items()}
            for name, case in cases.items():
                tallies[name].add(given, fusion.judge(*case), labels, sample.threshold_of(detector))
    rows = {name: tally.row() for name, tally in tallies.items()}
    note = f"{POOLED} The jittered labels, hidden ones too, stand in for a lidar's detector."
    title = f"Inputs that do not fit each other on {sample.path.parent.name}, %"
    return {f"mismatches_{sample.path.parent.name}": Table(title, rows, note)}
