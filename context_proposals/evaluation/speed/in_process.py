"""Timings of the Python interface, beside OpenCV's stereo matchers."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from context_proposals.core.boxes import Boxes
from context_proposals.core.frame import Frame
from context_proposals.core.images import grey
from context_proposals.depth import locate
from context_proposals.depth.grid import Grid
from context_proposals.depth.matcher import search_range
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.evaluation import baselines
from context_proposals.evaluation.report import Finding, Table
from context_proposals.evaluation.speed.workload import (
    RATE_HZ,
    Workload,
    every_output,
    resized,
    with_detections,
)
from context_proposals.messages.overlay import draw
from context_proposals.pipeline import Pipeline
from context_proposals.semantics import labels
from context_proposals.tracker import Tracker

# Height and width. The last has ten times the pixels of KITTI's.
SIZES = ((480, 640), (375, 1242), (1080, 1920), (1186, 3928))
DETECTIONS, PROPOSALS = (0, 10, 100, 1000), (100, 1000)
SGBM, THREE_WAY = baselines.MODES


def stages(work: Workload) -> dict[str, Finding]:
    pipeline, frames = work.pipeline, work.frames
    results = [pipeline.process(f.left, f.right, f.camera, f.detections) for f in frames]
    seen = [result.evidence for result in results]
    given = [frame.detections or Boxes.empty() for frame in frames]

    depths: list[Any] = [evidence.depth for evidence in seen]

    tracker, stamps = Tracker(pipeline=pipeline), count(step=1 / RATE_HZ)

    def geometry(i: int) -> Any:
        depth = replace(depths[i])  # Without what it has built already.
        return depth.points, depth.ground, depth.obstacles

    rows = work.timed(
        "stages",
        {
            "whole frame": _whole(pipeline, frames),
            "stereo": _stereo(pipeline, frames),
            "points, ground and obstacles": geometry,
            "network": lambda i: pipeline.semantics.infer(frames[i].left),
            "labels": lambda i: labels(seen[i].scene),
            "context": lambda i: pipeline.context.maps(seen[i].scene.probabilities),
            "proposals": lambda i: pipeline.proposer.propose(seen[i]),
            "fusion": lambda i: pipeline.fusion.judge(seen[i], given[i]),
            "missed": lambda i: pipeline.fusion.missed(
                results[i].objects, given[i], results[i].verdict
            ),
            "tracker": lambda i: tracker.update(next(stamps), results[i]),
            "3D boxes": lambda i: locate(seen[i].depth, results[i].detections),
            "overlay": lambda i: draw(frames[i].left, results[i]),
            **_opencv(frames),
        },
    )
    note = "The whole frame is all of Pipeline.process. It has no tracks, 3D boxes or overlay."
    return {
        "stages": Table("Time a frame, ms", rows, note),
        "speed_up": Table("Times as fast as OpenCV", {"median": _speed_ups(rows)}),
    }


def sizes(work: Workload) -> dict[str, Finding]:
    rows, pipeline = {}, work.pipeline
    for height, width in SIZES:
        name, frames = f"{width}x{height}", [resized(f, (height, width)) for f in work.frames[:2]]
        # OpenCV needs seconds at the largest size.
        fewer = replace(work, frames=frames, calls=max(3, work.calls * 100_000 // (height * width)))
        rivals = {"whole frame": _whole(pipeline, frames), "stereo": _stereo(pipeline, frames)}
        times = fewer.timed(name, {**rivals, **_opencv(frames)})
        grid = Grid.of((height, width))
        search = search_range(grid, frames[0].camera, work.settings.min_depth)
        disparities = grid.scale_x * search.lanes
        rows[name] = {
            "disparities": disparities,
            **{rival: taken["median"] for rival, taken in times.items()},
            "whole frame p99": times["whole frame"]["p99"],
            "ps a cell": 1e9 * times["whole frame"]["median"] / (height * width * disparities),
            "arrays, MB": _array_megabytes(rivals["whole frame"]),
        }
    note = (
        f"A cell is one disparity of one pixel. OpenCV searches {baselines.DISPARITIES} at every "
        "size. Arrays are the most that one frame allocates at a time."
    )
    return {"sizes": Table("Median time by image size, ms", rows, note)}


def boxes(work: Workload) -> dict[str, Finding]:
    rivals = {}
    for proposals in PROPOSALS:
        pipeline = Pipeline(replace(work.settings, proposals=proposals))
        for detections in DETECTIONS:
            frames = [with_detections(frame, detections) for frame in work.frames]
            rivals[f"{proposals} proposals, {detections} detections"] = _whole(pipeline, frames)
    rows = work.timed("boxes", rivals)
    for name, row in rows.items():
        row["arrays, MB"] = _array_megabytes(rivals[name])
    return {"boxes": Table("The whole frame by number of boxes, ms", rows)}


def detectors(work: Workload) -> dict[str, Finding]:
    pipeline, frames = work.pipeline, work.frames

    def rivals(file: str) -> dict[str, Callable[[int], Any]]:
        detect, name = load_detector(DetectorSettings(file), work.settings).detect, Path(file).stem
        return {
            f"{name} alone": lambda i: detect(frames[i].left),
            f"{name}, then the whole frame": lambda i: every_output(
                pipeline, replace(frames[i], detections=detect(frames[i].left))
            ),
        }

    every = {"whole frame": _whole(pipeline, frames)}
    for file in work.detectors:
        every |= rivals(file)
    return {"detectors": Table("Time a frame beside detectors, ms", work.timed("detectors", every))}


def _whole(pipeline: Pipeline, frames: Sequence[Frame]) -> Callable[[int], Any]:
    return lambda i: every_output(pipeline, frames[i])


def _stereo(pipeline: Pipeline, frames: Sequence[Frame]) -> Callable[[int], Any]:
    pairs: list[Any] = [(frame.left, frame.right, frame.camera) for frame in frames]
    return lambda i: pipeline.matcher.match(*pairs[i])


def _opencv(frames: Sequence[Frame]) -> dict[str, Callable[[int], Any]]:
    """They are given grey images, so their time has no colour conversion, as ours has."""
    pairs = [(grey(f.left), grey(f.right)) for f in frames if f.right is not None]

    def rival(match: Callable[..., Any]) -> Callable[[int], Any]:
        return lambda i: match(*pairs[i])

    return {name: rival(baselines.sgbm(name)) for name in baselines.MODES}


def _speed_ups(times: dict[str, Any]) -> dict[str, float]:
    return {
        "whole frame against SGBM": times[SGBM]["median"] / times["whole frame"]["median"],
        "stereo against 3-way": times[THREE_WAY]["median"] / times["stereo"]["median"],
    }


def _array_megabytes(function: Callable[[int], Any]) -> float:
    tracemalloc.start()
    try:
        function(0)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
