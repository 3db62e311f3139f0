"""Moving a detector's scores by the evidence for each box, or against it."""

from __future__ import annotations

import numpy as np

from context_proposals.fusion.cues import log_odds
from context_proposals.proposals import dense
from context_proposals.proposals.dense import overlap
from context_proposals.runtime.compiled import depends_on, kernel, read_only

# A box repeats a better one of its group from this IoU on, and then earns nothing from the object.
REPEAT = 0.5


def rescored(
    xyxy: np.ndarray, scores: np.ndarray, groups: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """(N,) new scores, from the log-odds that the evidence gives each box."""
    odds = log_odds(scores) + gains
    repeats = _repeats(read_only(xyxy, float), read_only(groups, np.int64), np.argsort(-odds))
    odds -= np.maximum(gains, 0) * repeats
    return 1 / (1 + np.exp(-odds))


@kernel
@depends_on(dense)
def _repeats(xyxy: np.ndarray, groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    left, top, right, bottom = xyxy[order].T.copy()
    groups, repeats = groups[order], np.empty(len(order), np.bool_)
    for n in range(len(order)):
        box, better = (left[n], top[n], right[n], bottom[n]), 0
        for m in range(n):
            same = overlap(box, (left[m], top[m], right[m], bottom[m])) >= REPEAT
            better += same & (groups[m] == groups[n])
        repeats[order[n]] = better > 0
    return repeats
