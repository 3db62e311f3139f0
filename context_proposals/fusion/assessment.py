"""Which of a frame's detections may be judged, and all that is known of them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from context_proposals.core.boxes import Boxes, areas, iou
from context_proposals.fusion import box_scale, plausibility
from context_proposals.fusion.contents import Contents
from context_proposals.fusion.cues import doubt, read_cues
from context_proposals.fusion.depth_check import check_depth
from context_proposals.fusion.groups import PERSON, groups_of
from context_proposals.fusion.ood import is_blind
from context_proposals.fusion.own_objects import own_objects
from context_proposals.proposals.candidates import LEAST_SIDE, inside
from context_proposals.proposals.dense import CLASS_SCORES, NEARBY_SCORES, UNSEEN
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.features import describe
from context_proposals.proposals.forest import Forest

# Detectors send at most a few hundred. Rows past this pass through unjudged.
MAX_DETECTIONS = 2000
# A box with less of itself in the image than this is too cut to judge. If so many boxes are, and
# this share of them, they are in other pixels; a tracker may coast one or two out of view.
LEAST_INSIDE, MANY_OUTSIDE, SHARE_OUTSIDE = 0.5, 3, 0.5
MOST_UNSEEN, MOST_DOUBT = 0.3, 0.75
OVERLOOKING = "the network overlooks what the detector is sure of"
# The network sees a road user from this score of its head, or from these shares of its labels in
# the box's middle and in any one cell.
SEEN_SCORE, SEEN_SHARE, SEEN_PART = 0.35, 0.5, 0.95
LEAST_GROUND = 0.4
# Log-odds: for a head that stereo finds; and for a road user that is seen, which no cue outweighs.
HEAD_SUPPORT, SEEN = 2.5, 30.0
# The margin of a box that stereo rules out: below any that the cues give.
RULED_OUT = -100.0


class Unfit(Exception):
    """Nothing in the frame may be judged. `warnings` name what a user can put right."""

    def __init__(self, reason: str, *warnings: str) -> None:
        self.reason, self.warnings = reason, warnings


class Assessment(NamedTuple):
    """Of the M rows that may be judged.

    Attributes:
        rows, xyxy, groups: their rows, their boxes inside the image, and their groups.
        cues: (M, len(CUES)).
        support: (M,) log-odds that no training can change, or `RULED_OUT`.
        reasons: (N,) for every row: what is there if not a road user, or why it is not judged.
    """

    rows: np.ndarray
    xyxy: np.ndarray
    groups: np.ndarray
    cues: np.ndarray
    support: np.ndarray
    reasons: np.ndarray


def is_tame(xyxy: np.ndarray) -> np.ndarray:
    """(N,) which boxes have no NaN and no wild corner."""
    return (np.abs(xyxy) < 1e6).all(axis=1)


def assess(evidence: Evidence, detections: Boxes, forest: Forest | None = None) -> Assessment:
    """Raises `Unfit` if the inputs do not fit each other, or the network cannot see."""
    scene, groups, scores = evidence.scene, groups_of(detections), detections.scores
    if evidence.pair_fault:
        raise Unfit("the stereo pair is faulty", evidence.pair_fault)
    if is_blind(scene):
        raise Unfit("the camera is black, blinded, blurred or covered")
    xyxy = np.where(is_tame(detections.xyxy)[:, None], detections.xyxy, 0)
    shown = np.clip(xyxy, 0, scene.size[::-1] * 2)
    faults = {
        "too many detections": np.arange(len(xyxy)) >= MAX_DETECTIONS,
        "not a person or a car": groups < 0,
        "the box has no area": ~(xyxy[:, 2:] > xyxy[:, :2] + 1e-6).all(axis=1),
        "the score is not from 0 to 1": ~((scores >= 0) & (scores <= 1)),
        "outside the image": areas(shown) < LEAST_INSIDE * areas(xyxy),
        "too small": (shown[:, 2:] - shown[:, :2] < LEAST_SIDE).any(axis=1),
    }
    reasons = np.select(list(faults.values()), list(faults), "").astype(object)
    boxes = np.flatnonzero(~np.any(list(faults.values())[:3], axis=0))
    own = own_objects(scene)
    boxes = boxes[np.argsort(-scores[boxes], kind="stable")[: box_scale.MOST_BOXES]]
    outside = faults["outside the image"][boxes].sum()
    moved, warning = box_scale.other_pixels(xyxy[boxes], groups[boxes], own, scene.size)
    if not warning and outside >= max(MANY_OUTSIDE, SHARE_OUTSIDE * len(boxes)):
        warning = f"Most detections lie outside the image: {box_scale.REMEDY}."
    if warning:
        raise Unfit("the boxes are in another image's pixels", warning)
    reasons[boxes[moved]] = "it may be in another image's pixels"
    alike = (iou(own.xyxy, xyxy[boxes]) > 0.5) & (own.groups[:, None] == groups[boxes])
    depth = check_depth(evidence.depth, own, alike.any(axis=1))
    if depth.warning:
        raise Unfit(depth.reason, depth.warning)

    rows = np.flatnonzero(reasons == "")
    features = describe(
        evidence if depth.confirmed else replace(evidence, depth=None),
        inside(xyxy[rows], scene.size),
    )
    clear = features[:, UNSEEN] <= MOST_UNSEEN
    reasons[rows[~clear]] = "the view is poor there"
    rows, features = rows[clear], features[clear]
    doubts = doubt(features, scores[rows], own.weights.sum())
    trusted = doubts <= MOST_DOUBT
    if len(rows) and not trusted.any():
        raise Unfit(OVERLOOKING)
    reasons[rows[~trusted]] = OVERLOOKING
    rows, features, doubts = rows[trusted], features[trusted], doubts[trusted]
    xyxy, scores, groups = inside(xyxy[rows], scene.size), scores[rows], groups[rows]
    contents = Contents(features, groups)
    cues = read_cues(evidence, xyxy, scores, groups, features, contents, doubts, forest)
    reasons[rows] = contents.findings(xyxy, scene.size)

    head, body = plausibility.free_standing(evidence.depth, xyxy, groups)
    seen = (
        (features[:, CLASS_SCORES:NEARBY_SCORES].max(axis=1) > SEEN_SCORE)
        | (np.maximum(contents.own, contents.road_users[:, PERSON]) > SEEN_SHARE)
        | (contents.part > SEEN_PART)
        | (body & (contents.ground > LEAST_GROUND))
    )
    support = np.where(seen, SEEN, HEAD_SUPPORT * head)
    if evidence.depth and depth.confirmed:
        impossible = plausibility.implausibilities(evidence.depth, xyxy, groups, contents.over_sky)
        support[impossible != ""] = RULED_OUT
        reasons[rows[impossible != ""]] = impossible[impossible != ""]
    return Assessment(rows, xyxy, groups, cues, support, reasons)
