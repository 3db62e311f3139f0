"""Other cameras, imitated by changing a frame and its calibration to match."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes, areas, intersections
from context_proposals.core.frame import Frame
from context_proposals.core.images import grey
from context_proposals.synthetic.damage import DAMAGES

# A box with less of itself inside the new image is no longer the same object.
MIN_SHARE_IN_VIEW = 0.95


@dataclass(frozen=True)
class Perturbation:
    """A centred crop to `width` columns without the `top` share of rows, then scale and tone."""

    scale: float = 1
    width: int | None = None
    top: float = 0
    tone: Callable[[np.ndarray], np.ndarray] = np.ascontiguousarray

    def window(self, size: tuple[int, ...]) -> np.ndarray:
        """(4,) the corners of what remains of an image of this height and width."""
        height, width = size[:2]
        kept = min(self.width or width, width)
        left = (width - kept) // 2
        return np.array([left, round(self.top * height), left + kept, height])

    def in_view(self, boxes: Boxes, size: tuple[int, ...]) -> np.ndarray:
        """(N,) which of the original image's boxes the crop leaves whole."""
        windows = np.stack([self.window(size), Perturbation().window(size)])
        now, before = intersections(windows, boxes.xyxy)
        return ~(now < MIN_SHARE_IN_VIEW * before) | (areas(boxes.xyxy) == 0)

    def frame(self, frame: Frame) -> Frame:
        left, top, right, bottom = self.window(frame.left.shape)

        def changed(image: np.ndarray) -> np.ndarray:
            crop = image[top:bottom, left:right]
            return self.tone(cv2.resize(crop, None, fx=self.scale, fy=self.scale))

        camera = frame.camera and replace(
            frame.camera,
            fx=frame.camera.fx * self.scale,
            fy=frame.camera.fy * self.scale,
            # Scaling is about the image's corner, half a pixel from the first pixel's centre.
            cx=(frame.camera.cx - left + 0.5) * self.scale - 0.5,
            cy=(frame.camera.cy - top + 0.5) * self.scale - 0.5,
            disparity_offset=frame.camera.disparity_offset * self.scale,
        )
        return replace(
            frame,
            left=changed(frame.left),
            right=None if frame.right is None else changed(frame.right),
            camera=camera,
            detections=frame.detections and self.forward(frame.detections, frame.left.shape),
        )

    def forward(self, boxes: Boxes, size: tuple[int, ...]) -> Boxes:
        """From the original image, of this size, into the changed one."""
        return replace(boxes, xyxy=(boxes.xyxy - np.tile(self.window(size)[:2], 2)) * self.scale)

    def back(self, boxes: Boxes, size: tuple[int, ...]) -> Boxes:
        return replace(boxes, xyxy=boxes.xyxy / self.scale + np.tile(self.window(size)[:2], 2))


def damaged(name: str, strength: float | None = None) -> Perturbation:
    """One of `DAMAGES`, at this strength or at any. Each image seeds its own."""

    def tone(image: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(zlib.crc32(image[::16].tobytes()))
        colour = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
        return DAMAGES[name](colour, strength or rng.uniform(0.1, 1), rng)

    return Perturbation(tone=tone)


UNCHANGED = Perturbation()
PERTURBATIONS = {
    "enlarged 1.6 times": Perturbation(scale=1.6),
    "cropped to 640 wide": Perturbation(width=640),
    "top quarter cut": Perturbation(top=0.25),
    "grey": Perturbation(tone=grey),
    "a third as bright": Perturbation(tone=lambda image: image // 3),
}
