"""Fitting the fusion: its weights, its thresholds, and what a familiar scene looks like."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from context_proposals.fusion.assessment import RULED_OUT, SEEN
from context_proposals.fusion.cues import CUES, PRESENCE
from context_proposals.fusion.groups import GROUPS
from context_proposals.fusion.ood import OodDetector
from context_proposals.fusion.scorer import LinearScorer
from context_proposals.metrics.filtering import FALSE, IGNORED, TRUE
from context_proposals.training.trials import FROM_LABELS, Trials

# The IoU at which KITTI counts a vehicle and a person as found.
CLOSE_FIT = np.array([0.7, 0.5])
LEAST_HEIGHT = 20  # Pixels. Smaller objects are often unlabelled.
# Log-odds that a threshold may rise. Past that it would reject for want of evidence for a box.
MOST_RISE = 2.0
# The rest were chosen on `val`. Pairs are for (vehicles, people).
PRESENCE_PENALTY, QUALITY_PENALTY = (0.01, 0.05), 0.003
# Whatever the data says: few of its road users are tiny, cut off, very near or lying down.
_LEAST = {"fit": 0.25, "not sky": 0.5, "strength": 0.3, "tiny": 2, "cut": 1, "unseen": 4}
_SHARED = {name: (_LEAST.get(name, 0.0), np.inf) for name in CUES}
# For each group, (least, most). Detectors give low scores to real road users in unusual places.
WEIGHT_LIMITS = (
    _SHARED | {"weakness": (0, 0.8)},
    _SHARED
    | {"weakness": (0, 0), "strength": (0.3, 1), "credit": (3.5, np.inf)}
    | {"wide": (5, 5), "near": (3, 3)},
)
# Losing a true box costs this many times what keeping a false one does.
LOSS_COST = 10
# What else counts for less: a damaged view, a box below its detector's usual threshold, and the
# labels' stand-ins for false boxes. So does a stratum of fewer boxes than the last.
DAMAGED, WEAK, MADE_UP, FEW = 0.5, 0.2, 0.2, 200
# Detectors are too sure of themselves, so the cues count for more against their scores.
QUALITY_EMPHASIS = (1.5, 1.0)
# The shares of true boxes that a threshold may lose: of the detectors' in plain and in damaged
# views, and of the labels, which include hidden objects. It is then lowered by SAFETY log-odds.
PLAIN_LOSS, DAMAGED_LOSS, LABEL_LOSS = (0.004, 0.008), (0.01, 0.015), (0.015, 0.025)
SAFETY = (0.0, 1.7)
FAMILIAR_SHARE, FAMILIAR_MARGIN = 0.99, 1.35

_log = logging.getLogger(__name__)


def _monotone_logistic(
    values: np.ndarray,
    positive: np.ndarray,
    shares: np.ndarray,
    penalty: float,
    offsets: np.ndarray | float = 0.0,
    limits: Sequence[tuple[float, float]] = (),
) -> np.ndarray:
    """Weights within their `limits`, or not negative, then a constant. `shares` weigh the rows."""
    centre, spread = values.mean(axis=0), values.std(axis=0) + 0.05
    design = np.column_stack([(values - centre) / spread, np.ones(len(values))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, slopes = design @ weights + offsets, np.append(weights[:-1], 0)
        value = shares @ (np.logaddexp(0, odds) - positive * odds) + penalty * slopes @ slopes
        return value, design.T @ (shares * (expit(odds) - positive)) + 2 * penalty * slopes

    bounds = [*(np.array(limits or [(0, np.inf)]) * spread[:, None]), (-np.inf, np.inf)]
    weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    weights[np.abs(weights) < 1e-9] = 0  # A cue without weight need not be computed.
    return np.append(weights[:-1] / spread, weights[-1] - weights[:-1] @ (centre / spread))


def _balanced(trials: Trials, positive: np.ndarray) -> np.ndarray:
    """(N,) shares under which each detector in each data set counts about the same."""
    strata = np.column_stack([trials.detectors, trials.sources, trials.damaged, positive])
    _, stratum, counts = np.unique(strata, axis=0, return_inverse=True, return_counts=True)
    return np.where(trials.damaged, DAMAGED, 1) / (counts[stratum.ravel()] + FEW)


def _presence_weights(trials: Trials, group: int) -> np.ndarray:
    true = trials.verdicts == TRUE
    shares = _balanced(trials, true) * np.where(trials.counted, 1, WEAK)
    shares *= np.where(true, LOSS_COST, np.where(trials.detectors == FROM_LABELS, MADE_UP, 1))
    shares /= shares[~true].sum()
    penalty, limits = PRESENCE_PENALTY[group], list(WEIGHT_LIMITS[group].values())
    return _monotone_logistic(trials.cues, true, shares, penalty, trials.support, limits)


def _quality_weights(trials: Trials, close_fit: float) -> np.ndarray:
    """Both kinds weigh the same, so that zero log-odds is neutral evidence."""
    fits = trials.overlap >= close_fit
    shares = _balanced(trials, fits)
    shares *= 0.5 / np.where(fits, shares[fits].sum(), shares[~fits].sum())
    return _monotone_logistic(trials.cues[:, : len(PRESENCE)], fits, shares, QUALITY_PENALTY)


def _highest_threshold(true: Trials, scorer: LinearScorer, group: int) -> float:
    """Relative to the scorer's: the highest that loses no more than is allowed of any stratum."""
    margins, labels = true.margins(scorer).clip(max=SEEN), true.detectors == FROM_LABELS
    strata = (
        (~labels & ~true.damaged, PLAIN_LOSS),
        (~labels & true.damaged, DAMAGED_LOSS),
        (labels & ~true.damaged, LABEL_LOSS),
    )
    cuts = [np.quantile(margins[rows], loss[group]) for rows, loss in strata if rows.any()]
    return min([*cuts, MOST_RISE]) - SAFETY[group]


def fit_scorer(trials: Trials) -> LinearScorer:
    """A group with too few examples is left inactive."""
    count = len(GROUPS)
    weights, quality = np.zeros((count, len(CUES))), np.zeros((count, len(PRESENCE) + 1))
    scorer = LinearScorer(weights, np.zeros(count), np.zeros(count, bool), quality)
    for group, name in enumerate(GROUPS):
        own = trials.where((trials.groups == group) & (trials.support != RULED_OUT))
        own = own.where((own.heights >= LEAST_HEIGHT) & ((own.verdicts == TRUE) | ~own.doubtful))
        judged = own.where(own.support < np.inf)
        known = judged.where(judged.verdicts != IGNORED)
        if min((known.verdicts == verdict).sum() for verdict in (TRUE, FALSE)) < 2:
            _log.warning("The held-out drives have too few %s: only stereo will reject them.", name)
            continue
        presence = _presence_weights(known, group)
        weights[group], scorer.thresholds[group], scorer.active[group] = (
            presence[:-1],
            -presence[-1],
            True,
        )
        true = own.where((own.verdicts == TRUE) & own.counted)
        scorer.thresholds[group] += _highest_threshold(true, scorer, group)
        quality[group] = QUALITY_EMPHASIS[group] * _quality_weights(judged, CLOSE_FIT[group])
    return scorer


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
