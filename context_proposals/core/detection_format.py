"""How an outside detector writes its boxes: in which image's pixels, and with which class ids."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import CLASSES_HELP
from context_proposals.core.errors import InputError
from context_proposals.core.settings import setting, validate

# What each node publishes with its own defaults, read from its source.
PRESETS = {
    # It scales its boxes back to the image, and sends class names.
    "yolo_ros": {},
    # Its image encoder pads the scaled image evenly on both sides.
    "isaac_ros_yolov8": {
        "detector_size": "640x640",
        "detector_fit": "letterboxed",
        "classes": "coco_yolo",
    },
    # MobileNet-SSD on the colour camera's preview, which is the square in the image's middle.
    "depthai_ros_driver": {"detector_size": "300x300", "detector_fit": "cropped", "classes": "voc"},
}
FITS = ("stretched", "letterboxed", "cropped")
_SIZE = re.compile(r"\s*([1-9]\d{0,4})\s*(?:[x×*, ]\s*([1-9]\d{0,4})\s*)?", re.IGNORECASE)


@dataclass(frozen=True)
class DetectionFormat:
    """A preset fills in the fields that are left empty."""

    detector_preset: str = setting(
        "", "The detector node whose default size, fit and classes apply.", choices=("", *PRESETS)
    )
    detector_size: str = setting(
        "", "WIDTHxHEIGHT of the image that the detections are in. Empty means the left image."
    )
    detector_fit: str = setting(
        "",
        "How the left image was brought to detector_size. Padding and cropping are centred.",
        choices=("", *FITS),
    )
    classes: str = setting("", CLASSES_HELP)

    def __post_init__(self) -> None:
        validate(self)
        for name, value in PRESETS.get(self.detector_preset, {}).items():
            object.__setattr__(self, name, getattr(self, name) or value)
        if self.detector_size and not _SIZE.fullmatch(self.detector_size):
            raise InputError(
                f"The setting detector_size is {self.detector_size!r:.60}: give the width and "
                "the height in pixels, such as 640x480."
            )
        if bool(self.detector_size) != bool(self.detector_fit):
            raise InputError(
                "The settings detector_size and detector_fit go together: give a size such as "
                f"640x640, and one of {', '.join(FITS)}."
            )

    def to_left(self, boxes: Boxes, size: tuple[int, ...]) -> Boxes:
        """The detector's boxes in the pixels of a left image whose shape starts with `size`."""
        scale, offset = self._mapping(size)
        return replace(boxes, xyxy=(boxes.xyxy - offset) / scale)

    def from_left(self, boxes: Boxes, size: tuple[int, ...]) -> Boxes:
        """The inverse of `to_left`."""
        scale, offset = self._mapping(size)
        return replace(boxes, xyxy=boxes.xyxy * scale + offset)

    def _mapping(self, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """(4,) scale and offset that take the left image's corners to the detector's."""
        given = _SIZE.fullmatch(self.detector_size)
        if not given:
            return np.ones(4), np.zeros(4)
        left = np.array([size[1], size[0]] * 2)
        detector = np.array([int(given[1]), int(given[2] or given[1])] * 2)
        scale = detector / left
        if self.detector_fit != "stretched":
            scale[:] = scale.min() if self.detector_fit == "letterboxed" else scale.max()
        return scale, (detector - left * scale) / 2
