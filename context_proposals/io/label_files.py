"""The labels of a folder of images, in KITTI's, YOLO's or COCO's format."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList, numeric_id
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import read_lines
from context_proposals.io import kitti_text, yolo_text
from context_proposals.io.coco_json import CocoFile, read_coco
from context_proposals.io.detection_files import Size, read_text_boxes
from context_proposals.io.kitti_text import Labels
from context_proposals.io.listing import files_by_stem

_COCO_NAMES = ("*annotation*.json", "*instances*.json", "*label*.json", "*coco*.json")


def find_labels(root: Path, images: Path) -> Path | None:
    """The folder of text files or the COCO file for `images`, which is `root` or lies in it."""
    if (root / "label_2").is_dir():
        return root / "label_2"
    images = images.absolute()
    above, folders = images.parent, [root / "labels"]
    # Ultralytics finds a label by putting `labels` for `images` in the image's path.
    if images.name == "images":
        folders.append(above / "labels")
    if above.name == "images":
        folders.append(above.with_name("labels") / images.name)
    if found := next((folder for folder in folders if files_by_stem(folder, (".txt",))), None):
        return found
    places = [(at, name) for at in (root, images, root / "annotations") for name in _COCO_NAMES]
    places.append((above / "annotations", f"instances_{images.name}.json"))
    for place, pattern in places:
        if files := sorted(file for file in place.glob(pattern) if file.name[0] != "."):
            if len(files) > 1:
                raise InputError(f"{files[0]} and {files[1].name} may both be labels: keep one.")
            return files[0]
    return images if yolo_text.classes_in(images) else None  # As LabelImg and Darknet save them.


class LabelFiles:
    """`classes` names the ids of labels that come with no names of their own."""

    def __init__(self, path: Path, classes: ClassList, image_size: Callable[[str], Size]) -> None:
        self.path, self._given, self._image_size = path, classes, image_size

    @cached_property
    def coco(self) -> CocoFile | None:
        return read_coco(self.path) if self.path.is_file() else None

    def labels(self, name: str) -> Labels:
        if self.coco:
            if name not in self.coco.boxes:
                raise InputError(f"{self.path} does not list the image {name}: add or remove it.")
            return self._of_boxes(self.coco.boxes[name], self.path)
        file = self.path / f"{name}.txt"
        if not file.exists():
            if self.path.name != "label_2":
                return Labels.of(Boxes.empty())  # YOLO's way to say that a frame is background.
            raise InputError(
                f"{file} is missing: add an empty file if the frame shows no object, or else "
                "remove its image."
            )
        if yolo_text.is_yolo(read_lines(file)):
            return self._of_boxes(read_text_boxes(file, lambda: self._image_size(name)), file)
        return kitti_text.read_labels(file)

    @cached_property
    def _classes(self) -> ClassList:
        if self.coco:
            return self.coco.categories if self.coco.categories.names else self._given
        return yolo_text.classes_in(self.path, *self.path.absolute().parents[:2]) or self._given

    def _of_boxes(self, boxes: Boxes, file: Path) -> Labels:
        names = [self._classes.name(name) for name in boxes.names]
        if unnamed := [name for name in names if numeric_id(name) is not None]:
            raise InputError(
                f"{file} has the class id {unnamed[0]}, which no list names: put a classes.txt or "
                "a data.yaml beside the labels' folder."
            )
        if not np.isfinite(boxes.xyxy).all():
            raise InputError(f"{file} holds NaN or infinity: a label needs real numbers.")
        return Labels.of(replace(boxes, names=np.array(names, object)))
