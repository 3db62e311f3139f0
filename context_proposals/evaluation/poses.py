"""People in unusual poses, put into real frames. All that is measured on them is synthetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes, intersections
from context_proposals.core.frame import Frame
from context_proposals.io.kitti import CAMERA_HEIGHT
from context_proposals.synthetic import cutouts, figures

ADULT, TODDLER = 1.72, 0.85  # Metres.
DISTANCES, LANE = (7.0, 14.0), 2.5  # Metres ahead, and to either side.
SCORE, TRIES = 0.6, 60


class Posed(NamedTuple):
    """(h, w, 4) BGRA, and the metres that each pixel spans."""

    pixels: np.ndarray
    metres: float


Pose = Callable[[np.ndarray, np.random.Generator], Posed]


def _rendered(figure: figures.Figure) -> Pose:
    def pose(_person: np.ndarray, rng: np.random.Generator) -> Posed:
        pixels = figures.rendered(figure(rng), rng.uniform(0, 2 * np.pi), rng)
        return Posed(cutouts.trimmed(pixels), 1 / figures.PIXELS_A_METRE)

    return pose


# Each takes an upright cut-out person.
POSES: dict[str, Pose] = {
    "upright": lambda person, _: Posed(person, ADULT / len(person)),
    "lying": lambda person, rng: Posed(
        cutouts.turned(person, rng.choice((-90, 90))), ADULT / len(person)
    ),
    "head down": lambda person, _: Posed(person[::-1, ::-1], ADULT / len(person)),
    "legs only": lambda person, _: Posed(cutouts.part_of(person, 0.5, 1), ADULT / len(person)),
    "toddler": lambda person, _: Posed(person, TODDLER / len(person)),
    "crouching, rendered": _rendered(figures.crouching),
    "in a wheelchair, rendered": _rendered(figures.wheelchair_user),
}


def staged(
    frame: Frame, people: Sequence[Posed], taken: np.ndarray, rng: np.random.Generator
) -> Frame:
    """The frame with these people in the lane, clear of the (N, 4) boxes `taken`, and detected.

    Each is a flat card in both images. One for whom there is no room is left out.
    """
    camera, first = frame.camera, len(taken)
    assert camera
    images = [
        cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()
        for image in (frame.left, frame.right)
        if image is not None
    ]
    for pixels, metres in people:
        for _ in range(TRIES):
            distance = rng.uniform(*DISTANCES)
            zoom = camera.fx / distance
            size = np.maximum(np.multiply(pixels.shape[1::-1], metres * zoom), 2).astype(int)
            foot = np.array([rng.uniform(-LANE, LANE), CAMERA_HEIGHT]) * zoom + (
                camera.cx,
                camera.cy,
            )
            corner = (foot - size * (0.5, 1)).astype(int)
            box = np.hstack([corner, corner + size])
            if not intersections(box[None], taken).any() and box[3] < len(frame.left):
                for image, shift in zip(images, (0, round(zoom * camera.baseline)), strict=False):
                    cutouts.lay(image, cutouts.layer_of(pixels, size), corner - (shift, 0))
                taken = np.vstack([taken, box])
                break
    count = len(taken) - first
    detections = Boxes(taken[first:], [SCORE] * count, ["person"] * count)
    return replace(frame, left=images[0], right=[*images, None][1], detections=detections)
