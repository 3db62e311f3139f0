"""Whether a frame's depth fits its picture."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from context_proposals.depth import Depth
from context_proposals.fusion.box_disparity import Part, parallaxes
from context_proposals.fusion.groups import PERSON
from context_proposals.fusion.own_objects import OwnObjects

# Metres, for (vehicles, people): the usual height, or the length of someone who lies.
USUAL_SIZE = (1.6, 1.7)
# Measured over usual size. Within the first pair the scale is confirmed. Outside the second, for
# (vehicles, people), it is impossible: those allow for lorries and for toddlers.
CONFIRMED, LEAST, MOST = (0.65, 1.4), (0.5, 0.35), (1.7, 1.55)
MIDDLE = Part(0.3, 0.2, 0.6, 6, 0.5)
LEAST_PARALLAX = 3.0  # Pixels. A size from less is mostly noise.
# A depth map is saturated if this share of it lies at exactly its farthest, strays apart.
SATURATED_SHARE, SAME, SAMPLES = 0.04, 1e-4, 3000


class DepthCheck(NamedTuple):
    """`confirmed`: whether road users of the usual size vouch for the metric scale."""

    confirmed: bool = False
    reason: str = ""
    warning: str = ""


def check_depth(depth: Depth | None, own: OwnObjects, detected: np.ndarray) -> DepthCheck:
    """`detected` (M,) marks the network's objects that the detector has found too."""
    if not (depth and depth.camera):
        return DepthCheck()
    camera, (height, width) = depth.camera, depth.disparity.shape
    step = max(1, round(math.sqrt(depth.disparity.size / SAMPLES)))
    grid = depth.disparity[::step, ::step] - camera.disparity_offset
    known = grid[(grid > 0) & (grid < np.inf)]
    farthest = np.partition(known, len(known) // 50)[len(known) // 50] if len(known) else 0
    if (
        farthest > LEAST_PARALLAX
        and (np.abs(known / farthest - 1) < SAME).sum() > SATURATED_SHARE * grid.size
    ):
        metres = camera.fx * camera.baseline / farthest
        return DepthCheck(
            reason="the depth is saturated",
            warning=f"Much of the depth is exactly {metres:.3g} m, its farthest: have the driver "
            "mark what lies beyond its range as unknown.",
        )

    parallax, sides = parallaxes(depth, own.xyxy, MIDDLE)[1], own.xyxy[:, 2:] - own.xyxy[:, :2]
    pixels = np.where(own.groups == PERSON, sides.max(axis=1), sides[:, 1])
    whole = (own.xyxy[:, :2] > 2).all(axis=1) & (own.xyxy[:, 2:] < (width - 2, height - 2)).all(
        axis=1
    )
    rows = whole & (parallax > LEAST_PARALLAX) & (own.weights >= 0.7)
    if not rows.any():
        return DepthCheck()
    groups, detected = own.groups[rows], detected[rows]
    ratios = pixels[rows] * camera.baseline / parallax[rows] / np.take(USUAL_SIZE, groups)
    impossible = (ratios < np.take(LEAST, groups)) | (ratios > np.take(MOST, groups))
    usual = (ratios > CONFIRMED[0]) & (ratios < CONFIRMED[1])
    if (impossible & detected).any() and (impossible & detected).sum() > 2 * usual.sum():
        return DepthCheck(
            reason="the metric scale is wrong",
            warning=f"People and cars measure {np.median(ratios[impossible]):.2g} times their "
            f"usual size: check the baseline ({camera.baseline:.3g} m), and the depth's unit.",
        )
    return DepthCheck(confirmed=bool(usual.mean() > 0.5))
