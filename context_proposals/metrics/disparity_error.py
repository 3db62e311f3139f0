"""KITTI 2015's D1: the share of pixels whose disparity is wrong."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

MAX_PIXELS, MAX_SHARE = 3.0, 0.05


def fill_holes(disparity: np.ndarray) -> np.ndarray:
    """(H, W) with each NaN replaced by the farther of its two known neighbours in the row."""
    columns = np.arange(disparity.shape[1])

    def from_left(image: np.ndarray) -> np.ndarray:
        last_known = np.maximum.accumulate(np.where(np.isnan(image), 0, columns), axis=1)
        return np.take_along_axis(image, last_known, axis=1)

    return np.fmin(from_left(disparity), from_left(disparity[:, ::-1])[:, ::-1])


def d1(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """Percent over all pixels of (estimate, truth) pairs: (H, W) pixels, NaN where unknown."""
    wrong = total = 0
    for estimate, truth in pairs:
        known = ~np.isnan(truth)
        error = np.abs(fill_holes(estimate) - truth)[known]
        wrong += int((~(error <= np.maximum(MAX_PIXELS, MAX_SHARE * truth[known]))).sum())
        total += int(known.sum())
    return 100 * wrong / total if total else np.nan
