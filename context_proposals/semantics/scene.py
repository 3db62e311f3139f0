"""What one pass of the network says about an image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Scene:
    """The network's outputs. Each grid covers the whole image, whatever its own size.

    Attributes:
        size: the image's (height, width) in pixels.
        probabilities: (h, w, 12) uint8, 255 times the probability of each label.
        features: (h', w', C) uint8, the feature map that boxes are pooled from.
        dense: (h', w', K) float32, the dense box head.
    """

    size: tuple[int, int]
    probabilities: np.ndarray
    features: np.ndarray
    dense: np.ndarray
