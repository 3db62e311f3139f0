"""Fitting the forests and the regressors (Zhang et al., sections 2.3, 2.4 and 3.3)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge

from context_proposals.core.boxes import areas, intersections, iou
from context_proposals.core.classes import OBJECTS
from context_proposals.metrics.filtering import MIN_HEIGHT
from context_proposals.proposals.box_features import CUES, FEATURE_COUNT
from context_proposals.proposals.box_variants import BoxVariants
from context_proposals.proposals.candidates import candidates, inside
from context_proposals.proposals.dense import SHIFT
from context_proposals.proposals.features import describe
from context_proposals.proposals.forest import Forest
from context_proposals.proposals.ranking import Ranking
from context_proposals.proposals.regression import Regressors, shifts_between
from context_proposals.training.dataset import BoxedFrame, split_labels
from context_proposals.training.views import PLAIN, VARIED, Cameras, View, balanced

POSITIVE, NEGATIVE = 0.5, 0.4  # IoUs with a label.
# KITTI asks this IoU of a detection of each of `OBJECTS`.
DETECTED = (0.7, 0.5, 0.5)


class Trees(NamedTuple):
    number: int
    depth: int
    leaf: int  # Least samples.
    share: float  # Of the samples, for each tree.


@dataclass(frozen=True)
class Recipe:
    """How the ranking for one kind of candidate is fitted.

    Attributes:
        ranks: whether the objectness forest is used. Beside the head's score it adds no recall.
        negatives: the most that a view gives.
        with_labels: whether the labelled boxes themselves are positives.
        frames: the most that are used.
        calibrated: whether those are only frames with a calibration, if there are any.
        ridge: the regressors' penalty on standardised features, for each sample.
    """

    cues: tuple[str, ...]
    objectness: Trees
    ranks: bool
    detector: Trees
    forest_share: float
    box_variants: BoxVariants
    ridge: float
    negatives: int
    with_labels: bool
    cameras: Cameras
    frames: int
    calibrated: bool = False

    def chosen(self, frames: Sequence[BoxedFrame]) -> list[BoxedFrame]:
        known = [frame for frame in frames if self.calibrated and frame.folder.camera(frame.name)]
        return balanced(known or frames, self.frames)


# The rows follow the errors of the head's boxes on held-out drives, the commonest first. The last
# is for a person of whom the head finds only a part, and its factor was chosen on `val`.
BOX_VARIANTS = BoxVariants(
    (
        (0, 0, 1.35, 1.12, 0.24, 0.26),
        (0.14, 0, 0.78, 0.95, 0.19, 0.21),
        (-0.14, 0, 0.78, 0.95, 0.19, 0.21),
        (0.2, 0, 1.2, 1.05, 0.14, 0.13),
        (-0.2, 0, 1.2, 1.05, 0.14, 0.13),
        (0, 0, 1.9, 1.25, 0.1, 0.13),
        (0.28, 0, 0.55, 0.88, 0.11, 0.11),
        (-0.28, 0, 0.55, 0.88, 0.11, 0.11),
        (0, 0, 0.75, 0.82, 0.1, 0.1),
        (0, -0.13, 1.05, 1.2, 0.1, 0.09),
        (0, 0.13, 1.05, 1.2, 0.1, 0.09),
        (0, 0, 2.4, 1.5, 0.08, 0.26),
    ),
    power=0.6,
    full_height=MIN_HEIGHT,
)
RECIPES = {
    # Chosen by recall on `val`.
    "network": Recipe(
        cues=tuple(CUES),
        objectness=Trees(32, 12, 8, 0.3),
        ranks=False,
        detector=Trees(24, 12, 5, 0.3),
        forest_share=0.1,
        box_variants=BOX_VARIANTS,
        ridge=8,
        negatives=60,
        with_labels=False,
        cameras=VARIED,
        frames=450,
    ),
    # The paper's cues, forest sizes and positives.
    "edgeboxes": Recipe(
        cues=("cnn", "geometry", "semantic"),
        objectness=Trees(15, 20, 2, 1.0),
        ranks=True,
        detector=Trees(20, 25, 3, 1.0),
        forest_share=1,
        box_variants=BoxVariants(),
        ridge=0.1,
        negatives=200,
        with_labels=True,
        cameras=PLAIN,
        frames=150,
        calibrated=True,
    ),
}


class Samples(NamedTuple):
    """N candidates, each with the label that it overlaps most: its box, dense class and IoU."""

    xyxy: np.ndarray
    features: np.ndarray
    truth: np.ndarray
    classes: np.ndarray
    overlap: np.ndarray


def collect_samples(views: Iterable[View], kind: str, seed: int) -> Samples:
    rng, recipe, parts = np.random.default_rng(seed), RECIPES[kind], []
    for view in views:
        truth, classes, unsure = split_labels(view.labels.boxes, view.detections)
        xyxy = candidates(view.evidence, kind, 100)
        if recipe.with_labels:
            xyxy = np.vstack([inside(truth, view.evidence.scene.size), xyxy])
        # A last label that nothing overlaps serves frames without any.
        truth, classes = np.vstack([truth, [-2, -2, -1, -1]]), np.append(classes, -1)
        overlaps = iou(xyxy, truth)
        best, overlap = overlaps.argmax(axis=1), overlaps.max(axis=1)
        vague = intersections(xyxy, unsure).max(axis=1, initial=0) > areas(xyxy) / 2
        negatives = np.flatnonzero((overlap <= NEGATIVE) & ~vague)
        # Candidates come best first: take the hardest half, and the rest at random.
        half = recipe.negatives // 2
        easy = rng.permutation(negatives[half:])[:half]
        rows = np.concatenate([np.flatnonzero(overlap >= POSITIVE), negatives[:half], easy])
        features = describe(view.evidence, xyxy[rows])
        best = best[rows]
        parts.append((xyxy[rows], features, truth[best], classes[best], overlap[rows]))
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def _columns(cues: Sequence[str]) -> np.ndarray:
    return np.concatenate([CUES[cue] for cue in cues])


def fit_forest(
    features: np.ndarray, positive: np.ndarray, cues: Sequence[str], trees: Trees, seed: int
) -> Forest:
    columns = _columns(cues)
    forest = RandomForestClassifier(
        trees.number,
        max_depth=trees.depth,
        min_samples_leaf=trees.leaf,
        max_samples=trees.share,
        random_state=seed,
        n_jobs=-1,
    )
    return Forest.from_sklearn(forest.fit(features[:, columns], positive), columns)


def fit_regressors(samples: Samples, cues: Sequence[str], ridge: float) -> Regressors:
    """With the head among the cues, the regressors learn what to add to its cells' vote."""
    rows, columns = samples.overlap >= POSITIVE, _columns(cues)
    features = np.ma.masked_invalid(samples.features[rows])
    means = features.mean(axis=0).filled(0)
    centred = (features - means).filled(0)
    deviations = centred[:, columns].std(axis=0) + 0.02
    weights = np.zeros((FEATURE_COUNT, 4))
    if "head" in cues:
        weights[SHIFT : SHIFT + 4] = np.eye(4)
    targets = shifts_between(samples.xyxy[rows], samples.truth[rows]) - centred @ weights
    model = Ridge(ridge * len(targets)).fit(centred[:, columns] / deviations, targets)
    weights[columns] += (model.coef_ / deviations).T
    return Regressors(means.astype(np.float32), weights.astype(np.float32), model.intercept_)


def fit_ranking(samples: Samples, recipe: Recipe, seed: int) -> Ranking:
    features, cues = samples.features, recipe.cues
    regressors = fit_regressors(samples, cues, recipe.ridge)
    # The detectors judge a box as the regressors leave it.
    refined = regressors.refine(samples.xyxy, features)
    overlap = np.array(
        [iou(a[None], b[None]).item() for a, b in zip(refined, samples.truth, strict=True)]
    )
    positive = samples.overlap >= POSITIVE
    detected = [(samples.classes == i) & (overlap >= DETECTED[i]) for i in range(len(OBJECTS))]
    return Ranking(
        fit_forest(features, positive, cues, recipe.objectness, seed) if recipe.ranks else None,
        tuple(fit_forest(features, rows, cues, recipe.detector, seed) for rows in detected),
        regressors,
        recipe.forest_share,
        recipe.box_variants,
    )
