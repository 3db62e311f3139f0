"""A label for every pixel, and its colour."""

from __future__ import annotations

import numpy as np

from context_proposals.runtime.compiled import depends_on, kernel, read_only
from context_proposals.runtime.cuda import device_copy
from context_proposals.runtime.recycling import recycled
from context_proposals.runtime.threads import in_bands
from context_proposals.semantics import cells
from context_proposals.semantics.cells import blended_label, likeliest_label, position
from context_proposals.semantics.network_output import NetworkOutput

# BGR, in the order of the label ids. Cityscapes' colours, which users know, and white for markings.
COLOURS = np.array(
    [
        (180, 130, 70),
        (128, 64, 128),
        (255, 255, 255),
        (70, 70, 70),
        (232, 35, 244),
        (153, 153, 190),
        (153, 153, 153),
        (35, 142, 107),
        (142, 0, 0),
        (60, 20, 220),
        (0, 220, 220),
        (32, 11, 119),
    ],
    np.uint8,
)


def labels(scene: NetworkOutput, threads: int = 1) -> np.ndarray:
    """(H, W) uint8: the likeliest label, with probabilities interpolated between the cells."""
    if on_device := device_copy(scene.probabilities):
        return on_device.labels(scene.size)
    probabilities = read_only(scene.probabilities)
    likeliest = np.empty(probabilities.shape[:2], np.uint8)
    _likeliest(probabilities, likeliest)
    result = recycled(scene.size, np.uint8)
    in_bands(_enlarge, len(likeliest) + 1, threads, probabilities, likeliest, result)
    return result


def colourise(label_ids: np.ndarray) -> np.ndarray:
    """(H, W, 3) BGR."""
    return COLOURS.take(label_ids, axis=0)


@kernel
@depends_on(cells)
def _likeliest(probabilities: np.ndarray, likeliest: np.ndarray) -> None:
    for y in range(likeliest.shape[0]):
        for x in range(likeliest.shape[1]):
            likeliest[y, x] = likeliest_label(probabilities, y, x)


@kernel
def _first_pixel(gap: int, count: int, pixels: int) -> int:
    """The first pixel whose centre lies at or past the centre of cell `gap - 1`."""
    return min(max(((2 * gap - 1) * pixels + count - 1) // (2 * count), 0), pixels)


@kernel
@depends_on(cells)
def _enlarge(
    start: int, stop: int, probabilities: np.ndarray, likeliest: np.ndarray, result: np.ndarray
) -> None:
    """Fill the patch between each four cell centres with those cells' likeliest labels."""
    (rows, columns), (height, width) = likeliest.shape, result.shape
    edges, across = np.empty(columns + 2, np.int64), np.empty(width, np.float32)
    for gap in range(columns + 2):
        edges[gap] = _first_pixel(gap, columns, width)
    for x in range(width):
        across[x] = position(x, columns, width)
    for gap in range(start, stop):
        above, below = max(gap - 1, 0), min(gap, rows - 1)
        top, bottom = _first_pixel(gap, rows, height), _first_pixel(gap + 1, rows, height)
        if top == bottom:
            continue
        # Most patches have one label, so fill a line with those and copy it down.
        for column in range(columns + 1):
            for x in range(edges[column], edges[column + 1]):
                result[top, np.uintp(x)] = likeliest[above, max(column - 1, 0)]
        for y in range(top + 1, bottom):
            for x in range(width):
                result[y, x] = result[top, x]
        for column in range(columns + 1):
            left, right = max(column - 1, 0), min(column, columns - 1)
            a, b = likeliest[above, left], likeliest[above, right]
            c, d = likeliest[below, left], likeliest[below, right]
            if a == b and a == c and a == d:
                continue
            for y in range(top, bottom):
                down = np.float32(position(y, rows, height) - gap)
                for x in range(edges[column], edges[column + 1]):
                    along = across[x] - np.float32(column)
                    result[y, x] = blended_label(
                        probabilities, (above, below, left, right), (a, b, c, d), down, along
                    )
