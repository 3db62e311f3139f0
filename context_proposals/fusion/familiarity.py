"""Whether a scene is enough like the training data for the learned cues to judge it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from context_proposals.proposals.dense import SCORES
from context_proposals.semantics.layout import BLIND
from context_proposals.semantics.network_output import NetworkOutput

# With more of the view lost than this, the rest has too little context.
MOST_BLIND = 0.4


def gist(scene: NetworkOutput) -> np.ndarray:
    """The scene in a few numbers: each feature's mean, and how sure the labels are."""
    features = scene.features[::2, ::2].reshape(-1, scene.features.shape[2])
    squares = np.square(scene.probabilities[::4, ::4], dtype=np.float32)
    sureness = squares.mean() * scene.probabilities.shape[2] / 255**2
    return np.append(np.sqrt(features.sum(axis=0, dtype=np.int32) / len(features)), sureness)


class Familiarity(NamedTuple):
    """A Gaussian over gists. Its `whitening` is scaled so that familiar ones lie within 1."""

    centre: np.ndarray
    whitening: np.ndarray

    def distance(self, gists: np.ndarray) -> np.ndarray:
        return np.linalg.norm((gists - self.centre) @ self.whitening, axis=-1)

    def objection(self, scene: NetworkOutput) -> str:
        """Why the learned cues should stand aside, or ""."""
        if SCORES[scene.dense[::4, ::4, BLIND]].mean() > MOST_BLIND:
            return "the camera is black, blinded or covered"
        return "the scene is unlike the training data" if self.distance(gist(scene)) > 1 else ""
