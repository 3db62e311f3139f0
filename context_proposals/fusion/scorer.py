"""The trained part of fusion: from cues to a margin against rejection, and to a new score."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from context_proposals.fusion.assessment import MOST_UNSEEN
from context_proposals.fusion.cues import CUES, PRESENCE, STRONGEST

FUSION_FILE = "fusion.npz"
# What format 1 weighed, and its log-odds for a tiny or a cut box, which a wide person now shares.
_FORMAT_1_CUES = ("fit", "nearby", "agreement", "labels", "context", "objectness")
_FORMAT_1_ALLOWANCE = 4.0


class LinearScorer(NamedTuple):
    """Linear models with no negative weight. Each array has a row for vehicles and one for people.

    Attributes:
        weights: (2, len(CUES)) the log-odds, up to a constant, that a road user is there at all.
        thresholds: (2,) the sum below which a box is rejected.
        active: (2,) whether it is. A calibration may have had too few examples of a group.
        quality: (2, len(PRESENCE) + 1) the log-odds, with their constant, that a box fits one
            closely.
    """

    weights: np.ndarray
    thresholds: np.ndarray
    active: np.ndarray
    quality: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> LinearScorer:
        if "weights" in arrays:
            return cls(*(arrays[field] for field in cls._fields))
        weights, quality = np.zeros((2, len(CUES))), np.zeros((2, len(PRESENCE) + 1))
        columns = [CUES.index(name) for name in _FORMAT_1_CUES]
        weights[:, columns], quality[:, [*columns, -1]] = arrays["presence"], arrays["quality"]
        weights[:, [CUES.index("tiny"), CUES.index("cut"), CUES.index("wide")]] = (
            _FORMAT_1_ALLOWANCE
        )
        # It protected a box below a score of 0.5 as fully as a sure one. The only monotone rule
        # that rejects no box which it kept is to protect them all so.
        thresholds = arrays["thresholds"] - STRONGEST * arrays["protection"]
        return cls(weights, thresholds, arrays["active"], quality)

    def margins(self, cues: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """(N,) log-odds: negative where the evidence is against the box, infinite if inactive."""
        sums = (cues * self.weights[groups]).sum(axis=1)
        return np.where(self.active[groups], sums - self.thresholds[groups], np.inf)

    def gains(self, cues: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """(N,) what the evidence adds to the log-odds of each score.

        It fades as the view worsens, so that the scores rank with those of unjudged boxes. A model
        of format 1 does not weigh the view, as its network never learned to report it.
        """
        weights, unseen = self.quality[groups], CUES.index("unseen")
        clarity = 1 - (self.weights[groups, unseen] > 0) * cues[:, unseen] / MOST_UNSEEN
        return clarity * ((cues[:, : len(PRESENCE)] * weights[:, :-1]).sum(axis=1) + weights[:, -1])
