"""The chosen device's results beside the CPU's, and how busy it can be kept."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.depth.grid import Grid
from context_proposals.depth.matcher import search_range
from context_proposals.evaluation.report import Finding, Table
from context_proposals.evaluation.speed.workload import Workload, every_output
from context_proposals.metrics.recall import percent
from context_proposals.pipeline import Pipeline
from context_proposals.semantics import labels

SAME_BOX = 0.9  # IoU
SAME_CORNER, SAME_SCORE = 0.01, 0.001
BEST = 20  # Further down, proposals have nearly equal scores and change places.
IN_FLIGHT = (1, 2, 4, 8)


def devices(work: Workload) -> dict[str, Finding]:
    findings: dict[str, Finding] = {"devices": _agreement(work), "in_flight": _in_flight(work)}
    if work.pipeline.matcher.device == "cuda":
        findings["resident_stereo"] = _resident_stereo(work)
    if work.pipeline.semantics.device == "cuda":
        findings["kernels"] = _kernel_agreement(work)
    return findings


def _agreement(work: Workload) -> Table:
    cpu = Pipeline(replace(work.settings, device="cpu"))
    same: dict[str, list[np.ndarray]] = {}
    for frame in work.frames:
        ours, theirs = (
            pipeline.process(frame.left, frame.right, frame.camera, frame.detections)
            for pipeline in (work.pipeline, cpu)
        )
        given = np.arange(len(frame.detections or ()))
        overlaps = iou(theirs.proposals.xyxy[:BEST], ours.proposals.xyxy)
        flags = {
            "disparity": _equal(ours.disparity, theirs.disparity),
            "points": _equal(ours.points, theirs.points),
            "labels": ours.labels == theirs.labels,
            "best proposals": (overlaps > SAME_BOX).any(axis=1),
            "verdicts": np.isin(given, ours.rejected.ids) == np.isin(given, theirs.rejected.ids),
        }
        for name, values in flags.items():
            same.setdefault(name, []).append(values.ravel())
    row = {name: percent(np.concatenate(parts)) for name, parts in same.items()}
    note = "Depth must be equal. The network runs in another precision, so the rest may differ."
    return Table("Results that equal the CPU's, %", {"equal": row}, note)


def _kernel_agreement(work: Workload) -> Table:
    """Both devices start from the GPU's scene, which leaves the network's precision out."""
    pipeline, same = work.pipeline, []
    for frame in work.frames:
        ours = pipeline.observe(frame.left, frame.right, frame.camera)
        on_host = replace(ours.scene, probabilities=ours.scene.probabilities.copy())
        theirs = replace(ours, scene=on_host)
        given = frame.detections or Boxes.empty()
        boxes = [pipeline.proposer.propose(evidence).proposals for evidence in (ours, theirs)]
        margins = [pipeline.fusion.judge(evidence, given).margins for evidence in (ours, theirs)]
        same.append(
            {
                "labels": (labels(ours.scene) == labels(theirs.scene)).ravel(),
                "proposals": np.isclose(boxes[0].xyxy, boxes[1].xyxy, 0, SAME_CORNER).all(axis=1),
                "scores": np.isclose(boxes[0].scores, boxes[1].scores, 0, SAME_SCORE),
                "verdicts": (margins[0] < 0) == (margins[1] < 0),
            }
        )
    row = {name: percent(np.concatenate([flags[name] for flags in same])) for name in same[0]}
    note = f"Labels must be equal. Corners count within {SAME_CORNER} px, scores {SAME_SCORE}."
    return Table("From one network output, results that equal the CPU's, %", {"equal": row}, note)


def _equal(ours: Any, theirs: Any) -> np.ndarray:
    return (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))


def _in_flight(work: Workload) -> Table:
    def process(index: int) -> None:
        every_output(work.pipeline, work.frames[index % len(work.frames)])

    rows = {}
    for threads in IN_FLIGHT:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(process, range(2 * threads)))  # Each thread makes its own buffers.
            began = time.perf_counter()
            list(pool.map(process, range(work.calls)))
            rows[f"{threads} at a time"] = {
                "whole frames": work.calls / (time.perf_counter() - began)
            }
    return Table("Frames a second, with frames in flight", rows)


def _resident_stereo(work: Workload) -> Table:
    from context_proposals.depth import gpu
    from context_proposals.runtime.cuda.device_buffer import synchronize

    frame: Any = work.frames[0]
    grid = Grid.of(frame.left.shape)
    search = search_range(grid, frame.camera, work.settings.min_depth)
    workspace = gpu.Workspace(grid, search)
    workspace.upload(frame.left, frame.right)

    def match(_: int) -> None:
        workspace.match()
        synchronize()

    return Table("Stereo without transfers, ms", work.timed("stereo", {"stereo": match}))
