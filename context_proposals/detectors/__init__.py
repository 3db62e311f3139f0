"""Ready detectors, for users who have none."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import CLASSES_HELP
from context_proposals.core.settings import Settings, setting, validate


@dataclass(frozen=True)
class DetectorSettings:
    detector: str = setting("hog", "hog, or an ONNX file of YOLO, YOLOX, DETR or RT-DETR.")
    classes: str = setting("", CLASSES_HELP)
    # Low, because rescoring raises a weak detection that its evidence supports.
    min_score: float = setting(0.05, "Least score of a detection.", limits=(0.001, 1))
    nms_iou: float = setting(
        0.0,
        "A network's box goes if a better one of its class overlaps it by more. 0 means the "
        "model family's own value, and 1 suppresses nothing.",
        limits=(0, 1),
    )

    def __post_init__(self) -> None:
        validate(self)


class Detector(Protocol):
    def detect(self, image: np.ndarray) -> Boxes:
        """Boxes in the pixels of a uint8 BGR or grey image, best first, scored in [0, 1]."""


def load_detector(choice: DetectorSettings, settings: Settings | None = None) -> Detector:
    """`settings` gives a network its device and its threads."""
    if choice.detector.lower() == "hog":
        from context_proposals.detectors.hog import HogDetector

        return HogDetector(choice.min_score)
    from context_proposals.detectors.network import NetworkDetector

    return NetworkDetector(choice, settings or Settings())
