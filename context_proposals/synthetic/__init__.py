"""A synthetic stereo street with known geometry and a few planted false detections."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes, areas
from context_proposals.core.camera import StereoCamera
from context_proposals.core.frame import Frame, Recording
from context_proposals.core.images import check_size
from context_proposals.synthetic.cast import cast
from context_proposals.synthetic.rendering import Mesh, Renderer, View
from context_proposals.synthetic.scenery import street

# KITTI's rig: metres, and the focal length in pixels for an image 1242 wide.
CAMERA_HEIGHT, BASELINE, FOCAL_PER_COLUMN = 1.65, 0.54, 721.5 / 1242
HORIZON = 0.46  # as a share of the image's height
SPEED = 0.5  # metres a second; slow, so that everything stays in view
RATE_HZ, SCENE_FRAMES = 10, 40
LENS_BLUR, SENSOR_NOISE = 0.6, 1.0  # pixels, grey levels


@dataclass(frozen=True, eq=False)
class Truth:
    """What a frame really shows. The arrays of N follow its detections.

    Attributes:
        disparity: (H, W) float32 pixels in the left image; NaN in the sky.
        planted: (N,) which detections are false.
        roles: (N,) what each really is, such as "child" or "poster".
        centres, sizes: (N, 3) of each one's bounds, metres in the left optical frame.
    """

    disparity: np.ndarray
    planted: np.ndarray
    roles: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray


class Street(Sequence[Frame], Recording):
    """Frames at 10 Hz, rendered when asked for. The scene starts again every four seconds.

    Args:
        size: (height, width) in pixels.
    """

    def __init__(self, frames: int = SCENE_FRAMES, size: tuple[int, int] = (375, 1242)) -> None:
        check_size(*size, "street")
        height, width = self.size = size
        self._frames = frames
        focal = FOCAL_PER_COLUMN * max(width, height)
        self.camera = StereoCamera(focal, focal, width / 2, HORIZON * height, BASELINE)
        rng = np.random.default_rng(0)
        self._actors, props = cast(rng)
        self._scenery = Mesh([*street(rng), *props])
        self._renderer = Renderer(self._mesh(0))

    def __len__(self) -> int:
        return self._frames

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        index = range(len(self))[index]
        time, rng = _seconds(index), np.random.default_rng(index)
        views = [self._view(time, 0), self._view(time, BASELINE)]
        left, right = (
            _photographed(image, rng) for image, _ in self._renderer.draw(self._mesh(time), views)
        )
        stamp_ns = (index + 1) * 10**9 // RATE_HZ
        return Frame(f"{index:06d}", stamp_ns, left, right, self.camera, self._detected(time)[0])

    def truth(self, index: int) -> Truth:
        time = _seconds(range(len(self))[index])
        view = self._view(time, 0)
        [(_, inverse_depth)] = self._renderer.draw(self._mesh(time), [view])
        _, rows, bounds = self._detected(time)
        return Truth(
            disparity=np.where(inverse_depth > 0, view.focal * BASELINE * inverse_depth, np.nan),
            planted=np.array([self._actors[row].planted for row in rows], bool),
            roles=np.array([self._actors[row].role for row in rows], object),
            centres=(bounds.mean(axis=1) - view.eye) * (1, -1, 1),
            sizes=bounds[:, 1] - bounds[:, 0],
        )

    def _view(self, time: float, x: float) -> View:
        camera = self.camera
        return View((x, CAMERA_HEIGHT, SPEED * time), self.size, camera.fx, camera.cx, camera.cy)

    def _mesh(self, time: float) -> Mesh:
        parts = [part for actor in self._actors if actor.drawn for part in actor.shape(time)]
        return Mesh(parts, self._scenery)

    def _detected(self, time: float) -> tuple[Boxes, np.ndarray, np.ndarray]:
        """The detections in view, their (N,) actors' indices and their (N, 2, 3) world bounds."""
        view, corners, bounds = self._view(time, 0), [], []
        for actor in self._actors:
            points = np.concatenate([part.points.reshape(-1, 3) for part in actor.shape(time)])
            pixels = view.project(points)[:, :2]
            corners.append([*pixels.min(axis=0), *pixels.max(axis=0)])
            bounds.append([points.min(axis=0), points.max(axis=0)])
        xyxy = np.clip(corners, 0, np.tile(self.size[::-1], 2))
        scores = np.array([actor.score or 0 for actor in self._actors])
        names = np.array([actor.name for actor in self._actors], object)
        rows = np.flatnonzero((scores > 0) & (areas(xyxy) > 0))
        return Boxes(xyxy[rows], scores[rows], names[rows]), rows, np.array(bounds)[rows]


def _seconds(index: int) -> float:
    return index % SCENE_FRAMES / RATE_HZ


def _photographed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grain = SENSOR_NOISE * rng.standard_normal(image.shape[:2], np.float32)
    soft = cv2.GaussianBlur(image, (3, 3), LENS_BLUR)
    return cv2.add(soft, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
