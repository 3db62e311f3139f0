"""KITTI 2015's D1: the share of pixels whose disparity is wrong."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

MAX_PIXELS, MAX_SHARE = 3.0, 0.05
HORIZON = 0.46  # Of the height: the principal point of KITTI's level cameras.


def fill_holes(disparity: np.ndarray) -> np.ndarray:
    """(H, W) with each NaN replaced by the farther of its two known neighbours in the row."""
    columns = np.arange(disparity.shape[1])

    def from_left(image: np.ndarray) -> np.ndarray:
        last_known = np.maximum.accumulate(np.where(np.isnan(image), 0, columns), axis=1)
        return np.take_along_axis(image, last_known, axis=1)

    return np.fmin(from_left(disparity), from_left(disparity[:, ::-1])[:, ::-1])


def disparity_errors(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Percentages over all pixels of (estimate, truth) pairs: (H, W) pixels, NaN where unknown.

    `D1` and `known but wrong` are shares of the pixels with a truth. `known below the horizon`
    is a share of all pixels there.
    """
    counts = np.zeros((3, 2))
    for estimate, truth in pairs:
        scored, known = ~np.isnan(truth), ~np.isnan(estimate)
        error = np.abs(fill_holes(estimate) - truth)[scored]
        wrong = ~(error <= np.maximum(MAX_PIXELS, MAX_SHARE * truth[scored]))
        below = known[round(HORIZON * len(known)) :]
        counts += [(flags.sum(), flags.size) for flags in (wrong, wrong & known[scored], below)]
    names = "D1", "known but wrong", "known below the horizon"
    return {
        name: float(100 * part / whole) if whole else np.nan
        for name, (part, whole) in zip(names, counts, strict=True)
    }


def d1(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """The first of `disparity_errors`."""
    return disparity_errors(pairs)["D1"]
