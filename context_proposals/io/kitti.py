"""Folders of images: KITTI's layouts, and those of YOLO and COCO data sets."""

from __future__ import annotations

import calendar
import logging
import re
import time
from functools import cached_property
from pathlib import Path

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import numbers, read_lines
from context_proposals.io.calibration import Calibration, read_calibration
from context_proposals.io.detection_files import DetectionFolder
from context_proposals.io.file_recording import PERIOD_NS, ImageFolders, PathLike
from context_proposals.io.kitti_text import Labels, read_boxes, read_labels, read_track_labels
from context_proposals.io.label_files import LabelFiles, find_labels
from context_proposals.io.listing import files_by_stem
from context_proposals.io.pictures import SUFFIXES, read_image
from context_proposals.messages.stamps import NS_PER_SECOND

__all__ = [
    "DetectionFolder", "Labels", "ObjectFolder", "RawDrive", "TrackingSequence",
    "read_boxes", "read_image", "read_labels",
]  # fmt: skip

CAMERA_HEIGHT = 1.65  # Metres above the road (Geiger et al., 2013, figure 3).
# The left and right images' folders, best first. All but the last three are KITTI's.
_KITTI_CAMERAS = {"image_2": "image_3", "colored_0": "colored_1", "image_0": "image_1"}
_CAMERAS = _KITTI_CAMERAS | {"left": "right", "images": "", ".": ""}
_log = logging.getLogger(__name__)


class ObjectFolder(ImageFolders):
    """One picture, a folder of them, or a folder that has one such as `image_2` or `images`.

    That covers KITTI's object, road, stereo and odometry sets. A `calibration` file replaces the
    folder's own for every frame, and `right` its own right images.
    """

    def __init__(
        self,
        path: PathLike,
        detections: PathLike | None = None,
        calibration: PathLike | None = None,
        classes: ClassList | None = None,
        right: PathLike | None = None,
    ) -> None:
        path = Path(path)
        left = image_folder(path) or "image_2"
        own_right = path / _CAMERAS[left] if _CAMERAS[left] else None
        super().__init__(path, path / left, Path(right) if right else own_right)
        self._left, self._classes, self._grey = path / left, classes, left == "image_0"
        self._calibrations = files_by_stem(path / "calib_cam_to_cam", (".txt",))
        self._calibrations |= files_by_stem(path / "calib", (".txt",))
        if left in _KITTI_CAMERAS and (path / "calib.txt").is_file():
            calibration = calibration or path / "calib.txt"
        self._calibration = read_calibration(calibration, self._grey) if calibration else None
        if (path / "times.txt").is_file() and left in _KITTI_CAMERAS:
            self._stamps = _read_seconds(path / "times.txt", self.names)
        elif self._left.name in _KITTI_CAMERAS:
            self.is_sequence = False
            self.names.sort()
        else:
            self.is_sequence = _evenly_numbered(self.names)
        self.detections = self.results(detections, classes) if detections else None

    def labels(self, name: str) -> Labels:
        if self._labels is None:
            raise InputError(
                f"{self.path} has no labels: add KITTI's label_2, YOLO's labels, or COCO's "
                "annotations.json."
            )
        return self._labels.labels(name)

    def results(self, path: PathLike, classes: ClassList | None = None) -> DetectionFolder:
        is_text = bool(files_by_stem(Path(path), (".txt",)))
        coco = None if is_text or self._labels is None else self._labels.coco
        return self._checked(DetectionFolder(path, classes, self.image_size, coco))

    def detectors(self) -> dict[str, DetectionFolder]:
        """The results in `detections/NAME` and `detections/NAME.json`, by name."""
        found = sorted((self.path / "detections").glob("[!.]*"))
        named = {
            p.name if p.is_dir() else p.stem: p for p in found if p.is_dir() or p.suffix == ".json"
        }
        return {name: self.results(path, self._classes) for name, path in named.items()}

    @cached_property
    def _labels(self) -> LabelFiles | None:
        found = find_labels(self.path, self._left)
        return LabelFiles(found, self._classes or ClassList(), self.image_size) if found else None

    def _calibration_of(self, name: str) -> Calibration | None:
        # The stereo sets have one file for the frames NAME_10 and NAME_11.
        file = self._calibrations.get(name) or self._calibrations.get(name.rpartition("_")[0])
        return self._calibration or (read_calibration(file, self._grey) if file else None)


class RawDrive(ImageFolders):
    """A synced and rectified drive, or a folder above it that holds no other drive.

    Its own `detections` folder is read unless another is given.
    """

    def __init__(
        self,
        path: PathLike,
        detections: PathLike | None = None,
        calibration: PathLike | None = None,
        classes: ClassList | None = None,
    ) -> None:
        drives = find_drives(Path(path))
        if len(drives) != 1:
            raise InputError(
                f"{path} holds {len(drives)} KITTI raw drives: give the folder of one, which has "
                "image_02/data inside."
            )
        drive = drives[0]
        if drive.name.endswith("_extract"):
            raise InputError(
                f"{drive} is not rectified: download the drive's synced+rectified data."
            )
        if not detections and files_by_stem(drive / "detections", (".txt",)):
            detections = drive / "detections"
            _log.info("Reading the drive's own detections from %s.", detections)
        grey = not (drive / "image_02/data").is_dir()
        left, right = ("image_00", "image_01") if grey else ("image_02", "image_03")
        super().__init__(drive, drive / left / "data", drive / right / "data")
        self.detections = self.results(detections, classes) if detections else None
        # KITTI keeps one calibration a day, beside the drives.
        places = [folder / "calib_cam_to_cam.txt" for folder in (drive, drive.resolve().parent)]
        calibration = calibration or next(filter(Path.exists, places), None)
        if not calibration:
            missing = f"{places[-1]} is missing, so there is no metric depth: put it there."
            self._warn("uncalibrated", missing)
        self._calibration = read_calibration(calibration, grey) if calibration else None
        self._stamps = _read_stamps(drive / left / "timestamps.txt", self.names)


class TrackingSequence(ImageFolders):
    """`image_02/NAME` of the tracking set, with its `image_03`, `calib` and `label_02`.

    `detections` may also hold the results of several sequences, as `NAME` or `NAME.txt`.
    """

    def __init__(
        self,
        path: PathLike,
        detections: PathLike | None = None,
        calibration: PathLike | None = None,
        classes: ClassList | None = None,
    ) -> None:
        path = Path(path).absolute()
        self._root, text = path.parents[1], f"{path.name}.txt"
        super().__init__(path, path, self._root / "image_03" / path.name)
        calibration = calibration or next(filter(Path.exists, [self._root / "calib" / text]), None)
        self._calibration = read_calibration(calibration) if calibration else None
        if all(name.isdecimal() for name in self.names):  # A missing image leaves a gap in time.
            self._numbers = [int(name) for name in self.names]
        else:
            self._numbers = list(range(len(self)))
        if detections:
            places = [Path(detections, path.name), Path(detections, text)]
            self.detections = self.results(next(filter(Path.exists, places), detections), classes)

    def stamp_ns(self, index: int) -> int:
        return (self._numbers[index] + 1) * self.period_ns

    def labels(self, name: str) -> Labels:
        """The boxes' `ids` are the objects' identities, and -1 for DontCare."""
        return self._labels.get(self._numbers[self.names.index(name)]) or Labels.of(Boxes.empty())

    @cached_property
    def _labels(self) -> dict[int, Labels]:
        return read_track_labels(self._root / "label_02" / f"{self.path.name}.txt")


def image_folder(path: Path) -> str | None:
    """Where an `ObjectFolder` at `path` has its left images, or None if it is none."""
    if path.is_file():
        return "." if path.suffix.lower() in SUFFIXES else None
    return next((name for name in _CAMERAS if _has_images(path / name)), None)


def is_labelled(path: Path) -> bool:
    """Whether `path` is an `ObjectFolder` with labels in any format."""
    left = image_folder(path)
    return bool(left and find_labels(path, path / left))


def find_drives(path: Path) -> list[Path]:
    """The raw drives at `path`, in a day's folder, or in a folder of days."""
    for above in ("", "*/", "*/*/"):
        if found := {images.parents[1] for images in path.glob(f"{above}image_0[02]/data")}:
            return sorted(found)
    return []


def find_sequences(path: Path) -> list[Path]:
    """The tracking set's sequences: `path` itself, or those in its `image_02`."""
    path = path.absolute()
    if path.parent.name == "image_02":
        return [path] if path.name != "data" and path.is_dir() else []
    folders = (path if path.name == "image_02" else path / "image_02").glob("[!.]*")
    return sorted(folder for folder in folders if folder.name != "data" and _has_images(folder))


def _has_images(folder: Path) -> bool:
    return any(file.suffix.lower() in SUFFIXES for file in folder.glob("[!.]*"))


def _evenly_numbered(names: list[str]) -> bool:
    """Whether the names are one pattern with a counter or a time, as a camera's frames have."""
    if len(names) < 2 or len({re.sub(r"\d+", "0", name) for name in names}) > 1:
        return False
    steps = np.diff([float(int("".join(re.findall(r"\d", name)) or 0)) for name in names])
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= usual / 4) >= 0.8)


def _read_stamps(path: Path, names: list[str]) -> list[int]:
    """Nanoseconds for each name, or none without the file. KITTI names no zone; we take UTC."""
    if not path.exists():
        _log.warning("%s is missing: taking the frames as 10 Hz.", path)
        return []
    stamps = []
    for position, line in read_lines(path):
        whole, _, fraction = line.replace("T", " ").partition(".")  # strptime lacks nanoseconds.
        try:
            seconds = calendar.timegm(time.strptime(whole, "%Y-%m-%d %H:%M:%S"))
            stamps.append(seconds * NS_PER_SECOND + int(fraction[:9].ljust(9, "0")))
        except ValueError:
            seconds = -1
        if not 0 <= seconds < 2**31:  # The range of a ROS stamp.
            raise InputError(
                f"{path}, line {position} is not a time: write it as 2011-09-26 13:04:32.345808896."
            )
    return _for_names(stamps, names, path)


def _read_seconds(path: Path, names: list[str]) -> list[int]:
    """The same from the odometry set's seconds since the start."""
    seconds = [numbers([line], path, position)[0] for position, line in read_lines(path)]
    if not all(0 <= each < 2**30 for each in seconds):
        raise InputError(f"{path} must hold the seconds since the first frame, one on each line.")
    return _for_names([PERIOD_NS + round(each * NS_PER_SECOND) for each in seconds], names, path)


def _for_names(stamps: list[int], names: list[str], path: Path) -> list[int]:
    if len(stamps) == len(names):
        return stamps
    # Images were removed. An image's number is its line.
    if all(name.isdecimal() and int(name) < len(stamps) for name in names):
        return [stamps[int(name)] for name in names]
    raise InputError(
        f"{path} has {len(stamps)} times for {len(names)} images: complete it, or remove it to "
        "take the frames as 10 Hz."
    )
