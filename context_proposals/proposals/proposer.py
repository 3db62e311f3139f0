"""From candidates to proposals and classified objects (Zhang et al., figure 1)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import OBJECTS
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.proposals.candidates import candidates, inside
from context_proposals.proposals.dense import CLASS_SCORES, NEARBY_SCORES
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.features import describe
from context_proposals.proposals.ranking import Ranking, ranking_file
from context_proposals.proposals.soft_nms import soft_nms
from context_proposals.runtime.threads import thread_count
from context_proposals.semantics.layout import DENSE_CLASSES

# The IoUs between which suppression sets in. Proposals may repeat an object; objects should not.
PROPOSAL_OVERLAPS, OBJECT_OVERLAPS = (0.35, 0.85), (0.45, 0.75)
LEAST_OBJECT_SCORE = 0.1
MOST_OBJECTS_A_CLASS = 100
_IS_PERSON = np.isin(DENSE_CLASSES, ("pedestrian", "cyclist"))
_NAMES = np.array([name.capitalize() for name in OBJECTS], object)


class Proposed(NamedTuple):
    """Both best first. Proposals are named "object"; objects Car, Pedestrian or Cyclist."""

    proposals: Boxes
    objects: Boxes


class Candidates(NamedTuple):
    """(N, 4) boxes in an image of (height, width), with their (N, F) features."""

    xyxy: np.ndarray
    features: np.ndarray
    size: tuple[int, int]

    @classmethod
    def of(cls, evidence: Evidence, kind: str, proposals: int, threads: int = 1) -> Candidates:
        xyxy = candidates(evidence, kind, proposals)
        return cls(xyxy, describe(evidence, xyxy, threads), evidence.scene.size)


def rerank(found: Candidates, ranking: Ranking, count: int, regress: bool = True) -> Proposed:
    """Score, refine and thin out the candidates, then classify the likely ones."""
    xyxy, scores = found.xyxy, ranking.scores(found.features)
    if regress:
        xyxy = inside(ranking.regressors.refine(xyxy, found.features), found.size)
    rows, kept = soft_nms(xyxy, scores, count, PROPOSAL_OVERLAPS)
    people = _IS_PERSON[found.features[rows, CLASS_SCORES:NEARBY_SCORES].argmax(axis=1)]
    offered, kept = ranking.box_variants.best(xyxy[rows], kept, people, count)
    proposals = Boxes(inside(offered, found.size), kept, ["object"] * len(kept))
    return Proposed(proposals, _objects(xyxy, scores, found.features, ranking))


def _objects(xyxy: np.ndarray, scores: np.ndarray, features: np.ndarray, ranking: Ranking) -> Boxes:
    """The likely boxes, best first, each as every class that it may be of."""
    likely = np.minimum(ranking.highest_class_scores(features).T, scores) >= LEAST_OBJECT_SCORE
    parts = [(np.zeros(0, int), np.zeros(0), np.zeros(0, int))]
    for index in range(len(ranking.detectors)):
        rows = np.flatnonzero(likely[index])
        own = ranking.class_scores(features, index, rows)
        best, kept = soft_nms(xyxy[rows], own, MOST_OBJECTS_A_CLASS, OBJECT_OVERLAPS)
        parts.append((rows[best], kept, np.full(len(kept), index)))
    rows, kept, classes = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-kept, kind="stable")[: (kept >= LEAST_OBJECT_SCORE).sum()]
    return Boxes(xyxy[rows[order]], kept[order], _NAMES[classes[order]])


class Proposer:
    """The stage that finds objects in a frame's evidence."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._threads = thread_count(self.settings.threads)
        arrays = ModelFolder(self.settings.model).arrays(ranking_file(self.settings.candidates))
        self._ranking = Ranking.from_arrays(arrays)

    def propose(self, evidence: Evidence) -> Proposed:
        return self._propose(evidence, self.settings.proposals, True)

    def rank(self, evidence: Evidence, count: int, regress: bool = True) -> Boxes:
        """Any number of proposals, with or without the regressors."""
        return self._propose(evidence, count, regress).proposals

    def _propose(self, evidence: Evidence, count: int, regress: bool) -> Proposed:
        found = Candidates.of(evidence, self.settings.candidates, count, self._threads)
        return rerank(found, self._ranking, count, regress)
