"""Frames on which the network cannot be trusted: blind ones, and those out of distribution."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from context_proposals.proposals.dense import SCORES
from context_proposals.semantics.layout import BLIND
from context_proposals.semantics.network_output import NetworkOutput

# With more of the view lost than this, the rest has too little context.
MOST_BLIND = 0.4


def is_blind(scene: NetworkOutput) -> bool:
    """Black bars above and below the picture, or beside it, are no fault of the camera's."""
    lost = SCORES[scene.dense[::4, ::4, BLIND]]
    rows, columns = (np.flatnonzero(lost.min(axis=axis) < 0.9) for axis in (1, 0))
    if len(rows) and abs(rows[0] + rows[-1] + 1 - len(lost)) <= 2:
        lost = lost[rows[0] : rows[-1] + 1]
    if len(columns) and abs(columns[0] + columns[-1] + 1 - lost.shape[1]) <= 2:
        lost = lost[:, columns[0] : columns[-1] + 1]
    return bool(lost.mean() > MOST_BLIND)


def scene_descriptor(scene: NetworkOutput) -> np.ndarray:
    """The scene in a few numbers: each feature's mean, and how sure the labels are."""
    features = scene.features[::2, ::2].reshape(-1, scene.features.shape[2])
    squares = np.square(scene.probabilities[::4, ::4], dtype=np.float32)
    sureness = squares.mean() * scene.probabilities.shape[2] / 255**2
    return np.append(np.sqrt(features.sum(axis=0, dtype=np.int32) / len(features)), sureness)


class OodDetector(NamedTuple):
    """A Gaussian over scene descriptors. Its `whitening` puts the familiar ones within 1."""

    centre: np.ndarray
    whitening: np.ndarray

    def distance(self, descriptors: np.ndarray) -> np.ndarray:
        return np.linalg.norm((descriptors - self.centre) @ self.whitening, axis=-1)
