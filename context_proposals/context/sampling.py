"""The context probability maps and the 60 places at which they are read (section 4)."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from context_proposals.core.classes import LABELS
from context_proposals.runtime.compiled import kernel, read_only

WIDTH = 80
MOST_ROWS = 4 * WIDTH  # Only a freakishly tall image is squeezed.
SMOOTHING = 5
ORIENTATIONS = 12
RADII = (0.03, 0.05, 0.10, 0.15, 0.20)  # Shares of the diagonal.

# Which map each label adds to. The geometric ones are Hoiem's: ground, vertical and sky.
_GEOMETRIC = {"road": 0, "road_marking": 0, "pavement": 0, "sky": 2}
MAP_OF_LABEL = {
    "semantic": np.arange(len(LABELS)),
    "geometric": np.array([_GEOMETRIC.get(label, 1) for label in LABELS]),
}


def probability_maps(probabilities: np.ndarray, kind: str) -> np.ndarray:
    """(maps, h, 80) float32 in [0, 1], smoothed, from a scene's (H, W, 12) probabilities."""
    rows = min(max(round(WIDTH * probabilities.shape[0] / probabilities.shape[1]), 1), MOST_ROWS)
    small = np.zeros((MAP_OF_LABEL[kind].max() + 1, rows, WIDTH), np.float32)
    _shrink(read_only(probabilities), MAP_OF_LABEL[kind], small)
    return _smoothed(small)


@cache
def offsets(rows: int) -> np.ndarray:
    """(60, 2) the (y, x) steps from an object's centre to its samples, in a map of `rows` rows."""
    angles = 2 * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS
    directions = np.column_stack([np.sin(angles), np.cos(angles)])
    steps = np.multiply.outer(RADII, directions) * math.hypot(rows, WIDTH)
    return read_only(steps.reshape(-1, 2).round(), np.int64)


def cells_of(xyxy: np.ndarray, size: tuple[int, int], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of the map cell under each box's centre, in an image of `size`."""
    x, y = (xyxy[:, :2] + xyxy[:, 2:]).T / 2
    return (
        np.clip(y * rows / size[0], 0, rows - 1).astype(int),
        np.clip(x * WIDTH / size[1], 0, WIDTH - 1).astype(int),
    )


def context_vectors(maps: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(N, maps, 60) the context of N cells. Samples past the border take the border's value."""
    down, across = offsets(maps.shape[1]).T
    ys = np.clip(rows[:, None] + down, 0, maps.shape[1] - 1)
    return maps[:, ys, np.clip(columns[:, None] + across, 0, WIDTH - 1)].transpose(1, 0, 2)


@kernel
def _shrink(probabilities: np.ndarray, map_of_label: np.ndarray, small: np.ndarray) -> None:
    height, width, labels = probabilities.shape
    lines = probabilities.reshape(height, -1)
    summed = np.empty(width * labels, np.int32)
    for row in range(small.shape[1]):
        top = row * height // small.shape[1]
        bottom = max((row + 1) * height // small.shape[1], top + 1)
        summed[:] = 0
        for y in range(top, bottom):
            for i in range(len(summed)):
                summed[i] += lines[y, i]
        for column in range(WIDTH):
            left = column * width // WIDTH
            right = max((column + 1) * width // WIDTH, left + 1)
            scale = 1 / (255 * (bottom - top) * (right - left))
            for label in range(labels):
                total = 0
                for x in range(left, right):
                    total += summed[x * labels + label]
                small[map_of_label[label], row, column] += total * scale


@kernel
def _smoothed(maps: np.ndarray) -> np.ndarray:
    result, reach = np.empty_like(maps), SMOOTHING // 2
    line = np.empty(WIDTH + 2 * reach, np.float32)
    for index in range(len(maps)):
        for y in range(maps.shape[1]):
            line[:] = 0
            for step in range(-reach, reach + 1):
                row = min(max(y + step, 0), maps.shape[1] - 1)
                for x in range(WIDTH):
                    line[reach + x] += maps[index, row, x]
            line[:reach], line[-reach:] = line[reach], line[-reach - 1]
            for x in range(WIDTH):
                total = np.float32(0)
                for step in range(SMOOTHING):
                    total += line[x + step]
                result[index, y, x] = total / np.float32(SMOOTHING**2)
    return result
