"""The feature vectors of many boxes, from one frame's integral images."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from context_proposals.depth import Depth, sgm_ops
from context_proposals.proposals import box_features, dense
from context_proposals.proposals.box_features import FEATURE_COUNT, describe_box
from context_proposals.proposals.evidence import Evidence
from context_proposals.runtime.compiled import depends_on, kernel, read_only
from context_proposals.runtime.cuda import device_copy
from context_proposals.runtime.threads import in_bands
from context_proposals.semantics import NetworkOutput, layout

# Fewer boxes than this take less time than waking a thread.
BOXES_A_THREAD = 64


class Grids(NamedTuple):
    """A frame as `describe_box` reads it.

    Attributes:
        label_sums, feature_sums: (h + 1, w + 1, C) int32 integral images.
        disparity: empty without metric depth.
        camera: the fields of a `StereoCamera`.
        ground: a plane's normal and height.
        grid_scale: across and down.
    """

    dense: np.ndarray
    label_sums: np.ndarray
    feature_sums: np.ndarray
    disparity: np.ndarray
    camera: tuple[np.float32, ...]
    ground: tuple[np.float32, ...]
    grid_scale: tuple[float, ...]

    @classmethod
    def of(cls, evidence: Evidence) -> Grids:
        scene, depth = evidence.scene, _metric_depth(evidence)
        return cls(
            read_only(scene.dense),
            *_integrals(scene),
            read_only(depth.disparity if depth else np.empty((0, 0)), np.float32),
            *_view(evidence),
        )


def describe(evidence: Evidence, xyxy: np.ndarray, threads: int = 1) -> np.ndarray:
    """(N, FEATURE_COUNT) float32 for (N, 4) finite boxes that have an area, in image pixels."""
    # A launch needs at least one block.
    if len(xyxy) and (scene := device_copy(evidence.scene.probabilities)):
        from context_proposals.proposals import gpu

        return gpu.describe(scene, _metric_depth(evidence), _view(evidence), xyxy)
    features = np.empty((len(xyxy), FEATURE_COUNT), np.float32)
    threads = min(threads, len(xyxy) // BOXES_A_THREAD)
    in_bands(_describe, len(xyxy), threads, Grids.of(evidence), read_only(xyxy, float), features)
    return features


def _metric_depth(evidence: Evidence) -> Depth | None:
    """Heights are above the ground, so that they mean the same on any vehicle."""
    depth = evidence.depth
    return depth if depth and depth.camera and depth.ground else None


def _view(evidence: Evidence) -> tuple[Any, Any, Any]:
    """The last three fields of `Grids`."""
    depth, camera = evidence.depth, (np.float32(1),) * 6
    ground: tuple[float, ...] = (0.0,) * 4
    if depth and depth.camera and depth.ground:
        camera, ground = (
            sgm_ops.as_floats(depth.camera),
            (*depth.ground.normal, depth.ground.height),
        )
    return camera, tuple(map(np.float32, ground)), tuple(evidence.scene.grid_scale[:2].tolist())


@lru_cache(maxsize=1)
def _integrals(scene: NetworkOutput) -> tuple[np.ndarray, np.ndarray]:
    """The proposer and the fusion read one frame in turn. These are too large to keep with each."""
    return _integral(read_only(scene.probabilities)), _integral(read_only(scene.features))


@kernel
def _integral(grid: np.ndarray) -> np.ndarray:
    rows, columns, channels = grid.shape
    sums = np.empty((rows + 1, columns + 1, channels), np.int32)
    sums[0], sums[:, 0] = 0, 0
    downward = np.zeros(columns * channels, np.int32)
    for y in range(rows):
        values, line = grid[y].reshape(-1), sums[y + 1].reshape(-1)
        for i in range(len(downward)):
            downward[i] += values[i]
        for x in range(columns):
            at = np.uintp(x * channels)
            for c in range(np.uintp(channels)):
                line[at + c + np.uintp(channels)] = line[at + c] + downward[at + c]
    return sums


@kernel
@depends_on(box_features, dense, layout, sgm_ops)
def _describe(start: int, stop: int, grids: Grids, xyxy: np.ndarray, features: np.ndarray) -> None:
    for n in range(start, stop):
        describe_box(grids, (xyxy[n, 0], xyxy[n, 1], xyxy[n, 2], xyxy[n, 3]), features[n])
