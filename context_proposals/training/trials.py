"""Detections whose truth is known, as the fusion assesses them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.core.settings import Settings
from context_proposals.evaluation.stand_ins import FAR, jittered_labels
from context_proposals.fusion.assessment import assess
from context_proposals.fusion.cues import CUES
from context_proposals.fusion.groups import groups_of
from context_proposals.fusion.judgement import margins_of
from context_proposals.fusion.ood import scene_descriptor
from context_proposals.fusion.scorer import LinearScorer
from context_proposals.fusion.screening import Unfit, tamed
from context_proposals.metrics.difficulty import named
from context_proposals.metrics.filtering import (
    MIN_HEIGHT,
    PEOPLE_LABELS,
    VEHICLE_LABELS,
    usual_threshold,
    verdicts,
)
from context_proposals.proposals.forest import Forest
from context_proposals.training.dataset import Dataset, split_labels
from context_proposals.training.mining import detector_files, with_detections
from context_proposals.training.plan import Plan, listed
from context_proposals.training.views import PLAIN, View, balanced, views

# The labels, a little shifted, stand for a detector that sees everything and is never quite sure.
# Shifted far, they stand for its false ones, so that training needs no detector's results.
FROM_LABELS = "labels"
MOST_FRAMES = 900
NIGHT = 50  # A frame of a lower mean level was taken by night.


class Trials(NamedTuple):
    """N detections of people and cars, as parallel arrays.

    Attributes:
        cues, support: those of their `Assessment`. The support of an unjudged one is infinite.
        verdicts: TRUE, FALSE or IGNORED against the labels.
        overlap: the best IoU with a label of the same group.
        doubtful: whether the labels may be silent there.
        heights: in pixels.
        kinds: of scene: the damage done to the view, or "night", or "".
    """

    cues: np.ndarray
    support: np.ndarray
    scores: np.ndarray
    groups: np.ndarray
    verdicts: np.ndarray
    overlap: np.ndarray
    doubtful: np.ndarray
    heights: np.ndarray
    detectors: np.ndarray
    drives: np.ndarray
    sources: np.ndarray
    kinds: np.ndarray

    def where(self, rows: np.ndarray) -> Trials:
        return Trials(*(column[rows] for column in self))

    @property
    def damaged(self) -> np.ndarray:
        return ~np.isin(self.kinds, ("", "night"))

    @property
    def counted(self) -> np.ndarray:
        """Large enough, and from their detector's usual threshold on."""
        names, detector = np.unique(self.detectors, return_inverse=True)
        least = np.array([usual_threshold(name) for name in names])
        return (self.heights >= MIN_HEIGHT) & (self.scores >= least[detector])

    def margins(self, scorer: LinearScorer) -> np.ndarray:
        return margins_of(scorer, self.cues, self.groups, self.support)


def is_night(image: np.ndarray) -> bool:
    return bool(image[::8, ::8].mean() < NIGHT)


def _trials(view: View, name: str, detections: Boxes, forest: Forest | None) -> Trials:
    count, labelled = len(detections), view.labels.boxes
    cues, support = np.zeros((count, len(CUES))), np.full(count, np.inf)
    try:
        assessed = assess(view.evidence, detections, forest)
        cues[assessed.rows], support[assessed.rows] = assessed.cues, assessed.support
    except Unfit:
        pass
    xyxy, groups = tamed(detections.xyxy), groups_of(detections)
    overlaps = [
        iou(xyxy, labelled.xyxy[named(labelled, group)]).max(axis=1, initial=0)
        for group in (VEHICLE_LABELS, PEOPLE_LABELS)
    ]
    assert view.evidence.image is not None
    kind = view.damage or "night" * is_night(view.evidence.image)
    return Trials(
        cues,
        support,
        detections.scores,
        groups,
        verdicts(detections, view.labels),
        np.choose(groups.clip(0), overlaps),
        iou(xyxy, split_labels(labelled, view.detections)[2]).max(axis=1, initial=0) > 0.3,
        detections.heights,
        *(np.full(count, each) for each in (name, view.frame.drive, view.frame.source, kind)),
    ).where((groups >= 0) & (detections.scores >= 0) & (detections.scores <= 1))


def collect_trials(
    seen: Iterable[View], seed: int | None, forest: Forest | None = None
) -> tuple[Trials, np.ndarray]:
    """Every detector's boxes in the views, and the views' scene descriptors.

    With a seed, the labels are a detector too.
    """
    rng, parts, descriptors = np.random.default_rng(seed), [], []
    for view in seen:
        found = dict(view.detections)
        if seed is not None:
            far = jittered_labels(view.labels.boxes, rng, FAR)
            far = far[(far.xyxy[:, 0] > 0) & (far.xyxy[:, 2] < view.evidence.scene.size[1])][::3]
            found[FROM_LABELS] = Boxes.concatenate([jittered_labels(view.labels.boxes, rng), far])
        parts += [_trials(view, name, boxes, forest) for name, boxes in found.items()]
        descriptors.append(scene_descriptor(view.evidence.scene))
    return Trials(*map(np.concatenate, zip(*parts, strict=True))), np.array(descriptors)


def held_out_trials(
    dataset: Dataset, settings: Settings, plan: Plan, work: Path
) -> tuple[Trials, np.ndarray]:
    """Those of the held-out frames, as they are and damaged."""
    frames = balanced(dataset.held_out, MOST_FRAMES)
    for file in detector_files(dataset.root, listed(plan.detectors)):
        frames = with_detections(frames, file, work / "detections")
    return collect_trials(views(frames, settings, "fusion", PLAIN, damages=1), plan.seed)
