"""All that is known of those detections of a frame that the network is competent to judge."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.fusion import plausibility
from context_proposals.fusion.contents import Contents
from context_proposals.fusion.cues import doubt, read_cues
from context_proposals.fusion.groups import PERSON
from context_proposals.fusion.screening import Unfit, screen
from context_proposals.proposals.candidates import inside
from context_proposals.proposals.dense import CLASS_SCORES, NEARBY_SCORES, UNSEEN
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.features import describe
from context_proposals.proposals.forest import Forest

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


def assess(evidence: Evidence, detections: Boxes, forest: Forest | None = None) -> Assessment:
    """Raises `Unfit` if nothing in the frame may be judged."""
    groups, reasons, own, is_metric = screen(evidence, detections)
    rows, size = np.flatnonzero(reasons == ""), evidence.scene.size
    xyxy = inside(detections.xyxy[rows], size)
    features = describe(evidence if is_metric else replace(evidence, depth=None), xyxy)
    clear = features[:, UNSEEN] <= MOST_UNSEEN
    doubts = doubt(features, detections.scores[rows] * clear, own.weights.sum())
    trusted = clear & (doubts <= MOST_DOUBT)
    if clear.any() and not trusted.any():
        raise Unfit(OVERLOOKING)
    reasons[rows[~trusted]] = OVERLOOKING
    reasons[rows[~clear]] = "the view is poor there"

    rows, xyxy, features, doubts = (each[trusted] for each in (rows, xyxy, features, doubts))
    scores, groups = detections.scores[rows], groups[rows]
    contents = Contents(features, groups)
    cues = read_cues(evidence, xyxy, scores, groups, features, contents, doubts, forest)
    support = _support(evidence, xyxy, groups, features, contents)
    reasons[rows] = contents.findings(xyxy, size)
    if evidence.depth and is_metric:
        impossible = plausibility.implausibilities(evidence.depth, xyxy, groups, contents.over_sky)
        ruled_out = impossible != ""
        support[ruled_out], reasons[rows[ruled_out]] = RULED_OUT, impossible[ruled_out]
    return Assessment(rows, xyxy, groups, cues, support, reasons)


def _support(
    evidence: Evidence,
    xyxy: np.ndarray,
    groups: np.ndarray,
    features: np.ndarray,
    contents: Contents,
) -> np.ndarray:
    head, body = plausibility.free_standing(evidence.depth, xyxy, groups)
    seen = (
        (features[:, CLASS_SCORES:NEARBY_SCORES].max(axis=1) > SEEN_SCORE)
        | (np.maximum(contents.own, contents.road_users[:, PERSON]) > SEEN_SHARE)
        | (contents.part > SEEN_PART)
        | (body & (contents.ground > LEAST_GROUND))
    )
    return np.where(seen, SEEN, HEAD_SUPPORT * head)
