"""A threshold that loses no more than a stated share of true detections, with confidence."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from context_proposals.metrics.intervals import CONFIDENCE, Share

# Frames of one drive are alike, and the next drive differs, so each threshold is lowered by at
# least the first of these log-odds, and by more until it holds across the given drives.
SLACKS = (0.5, 1, 1.5, 2, 3, 4, 6)
# One drive alone is cut into this many, to have something to cross-validate over.
STRETCHES = 4


class Bound(NamedTuple):
    """A threshold on the margins, and what it did on each drive when set on the others."""

    threshold: float
    lost: Share
    rejected: Share


def examples_needed(loss: float) -> int:
    """With fewer true detections, even losing none does not show a share below `loss`."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - loss))


def _tolerance_bound(margins: np.ndarray, loss: float) -> float:
    """The highest margin that, at `CONFIDENCE`, has at most `loss` of all true ones below it."""
    if not len(margins):
        return -np.inf
    allowed = binom.cdf(np.arange(len(margins)), len(margins), loss) <= 1 - CONFIDENCE
    return float(np.sort(margins)[max(allowed.sum() - 1, 0)])


def bounded_threshold(
    margins: np.ndarray,
    true: np.ndarray,
    false: np.ndarray,
    drives: np.ndarray,
    loss: float,
    ceiling: float,
) -> Bound | None:
    """None if these (N,) detections cannot support one. A margin of -inf is always rejected."""
    if true.sum() < examples_needed(loss):
        return None
    if len(np.unique(drives[true])) < 2:
        drives = np.cumsum(true) * STRETCHES // (true.sum() + 1)
    bound = _tolerance_bound(margins[true], loss)
    bounds = np.empty(len(margins))
    for drive in np.unique(drives):
        bounds[drives == drive] = _tolerance_bound(margins[true & (drives != drive)], loss)
    for slack in SLACKS if bound > -np.inf else ():
        gone = (margins < np.minimum(bounds - slack, ceiling)) | (margins == -np.inf)
        lost, rejected = (Share(int(gone[rows].sum()), int(rows.sum())) for rows in (true, false))
        if lost.hits <= loss * lost.total:
            return Bound(min(bound - slack, ceiling), lost, rejected)
    return None
