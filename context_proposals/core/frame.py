"""What a recording holds for one moment."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera


@dataclass(frozen=True, eq=False)
class Frame:
    """One left image, and whatever was recorded with it.

    Attributes:
        name: unique in its recording: the image's file name without its suffix, or the stamp.
        stamp_ns: when the left image was taken.
        left, right: uint8 (H, W, 3) BGR or (H, W) grey, rectified.
        detections: an outside detector's boxes; None where no detector ran.
        disparity: (H, W) float32 pixels, NaN where unknown, from the camera's own driver.
        frame_id: the left camera's optical frame.
        detection_array: from a bag, the message whose rows `detections` are, so that outputs can
            keep each detection's id, hypotheses and coordinates.
    """

    name: str
    stamp_ns: int
    left: np.ndarray
    right: np.ndarray | None = None
    camera: StereoCamera | None = None
    detections: Boxes | None = None
    disparity: np.ndarray | None = None
    frame_id: str = "left_camera_optical_frame"
    detection_array: Any = None


@dataclass(frozen=True, eq=False)
class UnmatchedDetections:
    """Recorded detections whose image is missing or unreadable. A result file's stamp is 0."""

    name: str
    stamp_ns: int
    detections: Boxes
    frame_id: str = Frame.frame_id
    detection_array: Any = None


def _ignore(unmatched: UnmatchedDetections) -> None:
    """The readers also log what they could not match."""


class Recording(ABC):
    """Frames in order, read as they are asked for. It may be iterated again.

    Attributes:
        is_sequence: whether the frames follow each other in time.
        on_unmatched: called, while iterating, with the detections that no frame carries.
    """

    is_sequence = True
    on_unmatched: Callable[[UnmatchedDetections], None] = staticmethod(_ignore)

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    @abstractmethod
    def __len__(self) -> int:
        """How many frames to expect; a damaged file may give fewer."""

    def with_unmatched(self) -> Iterator[Frame | UnmatchedDetections]:
        """The frames, and among them the detections that none carries, as they turn up."""
        unmatched: list[UnmatchedDetections] = []
        self.on_unmatched = unmatched.append
        for frame in self:
            yield from unmatched
            unmatched.clear()
            yield frame
        yield from unmatched
