"""Fitting the fusion: its weights, its thresholds, and what a familiar scene looks like."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from context_proposals.fusion.cues import CUES, PRESENCE
from context_proposals.fusion.groups import GROUPS
from context_proposals.fusion.ood import OodDetector
from context_proposals.fusion.scorer import LinearScorer
from context_proposals.metrics.filtering import FALSE, MIN_HEIGHT, TRUE
from context_proposals.training.trials import Trials

# The IoU at which KITTI counts a vehicle and a person as found.
CLOSE_FIT = np.array([0.7, 0.5])
# The rest were chosen on `val`. Pairs are for (vehicles, people).
PRESENCE_PENALTY, QUALITY_PENALTY = 0.03, 0.003
QUALITY_EMPHASIS = (2.0, 1.2)
DETECTOR_LOSS, LABEL_LOSS, SAFETY = 0.02, (0.08, 0.04), (0.0, 0.4)
FAMILIAR_SHARE, FAMILIAR_MARGIN = 0.99, 1.35

_log = logging.getLogger(__name__)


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


def blank_scorer() -> LinearScorer:
    """One that judges nothing."""
    count = len(GROUPS)
    weights, quality = np.zeros((count, len(CUES))), np.zeros((count, len(PRESENCE) + 1))
    return LinearScorer(weights, np.zeros(count), np.zeros(count, bool), quality)


def fit_weights(trials: Trials) -> LinearScorer:
    """All but the thresholds, which are left where the cues are even.

    A group with too few examples is left inactive.
    """
    scorer = blank_scorer()
    for group in range(len(GROUPS)):
        own = trials.where(
            (trials.groups == group) & (trials.heights >= MIN_HEIGHT) & (trials.support < np.inf)
        )
        known = own.where((own.verdicts == TRUE) | ((own.verdicts == FALSE) & ~own.doubtful))
        if min((known.verdicts == verdict).sum() for verdict in (TRUE, FALSE)) >= 2:
            weights = _monotone_logistic(known.cues, known.verdicts == TRUE, PRESENCE_PENALTY)
            scorer.weights[group], scorer.thresholds[group] = weights[:-1], -weights[-1]
            scorer.active[group] = True
            known = own.where((own.verdicts == TRUE) | ~own.doubtful)
            fits = known.overlap >= CLOSE_FIT[group]
            weights = _monotone_logistic(known.cues[:, : len(PRESENCE)], fits, QUALITY_PENALTY)
            scorer.quality[group] = QUALITY_EMPHASIS[group] * weights
    return scorer


def fit_scorer(trials: Trials, folds: Sequence[Collection[str]]) -> LinearScorer:
    return fit_weights(trials)


def fit_ood_detector(descriptors: np.ndarray) -> OodDetector:
    covariance = np.cov(descriptors.T)
    covariance += np.diag(0.1 * covariance.diagonal() + 1e-5)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    detector = OodDetector(descriptors.mean(axis=0), whitening)
    return detector._replace(whitening=whitening / _reach(detector, descriptors))


def widened(detector: OodDetector, descriptors: np.ndarray) -> OodDetector:
    """Just enough to take in these scenes too."""
    return detector._replace(whitening=detector.whitening / max(_reach(detector, descriptors), 1))


def _reach(detector: OodDetector, descriptors: np.ndarray) -> float:
    return FAMILIAR_MARGIN * float(np.quantile(detector.distance(descriptors), FAMILIAR_SHARE))
