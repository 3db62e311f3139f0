"""A detector's results on disk, in KITTI's, YOLO's or COCO's format."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import read_lines
from context_proposals.io import kitti_text, yolo_text
from context_proposals.io.coco_json import CocoFile, read_coco
from context_proposals.io.listing import files_by_stem

Size = tuple[int, ...]  # An image's shape: its height and width come first.


class DetectionFolder:
    """A folder with a text file for each frame, one COCO file, or one KITTI tracking file.

    Args:
        classes: names for class ids. Without it, those that come with the files are used.
        image_size: a frame's size by its name, which YOLO's shares need.
        labels: the COCO labels whose ids a COCO result file uses.

    Attributes:
        files: for each frame that has results, their file. The keys are the files' own names.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        classes: ClassList | None = None,
        image_size: Callable[[str], Size] | None = None,
        labels: CocoFile | None = None,
    ) -> None:
        self.path, self._image_size = Path(path), image_size
        self._loaded: dict[str, Boxes] = {}
        source, own = _source(self.path), None
        if source.is_dir():
            self.files, own = _text_files(source), yolo_text.classes_in(source)
        else:
            if source.suffix.lower() == ".json":
                coco = read_coco(source, labels)
                self._loaded, own = coco.boxes, coco.categories
            elif kitti_text.is_tracking(read_lines(source)):
                self._loaded = {f"{n:06}": b for n, b in kitti_text.read_tracks(source).items()}
            self.files = dict.fromkeys(self._loaded, source)
            if source.suffix.lower() != ".json" and not self._loaded:
                self.files = {source.stem: source}
        self._classes = classes if classes and classes.names else own or ClassList()
        self._by_number = {_unpadded(key): key for key in self.files}

    def key(self, name: str) -> str | None:
        """The key in `files` of a frame. Leading zeros may differ, as COCO's ids have none."""
        return name if name in self.files else self._by_number.get(_unpadded(name))

    def unmatched(self, names: Iterable[str]) -> list[str]:
        """The keys that belong to none of these frames."""
        matched = set(map(self.key, names))
        return [key for key in self.files if key not in matched]

    def boxes(self, name: str, size: Size | None = None) -> Boxes:
        """Empty without a file: some detectors write none when they see nothing."""
        key = self.key(name)
        if key is None:
            return Boxes.empty()
        if key in self._loaded:
            boxes = self._loaded[key]
        else:
            boxes = read_text_boxes(self.files[key], lambda: size or self._size_of(name))
        return Boxes(boxes.xyxy, boxes.scores, [self._classes.name(each) for each in boxes.names])

    def _size_of(self, name: str) -> Size:
        if self._image_size is None:
            raise InputError(f"{self.path} holds YOLO's shares of the image: give the images too.")
        return self._image_size(name)


def read_text_boxes(path: Path, image_size: Callable[[], Size]) -> Boxes:
    """One frame's KITTI or YOLO file, in pixels."""
    lines = read_lines(path)
    if not yolo_text.is_yolo(lines):
        return kitti_text.parse_boxes(lines, path)
    shares, (height, width, *_) = yolo_text.parse_shares(lines, path), image_size()
    return replace(shares, xyxy=shares.xyxy * (width, height, width, height))


def _source(path: Path) -> Path:
    """The file or folder itself, or what Ultralytics and COCO's tools put into their folder."""
    if path.is_file():
        return path
    if _text_files(path / "labels"):
        return path / "labels"
    if _text_files(path):
        return path
    files = list(files_by_stem(path, (".json",)).values())
    if len(files) != 1:
        raise InputError(
            f"{path} is not a folder of .txt files: give the folder with a KITTI or YOLO result "
            "file for each frame, or one COCO .json file."
        )
    return files[0]


def _text_files(folder: Path) -> dict[str, Path]:
    files = files_by_stem(folder, (".txt",))
    return {stem: file for stem, file in files.items() if file.name not in yolo_text.CLASS_FILES}


def _unpadded(name: str) -> str:
    return name.lstrip("0") if name.isdecimal() else name
