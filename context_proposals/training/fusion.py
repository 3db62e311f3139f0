"""Fitting the fusion: its weights, its thresholds, and what a familiar scene looks like."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from context_proposals.core.boxes import Boxes, iou
from context_proposals.fusion.cues import GROUPS, Cues, read_cues
from context_proposals.fusion.familiarity import Familiarity, gist
from context_proposals.fusion.judgement import judgeable
from context_proposals.fusion.plausibility import implausibilities
from context_proposals.fusion.weighing import Weighing
from context_proposals.metrics.difficulty import named
from context_proposals.metrics.filtering import (
    FALSE,
    MIN_HEIGHT,
    PEOPLE_LABELS,
    TRUE,
    VEHICLE_LABELS,
    verdicts,
)
from context_proposals.proposals.forest import Forest
from context_proposals.proposals.regression import shifted
from context_proposals.training.dataset import split_labels
from context_proposals.training.views import View

# The labels, a little shifted, stand for a detector that sees everything and is never quite sure.
# Shifted far, they stand for its false ones, so that training needs no detector's results.
FROM_LABELS, LABEL_SCORE, NEAR_JITTER, FAR_JITTER = "labels", 0.8, 0.07, (6, 0.6, 0.3, 0.3)
# The IoU at which KITTI counts a vehicle and a person as found.
CLOSE_FIT = np.array([0.7, 0.5])
# The rest were chosen on `val`. Pairs are for (vehicles, people).
PRESENCE_PENALTY, QUALITY_PENALTY = 0.03, 0.003
PROTECTION = np.array([0.4, 0.6])
# Detectors are too sure of themselves, so the cues count for more against their scores.
QUALITY_EMPHASIS = (2.0, 1.2)
# The shares of true boxes that a threshold may lose in cross-validation, before it is lowered by
# SAFETY log-odds. The labels include all but hidden objects, which no camera detector finds.
DETECTOR_LOSS, LABEL_LOSS, SAFETY = 0.02, (0.08, 0.04), (0.0, 0.4)
FAMILIAR_SHARE, FAMILIAR_MARGIN = 0.99, 1.35

_log = logging.getLogger(__name__)


class Trials(NamedTuple):
    """N judged detections, as parallel arrays.

    Attributes:
        values, unseen, height, cut: their `Cues`.
        verdicts: TRUE, FALSE or IGNORED against the labels.
        overlap: the best IoU with a label of the same group.
        doubtful: whether the labels may be silent there.
        counted: whether the box is strong and large enough for its loss to count.
        ruled_out: whether stereo rejects it, whatever the weights.
    """

    values: np.ndarray
    unseen: np.ndarray
    height: np.ndarray
    cut: np.ndarray
    scores: np.ndarray
    groups: np.ndarray
    verdicts: np.ndarray
    overlap: np.ndarray
    doubtful: np.ndarray
    counted: np.ndarray
    ruled_out: np.ndarray
    detectors: np.ndarray
    drives: np.ndarray

    @property
    def cues(self) -> Cues:
        return Cues(self.values, self.unseen, self.height, self.cut)

    def where(self, rows: np.ndarray) -> Trials:
        return Trials(*(column[rows] for column in self))


def _labels_as_detections(labelled: Boxes, rng: np.random.Generator) -> Boxes:
    boxes = labelled[named(labelled, (*PEOPLE_LABELS, "Car", "Van"))]
    near, far = (
        shifted(boxes.xyxy, rng.normal(0, jitter, boxes.xyxy.shape))
        for jitter in (NEAR_JITTER, FAR_JITTER)
    )
    far, names = far[::4], np.append(boxes.names, boxes.names[::4])
    return Boxes(np.vstack([near, far]), np.full(len(names), LABEL_SCORE), names)


def _trials(view: View, name: str, detections: Boxes, forest: Forest) -> Trials:
    rows, xyxy, groups = judgeable(detections, view.evidence.scene.size)
    detections, labelled = detections[rows], view.labels.boxes
    overlaps = [
        iou(xyxy, labelled.xyxy[named(labelled, group)]).max(axis=1, initial=0)
        for group in (VEHICLE_LABELS, PEOPLE_LABELS)
    ]
    unsure = split_labels(labelled, view.detections)[2]
    return Trials(
        *read_cues(view.evidence, xyxy, groups, forest),
        detections.scores,
        groups,
        verdicts(detections, view.labels),
        np.choose(groups, overlaps),
        iou(xyxy, unsure).max(axis=1, initial=0) > 0.3,
        (detections.scores >= 0.5) & (detections.heights >= MIN_HEIGHT),
        implausibilities(view.evidence.depth, xyxy, groups) > 0,
        np.full(len(rows), name),
        np.full(len(rows), view.frame.drive),
    )


def collect_trials(
    views: Iterable[View], forest_of: Mapping[str, Forest], seed: int
) -> tuple[Trials, np.ndarray]:
    """Every detector's boxes in the views, and the views' gists. Each drive has its forest."""
    rng, parts, gists = np.random.default_rng(seed), [], []
    for view in views:
        found = {
            **view.detections,
            FROM_LABELS: _labels_as_detections(view.labels.boxes, rng),
        }
        parts += [
            _trials(view, name, boxes, forest_of[view.frame.drive]) for name, boxes in found.items()
        ]
        gists.append(gist(view.evidence.scene))
    return Trials(*map(np.concatenate, zip(*parts, strict=True))), np.array(gists)


def _monotone_logistic(values: np.ndarray, positive: np.ndarray, penalty: float) -> np.ndarray:
    """Weights, none negative, and last a constant. Both classes weigh the same."""
    centre, spread = values.mean(axis=0), values.std(axis=0) + 1e-6
    design = np.column_stack([(values - centre) / spread, np.ones(len(values))])
    shares = 0.5 / np.where(positive, positive.sum(), (~positive).sum())

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, slopes = design @ weights, np.append(weights[:-1], 0)
        value = shares @ (np.logaddexp(0, odds) - positive * odds) + penalty * slopes @ slopes
        return value, design.T @ (shares * (expit(odds) - positive)) + 2 * penalty * slopes

    bounds = [(0, None)] * len(centre) + [(None, None)]
    weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return np.append(weights[:-1] / spread, weights[-1] - weights[:-1] @ (centre / spread))


def fit_weights(trials: Trials) -> Weighing:
    """All but the thresholds, which are left where the cues are even.

    A group with too few examples is left inactive.
    """
    presence, quality = np.zeros((2, len(GROUPS), trials.values.shape[1] + 1))
    for group in range(len(GROUPS)):
        own = trials.where((trials.groups == group) & (trials.height >= MIN_HEIGHT))
        known = own.where((own.verdicts == TRUE) | ((own.verdicts == FALSE) & ~own.doubtful))
        if min((known.verdicts == verdict).sum() for verdict in (TRUE, FALSE)) >= 2:
            true = known.verdicts == TRUE
            presence[group] = _monotone_logistic(known.values, true, PRESENCE_PENALTY)
            known = own.where((own.verdicts == TRUE) | ~own.doubtful)
            fits = known.overlap >= CLOSE_FIT[group]
            weights = _monotone_logistic(known.values, fits, QUALITY_PENALTY)
            quality[group] = QUALITY_EMPHASIS[group] * weights
    return Weighing(presence[:, :-1], PROTECTION, -presence[:, -1], presence.any(axis=1), quality)


def fit_weighing(trials: Trials, folds: Sequence[Collection[str]]) -> Weighing:
    """Thresholds come from the margins of each fold of drives, under the other folds' weights."""
    weighing = fit_weights(trials)
    margins = weighing.margins(trials.cues, trials.scores, trials.groups)
    for fold in folds:
        rows = np.isin(trials.drives, list(fold))
        others = fit_weights(trials.where(~rows))
        rows &= others.active[trials.groups]  # If the other folds lack a group, its margins stay.
        left_out = trials.where(rows)
        margins[rows] = others.margins(left_out.cues, left_out.scores, left_out.groups)
    cuts = np.full(len(GROUPS), np.inf)
    for group, detector in itertools.product(range(len(GROUPS)), np.unique(trials.detectors)):
        rows = (trials.groups == group) & (trials.detectors == detector)
        true = margins[rows & trials.counted & (trials.verdicts == TRUE)]
        if len(true):
            allowed = LABEL_LOSS[group] if detector == FROM_LABELS else DETECTOR_LOSS
            cuts[group] = min(cuts[group], np.quantile(true, allowed) - SAFETY[group])
    active = weighing.active & np.isfinite(cuts)
    for name in np.array(GROUPS)[~active]:
        _log.warning("The held-out drives have too few %s: only stereo will reject them.", name)
    return weighing._replace(
        thresholds=weighing.thresholds + np.where(active, cuts, 0), active=active
    )


def fit_familiarity(gists: np.ndarray) -> Familiarity:
    covariance = np.cov(gists.T)
    covariance += np.diag(0.1 * covariance.diagonal() + 1e-5)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    return centred_on(gists, whitening)


def centred_on(gists: np.ndarray, whitening: np.ndarray) -> Familiarity:
    """The familiarity of this shape that takes in these gists, with a margin."""
    reach = np.quantile(Familiarity(gists.mean(axis=0), whitening).distance(gists), FAMILIAR_SHARE)
    return Familiarity(gists.mean(axis=0), whitening / (FAMILIAR_MARGIN * reach))
