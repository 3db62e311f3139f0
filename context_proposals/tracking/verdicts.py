"""Steady verdicts: the evidence on each detection, added up over time.

A box takes its evidence from the earlier boxes that it overlaps, not from its track. The scores
have no part in that choice, so a higher score never makes an outcome worse, and two boxes on one
object agree.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.fusion import Verdict
from context_proposals.fusion.groups import groups_of
from context_proposals.runtime.compiled import depends_on, kernel
from context_proposals.tracking import appearance, overlaps
from context_proposals.tracking.observations import MAX_BOXES, Observations
from context_proposals.tracking.overlaps import area, shared
from context_proposals.tracking.table import Table

# Seconds for which a verdict may answer a box that has no frame, less the rounding of a stamp.
FRESH = 0.3 - 1e-6
# Seconds after which a box that has gone is forgotten, if it was rejected and if it was kept.
FORGET_REJECTED, FORGET_KEPT = 0.55, 1.55
# Frames so many seconds apart count as independent. Closer ones count in proportion.
INDEPENDENT = 0.2
# Log-odds that one frame counts for: at least, at most against a box, and at most for it.
LEAST, MOST_AGAINST, MOST_FOR = 1.0, 2.0, 8.0
# From this margin on, one frame keeps a box whatever came before.
CLEAR = 2.0
# The sum stays within these. The upper one outlasts three seconds of the strongest rejections.
LOWEST, HIGHEST = -2.0, 3.0 * MOST_AGAINST / INDEPENDENT
# A box with a lower score than this gathers less protection, and leaves none behind.
WELL_DETECTED = 0.25
# The IoU from which a box inherits evidence for it, and against it.
NEAR, SAME_PLACE = 0.3, 0.5
# Where a well-seen box has gone, a new one that has this share on it, and at least this share of
# its area, may be its object: fallen, or partly hidden.
WELL_SEEN, REMAINDER = 2 * MOST_FOR, 0.1
# Signs that something else has come to a rejected box's place: other features, or a disparity
# that differs by so many pixels and this share. Without a frame: a score that has risen so much.
OTHER_FEATURES, DISPARITY_STEP, DISPARITY_SHARE, SCORE_STEP = 0.07, 1.0, 0.1, 0.3
# Seconds over which a box's velocity is averaged.
SMOOTHING = 0.1


@dataclass(eq=False)
class VerdictHistory(Table):
    """The people's and vehicles' boxes last seen. It never changes, so any thread may read it.

    Attributes:
        stamps: when each was seen.
        velocities: (N, 2) pixels a second.
        judged: whether that frame judged it.
        gains: the factor by which that frame changed the odds of its score.
        sums: the evidence so far, in log-odds: negative for a rejected box.
        reasons, features, disparities: of a rejected box, in the last frame that had a finding.
    """

    xyxy: np.ndarray
    groups: np.ndarray
    scores: np.ndarray
    stamps: np.ndarray
    velocities: np.ndarray
    judged: np.ndarray
    gains: np.ndarray
    sums: np.ndarray
    reasons: np.ndarray
    features: np.ndarray
    disparities: np.ndarray

    @classmethod
    def empty(cls) -> VerdictHistory:
        nothing = Boxes.empty()
        return cls._start(0.0, Observations.of(nothing), Verdict.unjudged(nothing, ""))[0]

    @classmethod
    def _start(
        cls, stamp: float, seen: Observations, verdict: Verdict
    ) -> tuple[VerdictHistory, np.ndarray]:
        """The boxes of one frame with no past, and their rows in the verdict."""
        groups = groups_of(verdict.detections)[seen.rows]
        if (groups < 0).any():
            seen, groups = seen[groups >= 0], groups[groups >= 0]
        margins, count = verdict.margins[seen.rows], len(seen)
        support = np.maximum(np.minimum(margins, MOST_FOR * _trust(seen.scores)), LEAST)
        counted = np.where(margins < 0, margins.clip(-MOST_AGAINST, -LEAST), support)
        history = cls(
            xyxy=seen.xyxy,
            groups=groups,
            scores=seen.scores,
            stamps=np.full(count, stamp),
            velocities=np.zeros((count, 2)),
            judged=margins < np.inf,
            gains=_odds(verdict.scores[seen.rows]) / _odds(seen.scores),
            sums=np.where(margins < np.inf, counted, 0),
            reasons=verdict.reasons[seen.rows],
            features=seen.features.copy(),
            disparities=seen.disparities.copy(),
        )
        return history, seen.rows

    def update(
        self, stamp: float, seen: Observations, verdict: Verdict, shift: np.ndarray
    ) -> tuple[VerdictHistory, Verdict]:
        """The history after a frame, and that frame's steady verdict.

        Args:
            seen: the verdict's detections.
            shift: (2,) pixels by which the whole picture has jumped.
        """
        now, rows = self._start(stamp, seen, verdict)
        past = self._remembered(stamp)
        offsets = past._offsets(stamp) + shift
        sources, nearest, replaced = past._link(offsets, now.xyxy, now.groups, True)
        now._add_evidence(past, sources, verdict.margins[rows])

        moved = np.flatnonzero(nearest >= 0)
        origins = nearest[moved]
        steps = now.xyxy[moved] - past.xyxy[origins]
        errors = (steps[:, :2] + steps[:, 2:]) / 2 - offsets[origins]
        elapsed = np.abs(stamp - past.stamps[origins, None])
        now.velocities[moved] = past.velocities[origins] + errors / (elapsed + SMOOTHING)

        margins, reasons = verdict.margins.copy(), verdict.reasons.copy()
        margins[rows], reasons[rows] = np.where(now.judged, now.sums, np.inf), now.reasons
        gone = past[np.flatnonzero(~replaced)[:MAX_BOXES]]
        gone.xyxy += (*shift, *shift)
        history = self if stamp < self.stamps.max(initial=-np.inf) else now.joined(gone)
        return history, replace(verdict, margins=margins, reasons=reasons)

    def recall(self, stamp: float, detections: Boxes, reason: str) -> Verdict:
        """Each box that continues a freshly judged one takes its outcome; no other is judged."""
        verdict, past = Verdict.unjudged(detections, reason), self._remembered(stamp)
        if not len(past):
            return verdict
        rows, groups = Observations.usable(detections), groups_of(detections)
        sources, _, _ = past._link(past._offsets(stamp), detections.xyxy[rows], groups[rows], False)
        scores = detections.scores[rows]
        answered = (
            (sources >= 0)
            & (past.judged & (np.abs(stamp - past.stamps) < FRESH))[sources]
            & (scores >= 0)
            & (scores <= 1)
            & ((past.sums[sources] >= 0) | (scores < past.scores[sources] + SCORE_STEP))
        )
        rows, sources = rows[answered], sources[answered]
        odds = _odds(scores[answered]) * past.gains[sources]
        verdict.margins[rows], verdict.reasons[rows] = past.sums[sources], past.reasons[sources]
        verdict.scores[rows] = odds / (1 + odds)
        return replace(verdict, standing_aside="") if len(rows) else verdict

    def _add_evidence(self, past: VerdictHistory, sources: np.ndarray, margins: np.ndarray) -> None:
        """Carry the evidence of each row's source over to this frame, whose own `margins` are."""
        rows = np.flatnonzero(sources >= 0)
        sources, own = sources[rows], self.sums[rows]
        before, disparities = past.sums[sources], past.disparities[sources]
        step = np.abs(self.disparities[rows] - disparities)
        still_false = (
            (margins[rows] < CLEAR)
            & (appearance.distances(self.features, rows, past.features, sources) < OTHER_FEATURES)
            & ~(step > DISPARITY_STEP + DISPARITY_SHARE * np.abs(disparities))
        )
        weights = ((self.stamps[rows] - past.stamps[sources]) / INDEPENDENT).clip(0, 1)
        # Frames share their errors, so many doubtful ones do not add up to one that is sure.
        ceilings = np.minimum(margins[rows], HIGHEST * _trust(self.scores[rows]) ** 2)
        sums = (before + weights * own).clip(LOWEST, np.fmax(before, ceilings))
        # A box with no past, or one that has just turned, starts from its own frame's evidence.
        continues = ((before > 0) | (before < 0) & still_false) & ((sums < 0) == (before < 0))
        sums = np.where(sums > 0, np.maximum(sums, own), sums)
        self.sums[rows] = np.where(continues, sums, own)
        # Compared with the last finding rather than the last frame, a slow change shows too.
        held = continues & (sums < 0) & (own > 0)
        for column in ("reasons", "features", "disparities"):
            getattr(self, column)[rows[held]] = getattr(past, column)[sources[held]]

    def _remembered(self, stamp: float) -> VerdictHistory:
        young = np.abs(stamp - self.stamps) <= np.where(self.sums < 0, FORGET_REJECTED, FORGET_KEPT)
        return self if young.all() else self[young]

    def _offsets(self, stamp: float) -> np.ndarray:
        return self.velocities * (stamp - self.stamps)[:, None]

    def _link(
        self, offsets: np.ndarray, xyxy: np.ndarray, groups: np.ndarray, remainders: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        predicted = self.xyxy + np.concatenate([offsets, offsets], axis=1)
        well_seen = (self.sums >= WELL_SEEN) & (self.scores >= WELL_DETECTED) & remainders
        return _link(xyxy, groups, predicted, self.groups, self.sums, well_seen)


@kernel
@depends_on(overlaps)
def _link(
    xyxy: np.ndarray,
    groups: np.ndarray,
    past: np.ndarray,
    past_groups: np.ndarray,
    sums: np.ndarray,
    well_seen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new box, the most favourable past one that it continues and the nearest, or -1.

    Then for each past box, whether a new one takes its place.
    """
    sources, nearest = np.full(len(xyxy), -1), np.full(len(xyxy), -1)
    replaced = np.zeros(len(past), np.bool_)
    for n in range(len(xyxy)):
        most = NEAR
        for m in range(len(past)):
            if (
                (groups[n] != past_groups[m])
                | (xyxy[n, 0] > past[m, 2])
                | (xyxy[n, 2] < past[m, 0])
            ):
                continue
            overlap = overlaps.iou(xyxy, n, past, m)
            if overlap >= most:
                nearest[n], most = m, overlap
            if overlap >= SAME_PLACE:
                replaced[m] = True
                if sources[n] < 0 or sums[m] > sums[sources[n]]:
                    sources[n] = m
        if nearest[n] >= 0:
            replaced[nearest[n]] = True
            if sources[n] < 0 and sums[nearest[n]] > 0:
                sources[n] = nearest[n]
    for m in range(len(past)):
        for n in range(len(xyxy) if well_seen[m] and not replaced[m] else 0):
            if (
                sources[n] < 0
                and groups[n] == past_groups[m]
                and REMAINDER * area(past, m) < area(xyxy, n) < shared(xyxy, n, past, m) / REMAINDER
            ):
                sources[n], replaced[m] = m, True
    return sources, nearest, replaced


def _trust(scores: np.ndarray) -> np.ndarray:
    return scores.clip(0, WELL_DETECTED) / WELL_DETECTED


def _odds(scores: np.ndarray) -> np.ndarray:
    scores = np.minimum(np.maximum(scores, 1e-6), 1 - 1e-6)
    return scores / (1 - scores)
