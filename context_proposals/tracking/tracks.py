"""Objects over time: their birth, confirmation and end."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from context_proposals.core.boxes import Boxes, areas, intersections
from context_proposals.depth import Depth
from context_proposals.tracking import association, kalman, positions
from context_proposals.tracking.camera_motion import VOTERS, camera_shift
from context_proposals.tracking.measurements import Measurements
from context_proposals.tracking.observations import LEAST_SIDE, Observations
from context_proposals.tracking.table import Table

MAX_TRACKS = 500
BIRTH, CONFIRM = 0.3, 0.8
LOST, TENTATIVE_LOST = 2.0, 0.15
COAST, HIDDEN_COAST, HIDDEN = 0.15, 0.4, 0.5
LEAST_SCORE = 0.2
MEMORY = 0.3
LOOK_MEMORY = 0.3
NOISE, SIZE_NOISE, WEAK_NOISE = 0.04, 0.06, 2.0
DRIFT, Y_DRIFT, SIZE_DRIFT = 0.5, 0.15, 1.0
SPEED, Y_SPEED = 2.0, 0.4
BIRTH_INSIDE = 0.8
OWN_SCORE = 1.0


@dataclass(eq=False)
class Tracks(Table):
    ids: np.ndarray
    names: np.ndarray
    families: np.ndarray
    scores: np.ndarray
    support: np.ndarray
    unseen: np.ndarray
    missed: np.ndarray
    descriptors: np.ndarray
    nearness: np.ndarray
    boxes: np.ndarray
    places: np.ndarray
    sizes: np.ndarray

    @classmethod
    def start(cls, seen: Measurements) -> Tracks:
        count, boxes = len(seen), _centred(seen.xyxy)
        speeds = _sides(boxes) * (SPEED, Y_SPEED, Y_SPEED, Y_SPEED)
        return cls(
            ids=np.zeros(count, np.int64),
            names=seen.names,
            families=seen.families,
            scores=seen.scores,
            support=seen.scores - BIRTH,
            unseen=np.zeros(count),
            missed=seen.missed,
            descriptors=seen.descriptors,
            nearness=seen.disparities / boxes[:, 3],
            boxes=kalman.start(boxes, _noise(boxes, seen.scores), speeds),
            places=positions.unknown(count),
            sizes=np.full((count, 3), np.nan),
        )

    @property
    def xyxy(self) -> np.ndarray:
        boxes = kalman.mean(self.boxes)
        return np.concatenate([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], 1)

    def predicted(self, seconds: float) -> Tracks:
        tracks = self[np.arange(len(self))]
        boxes = kalman.mean(tracks.boxes)
        kalman.rate(tracks.boxes)[tracks.unseen > 0, 2:] = 0
        kalman.predict(
            tracks.boxes, seconds, _sides(boxes) * (DRIFT, Y_DRIFT, SIZE_DRIFT, SIZE_DRIFT)
        )
        boxes[:, 2:] = np.maximum(boxes[:, 2:], LEAST_SIDE)
        positions.predict(tracks.places, seconds)
        tracks.unseen += max(seconds, 0)
        return tracks

    def follow_camera(self, seen: Observations, seconds: float) -> np.ndarray:
        rows = np.flatnonzero((self.unseen <= seconds) & (self.ids > 0))
        rows = rows[np.argsort(-self.scores[rows])[:VOTERS]]
        shift = camera_shift(
            self.xyxy[rows], seen.xyxy, self.descriptors[rows] @ seen.descriptors.T
        )
        kalman.mean(self.boxes)[:, :2] += shift
        return shift

    def updated(
        self, seen: Measurements, seconds: float, depth: Depth | None, pose: np.ndarray | None
    ) -> Tracks:
        boxes = _centred(seen.xyxy)
        noise, mean = _noise(boxes, seen.scores), kalman.mean(self.boxes).copy()
        similarity = self.descriptors @ seen.descriptors.T
        similarity[self.families[:, None] != seen.families] = -1
        rows, columns = association.assign(
            association.affinities(
                mean,
                kalman.variance(self.boxes).copy(),
                self.ids > 0,
                self.unseen,
                self.nearness * mean[:, 3],
                boxes,
                noise,
                seen.scores * np.where(seen.detected, 1, OWN_SCORE),
                seen.disparities,
                similarity,
                association.W,
            )
        )
        found = seen[columns]
        kalman.correct(
            self.boxes, rows, boxes[columns], np.tile(np.eye(4), (len(rows), 1, 1)), noise[columns]
        )
        self.unseen[rows] = 0
        weight = 1 - np.exp(-seconds / MEMORY)
        renamed = found.detected & (found.scores >= self.scores[rows] - 0.1)
        self.names[rows[renamed]] = found.names[renamed]
        self.scores[rows] += weight * (found.scores - self.scores[rows])
        self.support[rows] += min(seconds / 0.1, 1) * (found.scores - BIRTH)
        looks = self.descriptors[rows]
        looks += (found.descriptors - looks) * (
            (1 - np.exp(-seconds / LOOK_MEMORY)) * found.scores
        )[:, None]
        self.descriptors[rows] = looks / np.maximum(
            np.linalg.norm(looks, axis=1, keepdims=True), 1e-9
        )
        nearness = found.disparities / boxes[columns, 3]
        self.nearness[rows] = nearness
        self.missed[rows] = found.missed | self.missed[rows] & ~(
            found.detected & (found.scores >= 0.5)
        )

        new = (seen.scores >= BIRTH) & seen.detected | seen.missed
        new[columns] = False
        born = seen[new]
        inside = intersections(born.xyxy, found.xyxy) * (born.families[:, None] == found.families)
        born = born[
            (inside.max(axis=1, initial=0) < BIRTH_INSIDE * areas(born.xyxy))
            | born.missed
            | (born.scores > 0.6)
        ]
        tracks = self.joined(Tracks.start(born))
        rows, found = np.concatenate([rows, np.arange(len(self), len(tracks))]), found.joined(born)
        positions.correct(
            tracks.places,
            tracks.sizes,
            rows,
            Boxes(found.xyxy, found.scores, found.names),
            depth,
            pose,
        )
        alive = np.flatnonzero(
            np.where(
                tracks.ids > 0,
                tracks.unseen <= LOST,
                (tracks.unseen <= TENTATIVE_LOST) & (tracks.support > -0.1),
            )
        )
        return tracks[alive[np.argsort(tracks.unseen[alive], kind="stable")[:MAX_TRACKS]]]

    def visible(self, size: tuple[int, int]) -> np.ndarray:
        xyxy = self.xyxy
        seen = self.unseen == 0
        area = areas(xyxy)
        shown = areas(xyxy.clip(0, size[::-1] * 2)) / area
        hidden = intersections(xyxy, xyxy[seen & (self.ids > 0)]).max(axis=1, initial=0) / area
        limit = np.where(hidden > HIDDEN, HIDDEN_COAST, COAST) * np.minimum(self.support / 2, 1)
        return (
            (self.ids > 0)
            & (self.scores >= LEAST_SCORE)
            & (seen & (shown > 0) | (self.unseen <= limit) & (shown > 0.9))
        )


def _centred(xyxy: np.ndarray) -> np.ndarray:
    return np.concatenate([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]], axis=1)


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes.take((2, 3, 2, 3), axis=1)


def _noise(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return _sides(boxes) * np.outer(
        1 + WEAK_NOISE * (1 - scores), (NOISE, NOISE, SIZE_NOISE, SIZE_NOISE)
    )
