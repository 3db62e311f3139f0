"""The labelled frames below a data root, and which of them the network may see."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.core.classes import PEOPLE, VEHICLES
from context_proposals.core.errors import InputError
from context_proposals.io.kitti import DetectionFolder, ObjectFolder, is_labelled, read_image
from context_proposals.io.kitti_text import Labels, format_boxes
from context_proposals.io.segmentation import IGNORED, SegmentationFolder, has_pixel_labels
from context_proposals.metrics.difficulty import named
from context_proposals.metrics.filtering import FALSE, verdicts
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.training.drives import drives_of, drives_with_share

DENSE_CLASS_OF = {
    **dict.fromkeys(("car", "van"), "car"),
    **dict.fromkeys(("pedestrian", "person_sitting"), "pedestrian"),
    "cyclist": "cyclist",
    **dict.fromkeys(("truck", "bus", "tram", "misc"), "other"),
}
# Data sets leave some road users unlabelled. Where a detector is this sure of one, or of a person,
# nothing is taught.
ROAD_USERS, SURE, SURE_OF_A_PERSON = PEOPLE | VEHICLES | {"motorcycle", "truck", "bus"}, 0.85, 0.6
# HOG is just as sure of lamp posts.
WEAK_DETECTORS = ("hog",)
# A false alarm of this score is a hard negative.
LEAST_FALSE_ALARM = 0.15
# The forest and the fusion would over-trust the network on frames that it trained on, so this
# share of each folder is kept from it, in whole drives, up to this many frames.
HELD_OUT_SHARE, MOST_HELD_OUT = 0.17, 700
# The share of examples that come from frames with boxes, if there are both kinds.
BOXED_SHARE = 0.78
# A folder is drawn from by this power of its boxes, so that a large one does not drown the others.
FOLDER_POWER = 0.35
# How much more often a frame is drawn that has people, or model-labelled pixels.
PEOPLE_EMPHASIS, TAUGHT_EMPHASIS = 2.5, 2.5

_log = logging.getLogger(__name__)


def _no_boxes() -> np.ndarray:
    return np.zeros((0, 4))


@dataclass
class Example:
    """One frame as the network learns from it.

    Attributes:
        image: (H, W, 3) BGR. labels: (H, W) label ids or `IGNORED`.
        all_boxed: whether every object outside the `unsure` boxes has a box.
        xyxy, classes: the objects, with indices into `DENSE_CLASSES`.
        false_alarms: where a detector took something else for a road user.
        hidden: the boxes of those objects that something covers.
    """

    image: np.ndarray
    labels: np.ndarray
    all_boxed: bool = False
    shows_markings: bool = False
    xyxy: np.ndarray = field(default_factory=_no_boxes)
    classes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    unsure: np.ndarray = field(default_factory=_no_boxes)
    false_alarms: np.ndarray = field(default_factory=_no_boxes)
    hidden: np.ndarray = field(default_factory=_no_boxes)


def split_labels(
    labelled: Boxes, detections: dict[str, Boxes]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The objects' boxes and dense classes, and the boxes where the labels may be silent."""
    kinds = np.array([DENSE_CLASS_OF.get(name.lower(), "") for name in labelled.names], str)
    xyxy = labelled.xyxy[kinds != ""]
    found = Boxes.concatenate([b for name, b in detections.items() if name not in WEAK_DETECTORS])
    least = np.where(named(found, PEOPLE), SURE_OF_A_PERSON, SURE)
    sure = found.xyxy[named(found, ROAD_USERS) & (found.scores > least)]
    unlabelled = sure[iou(sure, xyxy).max(axis=1, initial=0) < 0.3]
    dont_care = labelled.xyxy[named(labelled, ["DontCare"])]
    classes = np.array([DENSE_CLASSES.index(kind) for kind in kinds if kind], int)
    return xyxy, classes, np.vstack([dont_care, unlabelled])


@dataclass(frozen=True)
class BoxedFrame:
    """A frame with labelled boxes, and what each detector found in it.

    Attributes:
        complete: whether its folder's labels miss no road user.
        guesses: an image of model-labelled pixels.
    """

    folder: ObjectFolder
    index: int
    drive: str
    detectors: dict[str, DetectionFolder]
    complete: bool = True
    guesses: Path | None = None

    @property
    def name(self) -> str:
        return self.folder.names[self.index]

    @property
    def source(self) -> str:
        """The name of its data set."""
        return self.folder.path.absolute().parent.name

    def detections(self) -> dict[str, Boxes]:
        return {name: found.boxes(self.name) for name, found in self.detectors.items()}

    @cached_property
    def labels(self) -> Labels:
        return self.folder.labels(self.name)

    @property
    def labelled(self) -> Boxes:
        return self.labels.boxes

    @cached_property
    def objects(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return split_labels(self.labelled, self.detections())

    @cached_property
    def false_alarms(self) -> np.ndarray:
        found = Boxes.concatenate(list(self.detections().values()) if self.complete else [])
        false = (verdicts(found, self.labels) == FALSE) & (found.scores >= LEAST_FALSE_ALARM)
        return found.xyxy[false & (iou(found.xyxy, self.objects[2]).max(axis=1, initial=0) < 0.2)]

    def image(self) -> np.ndarray:
        image = read_image(self.folder.left_paths[self.name])
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()

    def example(self) -> Example:
        image = self.image()
        labels = np.full(image.shape[:2], IGNORED, np.uint8)
        if self.guesses:
            labels[:] = read_image(self.guesses)
        hidden = self.labelled.xyxy[self.labels.occlusion > 0]
        return Example(
            image, labels, self.complete, False, *self.objects, self.false_alarms, hidden
        )


@dataclass(frozen=True)
class PaintedFrame:
    """A frame with pixel labels."""

    folder: SegmentationFolder
    index: int

    def example(self) -> Example:
        _, image, labels = self.folder[self.index]
        return Example(image, labels, shows_markings=self.folder.shows_markings(self.index))


def boxed_frames(path: Path, complete: bool = True) -> list[BoxedFrame]:
    return frames_of(ObjectFolder(path), complete)


def frames_of(folder: ObjectFolder, complete: bool = True) -> list[BoxedFrame]:
    detectors = folder.detectors()
    drives = drives_of(folder.path, folder.names)
    return [BoxedFrame(folder, i, drive, detectors, complete) for i, drive in enumerate(drives)]


def choose_held_out(frames: list[BoxedFrame]) -> set[str]:
    """Drives with about `HELD_OUT_SHARE` of a folder's frames, of each class and of its stereo."""
    counts: dict[str, np.ndarray] = {}
    for frame in frames:
        classes = np.bincount(frame.objects[1], minlength=4)[:3]
        own = counts.setdefault(frame.drive, np.zeros(5))
        own += (1, frame.name in frame.folder.right_paths, *classes)
    return drives_with_share(counts, min(HELD_OUT_SHARE, MOST_HELD_OUT / len(frames)))


def _chances(frames: Sequence[BoxedFrame]) -> np.ndarray:
    """(N,) how often each frame is drawn. A folder that teaches no background counts half."""
    sources = np.array([frame.source for frame in frames])
    boxes = np.array([len(frame.labelled) for frame in frames])
    weights = np.array(
        [
            (PEOPLE_EMPHASIS if named(frame.labelled, PEOPLE).any() else 1)
            * (TAUGHT_EMPHASIS if frame.guesses else 1)
            for frame in frames
        ],
        float,
    )
    for source in np.unique(sources):
        rows = np.flatnonzero(sources == source)
        share = (1 + boxes[rows].sum()) ** FOLDER_POWER * (1 + frames[rows[0]].complete)
        weights[rows] *= share / weights[rows].sum()
    return weights / weights.sum()


def _name_other_classes(frames: list[BoxedFrame]) -> None:
    names = {str(name).lower() for frame in frames for name in frame.labelled.names}
    if others := sorted(names - {*DENSE_CLASS_OF, "dontcare"}):
        _log.info("These classes count as background for the network: %.200s.", ", ".join(others))


class Dataset:
    """Every `train` folder one level below the root. Frames stay on disk until they are drawn.

    Args:
        incomplete: the data sets whose labels miss road users. None of their frames is held out.
        unseen: the drives that the model to start from has never seen. A folder with any of them
            holds out just those.

    Attributes:
        boxed, painted: the frames that the network learns from.
        held_out: the boxed frames that it never sees.
    """

    def __init__(
        self, root: Path, incomplete: Collection[str] = (), unseen: Collection[str] = ()
    ) -> None:
        folders = sorted(root.glob("*/train"))
        parts = [
            boxed_frames(path, path.parent.name not in incomplete)
            for path in folders
            if is_labelled(path)
        ]
        if not any(part[0].complete for part in parts):
            raise InputError(
                f"{root} has no labelled NAME/train: add images with KITTI, YOLO or COCO labels."
            )
        frames = [frame for part in parts for frame in part]
        _name_other_classes(frames)
        self.root = root
        self.held_out_drives: set[str] = set()
        for part in parts:
            drives = {frame.drive for frame in part}
            if part[0].complete and len(drives) > 1:
                known = drives & set(unseen)
                self.held_out_drives |= known if set() < known < drives else choose_held_out(part)
        if not self.held_out_drives:
            raise InputError("All frames are of one drive: add another, or split it in frames.tsv.")
        self.held_out = [frame for frame in frames if frame.drive in self.held_out_drives]
        self.boxed = [frame for frame in frames if frame.drive not in self.held_out_drives]
        self.painted: list[PaintedFrame] = []
        # Each folder is drawn from equally, and the few frames with road markings twice as often.
        weights: list[float] = []
        for path in folders:
            if has_pixel_labels(path):
                folder = SegmentationFolder(path)
                for index, drive in enumerate(drives_of(path, folder.names)):
                    if drive not in self.held_out_drives:
                        self.painted.append(PaintedFrame(folder, index))
                        weights.append((1 + folder.shows_markings(index)) / len(folder))
        self._painted_chances = np.array(weights) / sum(weights)

    @property
    def boxed(self) -> list[BoxedFrame]:
        return self._boxed

    @boxed.setter
    def boxed(self, frames: list[BoxedFrame]) -> None:
        self._boxed, self._boxed_chances = frames, _chances(frames)

    def fingerprint(self) -> str:
        """Changes with the frames, their drives and their boxes."""
        digest = hashlib.sha256()
        for frame in (*self.boxed, *self.held_out):
            digest.update(repr((frame.name, frame.drive, format_boxes(frame.labelled))).encode())
        digest.update(repr([frame.folder.names[frame.index] for frame in self.painted]).encode())
        return digest.hexdigest()

    def some_painted(self, most: int, rng: np.random.Generator) -> list[PaintedFrame]:
        rows = rng.choice(
            len(self.painted), min(most, len(self.painted)), False, self._painted_chances
        )
        return [self.painted[row] for row in rows]

    def some_boxed(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of `boxed`, none twice, as varied as the training examples."""
        return rng.choice(len(self.boxed), min(most, len(self.boxed)), False, self._boxed_chances)

    def draw(self, rng: np.random.Generator) -> Example:
        if self.painted and rng.random() > BOXED_SHARE:
            return self.painted[rng.choice(len(self.painted), p=self._painted_chances)].example()
        return self.boxed[rng.choice(len(self.boxed), p=self._boxed_chances)].example()
