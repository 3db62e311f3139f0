"""The trained part of fusion: from cues to a margin against rejection, and to a new score."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from context_proposals.fusion.cues import Cues

FUSION_FILE = "fusion.npz"
# Most users keep the detections from this score up.
CONFIDENT = 0.5
# A detector's score protects its box, up to this many log-odds.
MOST_PROTECTION = 4.0
# Pixels of the network's input. It overlooks more and more objects below the first height, so
# there its silence counts for less; at the second, for nothing.
CLEAR_HEIGHT, INVISIBLE_HEIGHT = 25.0, 16.0
# Log-odds for that, and for something close by of which the image shows only a corner.
ALLOWANCE = 4.0
# Scores are held this far inside [0, 1], to have finite log-odds.
_EDGE = 1e-9


def log_odds(scores: np.ndarray) -> np.ndarray:
    scores = np.clip(scores, _EDGE, 1 - _EDGE)
    return np.log(scores / (1 - scores))


def protection(scores: np.ndarray) -> np.ndarray:
    """A low score is no fault, and misleads nobody: a box below `CONFIDENT` is rejected only by
    evidence that would also condemn a sure one. Otherwise rescoring deals with it."""
    return np.where(
        scores < CONFIDENT, MOST_PROTECTION, np.minimum(log_odds(scores), MOST_PROTECTION)
    )


def smallness(cues: Cues) -> np.ndarray:
    return np.clip((CLEAR_HEIGHT - cues.height) / (CLEAR_HEIGHT - INVISIBLE_HEIGHT), 0, 1)


class Weighing(NamedTuple):
    """Linear models over the cues. Each array has a row for vehicles and one for people.

    Attributes:
        presence: (2, cues) the log-odds, up to a constant, that a road user is there at all.
        protection: (2,) what the detector's own log-odds add to that.
        thresholds: (2,) the sum below which a box is rejected.
        active: (2,) whether it is. A calibration may have had too few examples of a group.
        quality: (2, cues + 1) the log-odds, with their constant, that a box fits one closely.
    """

    presence: np.ndarray
    protection: np.ndarray
    thresholds: np.ndarray
    active: np.ndarray
    quality: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Weighing:
        return cls(*(arrays[field] for field in cls._fields))

    def margins(self, cues: Cues, scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """(N,) log-odds; negative where the evidence is against the box."""
        return (
            (cues.values * self.presence[groups]).sum(axis=1)
            + self.protection[groups] * protection(scores)
            + ALLOWANCE * np.maximum(smallness(cues), cues.cut)
            - self.thresholds[groups]
        )

    def gains(self, cues: Cues, groups: np.ndarray) -> np.ndarray:
        """(N,) what the evidence adds to the log-odds of each score."""
        weights = self.quality[groups]
        return (cues.values * weights[:, :-1]).sum(axis=1) + weights[:, -1]
