"""The fusion stage: which detections are kept, with what score, and which objects were missed."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from context_proposals.core.boxes import Boxes, areas, iou
from context_proposals.core.classes import PEOPLE, VEHICLES
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.fusion import plausibility
from context_proposals.fusion.cues import CONTEXT, PERSON, VEHICLE, read_cues
from context_proposals.fusion.familiarity import Familiarity
from context_proposals.fusion.rescoring import rescored
from context_proposals.fusion.weighing import CONFIDENT, FUSION_FILE, Weighing
from context_proposals.proposals.candidates import LEAST_SIDE, inside
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.forest import Forest
from context_proposals.proposals.ranking import ranking_file

# Detectors send at most a few hundred. Rows past this pass through unjudged.
MAX_DETECTIONS = 2000
# A box with less of itself in the image than this is in other coordinates, or too cut to judge.
LEAST_INSIDE = 0.5
MOST_UNSEEN = 0.3
# Perko and Leonardis's cascade: an SVM margin of 1.0, as a score, and their least context.
CASCADE_SCORE, LEAST_CONTEXT = 0.731, 0.2
# The context of an average place in the image.
USUAL_CONTEXT = 0.5
# Log-odds for a person whose head stereo finds.
HEAD_SUPPORT = 2.5
# The margin of a box that stereo rules out: below any that the learned cues give.
RULED_OUT = -100.0
# A detection accounts for an object from this IoU on.
MATCH = 0.3

_GROUP_OF = {**dict.fromkeys(VEHICLES, VEHICLE), **dict.fromkeys(PEOPLE, PERSON)}


class Verdict(NamedTuple):
    """Each input detection is in `kept` or in `rejected`, in its order and with its id.

    Attributes:
        standing_aside: why the learned cues judged nothing, or "".
        margins: for each input row, negative if it was rejected and infinite if it was not judged.
    """

    kept: Boxes
    rejected: Boxes
    standing_aside: str
    margins: np.ndarray

    @property
    def all(self) -> Boxes:
        return Boxes.concatenate([self.kept, self.rejected])


def judgeable(
    detections: Boxes, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that can be judged in an image of `size`, their boxes inside it, their groups."""
    detections = detections[:MAX_DETECTIONS]
    groups = np.array([_GROUP_OF.get(str(n).strip().lower(), -1) for n in detections.names], int)
    # Made zero, a box with NaN or a wild corner has no area and drops out below.
    xyxy = np.where(_tame(detections.xyxy)[:, None], detections.xyxy, 0)
    shown = np.clip(xyxy, 0, size[::-1] * 2)
    usable = (
        (groups >= 0)
        & (detections.scores >= 0)
        & (detections.scores <= 1)
        & (shown[:, 2:] - shown[:, :2] >= LEAST_SIDE).all(axis=1)
        & (areas(shown) >= LEAST_INSIDE * areas(xyxy))
    )
    return np.flatnonzero(usable), inside(xyxy[usable], size), groups[usable]


def cue_forest(folder: ModelFolder) -> Forest:
    """The forest whose vote is one of the cues, whatever the `candidates` setting."""
    return Forest.from_arrays(folder.arrays(ranking_file("network")), "objectness")


def _tame(xyxy: np.ndarray) -> np.ndarray:
    """(N,) which boxes have no NaN and no wild corner."""
    return (np.abs(xyxy) < 1e6).all(axis=1)


class Fusion:
    """A safety filter: it never moves a box, and rejects only for evidence against it."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        folder = ModelFolder(self.settings.model)
        arrays = folder.arrays(FUSION_FILE)
        self._weighing = Weighing.from_arrays(arrays)
        self._familiarity = Familiarity(*(arrays[field] for field in Familiarity._fields))
        self._forest = cue_forest(folder)

    def judge(self, evidence: Evidence | None, detections: Boxes) -> Verdict:
        """Without evidence, and wherever it is not sure of its own, detections pass unchanged."""
        scores, margins = detections.scores.copy(), np.full(len(detections), np.inf)
        reasons = np.full(len(detections), "", object)
        objection = self._familiarity.objection(evidence.scene) if evidence else "there is no image"
        if evidence and len(detections):
            rows, xyxy, groups = judgeable(detections, evidence.scene.size)
            if not objection:
                margins[rows], scores[rows], reasons[rows] = self._weigh(
                    evidence, xyxy, scores[rows], groups
                )
            if self.settings.filter_rule == "evidence":
                faults = plausibility.implausibilities(evidence.depth, xyxy, groups)
                margins[rows[faults > 0]] = RULED_OUT
                reasons[rows[faults > 0]] = plausibility.REASONS[faults[faults > 0]]
        kept, rejected = replace(detections, scores=scores), replace(detections, reasons=reasons)
        return Verdict(kept[~(margins < 0)], rejected[margins < 0], objection, margins)

    def missed(self, objects: Boxes, detections: Boxes) -> Boxes:
        """The confident objects that no confident detection accounts for, kept or rejected."""
        objects = objects[objects.scores >= self.settings.missed_score]
        found = detections.xyxy[~(detections.scores < CONFIDENT)]
        found = found[_tame(found)]
        return objects[~(iou(objects.xyxy, found) >= MATCH).any(axis=1)]

    def _weigh(
        self, evidence: Evidence, xyxy: np.ndarray, scores: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The margins, new scores and would-be reasons that the learned cues give."""
        cues, settings = read_cues(evidence, xyxy, groups, self._forest), self.settings
        context = cues.values[:, CONTEXT]
        reasons = np.where(context < USUAL_CONTEXT, "out of place", "not an object")
        if settings.filter_rule == "cascade":
            margins = np.where(scores < CASCADE_SCORE, context - LEAST_CONTEXT, np.inf)
            return margins, scores, reasons
        caution = np.where(groups == PERSON, settings.people_caution, settings.vehicle_caution)
        margins = self._weighing.margins(cues, scores, groups) + caution
        doubted = np.flatnonzero((groups == PERSON) & (margins < 0))
        margins[doubted] += HEAD_SUPPORT * plausibility.has_head(evidence.depth, xyxy[doubted])
        new = rescored(xyxy, scores, groups, self._weighing.gains(cues, groups))
        blind = cues.unseen > MOST_UNSEEN
        margins[blind | ~self._weighing.active[groups]] = np.inf
        return margins, np.where(blind, scores, new), reasons
