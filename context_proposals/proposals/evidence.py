"""All that the stages know of one frame, before any box is looked at."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from context_proposals.depth import Depth
from context_proposals.semantics.network_output import NetworkOutput


@dataclass(frozen=True, eq=False)
class Evidence:
    """What proposals and detections are judged by.

    Attributes:
        context: for each class an (h, 80) float32 map in [0, 1] over the whole image.
        depth: None without a right image.
        image: the left image. Only EdgeBoxes candidates need it.
        pair_fault: why the stereo pair can give no depth, with the remedy; or "".
    """

    scene: NetworkOutput
    context: dict[str, np.ndarray]
    depth: Depth | None
    image: np.ndarray | None = None
    pair_fault: str = ""
