"""OpenCV's stereo matchers, as stereo_image_proc runs them."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from context_proposals.core.images import grey

DISPARITIES = 128
MODES = {"OpenCV SGBM": cv2.STEREO_SGBM_MODE_SGBM, "OpenCV 3-way": cv2.STEREO_SGBM_MODE_SGBM_3WAY}


def sgbm(name: str) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A matcher of grey pairs, which gives sixteenths of a pixel, negative where unknown."""
    return cv2.StereoSGBM_create(
        0, DISPARITIES, 5, P1=200, P2=800, uniquenessRatio=10, mode=MODES[name]
    ).compute


def best_disparity(name: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(H, W) pixels, NaN where unknown. Padding lets SGBM match the left border too."""
    padded = [np.pad(grey(image), ((0, 0), (DISPARITIES, 0)), "edge") for image in (left, right)]
    sixteenths = sgbm(name)(*padded)[:, DISPARITIES:]
    return np.where(sixteenths < 0, np.nan, sixteenths / 16)
