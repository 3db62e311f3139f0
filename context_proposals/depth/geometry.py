"""One frame's disparity, and the geometry that follows from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.core.images import check_pair, check_size, checked_image
from context_proposals.depth import cpu
from context_proposals.depth.ground import GroundPlane, fit_ground
from context_proposals.depth.obstacles import find_obstacles
from context_proposals.runtime.cuda import device_copy


@dataclass(frozen=True, eq=False)
class Depth:
    """What stereo knows of a frame. Without a camera, that is the disparity alone.

    Attributes:
        disparity: (H, W) float32 pixels, NaN where unknown.
        image: the left one, if it is at hand. It sharpens the outlines of `obstacles`.
    """

    disparity: np.ndarray
    camera: StereoCamera | None = None
    image: np.ndarray | None = None

    def __post_init__(self) -> None:
        disparity = np.asarray(self.disparity)
        if disparity.ndim != 2 or disparity.dtype.kind != "f":
            raise InputError(
                f"The disparity is {disparity.dtype} of shape {disparity.shape}: pass (H, W) "
                "float pixels, NaN where unknown."
            )
        check_size(disparity.shape[0], disparity.shape[1], "disparity")
        object.__setattr__(self, "disparity", np.ascontiguousarray(disparity, np.float32))
        if self.image is not None:
            image = checked_image(self.image, "left")
            check_pair(image, disparity)
            object.__setattr__(self, "image", image)

    @cached_property
    def points(self) -> np.ndarray | None:
        """(H, W, 3) float32 metres in the left optical frame, NaN where unknown."""
        if self.camera is None:
            return None
        if on_device := device_copy(self.disparity):
            from context_proposals.depth import gpu

            return gpu.cloud(on_device, self.camera)
        return cpu.cloud(self.disparity, self.camera)

    @cached_property
    def ground(self) -> GroundPlane | None:
        """None without a camera, or where too little ground is in view."""
        return fit_ground(self.disparity, self.camera) if self.camera else None

    @cached_property
    def obstacles(self) -> np.ndarray | None:
        """(M, 3) float32 metres: a few thousand points, without the ground and the sky."""
        if self.camera is None:
            return None
        return find_obstacles(self.disparity, self.camera, self.ground, self.image)
