"""Steady verdicts: the evidence on each detection, added up over time.

A box takes its evidence from the earlier boxes that it overlaps. The scores have no part in that
choice, so a higher score never makes an outcome worse, and two boxes on one object agree.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from context_proposals.core.boxes import areas, intersections
from context_proposals.fusion import Verdict
from context_proposals.tracking.observations import MAX_BOXES, Observations

# Seconds for which a verdict may answer a box that has no frame.
FRESH = 0.3
# Seconds after which a box that has gone is forgotten, if it was rejected and if it was kept.
FORGET_REJECTED, FORGET_KEPT = 0.5, 1.5
# Frames so many seconds apart count as independent. Closer ones count in proportion.
INDEPENDENT = 0.2
# Log-odds. One frame counts for at most STRONGEST, and from CLEAR on it keeps the box by itself.
STRONGEST, CLEAR = 2.0, 1.5
# The sum stays within these. The upper one outlasts three seconds of the strongest rejections.
LOWEST, HIGHEST = -2.0, 3.0 * STRONGEST / INDEPENDENT
# A verdict that has just turned starts this far from turning back.
HYSTERESIS = 1.0
# The IoU from which a box inherits evidence for it, and against it.
NEAR, SAME_PLACE = 0.3, 0.5
# A box that lies by this share on a well-seen one that has gone is its object, fallen or hidden.
REMAINDER, WELL_SEEN = 0.1, 3.0
# Signs that something else has come to a rejected box's place: less similar features, another
# disparity (pixels, and a share), or a score that has risen by so much.
SAME_LOOK, DISPARITY_STEP, DISPARITY_SHARE, SCORE_STEP = 0.93, 1.0, 0.1, 0.3
# Seconds over which a box's velocity is averaged.
SMOOTHING = 0.15


@dataclass(eq=False)
class VerdictHistory(Observations):
    """The boxes last seen. It is never changed, so other threads may read it.

    Attributes:
        stamps: when each was seen.
        velocities: (N, 2) pixels a second.
        sums: the evidence so far, in log-odds: negative for a rejected box.
        judged: whether its last frame judged it.
        reasons: the last finding against it.
        gains: the factor by which its last frame changed its score's odds.
    """

    stamps: np.ndarray
    velocities: np.ndarray
    sums: np.ndarray
    judged: np.ndarray
    reasons: np.ndarray
    gains: np.ndarray

    @classmethod
    def start(cls, stamp: float, seen: Observations, verdict: Verdict) -> VerdictHistory:
        """The boxes of one frame, with no past."""
        margins = verdict.margins[seen.rows]
        judged = margins < np.inf
        return cls(
            **vars(seen),
            stamps=np.full(len(seen), stamp),
            velocities=np.zeros((len(seen), 2)),
            sums=np.where(judged, margins.clip(-STRONGEST, STRONGEST), 0),
            judged=judged,
            reasons=verdict.reasons[seen.rows],
            gains=_odds(verdict.scores[seen.rows]) / _odds(seen.scores),
        )

    def update(
        self, stamp: float, seen: Observations, verdict: Verdict, shift: np.ndarray
    ) -> tuple[VerdictHistory, Verdict]:
        """The history after this frame, and its steady verdict. `seen` are its detections."""
        now = VerdictHistory.start(stamp, seen, verdict)
        past = self[
            np.abs(stamp - self.stamps) <= np.where(self.sums < 0, FORGET_REJECTED, FORGET_KEPT)
        ]
        past.xyxy += np.tile(shift, 2)
        if not (len(past) and len(now)):
            return now.joined(past), verdict
        overlaps, remainders = past._overlaps(stamp, seen)
        continued = overlaps.max(axis=0) >= NEAR
        sources, linked = past._sources(
            overlaps, remainders & ~continued & (past.sums >= WELL_SEEN)
        )

        before, own = past.sums[sources], now.sums
        step = np.abs(seen.disparities - past.disparities[sources])
        unchanged = (
            (np.einsum("nc,nc->n", seen.descriptors, past.descriptors[sources]) >= SAME_LOOK)
            & ~(step > DISPARITY_STEP + DISPARITY_SHARE * np.abs(seen.disparities))
            & (seen.scores < past.scores[sources] + SCORE_STEP)
            & (own < CLEAR)
        )
        linked &= (before >= 0) | unchanged | (own < 0)
        elapsed = stamp - past.stamps[sources]
        sums = (before + (elapsed / INDEPENDENT).clip(0, 1) * own).clip(LOWEST, HIGHEST)
        sums = np.where((sums < 0) != (before < 0), np.copysign(HYSTERESIS, sums), sums)
        now.sums = np.where(
            linked & (now.judged | (before >= 0)),
            sums,
            own + np.where(own >= 0, HYSTERESIS, -HYSTERESIS) * now.judged,
        )
        now.reasons = np.where(linked & now.judged & (own >= 0), past.reasons[sources], now.reasons)

        nearest = overlaps.argmax(axis=1)
        moved = np.flatnonzero(overlaps.max(axis=1) >= NEAR)
        origins = nearest[moved]
        elapsed = (stamp - past.stamps[origins]).clip(0)[:, None]
        offsets = now.xyxy[moved] - past.xyxy[origins]
        errors = (offsets[:, :2] + offsets[:, 2:]) / 2 - elapsed * past.velocities[origins]
        now.velocities[moved] = past.velocities[origins] + errors / (elapsed + SMOOTHING)

        margins, reasons = verdict.margins.copy(), verdict.reasons.copy()
        margins[seen.rows] = np.where(now.judged, now.sums, np.inf)
        reasons[seen.rows] = now.reasons
        gone = overlaps.max(axis=0) < SAME_PLACE
        gone[origins] = False
        history = now.joined(past[np.flatnonzero(gone)[:MAX_BOXES]])
        return history, replace(verdict, margins=margins, reasons=reasons)

    def recall(self, stamp: float, verdict: Verdict) -> Verdict:
        """An unjudged verdict, in which each box that continues a fresh one takes its outcome."""
        seen = Observations.of(verdict.detections)
        ages = np.abs(stamp - self.stamps)
        if not (len(seen) and (ages < FRESH).any()):
            return verdict
        overlaps, _ = self._overlaps(stamp, seen)
        overlaps[:, ages > FORGET_KEPT] = 0
        sources, linked = self._sources(overlaps, False)
        linked &= (
            self.judged[sources] & (ages[sources] < FRESH) & (seen.scores >= 0) & (seen.scores <= 1)
        )
        linked &= (self.sums[sources] >= 0) | (seen.scores < self.scores[sources] + SCORE_STEP)
        rows, sources = seen.rows[linked], sources[linked]
        margins, reasons, scores = (
            verdict.margins.copy(),
            verdict.reasons.copy(),
            verdict.scores.copy(),
        )
        margins[rows], reasons[rows] = self.sums[sources], self.reasons[sources]
        odds = _odds(scores[rows]) * self.gains[sources]
        scores[rows] = odds / (1 + odds)
        return Verdict(
            verdict.detections,
            margins,
            reasons,
            scores,
            "" if len(rows) else verdict.standing_aside,
        )

    def _overlaps(self, stamp: float, seen: Observations) -> tuple[np.ndarray, np.ndarray]:
        predicted = self.xyxy + np.tile(self.velocities * (stamp - self.stamps)[:, None], 2)
        shared = intersections(seen.xyxy, predicted) * (seen.families[:, None] == self.families)
        new, old = areas(seen.xyxy)[:, None], areas(predicted)
        return shared / (new + old - shared), (shared > REMAINDER * new) & (new > 0.1 * old)

    def _sources(
        self, overlaps: np.ndarray, remainders: np.ndarray | bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each box, the most favourable row that it continues, and whether there is one."""
        same = overlaps >= SAME_PLACE
        near = (overlaps >= NEAR) & (self.sums >= 0) & ~same.any(axis=1, keepdims=True)
        candidates = same | near | remainders & ~same.any(axis=1, keepdims=True)
        return np.where(candidates, self.sums, -np.inf).argmax(axis=1), np.asarray(
            candidates.any(axis=1)
        )


def _odds(scores: np.ndarray) -> np.ndarray:
    scores = scores.clip(1e-6, 1 - 1e-6)
    return scores / (1 - scores)
