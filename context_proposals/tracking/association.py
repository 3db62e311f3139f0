"""Which measurement continues which track: by motion, overlap, appearance and depth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from context_proposals.runtime.compiled import depends_on, kernel
from context_proposals.tracking import appearance, overlaps
from context_proposals.tracking.appearance import distance
from context_proposals.tracking.overlaps import iou

# Standard deviations: a centre further off than this to the side is no candidate.
GATE = 8.0
# The degrees of freedom of the errors' t-distribution: boxes jump as their objects are hidden.
TAIL = 4.0
# Two disparities of one object differ by up to so many pixels and this share.
DISPARITY_STEP, DISPARITY_SHARE = 1.0, 0.15
# What the pair's log-odds of being one object start from, and what they gain for each unit of IoU,
# of the score's logarithm, of the descriptors' distance, and of disparity steps past the first.
PRIOR, OVERLAP, LOG_SCORE, APPEARANCE, DEPTH = 12.0, 2.0, 3.0, -75.0, -1.0


class Side(NamedTuple):
    """The tracks or the measurements, as they are compared.

    Attributes:
        values, variances: (N, 4) in the coordinates of `box_motion`.
        descriptors: their colours, or their features.
    """

    xyxy: np.ndarray
    values: np.ndarray
    variances: np.ndarray
    families: np.ndarray
    descriptors: np.ndarray
    disparities: np.ndarray


def associate(
    tracks: Side, confirmed: np.ndarray, seen: Side, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `tracks` and of `seen` that pair up. Confirmed tracks choose first."""
    priors = PRIOR + LOG_SCORE * np.log(scores)
    odds = _log_odds(tracks, seen, priors)
    rows, columns = linear_sum_assignment(odds * np.where(confirmed, 1, 1e-3)[:, None], True)
    likely = odds[rows, columns] > 0
    return rows[likely], columns[likely]


@kernel
@depends_on(appearance, overlaps)
def _log_odds(tracks: Side, seen: Side, priors: np.ndarray) -> np.ndarray:
    """(T, N), and zero for the pairs that are more likely two objects than one."""
    odds = np.zeros((len(tracks.xyxy), len(seen.xyxy)))
    for t in range(len(odds)):
        # The spread is measured against a tenth of the box, in each of the four coordinates.
        usual = 1e-8 * np.exp(4 * tracks.values[t, 3])
        for n in range(odds.shape[1]):
            off_x = (seen.values[n, 0] - tracks.values[t, 0]) ** 2
            near = off_x < GATE**2 * (tracks.variances[t, 0] + seen.variances[n, 0])
            if not near or tracks.families[t] != seen.families[n]:
                continue
            misfit = spread = 1.0
            for k in range(4):
                variance = tracks.variances[t, k] + seen.variances[n, k]
                misfit *= 1 + (seen.values[n, k] - tracks.values[t, k]) ** 2 / (TAIL * variance)
                spread *= variance
            value = priors[n] - ((TAIL + 1) * np.log(misfit) + np.log(spread / usual)) / 2
            value += OVERLAP * iou(tracks.xyxy, t, seen.xyxy, n)
            step = abs(seen.disparities[n] - tracks.disparities[t])
            step /= DISPARITY_STEP + DISPARITY_SHARE * abs(tracks.disparities[t])
            if step > 1:
                value += DEPTH * min(step - 1, 3.0)
            if value > 0:
                value += APPEARANCE * distance(tracks.descriptors, t, seen.descriptors, n)
                odds[t, n] = max(value, 0.0)
    return odds
