"""Objects over time: how a track starts, is confirmed, goes on unseen and ends."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from context_proposals.core.boxes import Boxes, areas
from context_proposals.depth import Depth
from context_proposals.tracking import appearance, box_motion, kalman
from context_proposals.tracking.association import Side, associate
from context_proposals.tracking.camera_motion import VOTERS, camera_shift
from context_proposals.tracking.measurements import Measurements
from context_proposals.tracking.observations import Observations
from context_proposals.tracking.overlaps import covered
from context_proposals.tracking.positions import Positions
from context_proposals.tracking.table import Table

MAX_TRACKS = 500
# A detection of this score starts a track. Each `PERIOD` seconds, what its scores have above that
# adds to the track's support, which confirms it at CONFIRMED.
BIRTH, PERIOD, CONFIRMED = 0.35, 0.1, 0.5
# A missed object adds at least so much, however low the user has set `missed_score`.
LEAST_MISSED_SUPPORT = 0.1
# A new box on a track of its class may be a part of that object. Wholly on one that was seen
# within RECENT seconds, it needs a score that is higher by CROWDING.
CROWDING, RECENT = 0.4, 1.0
# Seconds unseen after which a confirmed track ends, and a tentative one.
LOST, TENTATIVE_LOST = 3.0, 0.15
# Seconds for which an unseen track is still reported, in the open and where this share of it lies
# behind another. A track with less support than SETTLED has less time in proportion.
COAST, HIDDEN_COAST, HIDDEN, SETTLED = 0.25, 0.6, 0.5, 2.0
# An unseen track with less of itself in the image than this is leaving it.
IN_VIEW = 0.9
# A track whose score has sunk below this is kept, but not reported.
LEAST_SCORE = 0.2
# Seconds over which scores and descriptors are averaged.
MEMORY = 0.3


@dataclass(eq=False)
class Tracks(Table):
    """T tracks.

    Attributes:
        ids: positive; zero until the track is confirmed.
        unseen: seconds since a measurement last continued it.
        missed: whether our own objects have shown it since the detector last did.
        nearness: its last disparity over its height, which stays the same as it comes closer.
        boxes: (T, 9, 8) states of `box_motion`.
        places, sizes, unmeasured: the columns of `positions`.
    """

    ids: np.ndarray
    names: np.ndarray
    families: np.ndarray
    scores: np.ndarray
    support: np.ndarray
    unseen: np.ndarray
    missed: np.ndarray
    features: np.ndarray
    colours: np.ndarray
    nearness: np.ndarray
    boxes: np.ndarray
    places: np.ndarray
    sizes: np.ndarray
    unmeasured: np.ndarray

    @classmethod
    def start(cls, seen: Measurements, noise: np.ndarray, support: np.ndarray) -> Tracks:
        count, values = len(seen), box_motion.coordinates(seen.xyxy)
        return cls(
            np.zeros(count, np.int64),
            seen.names,
            seen.families,
            seen.scores,
            support,
            np.zeros(count),
            seen.missed,
            seen.features,
            seen.colours,
            seen.disparities / np.exp(values[:, 3]),
            box_motion.start(values, noise),
            *vars(Positions.unknown(count)).values(),
        )

    @classmethod
    def empty(cls) -> Tracks:
        none = np.zeros(0, bool)
        seen = Measurements.coloured(Observations.of(Boxes.empty()), none, none, None)
        return cls.start(seen, np.zeros((0, 4)), np.zeros(0))

    @property
    def xyxy(self) -> np.ndarray:
        return box_motion.corners(self.boxes)

    @property
    def positions(self) -> Positions:
        return Positions(self.places, self.sizes, self.unmeasured)

    def predicted(self, seconds: float, seen: Observations) -> tuple[Tracks, np.ndarray]:
        """A copy at the time of the frame that shows `seen`, and the (2,) jump of the picture."""
        tracks = self[np.arange(len(self))]
        box_motion.predict(tracks.boxes, seconds, self.unseen > 0)
        tracks.positions.predict(seconds)
        tracks.unseen += max(seconds, 0)
        voters = np.flatnonzero((self.unseen == 0) & (self.ids > 0))
        voters = voters[np.argsort(-self.scores[voters], kind="stable")[:VOTERS]]
        shift = camera_shift(tracks.xyxy[voters], self.features[voters], seen.xyxy, seen.features)
        kalman.mean(tracks.boxes)[:, :2] += shift
        return tracks, shift

    def updated(
        self, seen: Measurements, seconds: float, depth: Depth | None, pose: np.ndarray | None
    ) -> Tracks:
        """The tracks after a frame, `seconds` after the last. It changes these predicted ones."""
        xyxy, values = self.xyxy, box_motion.coordinates(seen.xyxy)
        # Of two things on the ground, the nearer one ends lower in the image.
        strong = seen.xyxy[seen.scores >= BIRTH]
        hidden = covered(seen.xyxy, strong, strong[:, 3] > seen.xyxy[:, 3:])
        noise = box_motion.noise(values, seen.scores, hidden)
        rows, columns = self._match(xyxy, seen, values, noise)

        alike = (seen.families[:, None] == self.families) & (self.ids > 0) & (self.unseen < RECENT)
        support = seen.scores - BIRTH
        tentative = support - CROWDING * covered(seen.xyxy, xyxy, alike)
        tentative[seen.missed] = np.maximum(tentative[seen.missed], LEAST_MISSED_SUPPORT)
        gained = np.where(self.ids[rows] > 0, support[columns], tentative[columns])
        self.support[rows] += min(seconds / PERIOD, 1) * gained
        box_motion.correct(self.boxes, rows, values[columns], noise[columns])
        self._absorb(rows, seen, columns, hidden, 1 - np.exp(-seconds / MEMORY))

        new = (seen.detected | seen.missed) & (tentative >= 0)
        new[columns] = False
        born = np.flatnonzero(new)
        tracks = self
        if len(born):
            tracks = self.joined(Tracks.start(seen[born], noise[born], tentative[born]))
            rows, columns = np.r_[rows, len(self) : len(tracks)], np.r_[columns, born]
        boxes = Boxes(seen.xyxy[columns], seen.scores[columns], tracks.names[rows])
        tracks.positions.correct(rows, boxes, depth, pose)
        return tracks._surviving()

    def confirm(self, last_id: int, at_once: bool) -> int:
        """Give the ids after `last_id` to the tracks that have earned one; return the last."""
        rows = np.flatnonzero((self.ids == 0) & ((self.support >= CONFIRMED) | at_once))
        self.ids[rows] = last_id + 1 + np.arange(len(rows))
        return last_id + len(rows)

    def reported(self, limits: np.ndarray) -> np.ndarray:
        """The rows to show. `limits` is (2, 4): the least and the most of a box in the image."""
        xyxy, seen = self.xyxy, self.unseen == 0
        in_view = areas(xyxy.clip(*limits)) / areas(xyxy)
        sure = (self.ids > 0) & ((self.scores >= LEAST_SCORE) | self.missed)
        hidden = covered(xyxy, xyxy, ~seen[:, None] & (seen & sure)) > HIDDEN
        coast = np.where(hidden, HIDDEN_COAST, COAST)
        coasting = self.unseen <= coast * np.minimum(self.support / SETTLED, 1)
        return np.flatnonzero(sure & np.where(seen, in_view > 0, coasting & (in_view > IN_VIEW)))

    def _match(
        self, xyxy: np.ndarray, seen: Measurements, values: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the measurements that pair up. `values` and `noise` are the latter's."""
        # Features say what a thing is more than which one it is, so colours go before them.
        by_colour = seen.colours.any()
        means, variances = kalman.mean(self.boxes).copy(), kalman.variance(self.boxes)[:, :4].copy()
        ours, theirs = (each.colours if by_colour else each.features for each in (self, seen))
        tracks = Side(
            xyxy, means, variances, self.families, ours, self.nearness * np.exp(means[:, 3])
        )
        found = Side(seen.xyxy, values, noise**2, seen.families, theirs, seen.disparities)
        return associate(tracks, self.ids > 0, found, seen.scores)

    def _absorb(
        self,
        rows: np.ndarray,
        seen: Measurements,
        columns: np.ndarray,
        hidden: np.ndarray,
        weight: float,
    ) -> None:
        """Take in all but the boxes of the measurements in `columns`."""
        scores = seen.scores[columns]
        renamed = seen.detected[columns] & (scores >= 0.9 * self.scores[rows])
        self.names[rows[renamed]] = seen.names[columns[renamed]]
        self.scores[rows] += weight * (scores - self.scores[rows])
        self.unseen[rows] = 0
        self.missed[rows] |= seen.missed[columns]
        self.nearness[rows] = (seen.disparities / (seen.xyxy[:, 3] - seen.xyxy[:, 1]))[columns]
        # A weak or hidden box shows little of its object.
        weights = weight * scores * (1 - 0.8 * hidden[columns])
        appearance.blend(self.features, rows, seen.features, columns, weights)
        appearance.blend(self.colours, rows, seen.colours, columns, weights)

    def _surviving(self) -> Tracks:
        tentative = (self.unseen <= TENTATIVE_LOST) & (self.support >= 0)
        rows = np.flatnonzero(np.where(self.ids > 0, self.unseen <= LOST, tentative))
        rows = np.sort(rows[np.argsort(self.unseen[rows], kind="stable")[:MAX_TRACKS]])
        return self if len(rows) == len(self) else self[rows]
