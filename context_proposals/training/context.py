"""Learning where each class belongs (Perko and Leonardis, section 4, "Learning context")."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.svm import LinearSVC
from tqdm import tqdm

from context_proposals.context.confidence import svm_scores
from context_proposals.context.sampling import (
    WIDTH,
    cells_of,
    context_vectors,
    offsets,
    probability_maps,
)
from context_proposals.core.errors import InputError
from context_proposals.io.kitti import read_image
from context_proposals.metrics.difficulty import named
from context_proposals.semantics import Semantics
from context_proposals.training.dataset import BoxedFrame
from context_proposals.training.views import balanced

NEGATIVES = 5000  # As in the paper.
LEAST_POSITIVES = 20
MOST_FRAMES = 1500
SVM_COST = 0.02
_log = logging.getLogger(__name__)


class Surroundings(NamedTuple):
    """One frame's probability maps of each kind, and its size."""

    frame: BoxedFrame
    maps: dict[str, np.ndarray]
    size: tuple[int, int]


def survey(
    frames: Sequence[BoxedFrame], semantics: Semantics, kinds: Sequence[str]
) -> list[Surroundings]:
    # Where labels miss road users, a random place may be somebody's.
    surveyed, frames = [], [frame for frame in frames if frame.complete]
    for frame in tqdm(balanced(frames, MOST_FRAMES), "context", disable=None):
        scene = semantics.infer(read_image(frame.folder.left_paths[frame.name]))
        maps = {kind: probability_maps(scene.probabilities, kind) for kind in kinds}
        surveyed.append(Surroundings(frame, maps, scene.size))
    return surveyed


def context_samples(
    surveyed: Sequence[Surroundings], kind: str, name: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """(N, F) context vectors, and whether each is an object's rather than a random place's.

    Few street frames have no car, so the random places are those away from the class's boxes, in
    any frame; the paper takes them from images without the class.
    """
    rng = np.random.default_rng(seed)
    positives, negatives = [], []
    for frame, all_maps, size in surveyed:
        maps, labelled = all_maps[kind], frame.labelled
        xyxy = labelled.xyxy[named(labelled, [name])]
        positives.append(context_vectors(maps, *cells_of(xyxy, size, maps.shape[1])))
        cells = rng.integers(0, (WIDTH, maps.shape[1]), (-(-NEGATIVES // len(surveyed)), 2))
        places = (cells[:, None] + 0.5) * size[::-1] / (WIDTH, maps.shape[1])
        free = ~((places >= xyxy[:, :2]) & (places <= xyxy[:, 2:])).all(axis=2).any(axis=1)
        negatives.append(context_vectors(maps, cells[free, 1], cells[free, 0]))
    vectors, count = np.concatenate(positives + negatives), sum(map(len, positives))
    return vectors.reshape(len(vectors), -1), np.arange(len(vectors)) < count


def fit_svm(vectors: np.ndarray, positive: np.ndarray) -> LinearSVC:
    return LinearSVC(C=SVM_COST, class_weight="balanced", dual=False).fit(vectors, positive)


def fit_context(
    surveyed: Sequence[Surroundings],
    kind: str,
    names: Sequence[str],
    seed: int,
    optional: bool = False,
) -> dict[str, np.ndarray]:
    """The arrays of a `Context` for these classes. An `optional` one with few boxes is flat."""
    weights = np.zeros((len(names), len(surveyed[0].maps[kind]), len(offsets(1))), np.float32)
    for own, name in zip(weights, names, strict=True):
        vectors, positive = context_samples(surveyed, kind, name, seed)
        if positive.sum() >= LEAST_POSITIVES:
            own[:] = fit_svm(vectors, positive).coef_.reshape(own.shape)
        elif optional:
            _log.warning(
                "Only %d boxes are labelled %s: its %s map is flat.", positive.sum(), name, kind
            )
        else:
            raise InputError(
                f"Only {positive.sum()} boxes are labelled {name!r:.60}: check the name, or label "
                f"{LEAST_POSITIVES} or more."
            )
    scores = np.hstack(
        [svm_scores(s.maps[kind], weights).reshape(len(names), -1) for s in surveyed]
    )
    return {
        "names": np.array(names),
        "weights": weights,
        "mean": scores.mean(axis=1),
        "deviation": np.maximum(scores.std(axis=1), 1e-6),
    }
