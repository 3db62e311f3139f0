"""The stereo matcher's front: checks the images, chooses the range and the device."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.core.images import check_pair, checked_image
from context_proposals.core.settings import Settings
from context_proposals.depth import cpu
from context_proposals.depth.cpu_matching import USUAL_LANES
from context_proposals.depth.geometry import Depth
from context_proposals.depth.grid import Grid, Search
from context_proposals.depth.location import locate
from context_proposals.depth.simd import LANES
from context_proposals.runtime.device import resolve_device
from context_proposals.runtime.threads import thread_count

MAX_DISPARITIES = 1024
USUAL_DISPARITIES = 128
# Any nearer and the two views differ too much to match. It is 3 m on KITTI, 0.7 m on a ZED 2.
NEAREST_IN_BASELINES = 5.6
ASSUMED_FOCAL_IN_WIDTHS = 0.58  # KITTI's: 81 degrees across.
# Focal length in reduced pixels times metres of baseline; KITTI has 384. With less, distant
# people are only a pixel or two from their background.
AMPLE_PARALLAX = 250
_WARM_UP_SHAPE = (16, USUAL_DISPARITIES)


class StereoMatcher:
    """Census and semi-global matching with sub-pixel disparity and a left-right check.

    The result is the same on every device and for every thread count.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.device = resolve_device(self.settings.device)

    def match(
        self, left: ArrayLike, right: ArrayLike, camera: StereoCamera | None = None
    ) -> np.ndarray:
        """(H, W) float32 pixels, NaN where unknown, from rectified uint8 BGR or grey images."""
        return self.measure(left, right, camera).disparity

    def measure(
        self, left: ArrayLike, right: ArrayLike, camera: StereoCamera | None = None
    ) -> Depth:
        """The same disparity with its geometry. A GPU keeps its copy, and builds the cloud."""
        left, right = checked_image(left, "left"), checked_image(right, "right")
        check_pair(left, right)
        passes = plan_passes(left.shape, camera, self.settings.min_depth)
        if self.device == "cpu":
            threads = thread_count(self.settings.threads)
            return Depth(cpu.match(left, right, passes, threads), camera, left)
        from context_proposals.depth import gpu

        return Depth(gpu.match(left, right, passes), camera, left)

    def depth_of(
        self,
        left: np.ndarray,
        right: np.ndarray | None,
        camera: StereoCamera | None,
        disparity: np.ndarray | None,
    ) -> Depth | None:
        """From a driver's disparity if there is one, or else from the right image, or None."""
        if disparity is None:
            return None if right is None else self.measure(left, right, camera)
        return Depth(disparity, camera, left)

    def warm_up(self) -> None:
        """Compile or load every kernel of this package, so that no frame waits for one."""
        height, width = _WARM_UP_SHAPE
        camera = StereoCamera(width, width, width / 2, 0, baseline=0.5)
        blank = np.zeros(_WARM_UP_SHAPE, np.uint8)
        if self.device == "cpu":
            for lanes in (*USUAL_LANES, MAX_DISPARITIES):
                cpu.match(blank, blank, [(Grid.of(blank.shape), Search(0, lanes))], threads=1)
        floor = np.outer(np.arange(height), np.ones(width))
        wall = Depth(np.full((width, width), 16.0), camera)
        for depth in (self.measure(blank, blank, camera), Depth(floor, camera), wall):
            _ = depth.points, depth.obstacles
            locate(depth, Boxes([[0, 0, width, height]], [1], ["car"]))


def plan_passes(
    shape: tuple[int, ...], camera: StereoCamera | None, min_depth: float
) -> list[tuple[Grid, Search]]:
    """The whole range, and then its far end again if reducing the image cost it precision."""
    grid = Grid.of(shape)
    passes = [(grid, search_range(grid, camera, min_depth))]
    if camera and grid.scale_x > 1 and camera.fx * camera.baseline < AMPLE_PARALLAX * grid.scale_x:
        passes.append((grid.upright, search_range(grid.upright, camera, 0)._replace(lanes=LANES)))
    return passes


def search_range(grid: Grid, camera: StereoCamera | None, min_depth: float) -> Search:
    """The disparities from infinity to `min_depth` metres, or to a default if that is 0."""
    offset = math.floor(camera.disparity_offset) if camera else 0
    if abs(offset) >= grid.width:
        raise InputError(
            f"The cameras' principal points are {abs(offset)} px apart in an image {grid.width} px "
            "wide: use the calibration of these images."
        )
    width = grid.width / grid.scale_x
    focal = camera.fx / grid.scale_x if camera else ASSUMED_FOCAL_IN_WIDTHS * width
    if camera and min_depth:
        # The nearest lane only marks what is out of range, so two more are needed.
        reach = min(focal * camera.baseline / min_depth + 3, width)
        if reach > MAX_DISPARITIES:
            allowed = focal * camera.baseline / (MAX_DISPARITIES - 3)
            raise InputError(
                f"A min_depth of {min_depth:g} m needs over {MAX_DISPARITIES} disparities with "
                f"this camera: set it to {math.ceil(100 * allowed) / 100:g} or more."
            )
    else:
        reach = LANES * round(focal / NEAREST_IN_BASELINES / LANES)
        reach = min(max(reach, USUAL_DISPARITIES), width, MAX_DISPARITIES)
    return Search(offset // grid.scale_x, LANES * math.ceil(reach / LANES))
