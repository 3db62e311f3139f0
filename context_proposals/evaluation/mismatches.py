"""Inputs that do not fit each other, imitated by changing the boxes or the depth."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from context_proposals.depth import Depth

Size = tuple[int, int]  # Height and width.


def _letterboxed(xyxy: np.ndarray, size: Size) -> np.ndarray:
    scale = 640 / max(size)
    return xyxy * scale + np.tile((640 - np.multiply(size[::-1], scale)) / 2, 2)


OTHER_PIXELS: dict[str, Callable[[np.ndarray, Size], np.ndarray]] = {
    "scaled by 0.9": lambda xyxy, _: 0.9 * xyxy,
    "scaled by 0.7": lambda xyxy, _: 0.7 * xyxy,
    "scaled by 1.5": lambda xyxy, _: 1.5 * xyxy,
    "640 wide": lambda xyxy, size: xyxy * 640 / size[1],
    "stretched to 300x300": lambda xyxy, size: xyxy * 300 / (size[::-1] * 2),
    "letterboxed to 640x640": _letterboxed,
}


def _scaled(factor: float) -> Callable[[Depth], Depth]:
    def change(depth: Depth) -> Depth:
        assert depth.camera
        return Depth(
            depth.disparity, replace(depth.camera, baseline=factor * depth.camera.baseline)
        )

    return change


def _clamped(depth: Depth) -> Depth:
    assert depth.camera
    return Depth(np.maximum(depth.disparity, depth.camera.disparity(20.0)), depth.camera)


def _narrow(baseline: float, drift: float) -> Callable[[Depth], Depth]:
    def change(depth: Depth) -> Depth:
        assert depth.camera
        parallax = depth.disparity - depth.camera.disparity_offset
        camera = replace(depth.camera, baseline=baseline, disparity_offset=0)
        return Depth(parallax * baseline / depth.camera.baseline + drift, camera)

    return change


WRONG_DEPTHS: dict[str, Callable[[Depth], Depth]] = {
    "twice the baseline": _scaled(2),
    "half the baseline": _scaled(0.5),
    "a tenth of the depth": _scaled(0.1),
    "clamped at 20 m": _clamped,
    "5 cm baseline, a pixel too little": _narrow(0.05, -1),
    "8 cm baseline, a pixel too much": _narrow(0.08, 1),
}
