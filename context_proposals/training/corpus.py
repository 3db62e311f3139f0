"""The labelled frames below a data root, and which of them the network may see."""

from __future__ import annotations

import csv
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from context_proposals.boxes import Boxes, iou
from context_proposals.errors import InputError
from context_proposals.recordings.kitti import DetectionFolder, ObjectFolder, read_image
from context_proposals.recordings.segmentation import IGNORED, SegmentationFolder, has_pixel_labels
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.textfiles import read_text

DENSE_CLASS_OF = {
    **dict.fromkeys(("car", "van"), "car"),
    **dict.fromkeys(("pedestrian", "person_sitting", "person"), "pedestrian"),
    "cyclist": "cyclist",
    **dict.fromkeys(("truck", "bus", "tram", "misc"), "other"),
}
# KITTI leaves some road users unlabelled. Where a detector is this sure of one, nothing is taught.
ROAD_USERS, SURE = ("person", "car", "motorcycle", "truck", "bus"), 0.85
# HOG is just as sure of lamp posts.
WEAK_DETECTORS = ("hog",)
# The forest and the fusion would over-trust the network on frames that it trained on, so this
# share of the frames is kept from it, in whole drives.
HELD_OUT_SHARE = 0.17
FOLDS = 4
# Without a frames.tsv, a folder's frames count as this many consecutive drives.
ASSUMED_DRIVES = 12
# The share of crops that come from frames with boxes, if there are both kinds.
BOXED_SHARE = 0.62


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
    sure = found.xyxy[np.isin(found.names, ROAD_USERS) & (found.scores > SURE)]
    unlabelled = sure[iou(sure, xyxy).max(axis=1, initial=0) < 0.3]
    dont_care = labelled.xyxy[[name.lower() == "dontcare" for name in labelled.names]]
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
    def objects(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return split_labels(self.folder.labels(self.name).boxes, self.detections())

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


def drives_of(folder: Path, names: list[str]) -> list[str]:
    """Each frame's drive, from the `name` and `drive` columns of frames.tsv above the folder."""
    table = folder.parent / "frames.tsv"
    rows = csv.DictReader(read_text(table).splitlines(), delimiter="\t") if table.exists() else ()
    listed = {row.get("name"): row.get("drive") for row in rows}
    return [
        listed.get(name) or f"{folder.resolve().parent.name} {i * ASSUMED_DRIVES // len(names)}"
        for i, name in enumerate(names)
    ]


def boxed_frames(path: Path) -> list[BoxedFrame]:
    folder = ObjectFolder(path)
    detectors = {p.name: DetectionFolder(p) for p in sorted(path.glob("detections/*/"))}
    drives = drives_of(path, folder.names)
    return [BoxedFrame(folder, index, drive, detectors) for index, drive in enumerate(drives)]


def choose_held_out(frames: list[BoxedFrame]) -> set[str]:
    """Drives that hold about `HELD_OUT_SHARE` of the frames, of each class and of the stereo."""
    drives = sorted({frame.drive for frame in frames})
    if len(drives) < 2:
        raise InputError("All frames are of one drive: add another, or split it in frames.tsv.")
    counts = np.zeros((len(drives), 5))
    for frame in frames:
        classes = np.bincount(frame.objects[1], minlength=4)[:3]
        counts[drives.index(frame.drive)] += (1, frame.name in frame.folder.right_paths, *classes)
    shares = (counts / np.maximum(counts.sum(axis=0), 1))[:, counts.any(axis=0)]
    tries = np.random.default_rng(0).random((20_000, len(drives))) < HELD_OUT_SHARE
    tries = tries[tries.any(axis=1) & ~tries.all(axis=1)]
    best = tries[np.abs(tries @ shares - HELD_OUT_SHARE).max(axis=1).argmin()]
    return {drive for drive, chosen in zip(drives, best, strict=True) if chosen}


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
