"""The labelled frames below a data root, and which of them the network may see."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.core.classes import PEOPLE, VEHICLES
from context_proposals.core.errors import InputError
from context_proposals.io.kitti import DetectionFolder, ObjectFolder, read_image
from context_proposals.io.kitti_text import format_boxes
from context_proposals.io.segmentation import IGNORED, SegmentationFolder, has_pixel_labels
from context_proposals.metrics.difficulty import named
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.training.drives import drives_of, drives_with_share

DENSE_CLASS_OF = {
    **dict.fromkeys(("car", "van"), "car"),
    **dict.fromkeys(("pedestrian", "person_sitting"), "pedestrian"),
    "cyclist": "cyclist",
    **dict.fromkeys(("truck", "bus", "tram", "misc"), "other"),
}
# KITTI leaves some road users unlabelled. Where a detector is this sure of one, nothing is taught.
ROAD_USERS, SURE = PEOPLE | VEHICLES | {"motorcycle", "truck", "bus"}, 0.85
# HOG is just as sure of lamp posts.
WEAK_DETECTORS = ("hog",)
# The forest and the fusion would over-trust the network on frames that it trained on, so this
# share of the frames is kept from it, in whole drives.
HELD_OUT_SHARE = 0.17
FOLDS = 4
# The share of crops that come from frames with boxes, if there are both kinds.
BOXED_SHARE = 0.62

_log = logging.getLogger(__name__)


@dataclass
class Example:
    """One frame as the network learns from it.

    Attributes:
        image: (H, W, 3) BGR. labels: (H, W) label ids or `IGNORED`.
        all_boxed: whether every object outside the `unsure` boxes has a box.
        xyxy, classes: the objects, with indices into `DENSE_CLASSES`.
    """

    image: np.ndarray
    labels: np.ndarray
    all_boxed: bool = False
    shows_markings: bool = False
    xyxy: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    classes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    unsure: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))


def split_labels(
    labelled: Boxes, detections: dict[str, Boxes]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The objects' boxes and dense classes, and the boxes where the labels may be silent."""
    kinds = np.array([DENSE_CLASS_OF.get(name.lower(), "") for name in labelled.names], str)
    xyxy = labelled.xyxy[kinds != ""]
    found = Boxes.concatenate([b for name, b in detections.items() if name not in WEAK_DETECTORS])
    sure = found.xyxy[named(found, ROAD_USERS) & (found.scores > SURE)]
    unlabelled = sure[iou(sure, xyxy).max(axis=1, initial=0) < 0.3]
    dont_care = labelled.xyxy[named(labelled, ["DontCare"])]
    classes = np.array([DENSE_CLASSES.index(kind) for kind in kinds if kind], int)
    return xyxy, classes, np.vstack([dont_care, unlabelled])


@dataclass(frozen=True)
class BoxedFrame:
    """A frame with labelled boxes, and what each detector in `detections/` found in it.

    `guesses` is an image of model-labelled pixels.
    """

    folder: ObjectFolder
    index: int
    drive: str
    detectors: dict[str, DetectionFolder]
    guesses: Path | None = None

    @property
    def name(self) -> str:
        return self.folder.names[self.index]

    def detections(self) -> dict[str, Boxes]:
        return {name: found.boxes(self.name) for name, found in self.detectors.items()}

    @cached_property
    def labelled(self) -> Boxes:
        return self.folder.labels(self.name).boxes

    @cached_property
    def objects(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return split_labels(self.labelled, self.detections())

    def example(self) -> Example:
        image = read_image(self.folder.left_paths[self.name])
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()
        labels = np.full(image.shape[:2], IGNORED, np.uint8)
        if self.guesses:
            labels[:] = read_image(self.guesses)
        return Example(image, labels, True, False, *self.objects)


@dataclass(frozen=True)
class PaintedFrame:
    """A frame with pixel labels."""

    folder: SegmentationFolder
    index: int

    def example(self) -> Example:
        _, image, labels = self.folder[self.index]
        return Example(image, labels, shows_markings=self.folder.shows_markings(self.index))


def boxed_frames(path: Path) -> list[BoxedFrame]:
    folder = ObjectFolder(path)
    detectors = {p.name: DetectionFolder(p) for p in sorted(path.glob("detections/*/"))}
    drives = drives_of(path, folder.names)
    return [BoxedFrame(folder, index, drive, detectors) for index, drive in enumerate(drives)]


def choose_held_out(frames: list[BoxedFrame]) -> set[str]:
    """Drives that hold about `HELD_OUT_SHARE` of the frames, of each class and of the stereo."""
    counts: dict[str, np.ndarray] = {}
    for frame in frames:
        classes = np.bincount(frame.objects[1], minlength=4)[:3]
        own = counts.setdefault(frame.drive, np.zeros(5))
        own += (1, frame.name in frame.folder.right_paths, *classes)
    return drives_with_share(counts, HELD_OUT_SHARE)


def _name_other_classes(frames: list[BoxedFrame]) -> None:
    names = {str(name).lower() for frame in frames for name in frame.labelled.names}
    if others := sorted(names - {*DENSE_CLASS_OF, "dontcare"}):
        _log.info("These classes count as background for the network: %.200s.", ", ".join(others))


class Corpus:
    """Every `train` folder one level below the root. Frames stay on disk until they are drawn.

    Attributes:
        boxed, painted: the frames that the network learns from.
        held_out: the boxed frames that it never sees.
    """

    def __init__(self, root: Path) -> None:
        folders = sorted(root.glob("*/train"))
        frames = [f for p in folders if (p / "label_2").is_dir() for f in boxed_frames(p)]
        if not frames:
            raise InputError(f"{root} has no NAME/train/label_2: add a KITTI object folder there.")
        _name_other_classes(frames)
        self.root = root
        self.held_out_drives = choose_held_out(frames)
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

    def fingerprint(self) -> str:
        """Changes with the frames, their drives and their boxes."""
        digest = hashlib.sha256()
        for frame in (*self.boxed, *self.held_out):
            digest.update(repr((frame.name, frame.drive, format_boxes(frame.labelled))).encode())
        digest.update(repr([frame.folder.names[frame.index] for frame in self.painted]).encode())
        return digest.hexdigest()

    def held_out_folds(self) -> list[list[str]]:
        """The held-out drives, dealt by size into up to `FOLDS` folds."""
        drives = [drive for drive, _ in Counter(f.drive for f in self.held_out).most_common()]
        return [drives[fold::FOLDS] for fold in range(min(FOLDS, len(drives)))]

    def some_painted(self, most: int, rng: np.random.Generator) -> list[PaintedFrame]:
        count = min(most, len(self.painted))
        return [
            self.painted[i]
            for i in rng.choice(len(self.painted), count, False, self._painted_chances)
        ]

    def draw(self, rng: np.random.Generator) -> Example:
        if self.painted and rng.random() > BOXED_SHARE:
            return self.painted[rng.choice(len(self.painted), p=self._painted_chances)].example()
        return self.boxed[rng.integers(len(self.boxed))].example()
