"""What stereo alone can rule out (a giant, no footing, no relief), and what it supports.

Nothing here is learned. Each test gives the detection the benefit of the matcher's noise and of a
calibration that has drifted, and a box with too little depth passes them all.
"""

from __future__ import annotations

import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import Depth, GroundPlane
from context_proposals.depth.grid import Grid
from context_proposals.fusion.box_disparity import Part, parallaxes, planes
from context_proposals.fusion.groups import PERSON

# Metres, for (vehicles, people). Lorries are about 4 m tall, and KITTI's people up to 2.1 m; the
# rest allows for loose boxes. Nothing is too small, as most of a road user may be hidden.
MOST_HEIGHT = (4.5, 3.4)
# A box may end this high where something hides the rest, and the road may rise by this slope.
MOST_CLEARANCE, MOST_SLOPE = 2.0, 0.08
# Metres by which a body stands out even from a wall that it touches: a car's width, a stride. A
# small body's relief is less: at most these shares of its height.
LEAST_RELIEF, RELIEF_SHARE = (1.5, 0.35), (1.0, 0.2)
# A box is flat with less than this share of that relief.
FLAT_SHARE = 0.75
# Metres above the ground of the top of a vehicle, and of a person from one who lies on.
LEAST_TOP, MOST_TOP = (0.8, 0.12), (4.2, 2.3)
# Metres: the least gap behind a free-standing thing, and how far its foot may be from the ground.
LEAST_GAP, FOOTING = 0.4, 0.5
# Pixels of disparity: the matcher's worst usual error, and what a knock does to a calibration.
NOISE, DRIFT = 0.6, 1.0
# The most roughness that the matcher gives a plane, the least step that it shows, and how much of
# a step it may smooth away.
MOST_ROUGHNESS, VISIBLE_STEP, SMOOTHED = 1.0, 0.65, 0.3
# Outside these camera heights, in metres, the baseline is wrong or the ground is not the ground.
CAMERA_HEIGHTS = (0.15, 4.5)
GROUND_ERROR = 1.25  # The factor by which a distance along the ground plane may be short.
LEAST_WIDTH = 12  # Pixels. The matcher may give a thinner thing its background's depth.
LEAST_RIM = 9  # Pixels. Nearer to a thing's outline, a plain background may take its depth.

# Its upper part, as other things more often hide the lower.
BODY = Part(0.15, 0.1, 0.62, 12, 0.6)
# A little wider than the box, to see an outline; and above the ground at its feet.
WITH_RIM = Part(-0.1, -0.03, 0.8, 14, 0.85)
BENEATH = Part(-0.3, 1.03, 1.3, 12, 0.5)
# Beside an outline one camera's view is blocked, so little is known there.
ABOVE, TOP, MIDDLE = (
    Part(0.3, *rows, 6, 0.25) for rows in ((-0.3, -0.1), (0.05, 0.35), (0.4, 0.7))
)


def implausibilities(
    depth: Depth, xyxy: np.ndarray, groups: np.ndarray, over_sky: np.ndarray
) -> np.ndarray:
    """(N,) "wrong size", "out of place", "flat" or "", for boxes inside the image.

    `over_sky` marks those with sky beneath them, where there is no depth to be had.
    """
    reasons = np.full(len(xyxy), "", object)
    if not (depth.camera and (ground := _trusted_ground(depth))):
        return reasons
    camera, reach = depth.camera, depth.camera.fx * depth.camera.baseline
    far, middle, near = parallaxes(depth, xyxy, BODY)
    # A large pair is matched at a reduced size, and the matcher's errors are in those pixels.
    pixel = Grid.of(depth.disparity.shape).scale_x
    noise = NOISE * pixel
    wide = xyxy[:, 2] - xyxy[:, 0] >= LEAST_WIDTH * pixel
    # Drift matters only to what seems far, where it could make a giant of anything.
    nearest = reach / np.maximum(near + noise, noise + 2 * DRIFT)
    farthest = reach / np.maximum(far - noise, 1e-3)
    slope = (xyxy[:, 3] - xyxy[:, 1]) / camera.fy
    rise = _rays(camera, xyxy, 1) @ ground.normal
    # The matcher may have seen past it. Then it stands where its foot meets the ground.
    standing = ground.height / np.maximum(-rise, 1e-6)

    # At its nearest, a body's relief shows most. It must show even at the limits of the noise.
    parallax = np.maximum(near - noise - DRIFT, 1e-3)
    relief = np.minimum(
        np.take(LEAST_RELIEF, groups), np.take(RELIEF_SHARE, groups) * slope * reach / parallax
    )
    relief = parallax - reach / (reach / parallax + relief)
    rows = np.flatnonzero(wide & (relief > VISIBLE_STEP * pixel) & (standing > 0.9 * nearest))
    roughness, tilt = planes(depth, xyxy[rows], WITH_RIM)
    # Somebody who lies on the road is level with it.
    upright = np.abs(tilt) < 0.3 * _ground_rise(camera, ground, xyxy[rows])
    shown = np.minimum(FLAT_SHARE * relief[rows], relief[rows] - SMOOTHED * pixel)
    shown = np.minimum(shown, MOST_ROUGHNESS * pixel)
    flat = upright & (roughness < shown)
    flat &= roughness > 1e-3  # What is exactly flat was clamped or filled in, not measured.
    # A picture is on a surface that goes on around it.
    rim = (xyxy[rows, 2:] - xyxy[rows, :2]) * (-WITH_RIM.inset, -WITH_RIM.top)
    around = xyxy[rows] + np.tile(np.maximum(LEAST_RIM * pixel - rim, 0), 2) * (-1, -1, 1, 0)
    flat &= planes(depth, around, WITH_RIM)[0] < shown
    reasons[rows[flat]] = "flat"

    giant = slope * np.minimum(nearest, GROUND_ERROR * standing) > np.take(MOST_HEIGHT, groups)
    reasons[wide & giant] = "wrong size"

    clearance = np.minimum(*((rise - MOST_SLOPE) * each for each in (nearest, farthest)))
    rows = np.flatnonzero(wide & (clearance + ground.height > MOST_CLEARANCE))
    # A bridge, a ladder or a balcony is as near as the person on it.
    beneath = parallaxes(depth, xyxy[rows], BENEATH)[2]
    aloft = np.where(np.isnan(beneath), over_sky[rows], beneath < 0.85 * middle[rows] - noise)
    reasons[rows[aloft]] = "out of place"
    return reasons


def free_standing(
    depth: Depth | None, xyxy: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(N,) whether the box's top is a head's, and whether it holds a whole body on the ground.

    Either ends at the box's top, free of what is behind. Poles, trees and walls go on up.
    """
    if not (depth and depth.camera and (ground := _trusted_ground(depth))):
        return np.zeros(len(xyxy), bool), np.zeros(len(xyxy), bool)
    camera, reach = depth.camera, depth.camera.fx * depth.camera.baseline
    above, top, middle = (parallaxes(depth, xyxy, part)[1] for part in (ABOVE, TOP, MIDDLE))
    distance = reach / np.where(top > 0, top, np.nan)
    head, foot = (ground.elevation(_rays(camera, xyxy, at) * distance[:, None]) for at in (0, 1))
    free = (above < reach / (distance + LEAST_GAP) - NOISE) & (head < np.take(MOST_TOP, groups))
    # The two parts are 0.35 of the box apart. The ground itself would come that much nearer.
    upright = middle - top < 0.7 * 0.35 * _ground_rise(camera, ground, xyxy)
    body = free & upright & (head > np.take(LEAST_TOP, groups)) & (np.abs(foot) < FOOTING)
    return free & (groups == PERSON) & (head > 0.8), body


def _trusted_ground(depth: Depth) -> GroundPlane | None:
    """Swapped, unrectified or covered cameras give none, and then no depth is trusted."""
    ground = depth.ground
    return ground if ground and CAMERA_HEIGHTS[0] < ground.height < CAMERA_HEIGHTS[1] else None


def _ground_rise(camera: StereoCamera, ground: GroundPlane, xyxy: np.ndarray) -> np.ndarray:
    """(N,) pixels by which the ground's disparity grows over each box's height."""
    return (xyxy[:, 3] - xyxy[:, 1]) * -ground.normal[1] * camera.baseline / ground.height


def _rays(camera: StereoCamera, xyxy: np.ndarray, down: float) -> np.ndarray:
    """(N, 3) at depth 1, through the middle of each box, this share of the way down."""
    across = ((xyxy[:, 0] + xyxy[:, 2]) / 2 - camera.cx) / camera.fx
    rows = (1 - down) * xyxy[:, 1] + down * xyxy[:, 3]
    return np.column_stack([across, (rows - camera.cy) / camera.fy, np.ones(len(xyxy))])
