"""One pass of the pipeline over a labelled folder, keeping all that the scores need."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from context_proposals.context import context_at
from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList
from context_proposals.core.frame import Frame
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.evaluation.perturbations import UNCHANGED, Perturbation
from context_proposals.fusion import Verdict
from context_proposals.io.kitti import DetectionFolder, Labels, ObjectFolder, read_image
from context_proposals.metrics.difficulty import DONT_CARE, named
from context_proposals.metrics.filtering import CAR_NAMES, Outcomes, usual_threshold
from context_proposals.pipeline import Pipeline
from context_proposals.proposals.evidence import Evidence

T = TypeVar("T")


def progress(items: Sequence[T], title: str, limit: int = 0) -> Iterator[T]:
    """The items behind a progress bar; with a `limit`, that many spread evenly."""
    count = min(limit or len(items), len(items))
    rows = np.linspace(0, len(items) - 1, count).round().astype(int).tolist()
    return (items[row] for row in tqdm(rows, title, unit="frame", leave=False, disable=None))


@dataclass(frozen=True)
class Sample:
    """A labelled folder, or `limit` of its frames, and the pipeline under test.

    Attributes:
        results: a detector's result files, or `detector` one to run, in place of the folder's own.
        classes: names for numeric class ids.
        threshold: the score from which boxes count; None for each detector's usual one.
        wanted: which frames to score, if not all.
    """

    path: Path
    pipeline: Pipeline
    limit: int = 0
    results: Path | None = None
    detector: DetectorSettings | None = None
    classes: ClassList | None = None
    threshold: float | None = None
    wanted: Callable[[Frame], bool] | None = None

    @cached_property
    def folder(self) -> ObjectFolder:
        return ObjectFolder(self.path, classes=self.classes)

    @cached_property
    def detectors(self) -> dict[str, DetectionFolder]:
        if self.results:
            return {self.results.resolve().stem: self.folder.results(self.results, self.classes)}
        return self.folder.detectors()

    @cached_property
    def _live(self) -> Callable[[str], Boxes]:
        assert self.detector
        detect = load_detector(self.detector, self.pipeline.settings).detect
        return cache(lambda name: detect(read_image(self.folder.left_paths[name])))

    def detections(self, name: str) -> dict[str, Boxes]:
        """Each detector's boxes in a frame."""
        if self.detector:
            return {Path(self.detector.detector).stem: self._live(name)}
        return {detector: found.boxes(name) for detector, found in self.detectors.items()}

    def threshold_of(self, detector: str) -> float:
        return usual_threshold(detector) if self.threshold is None else self.threshold

    @cached_property
    def predictions(self) -> Predictions:
        return Predictions.of(self, UNCHANGED, self.path.parent.name)

    def frames(self, title: str) -> Iterator[Frame]:
        return filter(self.wanted, progress(self.folder, title, self.limit))

    def observe(self, frame: Frame) -> Evidence:
        return self.pipeline.observe(frame.left, frame.right, frame.camera)


@dataclass
class Filtered:
    """One detector's boxes and what fusion made of them, with one entry a frame."""

    threshold: float
    given: list[Boxes] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    additions: list[Boxes] = field(default_factory=list)
    contexts: list[np.ndarray] = field(default_factory=list)

    def outcomes(self, labels: Sequence[Labels]) -> Outcomes:
        return Outcomes.of(
            self.given, [verdict.margins for verdict in self.verdicts], labels, self.threshold
        )


@dataclass
class Predictions:
    """One entry a frame. Labels, proposals and given boxes are in the unchanged image's pixels."""

    images: list[Path] = field(default_factory=list)
    stereo: list[bool] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)
    proposals: list[Boxes] = field(default_factory=list)
    objects: list[Boxes] = field(default_factory=list)
    filtered: dict[str, Filtered] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample, change: Perturbation, title: str) -> Predictions:
        predictions = cls()
        proposer, fusion = sample.pipeline.proposer, sample.pipeline.fusion
        for frame in sample.frames(title):
            size, labels = frame.left.shape, sample.folder.labels(frame.name)
            names = np.where(change.in_view(labels.boxes, size), labels.boxes.names, DONT_CARE)
            evidence = sample.observe(change.frame(frame))
            proposed = proposer.propose(evidence)
            predictions.images.append(sample.folder.left_paths[frame.name])
            predictions.stereo.append(frame.right is not None)
            predictions.labels.append(replace(labels, boxes=replace(labels.boxes, names=names)))
            predictions.proposals.append(change.back(proposed.proposals, size))
            predictions.objects.append(change.back(proposed.objects, size))
            for name, given in sample.detections(frame.name).items():
                filtered = predictions.filtered.setdefault(
                    name, Filtered(sample.threshold_of(name))
                )
                given = given[change.in_view(given, size)]
                given = replace(given, ids=np.arange(len(given)))
                shown = change.forward(given, size)
                filtered.given.append(given)
                filtered.verdicts.append(fusion.judge(evidence, shown))
                missed = fusion.missed(proposed.objects, shown, filtered.verdicts[-1])
                filtered.additions.append(change.back(missed, size))
                filtered.contexts.append(_context_at(evidence, shown))
        return predictions


def _context_at(evidence: Evidence, boxes: Boxes) -> np.ndarray:
    """(N,) the context map's value at each box's centre, taking all but cars for people."""
    car, pedestrian = (
        context_at(evidence.context[name], np.nan_to_num(boxes.xyxy), evidence.scene.size)
        for name in ("car", "pedestrian")
    )
    return np.where(named(boxes, CAR_NAMES), car, pedestrian)
