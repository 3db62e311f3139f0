"""Which measurement continues which track: by motion, overlap, appearance and depth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from context_proposals.runtime.compiled import depends_on, kernel
from context_proposals.tracking import appearance, overlaps
from context_proposals.tracking.appearance import distance
from context_proposals.tracking.overlaps import iou

# Standard deviations: a centre further off than this is no candidate.
GATE = 8.0
# The degrees of freedom of the errors' t-distribution: boxes jump as their objects are hidden.
TAIL = 4.0
# Two disparities of one object differ by up to so many pixels and this share.
DISPARITY_STEP, DISPARITY_SHARE = 1.0, 0.15


class Weights(NamedTuple):
    """What each term adds to the log-odds that a pair is one object."""

    constant: float = 12.0
    overlap: float = 2.0
    features: float = -7.0
    colours: float = -75.0
    depth: float = -1.0
    log_score: float = 1.5
    weak_and_late: float = -1.3


WEIGHTS = Weights()


class Side(NamedTuple):
    """The tracks or the measurements, as they are compared.

    Attributes:
        values, variances: (N, 4) in the coordinates of `box_motion`.
        doubts: a track's seconds unseen, or one minus a measurement's score.
    """

    xyxy: np.ndarray
    values: np.ndarray
    variances: np.ndarray
    families: np.ndarray
    features: np.ndarray
    colours: np.ndarray
    disparities: np.ndarray
    doubts: np.ndarray


def associate(tracks: Side, seen: Side, confirmed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `tracks` and of `seen` that pair up. Confirmed tracks choose first."""
    odds = _log_odds(tracks, seen, WEIGHTS) * np.where(confirmed, 1, 1e-3)[:, None]
    rows, columns = linear_sum_assignment(odds, maximize=True)
    likely = odds[rows, columns] > 0
    return rows[likely], columns[likely]


@kernel
@depends_on(appearance, overlaps)
def _log_odds(tracks: Side, seen: Side, weights: Weights) -> np.ndarray:
    """(T, N), and zero for the pairs that are more likely two objects than one."""
    odds = np.zeros((len(tracks.xyxy), len(seen.xyxy)))
    for t in range(len(odds)):
        # The spread is measured against a tenth of the box, in each of the four coordinates.
        usual = 1e-8 * np.exp(4 * tracks.values[t, 3])
        for n in range(odds.shape[1]):
            misfit = spread = 1.0
            for k in range(4):
                variance = tracks.variances[t, k] + seen.variances[n, k]
                error = (seen.values[n, k] - tracks.values[t, k]) ** 2
                if (k < 2 and error > GATE**2 * variance) or tracks.families[t] != seen.families[n]:
                    break
                misfit, spread = misfit * (1 + error / (TAIL * variance)), spread * variance
            else:
                value = (
                    weights.constant
                    - np.log(misfit ** (TAIL + 1) * spread / usual) / 2
                    + weights.overlap * iou(tracks.xyxy, t, seen.xyxy, n)
                    + weights.log_score * np.log(1 - seen.doubts[n])
                    + weights.weak_and_late * tracks.doubts[t] * seen.doubts[n]
                )
                step = abs(seen.disparities[n] - tracks.disparities[t])
                step /= DISPARITY_STEP + DISPARITY_SHARE * abs(tracks.disparities[t])
                if step > 1:
                    value += weights.depth * min(step - 1, 3.0)
                if value > 0:
                    value += weights.colours * distance(tracks.colours, t, seen.colours, n)
                if value > 0:
                    value += weights.features * distance(tracks.features, t, seen.features, n)
                odds[t, n] = max(value, 0.0)
    return odds
