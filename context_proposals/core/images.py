"""What counts as an image, and how large one may be."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import ArrayLike

from context_proposals.core.errors import InputError

MIN_SIDE = 16
MAX_SIDE = 8192
MAX_PIXELS = 4096 * 3072  # A 12-megapixel sensor, the largest on common stereo cameras.
_ASPECT_TOLERANCE = 0.01  # Scaled sizes are rounded to whole pixels.


def check_size(height: int, width: int, name: str) -> None:
    """Refuse a size outside the limits. Call it before decoding, where the size is known."""
    if min(height, width) < MIN_SIDE:
        raise InputError(
            f"The {name} image is {width}x{height}: each side needs at least {MIN_SIDE} pixels."
        )
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise InputError(
            f"The {name} image is {width}x{height}, past the limit of {MAX_SIDE} pixels a side "
            f"and {MAX_PIXELS / 1e6:.1f} megapixels: scale it down."
        )


def checked_image(array: ArrayLike, name: str) -> np.ndarray:
    """Contiguous uint8 (H, W) grey or (H, W, 3) BGR, without alpha. Copies only if it must."""
    image = np.asarray(array)
    if image.ndim == 0:
        raise InputError(
            f"The {name} image is {type(array).__name__}, not an array: pass uint8 BGR or grey "
            "pixels, and check that the file was read."
        )
    if not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise InputError(
            f"The {name} image has shape {image.shape}: pass (H, W) grey or (H, W, 3) BGR."
        )
    if image.dtype != np.uint8:
        raise InputError(f"The {name} image is {image.dtype}: convert it to uint8, 0 to 255.")
    check_size(image.shape[0], image.shape[1], name)
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
    return np.ascontiguousarray(image)


def check_pair(left: np.ndarray, right: np.ndarray) -> None:
    """Refuse images of different sizes. One may be grey and the other colour."""
    if left.shape[:2] != right.shape[:2]:
        raise InputError(
            f"The left image is {left.shape[1]}x{left.shape[0]} and the right one "
            f"{right.shape[1]}x{right.shape[0]}: use the rectified images of one stereo pair."
        )


def same_aspect(size: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether one (height, width) is the other at another scale."""
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) < _ASPECT_TOLERANCE


def grey(image: np.ndarray) -> np.ndarray:
    """(H, W) uint8 from a checked image."""
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
