"""The fusion stage: which detections are kept, with what score, and which objects were missed."""

from __future__ import annotations

import numpy as np

from context_proposals.core.boxes import Boxes, areas, intersections, iou
from context_proposals.core.camera import StereoCamera
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.depth import Depth
from context_proposals.fusion.assessment import RULED_OUT, assess
from context_proposals.fusion.box_disparity import parallaxes, planes
from context_proposals.fusion.box_scale import other_pixels
from context_proposals.fusion.cues import CUES
from context_proposals.fusion.groups import PERSON, groups_of
from context_proposals.fusion.ood import OodDetector, scene_descriptor
from context_proposals.fusion.own_objects import OwnObjects
from context_proposals.fusion.plausibility import BODY
from context_proposals.fusion.rescoring import rescored
from context_proposals.fusion.scorer import FUSION_FILE, LinearScorer
from context_proposals.fusion.screening import Unfit, is_tame
from context_proposals.fusion.verdict import Verdict
from context_proposals.proposals.evidence import Evidence
from context_proposals.proposals.forest import Forest
from context_proposals.proposals.ranking import ranking_file

# Perko and Leonardis's cascade: an SVM margin of 1.0, as a score, and their least context.
CASCADE_SCORE, LEAST_CONTEXT = 0.731, 0.2
# A detection of this score accounts for an object from this IoU on. So it does for a person of whom
# it holds this share, if it is a person too.
CONFIDENT, MATCH, PART = 0.5, 0.3, 0.7


def margins_of(
    scorer: LinearScorer, cues: np.ndarray, groups: np.ndarray, support: np.ndarray
) -> np.ndarray:
    """(N,) the one function that decides, here and when thresholds are fitted."""
    return np.where(support == RULED_OUT, RULED_OUT, scorer.margins(cues, groups) + support)


class Fusion:
    """A filter that only removes, and only on a positive finding.

    Attributes:
        scorer, ood_detector: the model's trained parts.
        forest: the objectness forest, if the scorer weighs its vote.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        folder = ModelFolder(self.settings.model)
        arrays = folder.arrays(FUSION_FILE)
        self.scorer = scorer = LinearScorer.from_arrays(arrays)
        self.ood_detector = OodDetector(*(arrays[field] for field in OodDetector._fields))
        self.forest = None
        if any(
            each[:, CUES.index("objectness")].any() for each in (scorer.weights, scorer.quality)
        ):
            self.forest = Forest.from_arrays(folder.arrays(ranking_file("network")), "objectness")

    def judge(self, evidence: Evidence | None, detections: Boxes) -> Verdict:
        """Without evidence, and wherever it is not sure of its own, detections pass unjudged."""
        if not evidence:
            return Verdict.unjudged(detections, "there is no image")
        try:
            assessed = assess(evidence, detections, self.forest)
        except Unfit as unfit:
            return Verdict.unjudged(detections, unfit.reason, unfit.warnings)
        if self.ood_detector.distance(scene_descriptor(evidence.scene)) > 1:
            return Verdict.unjudged(detections, "the scene is unlike the training data")
        rows, xyxy, groups, cues, support, reasons = assessed
        scores, margins = detections.scores.copy(), np.full(len(detections), np.inf)
        settings = self.settings
        if settings.filter_rule == "cascade":
            context = cues[:, CUES.index("context")]
            margins[rows] = np.where(scores[rows] < CASCADE_SCORE, context - LEAST_CONTEXT, 1)
            reasons[rows] = "out of place"
        else:
            caution = np.where(groups == PERSON, settings.people_caution, settings.vehicle_caution)
            margins[rows] = margins_of(self.scorer, cues, groups, support) + caution
            judged = margins[rows] < np.inf
            reasons[rows[~judged]] = "the model has no threshold for this class"
            rows, xyxy, groups, cues = (each[judged] for each in (rows, xyxy, groups, cues))
            scores[rows] = rescored(xyxy, scores[rows], groups, self.scorer.gains(cues, groups))
        return Verdict(detections, margins, reasons, scores)

    def warm_up(self) -> None:
        """Load or compile the kernels that only some frames need."""
        box, one = np.array([[8.0, 8, 24, 24]]), np.ones(1)
        depth = Depth(np.ones((32, 32), np.float32), StereoCamera(32, 32, 16, 16, 0.5))
        parallaxes(depth, box, BODY)
        planes(depth, box, BODY)
        rescored(box, one, one.astype(int), one)
        other_pixels(box, one.astype(int), OwnObjects(box, one.astype(int), one), (32, 32))

    def missed(self, objects: Boxes, detections: Boxes, verdict: Verdict) -> Boxes:
        """The confident objects that no confident detection covers. `objects` come best first."""
        objects = objects[
            (objects.scores >= self.settings.missed_score) & (not verdict.standing_aside)
        ]
        found = detections[~(detections.scores < CONFIDENT) & is_tame(detections.xyxy)]
        covered = _covers(found, objects).any(axis=0)
        return objects[~(covered | np.triu(_covers(objects, objects, 0.5), 1).any(axis=0))]


def _covers(boxes: Boxes, objects: Boxes, match: float = MATCH) -> np.ndarray:
    """(N, M) whether each box accounts for each object."""
    people = (groups_of(boxes) == PERSON)[:, None] & (groups_of(objects) == PERSON)
    holds = intersections(boxes.xyxy, objects.xyxy) > PART * areas(objects.xyxy)
    return (iou(boxes.xyxy, objects.xyxy) >= match) | (people & holds)
