"""The frames that are timed, and the stopwatch."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.frame import Frame
from context_proposals.core.settings import Settings
from context_proposals.evaluation.perturbations import Perturbation
from context_proposals.evaluation.predictions import progress
from context_proposals.pipeline import Pipeline

RATE_HZ = 10
WARM_UP_CALLS = 2
# Calls in a row. Rivals take turns, so that a change in the machine's load reaches them all.
TURN = 10


@dataclass(frozen=True)
class Workload:
    """Stereo frames with a camera, and how many calls each figure is taken from.

    `detectors` are ONNX files to time beside the pipeline.
    """

    frames: Sequence[Frame]
    settings: Settings
    calls: int
    detectors: Sequence[str] = ()

    @cached_property
    def pipeline(self) -> Pipeline:
        pipeline = Pipeline(self.settings)
        pipeline.semantics.prepare(self.frames[0].left)
        return pipeline

    def at_size(self, size: tuple[int, int]) -> Workload:
        """With frames of this height and width."""
        return replace(self, frames=[resized(frame, size) for frame in self.frames])

    def timed(self, title: str, rivals: Mapping[str, Callable[[int], Any]]) -> dict[str, Any]:
        """Median and 99th percentile, in ms, of functions that take a frame's index."""
        times: dict[str, list[float]] = {name: [] for name in rivals}
        for first in progress(range(0, self.calls, TURN), title):
            for name, function in rivals.items():
                for call in range(first - WARM_UP_CALLS, min(first + TURN, self.calls)):
                    start = time.perf_counter()
                    function(call % len(self.frames))
                    if call >= first:
                        times[name].append(1000 * (time.perf_counter() - start))
        return {
            name: {"median": np.median(taken), "p99": np.percentile(taken, 99)}
            for name, taken in times.items()
        }


def every_output(pipeline: Pipeline, frame: Frame) -> list[Any]:
    """Reads each output, so that none is left unbuilt."""
    result = pipeline.process(frame.left, frame.right, frame.camera, frame.detections)
    names = "disparity points obstacles labels context proposals objects detections rejected missed"
    return [getattr(result, name) for name in names.split()]


def resized(frame: Frame, size: tuple[int, int]) -> Frame:
    """Scaled to cover this height and width, and cut to it at the sides or the top."""
    (height, width), (old_height, old_width) = size, frame.left.shape[:2]
    frame = Perturbation(scale=max(height / old_height, width / old_width)).frame(frame)
    crop = Perturbation(width=width, top=1 - height / len(frame.left))
    # Many boxes outside the image would make the filter stand aside, and take no time.
    given = frame.detections and frame.detections[crop.in_view(frame.detections, frame.left.shape)]
    return crop.frame(replace(frame, detections=given))


def with_detections(frame: Frame, count: int) -> Frame:
    """With this many people and cars of road users' shapes, around the horizon.

    None is sure, as the filter would then doubt itself and stand aside.
    """
    rng = np.random.default_rng(count)
    height, width = frame.left.shape[:2]
    centres = rng.uniform((0, 0.45 * height), (width, 0.65 * height), (count, 2))
    is_car = rng.random(count) < 0.5
    aspects = np.stack([np.where(is_car, 1.8, 0.4), np.ones(count)], axis=1)
    halves = aspects * rng.uniform(0.03, 0.2, (count, 1)) * height
    xyxy = np.hstack([centres - halves, centres + halves])
    names = np.where(is_car, "car", "person")
    return replace(frame, detections=Boxes(xyxy, rng.uniform(0.05, 0.6, count), names))
