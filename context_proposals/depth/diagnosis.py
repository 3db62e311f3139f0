"""Faults in a stereo pair's wiring that can be seen in the images."""

from __future__ import annotations

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from context_proposals.core.camera import StereoCamera
from context_proposals.core.images import check_pair, checked_image, grey
from context_proposals.depth.geometry import Depth

FEATURES = 1000
MAX_WIDTH = 1400  # Wider images are scaled down, which bounds the time.
DISTINCT_RATIO = 0.7  # Lowe's test: of the best match's distance to the second best's.
MIN_MATCHES = 30
# Pixels. Corners are found to about one, and the matcher fails at about this misalignment.
ROW_TOLERANCE = 2.0
MIN_PARALLAX = 1.5
MAJORITY = 0.6
# A sound pair has a disparity for more than this share of its texture, and most have 0.9.
USUAL_KNOWN = 0.65
SAMPLES = 2000
FULL_CONTRAST = 16  # Grey levels.


def pair_fault(left: ArrayLike, right: ArrayLike, depth: Depth) -> str:
    """The diagnosis of a pair that the matcher made little of, or "". Quick for a sound pair.

    Samples count by their contrast, since even a sound pair has no depth for a plain sky.
    """
    left, right = checked_image(left, "left"), checked_image(right, "right")
    step = max(4, round(math.sqrt(depth.disparity.size / SAMPLES)))
    samples, further = np.s_[::step, : -(step // 4) : step], np.s_[::step, step // 4 :: step]
    own, other, beside = (
        grey(part.copy()) for part in (left[samples], right[samples], left[further])
    )
    weights = np.minimum(cv2.absdiff(own, beside), FULL_CONTRAST)
    known = weights[np.isfinite(depth.disparity[samples])]
    if known.sum() >= USUAL_KNOWN * weights.sum() and not np.array_equal(own, other):
        return ""
    return diagnose(left, right, depth.camera) or ""


def diagnose(left: ArrayLike, right: ArrayLike, camera: StereoCamera | None = None) -> str | None:
    """One line on why this pair cannot give depth, or None if it can or there is no telling.

    Matches corners freely in two dimensions, so it takes longer than the stereo matcher. Pass
    the camera if the principal points differ, since disparities may then be negative.
    """
    left, right = checked_image(left, "left"), checked_image(right, "right")
    check_pair(left, right)
    scale = min(1.0, MAX_WIDTH / max(left.shape[:2]))
    shifts = _shifts(grey(left), grey(right), scale)
    if len(shifts) < MIN_MATCHES:
        return None
    if np.array_equal(left, right):
        return "The left and right images are the same: connect each input to its own camera."
    misalignment = np.abs(shifts[:, 1])
    aligned = misalignment <= ROW_TOLERANCE
    if aligned.mean() < 1 - MAJORITY:
        return (
            f"The images look unrectified, as matching points lie "
            f"{np.median(misalignment) / scale:.0f} rows apart: use the rectified images, or "
            "calibrate the cameras again."
        )
    parallax = shifts[aligned, 0] - scale * (camera.disparity_offset if camera else 0)
    if np.mean(parallax < -MIN_PARALLAX) > MAJORITY:
        return "Left and right look swapped, as most disparities are negative: exchange them."
    return None


def _shifts(left: np.ndarray, right: np.ndarray, scale: float) -> np.ndarray:
    """(N, 2) left minus right positions of distinct corners, in pixels of the scaled images."""
    orb = cv2.ORB_create(FEATURES, nlevels=1, fastThreshold=10)  # Both views have one scale.
    size = [max(1, round(side * scale)) for side in left.shape[::-1]]
    (left_corners, left_codes), (right_corners, right_codes) = (
        orb.detectAndCompute(cv2.resize(image, size, interpolation=cv2.INTER_AREA), None)
        for image in (left, right)
    )
    if min(len(left_corners), len(right_corners)) < MIN_MATCHES:
        return np.empty((0, 2))
    shifts = [
        np.subtract(left_corners[best.queryIdx].pt, right_corners[best.trainIdx].pt)
        for best, second in cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(left_codes, right_codes, k=2)
        if best.distance < DISTINCT_RATIO * second.distance
    ]
    return np.reshape(shifts, (-1, 2))
