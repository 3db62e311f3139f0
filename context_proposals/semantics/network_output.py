"""What one pass of the network says about an image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class NetworkOutput:
    """The network's outputs. Each grid covers the whole image, whatever its own size.

    Attributes:
        size: the image's (height, width) in pixels.
        probabilities: (h, w, 12) uint8, 255 times the probability of each label.
        features: (h / 2, w / 2, C) uint8, the feature map that boxes are pooled from.
        dense: (h, w, 9) uint8, the dense box head as `layout` defines it.
    """

    size: tuple[int, int]
    probabilities: np.ndarray
    features: np.ndarray
    dense: np.ndarray

    @property
    def grid_scale(self) -> np.ndarray:
        """(4,) what turns a box in image pixels into one in cells of `probabilities`."""
        rows, columns = self.probabilities.shape[:2]
        return np.array([columns / self.size[1], rows / self.size[0]] * 2)
