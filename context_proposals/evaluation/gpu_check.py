"""The check that `auto` makes before it trusts a GPU: one small frame on both devices.

`runtime.device` runs `main` in a process of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame
from context_proposals.core.settings import Settings
from context_proposals.depth import StereoMatcher
from context_proposals.pipeline import Pipeline
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.features import describe
from context_proposals.runtime import device, onnx_session
from context_proposals.runtime.onnx_session import MOST_DEVIATION, deviation
from context_proposals.semantics import Semantics, labels
from context_proposals.synthetic import Street

SIZE = (192, 640)
ON_CPU, ON_GPU = Settings(device="cpu"), Settings(device="cuda")
# From the same input, kernels differ by rounding alone, as a GPU fuses products with sums.
ROUNDING = 1e-3
# The shares that must agree. Rounding can tip a box over a cell's edge or a tree's threshold.
OF_PIXELS, OF_BOXES = 0.999, 0.9
SAME_CORNER, SAME_SCORE = 0.5, 0.02
BEST = 20  # Further down, boxes have nearly equal scores and change places.


def main() -> None:
    print(f"\n{device.CHECKED}", device.cuda_obstacle() or fault(Street(size=SIZE)[0]), flush=True)


def fault(frame: Frame) -> str:
    """The first thing that the GPU gets wrong in a stereo frame, in one line; or ""."""
    try:
        return next(filter(None, _mismatches(frame)), "")
    except InputError as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split()):.300}"


def _mismatches(frame: Any) -> Iterator[str]:
    """One text for each result, which is empty if the devices agree on it."""
    images = frame.left, frame.right, frame.camera
    ours, theirs = (StereoMatcher(settings).measure(*images) for settings in (ON_GPU, ON_CPU))
    yield _differs("disparities", _close(ours.disparity, theirs.disparity), OF_PIXELS)
    yield _differs("points", _close(ours.points, theirs.points), OF_PIXELS)
    if onnx_session.gpu_obstacle():  # The network, and so the work on boxes, stays on the CPU.
        return
    pipeline = Pipeline(ON_GPU)
    evidence, expected = pipeline.observe(*images), Semantics(ON_CPU).infer(frame.left)
    for name in ("probabilities", "features", "dense"):
        off = deviation(getattr(evidence.scene, name), getattr(expected, name))
        if off > MOST_DEVIATION:
            yield f"the network's output {name!r} is off the CPU's by {off:.0%} of its spread"
    yield from _kernel_mismatches(pipeline, evidence)


def _kernel_mismatches(pipeline: Pipeline, ours: Evidence) -> Iterator[str]:
    """Both devices start from the GPU's network output, which leaves its precision out."""
    # A copy of an array has no copy on the GPU, so the CPU works on it.
    theirs = replace(ours, scene=replace(ours.scene, probabilities=ours.scene.probabilities.copy()))
    yield _differs("labels", labels(ours.scene) == labels(theirs.scene), OF_PIXELS)
    found, expected = (pipeline.proposer.propose(evidence) for evidence in (ours, theirs))
    features = (describe(evidence, expected.proposals.xyxy) for evidence in (ours, theirs))
    yield _differs("boxes' features", _close(*features).all(axis=1), OF_BOXES)
    yield _differs("proposals", _among(expected.proposals, found.proposals), OF_BOXES)
    yield _differs("objects", _among(expected.objects, found.objects), OF_BOXES)


def _close(ours: Any, theirs: Any) -> np.ndarray:
    return np.isclose(ours, theirs, ROUNDING, ROUNDING, equal_nan=True)


def _among(expected: Boxes, found: Boxes) -> np.ndarray:
    """Which of the best expected boxes were found, in any order."""
    corners = np.abs(expected.xyxy[:BEST, None] - found.xyxy) <= SAME_CORNER
    scores = np.abs(expected.scores[:BEST, None] - found.scores) <= SAME_SCORE
    return (corners.all(axis=2) & scores).any(axis=1)


def _differs(name: str, agrees: Any, least: float) -> str:
    """One that differs is let through, as there may be few."""
    wrong = np.count_nonzero(~agrees)
    if wrong <= max((1 - least) * agrees.size, 1):
        return ""
    return f"{wrong / agrees.size:.1%} of the {name} differ from the CPU's"
