"""Cut-out people, as (h, w, 4) uint8 BGRA: other poses for them, and laying them on an image."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

# A whole, lone pedestrian is this many times as tall as wide.
UPRIGHT = (2.2, 4.2)


def pedestrians(image: np.ndarray, mask: np.ndarray, least_height: int) -> Iterator[np.ndarray]:
    """The lone, whole people of an (H, W) bool mask."""
    _, parts, table, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    for number, (left, top, width, height, area) in enumerate(table[1:], 1):
        upright = UPRIGHT[0] < height / width < UPRIGHT[1]
        if height >= least_height and upright and area > width * height / 3:
            part = np.s_[top : top + height, left : left + width]
            alpha = cv2.GaussianBlur((parts[part] == number) * np.uint8(255), (3, 3), 0)
            yield np.dstack([image[part], alpha])


def trimmed(pixels: np.ndarray) -> np.ndarray:
    """Without its clear rim."""
    left, top, width, height = cv2.boundingRect((pixels[..., 3] > 100).astype(np.uint8))
    return pixels[top : top + height, left : left + width] if width else pixels


def turned(pixels: np.ndarray, degrees: float) -> np.ndarray:
    size = np.array(pixels.shape[1::-1])
    side = int(np.hypot(*size)) + 2
    turn = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), degrees, 1)
    turn[:, 2] += (side - size) / 2
    turned_ = cv2.warpAffine(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA), turn, (side, side))
    return trimmed(cv2.cvtColor(turned_, cv2.COLOR_mRGBA2RGBA))


def part_of(pixels: np.ndarray, top: float, bottom: float) -> np.ndarray:
    """Between two shares of its height."""
    return trimmed(pixels[int(top * len(pixels)) : int(bottom * len(pixels)) + 1])


def layer_of(pixels: np.ndarray, size: np.ndarray) -> np.ndarray:
    """At (width, height), as floats from 0 to 1 whose colours are multiplied by alpha."""
    layer = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGBA2mRGBA) / np.float32(255)
    method = cv2.INTER_AREA if size[1] < len(layer) else cv2.INTER_LINEAR
    return cv2.resize(layer, size.tolist(), interpolation=method)


def lay(
    image: np.ndarray, layer: np.ndarray, corner: np.ndarray
) -> tuple[tuple[slice, slice], np.ndarray]:
    """Draw a layer from its (x, y) corner on. Returns the pixels reached, and their alpha."""
    size = np.array(image.shape[1::-1])
    low, high = corner.clip(0, size), (corner + layer.shape[1::-1]).clip(0, size)
    (left, top), (width, height) = (low - corner).clip(0), high - low
    layer = layer[top : top + height, left : left + width]
    part = np.s_[low[1] : high[1], low[0] : high[0]]
    image[part] = np.minimum(255 * layer[..., :3] + (1 - layer[..., 3:]) * image[part], 255)
    return part, layer[..., 3]
