"""What is in a box, in forms that two frames can compare: features, colours and disparity.

Boxes are given as (N, 4) shares of the image's sides. Only their middle is sampled, as the rest is
often background.
"""

from __future__ import annotations

import numpy as np

from context_proposals.runtime.compiled import kernel
from context_proposals.semantics.layout import FEATURE_CHANNELS

# Features and disparities are sampled on a square grid of this side.
GRID = 4
FEATURE_COUNT = 2 * FEATURE_CHANNELS
# Colours are counted in horizontal bands, each sampled on a grid. A band has a histogram of its
# brightness, of red against green, and of yellow against blue.
BANDS, BAND_ROWS, BAND_COLUMNS, BINS = 4, 3, 4, 5
COLOUR_COUNT = BANDS * 3 * BINS
BAND_SAMPLES = BAND_ROWS * BAND_COLUMNS
# From the roots of blue, green and red in 0 to 255, and 1, to a place among the bins. Together the
# bins span the colours of clothes and cars.
_AXES = np.array(
    [[0.105, 0.105, 0.105, -0.76], [0, -0.94, 0.94, 2], [-0.94, 0.47, 0.47, 2]], np.float32
)
# The distance of two descriptors of which one is missing: usual for one object in two frames.
UNKNOWN_DISTANCE = 0.03


@kernel
def distance(a: np.ndarray, n: int, b: np.ndarray, m: int) -> float:
    """The cosine distance of row n of descriptors `a` and row m of `b`. A missing one is zero."""
    product = np.dot(a[n], b[m])
    return 1.0 - product if product > 0 else UNKNOWN_DISTANCE


@kernel
def distances(a: np.ndarray, rows: np.ndarray, b: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N,) of N pairs."""
    return np.array([distance(a, rows[n], b, others[n]) for n in range(len(rows))], np.float64)


@kernel
def blend(
    means: np.ndarray, rows: np.ndarray, new: np.ndarray, others: np.ndarray, weights: np.ndarray
) -> None:
    """Move `means[rows]` towards `new[others]`."""
    for n in range(len(rows)):
        mean, other, weight = means[rows[n]], new[others[n]], np.float32(weights[n])
        for c in range(len(mean)):
            mean[c] += weight * (other[c] - mean[c])
        _normalise(mean)


@kernel
def _cell(low: float, high: float, share: float, cells: int) -> int:
    return int(min(max((low + share * (high - low)) * cells, 0.0), cells - 1.0))


@kernel
def _normalise(descriptor: np.ndarray) -> None:
    scale = np.float32(1 / np.sqrt(np.dot(descriptor, descriptor) + 1e-12))
    for c in range(len(descriptor)):
        descriptor[c] *= scale


@kernel
def pool_features(features: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """The feature map's mean over each box's upper and lower half, into zeroed `out`."""
    for n in range(len(shares)):
        for row in range(GRID):
            y = _cell(shares[n, 1], shares[n, 3], (row + 1) / (GRID + 1), features.shape[0])
            half = out[n, 2 * row // GRID * FEATURE_CHANNELS :]
            for column in range(GRID):
                x = _cell(shares[n, 0], shares[n, 2], (column + 2) / (GRID + 3), features.shape[1])
                cell = features[y, x]
                for c in range(FEATURE_CHANNELS):
                    half[c] += np.float32(cell[c])
        _normalise(out[n])


@kernel
def count_colours(image: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """The roots of the histograms, into zeroed `out`. The image is (H, W, 3) BGR or (H, W, 1)."""
    rows, last = BANDS * BAND_ROWS, image.shape[2] - 1
    columns, pixels = (
        np.empty(BAND_COLUMNS, np.uintp),
        np.empty((3, rows * BAND_COLUMNS), np.float32),
    )
    places = np.empty_like(pixels)
    for n in range(len(shares)):
        for column in range(BAND_COLUMNS):
            share = 0.25 + 0.5 * (column + 0.5) / BAND_COLUMNS
            columns[column] = _cell(shares[n, 0], shares[n, 2], share, image.shape[1])
        # Fetched in a loop of their own, the scattered pixels are waited for together.
        for row in range(rows):
            y = np.uintp(_cell(shares[n, 1], shares[n, 3], (row + 1) / (rows + 1), len(image)))
            for column in range(BAND_COLUMNS):
                for c in range(3):
                    pixels[c, row * BAND_COLUMNS + column] = image[y, columns[column], min(c, last)]
        for i in range(pixels.shape[1]):
            blue, green, red = np.sqrt(pixels[0, i]), np.sqrt(pixels[1, i]), np.sqrt(pixels[2, i])
            for k in range(3):
                places[k, i] = (
                    _AXES[k, 0] * blue + _AXES[k, 1] * green + _AXES[k, 2] * red + _AXES[k, 3]
                )
        for band in range(BANDS):
            for k in range(3):
                at = (band * 3 + k) * BINS
                for i in range(band * BAND_SAMPLES, (band + 1) * BAND_SAMPLES):
                    place = min(max(places[k, np.uintp(i)], np.float32(0)), np.float32(BINS - 1))
                    for bin_ in range(BINS):
                        out[n, at + bin_] += max(
                            np.float32(1) - abs(place - np.float32(bin_)), np.float32(0)
                        )
        for at in range(COLOUR_COUNT):
            out[n, at] = np.sqrt(out[n, at] / np.float32(3 * BANDS * BAND_SAMPLES))


@kernel
def median_disparities(disparity: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """`out` is left as it is for a box of which less than half has a disparity."""
    found = np.empty(GRID * GRID, np.float32)
    for n in range(len(shares)):
        for row in range(GRID):
            y = _cell(shares[n, 1], shares[n, 3], (row + 1) / (GRID + 1), disparity.shape[0])
            for column in range(GRID):
                x = _cell(shares[n, 0], shares[n, 2], (column + 2) / (GRID + 3), disparity.shape[1])
                found[row * GRID + column] = disparity[y, x]
        # Counting ranks has no branch to mispredict, as a sort has.
        known, median = 0, np.float32(np.inf)
        for i in range(GRID * GRID):
            known += found[i] == found[i]
        for i in range(GRID * GRID):
            rank = 0
            for j in range(GRID * GRID):
                rank += found[j] <= found[i]
            median = min(median, found[i] if 2 * rank > known else np.float32(np.inf))
        if 2 * known >= len(found) and np.isfinite(median):
            out[n] = median
