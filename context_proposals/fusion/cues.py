"""The cues that speak for keeping a detection, as numbers that rise with the evidence."""

from __future__ import annotations

import numpy as np

from context_proposals.context import context_at
from context_proposals.core.classes import LABELS
from context_proposals.fusion.contents import Contents, is_bonnet_shaped
from context_proposals.fusion.groups import HEAD_CLASSES, NAMES, OWN_LABELS, PERSON, VEHICLE
from context_proposals.proposals.dense import AGREEMENT, CLASS_SCORES, NEARBY_SCORES, SHIFT, UNSEEN
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.forest import Forest
from context_proposals.semantics.layout import STRIDE

# That a road user is there.
PRESENCE = (
    "fit",  # The dense head's score for the box's group, where its box is like this one.
    "nearby",  # The same, whatever its box.
    "agreement",  # The IoU of its boxes with this one.
    "labels",  # The share of the group's likeliest label.
    "context",
    "objectness",  # The forest's vote, which only models of format 1 weigh.
    "part",
    "top",
    "anybody",  # The dense head's score for any class, and the share of any road user's label.
    "road users",
    "beside",  # The group's share just outside the box: people hide each other, as cars do.
    "not sky",
)
# That the network may have overlooked one.
ALLOWANCES = (
    "strength",  # The detector's log-odds above a score of 0.5, and below it.
    "weakness",
    "credit",  # The network confirms the detector's other confident boxes, or there are none.
    "tiny",
    "small",
    "cut",  # It is large, and the image's side or bottom cuts it off.
    "wide",  # A person's box is too wide for somebody upright: they may lie, sit or show in part.
    "unseen",
    "cover",
    "behind",  # A road user of the other group hides its foot.
    "doubt",  # The network overlooks the detector's sure boxes in this frame.
    "near",  # A person fills much of the image's height. Nobody is worse to lose.
)
CUES = PRESENCE + ALLOWANCES

# Added before a logarithm: below this, a score or a share says no more than "nothing here".
FLOOR = 0.003
EDGE, LARGE = 4, 0.15  # Pixels, and a share of the image's height.
# Heights in pixels of the network's input, between which each of "tiny" and "small" rises to 1.
TINY, SMALL = (25.0, 16.0), (80.0, 20.0)
WIDE, NEAR = (0.4, 0.9), (0.25, 0.55)  # Width over height, and shares of the image's height.
# The detector's log-odds count between these.
WEAKEST, STRONGEST = -3.0, 4.0
# Its boxes come to count as confident, and as sure, between these scores. The head confirms one
# from this score on.
CONFIDENT, SURE, CONFIRMED = (0.4, 0.6), (0.65, 0.85), 0.1
TRUST = 0.25  # The number of confirmed boxes that a detector starts each frame with.
# Scores are held this far inside [0, 1], to have finite log-odds.
_MARGIN = 1e-9


def log_odds(scores: np.ndarray) -> np.ndarray:
    scores = np.clip(scores, _MARGIN, 1 - _MARGIN)
    return np.log(scores / (1 - scores))


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)


def doubt(features: np.ndarray, scores: np.ndarray, seen: float) -> np.ndarray:
    """(N,) from 0 to 1: the detector's sure boxes that the network overlooks, against the `seen`.

    Each box counts itself as overlooked, so that neither its score nor its evidence can harm it.
    """
    sure, nearby = _ramp(scores, SURE), features[:, NEARBY_SCORES:SHIFT].max(axis=1, initial=0)
    each = sure * _ramp(nearby, (CONFIRMED, 0))
    overlooked = each.sum() - each + sure
    return overlooked / (overlooked + seen + 1)


def _credit(fit: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(N,) from 0 to 1. A box's own evidence is left out, and a weak one gets half.

    A detector is believed until other boxes speak against it, as a real person is often alone.
    """
    confident = _ramp(scores, CONFIDENT)
    confirmed = confident * _ramp(fit, (CONFIRMED, 3 * CONFIRMED))
    others = (confirmed.sum() - confirmed + TRUST) / (confident.sum() - confident + TRUST)
    return others * (1 + confident) / 2


def read_cues(
    evidence: Evidence,
    xyxy: np.ndarray,
    scores: np.ndarray,
    groups: np.ndarray,
    features: np.ndarray,
    contents: Contents,
    doubts: np.ndarray,
    forest: Forest | None,
) -> np.ndarray:
    """(N, len(CUES)) for (N, 4) boxes inside the image."""
    scene, odds = evidence.scene, log_odds(scores)

    def head(first: int) -> np.ndarray:
        return np.take_along_axis(features, first + HEAD_CLASSES[groups], 1).max(axis=1)

    maps = [np.maximum(*(evidence.context[name] for name in pair)) for pair in NAMES]
    height = (xyxy[:, 3] - xyxy[:, 1]) * scene.grid_scale[1] * STRIDE
    width = xyxy[:, 2] - xyxy[:, 0]
    at_edge = (xyxy[:, 0] < EDGE) | (xyxy[:, 2:] > np.array(scene.size[::-1]) - EDGE).any(axis=1)
    large = (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1) > LARGE * scene.size[0]
    shares = {
        "fit": head(CLASS_SCORES),
        "nearby": head(NEARBY_SCORES),
        "labels": (contents.inner * OWN_LABELS[groups]).max(axis=1),
        "objectness": (forest.predict(features) if forest else np.zeros(len(xyxy))) + 9 * FLOOR,
        "part": contents.part,
        "top": contents.top,
        "beside": contents.beside,
        "not sky": np.maximum(1 - contents.inner[:, LABELS.index("sky")], 0),
        "anybody": features[:, NEARBY_SCORES:SHIFT].max(axis=1),
        "road users": contents.road_users.sum(axis=1),
    }
    cues = {name: np.log(share + FLOOR) for name, share in shares.items()} | {
        "agreement": features[:, AGREEMENT],
        "context": np.choose(groups, [context_at(each, xyxy, scene.size) for each in maps]),
        "strength": odds.clip(0, STRONGEST),
        "weakness": odds.clip(WEAKEST, 0),
        "credit": _credit(shares["fit"], scores),
        "tiny": _ramp(height, TINY),
        "small": _ramp(np.log(height), (np.log(SMALL[0]), np.log(SMALL[1]))),
        "cut": at_edge & large & ~(is_bonnet_shaped(xyxy, scene.size) & (groups == VEHICLE)),
        "wide": _ramp(width / (xyxy[:, 3] - xyxy[:, 1]), WIDE) * (groups == PERSON),
        "unseen": features[:, UNSEEN],
        "cover": contents.cover,
        "behind": contents.behind,
        "doubt": doubts,
        "near": _ramp((xyxy[:, 3] - xyxy[:, 1]) / scene.size[0], NEAR) * (groups == PERSON),
    }
    return np.column_stack([cues[name] for name in CUES]).astype(float)
