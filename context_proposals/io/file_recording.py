"""What the recordings that are plain files share: images joined with calibration and results."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import overload

import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame, Recording, UnmatchedDetections
from context_proposals.core.images import check_pair
from context_proposals.io.calibration import Calibration
from context_proposals.io.detection_files import DetectionFolder, Size
from context_proposals.io.listing import a_few, files_by_stem, visible_files
from context_proposals.io.pictures import SUFFIXES, read_image, read_size

PathLike = str | os.PathLike[str]
PERIOD_NS = 100_000_000  # For images without times. KITTI's cameras run at 10 Hz.
# What lies beside images without being one.
_NOTES = {".txt", ".json", ".yaml", ".yml", ".xml", ".csv", ".tsv", ".md", ".names", ".db", ".ini"}
_log = logging.getLogger(__name__)


class FileRecording(Recording):
    """Makes frames of images, with their camera and their detections.

    Attributes:
        detections: the results that go with the frames, if any.
    """

    detections: DetectionFolder | None = None
    _calibration: Calibration | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self._said: set[str] = set()

    def _calibration_of(self, name: str) -> Calibration | None:
        return self._calibration

    def _camera(self, name: str, size: Size) -> StereoCamera | None:
        calibration = self._calibration_of(name)
        try:
            return calibration.camera(size) if calibration else None
        except InputError as error:
            self._warn("misfit", f"Going on without metric depth. {error}")
            return None

    def _frame(self, name: str, stamp_ns: int, left: np.ndarray, right: np.ndarray | None) -> Frame:
        camera = self._camera(name, left.shape)
        if right is not None and camera is None and "misfit" not in self._said:
            self._warn(
                "uncalibrated",
                f"{self.path} has no calibration for {name}, so there is disparity but no metric "
                "depth: give a calibration file.",
            )
        key = self._result_name(name)
        detections = self.detections.boxes(key, left.shape) if self.detections else None
        return Frame(name, stamp_ns, left, right, camera, detections)

    def _result_name(self, name: str) -> str:
        return name

    def _warn(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            _log.warning(text)


class ImageFolders(FileRecording, Sequence[Frame]):
    """Left and right images, paired by name and read when asked for.

    Attributes:
        names: the frames' names, in order.
        left_paths, right_paths: image files by name.
        period_ns: the time between frames that have no times of their own.
    """

    period_ns = PERIOD_NS

    def __init__(self, path: Path, left: Path, right: Path | None) -> None:
        super().__init__(path)
        self.left_paths = _images(left)
        self.names = list(self.left_paths)
        if not self.names:
            raise InputError(f"{left} holds no images ({', '.join(SUFFIXES)}): check the path.")
        self.right_paths = _partners(self.names, right) if right else {}
        self._stamps: list[int] = []

    def image_size(self, name: str) -> tuple[int, int]:
        return read_size(self.left_paths[name])

    def camera(self, name: str) -> StereoCamera | None:
        return self._camera(name, self.image_size(name)) if self._calibration_of(name) else None

    def stamp_ns(self, index: int) -> int:
        # Not from zero, which in ROS means no stamp.
        return self._stamps[index] if self._stamps else (index + 1) * self.period_ns

    def results(self, path: PathLike, classes: ClassList | None = None) -> DetectionFolder:
        """A detector's results for these images."""
        return self._checked(DetectionFolder(path, classes, self.image_size))

    def _checked(self, results: DetectionFolder) -> DetectionFolder:
        unmatched = results.unmatched(self.names)
        if unmatched and len(unmatched) == len(results.files):
            raise InputError(
                f"No file in {results.path} is named after an image: name them like "
                f"{self.names[0]}.txt."
            )
        warn_of_unmatched(results, unmatched)
        return results

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Frame]:
        yield from (self[index] for index in range(len(self)))
        if self.detections:
            keys = self.detections.unmatched(self.names)
            pass_on(self, self.detections, keys, self.image_size(self.names[0]))

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        index = range(len(self))[index]
        name = self.names[index]
        left, right = read_image(self.left_paths[name]), None
        if name in self.right_paths:
            right = read_image(self.right_paths[name])
            check_partner(left, right, self.right_paths[name])
        return self._frame(name, self.stamp_ns(index), left, right)


def check_partner(left: np.ndarray, right: np.ndarray, right_path: Path) -> None:
    try:
        check_pair(left, right)
    except InputError as error:
        raise InputError(f"{right_path}: {error}") from None


def warn_of_unmatched(results: DetectionFolder, keys: list[str]) -> None:
    if keys:
        _log.warning(
            "%s has results for %s, but there is no such frame, so they are not judged.",
            results.path, a_few(keys),
        )  # fmt: skip


def pass_on(recording: Recording, results: DetectionFolder, keys: list[str], size: Size) -> None:
    """Hand over results that have no frame. YOLO's shares take the `size` of another frame."""
    for key in keys:
        name = "_".join(Path(key).parts).strip("/.") or "unnamed"  # A COCO id may be any text.
        recording.on_unmatched(UnmatchedDetections(name, 0, results.boxes(key, size)))


def _images(path: Path) -> dict[str, Path]:
    if path.is_file():
        return {path.stem: path}
    images = files_by_stem(path, SUFFIXES)
    others = [f.name for f in visible_files(path) if f.suffix.lower() not in {*SUFFIXES, *_NOTES}]
    if images and others:
        _log.warning("%s: not reading %s. Images are %s.", path, a_few(others), ", ".join(SUFFIXES))
    return images


def _partners(names: list[str], folder: Path) -> dict[str, Path]:
    """By name. Where the two cameras' names all differ, by `right` for `left`, or else in order."""
    images = _images(folder)
    for rename in (str, lambda name: name.replace("left", "right").replace("Left", "Right")):
        if paired := {name: images[rename(name)] for name in names if rename(name) in images}:
            used = set(paired.values())
            if alone := [path.name for path in images.values() if path not in used]:
                _log.warning("%s: there is no left image for %s.", folder, a_few(alone))
            return paired
    if images and len(images) != len(names):
        raise InputError(
            f"{folder} has {len(images)} images for {len(names)} left ones, under other names: "
            "give each pair one name."
        )
    return dict(zip(names, images.values(), strict=False))
