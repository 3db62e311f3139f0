"""Whether a frame's inputs fit each other, and which of its detections are fit to be judged."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from context_proposals.core.boxes import Boxes, areas, iou
from context_proposals.fusion import box_scale
from context_proposals.fusion.depth_check import check_depth
from context_proposals.fusion.groups import groups_of
from context_proposals.fusion.ood import is_blind
from context_proposals.fusion.own_objects import OwnObjects, own_objects
from context_proposals.proposals.candidates import LEAST_SIDE
from context_proposals.proposals.evidence import Evidence

# Detectors send at most a few hundred. Rows past this pass through unjudged.
MAX_DETECTIONS = 2000
# A box with less of itself in the image than this is too cut to judge. If so many boxes are, and
# this share of them, they are in other pixels; a tracker may coast one or two out of view.
LEAST_INSIDE, MANY_OUTSIDE, SHARE_OUTSIDE = 0.5, 3, 0.5


class Unfit(Exception):
    """Nothing in the frame may be judged. `warnings` name what a user can put right."""

    def __init__(self, reason: str, *warnings: str) -> None:
        self.reason, self.warnings = reason, warnings


class Screening(NamedTuple):
    """Of a frame whose inputs fit.

    Attributes:
        groups, reasons: (N,) each row's group, and why it may not be judged, or "".
        own: the network's own objects.
        is_metric: whether road users of the usual size vouch for the depth's scale.
    """

    groups: np.ndarray
    reasons: np.ndarray
    own: OwnObjects
    is_metric: bool


def is_tame(xyxy: np.ndarray) -> np.ndarray:
    """(N,) which boxes have no NaN and no wild corner."""
    return (np.abs(xyxy) < 1e6).all(axis=1)


def tamed(xyxy: np.ndarray) -> np.ndarray:
    """The boxes, with an empty one for each that is not tame."""
    return np.where(is_tame(xyxy)[:, None], xyxy, 0)


def screen(evidence: Evidence, detections: Boxes) -> Screening:
    """Raises `Unfit` if the inputs do not fit each other, or the network cannot see."""
    scene, scores = evidence.scene, detections.scores
    if evidence.pair_fault:
        raise Unfit("the stereo pair is faulty", evidence.pair_fault)
    if is_blind(scene):
        raise Unfit("the camera is black, blinded, blurred or covered")
    xyxy, groups, own = tamed(detections.xyxy), groups_of(detections), own_objects(scene)
    shown = np.clip(xyxy, 0, scene.size[::-1] * 2)
    outside = areas(shown) < LEAST_INSIDE * areas(xyxy)
    reasons = np.full(len(xyxy), "", object)
    # Of a row's faults, the one that is written last is given.
    reasons[(shown[:, 2:] - shown[:, :2] < LEAST_SIDE).any(axis=1)] = "too small"
    reasons[outside] = "outside the image"
    reasons[~((scores >= 0) & (scores <= 1))] = "the score is not from 0 to 1"
    has_area = (xyxy[:, 2:] > xyxy[:, :2] + 1e-6).all(axis=1)
    reasons[~has_area] = "the box has no area"
    reasons[groups < 0] = "not a person or a car"
    reasons[MAX_DETECTIONS:] = "too many detections"

    rows = np.flatnonzero((has_area & (groups >= 0))[:MAX_DETECTIONS])
    rows = rows[np.argsort(-scores[rows], kind="stable")[: box_scale.MOST_BOXES]]
    moved, warning = box_scale.other_pixels(xyxy[rows], groups[rows], own, scene.size)
    if not warning and outside[rows].sum() >= max(MANY_OUTSIDE, SHARE_OUTSIDE * len(rows)):
        warning = f"Most detections lie outside the image: {box_scale.REMEDY}."
    if warning:
        raise Unfit("the boxes are in another image's pixels", warning)
    reasons[rows[moved]] = "it may be in another image's pixels"

    alike = (iou(own.xyxy, xyxy[rows]) > 0.5) & (own.groups[:, None] == groups[rows])
    depth = check_depth(evidence.depth, own, alike.any(axis=1))
    if depth.warning:
        raise Unfit(depth.reason, depth.warning)
    return Screening(groups, reasons, own, depth.confirmed)
