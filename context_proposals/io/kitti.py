"""KITTI's object folders and raw drives, as sequences of frames."""

from __future__ import annotations

import calendar
import logging
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import overload

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame
from context_proposals.core.images import check_pair
from context_proposals.core.textfiles import read_lines
from context_proposals.io.calibration import read_camera
from context_proposals.io.kitti_text import Labels, read_boxes, read_labels
from context_proposals.io.pictures import SUFFIXES, read_image
from context_proposals.messages.stamps import NS_PER_SECOND

__all__ = [
    "DetectionFolder", "Labels", "ObjectFolder", "RawDrive",
    "read_boxes", "read_image", "read_labels",
]  # fmt: skip

PERIOD_NS = 100_000_000  # KITTI's cameras run at 10 Hz.
CAMERA_HEIGHT = 1.65  # Metres above the road (Geiger et al., 2013, figure 3).
_log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class DetectionFolder:
    """A detector's result files, each named after its frame."""

    def __init__(self, path: PathLike, classes: ClassList | None = None) -> None:
        self.path, self._classes = Path(path), classes or ClassList()
        self.files = _files_by_stem(self.path, (".txt",))
        if not self.files:
            raise InputError(
                f"{path} is not a folder of .txt files: give the folder with one KITTI result "
                "file a frame."
            )

    def boxes(self, name: str) -> Boxes:
        """Empty without a file: some detectors write none when they see nothing."""
        boxes = read_boxes(self.files[name]) if name in self.files else Boxes.empty()
        return Boxes(boxes.xyxy, boxes.scores, [self._classes.name(each) for each in boxes.names])


class _ImageFolders(Sequence[Frame]):
    """Left and right images, paired by name and read when asked for.

    Attributes:
        names: the frames' names, in order.
        left_paths, right_paths: image files by name.
    """

    def __init__(
        self,
        path: Path,
        left: str,
        right: str,
        detections: PathLike | None,
        classes: ClassList | None,
    ) -> None:
        self.path = path
        self.left_paths = _files_by_stem(path / left, SUFFIXES)
        self.right_paths = _files_by_stem(path / right, SUFFIXES)
        self.names = list(self.left_paths)
        if not self.names:
            raise InputError(f"{path / left} holds no PNG or JPEG images: check the path.")
        self.detections = DetectionFolder(detections, classes) if detections else None
        if self.detections and self.detections.files.keys().isdisjoint(self.names):
            raise InputError(
                f"No file in {detections} is named after an image: name them like "
                f"{self.names[0]}.txt."
            )

    def camera(self, name: str) -> StereoCamera | None:
        raise NotImplementedError

    def stamp_ns(self, index: int) -> int:
        return (index + 1) * PERIOD_NS  # Not from zero, which in ROS means no stamp.

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Frame]:
        return (self[index] for index in range(len(self)))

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
            try:
                check_pair(left, right)
            except InputError as error:
                raise InputError(f"{self.right_paths[name]}: {error}") from None
        detections = self.detections.boxes(name) if self.detections else None
        return Frame(name, self.stamp_ns(index), left, right, self.camera(name), detections)


class ObjectFolder(_ImageFolders):
    """`image_2`, and for any of its frames `image_3`, `calib` and `label_2`.

    A `calibration` file replaces `calib` for every frame.
    """

    def __init__(
        self,
        path: PathLike,
        detections: PathLike | None = None,
        calibration: PathLike | None = None,
        classes: ClassList | None = None,
    ) -> None:
        super().__init__(Path(path), "image_2", "image_3", detections, classes)
        self._calibrations = _files_by_stem(self.path / "calib", (".txt",))
        self._camera = read_camera(calibration) if calibration else None

    def camera(self, name: str) -> StereoCamera | None:
        if self._camera is None and name in self._calibrations:
            return read_camera(self._calibrations[name])
        return self._camera

    def labels(self, name: str) -> Labels:
        file = self.path / "label_2" / f"{name}.txt"
        if not file.exists():
            raise InputError(
                f"{file} is missing: add an empty file if the frame shows no object, or else "
                "remove its image."
            )
        return read_labels(file)


class RawDrive(_ImageFolders):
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
        if not detections and _files_by_stem(drive / "detections", (".txt",)):
            detections = drive / "detections"
            _log.info("Reading the drive's own detections from %s.", detections)
        super().__init__(drive, "image_02/data", "image_03/data", detections, classes)
        # KITTI keeps one calibration a day, beside the drives.
        places = [folder / "calib_cam_to_cam.txt" for folder in (drive, drive.resolve().parent)]
        calibration = calibration or next(filter(Path.exists, places), None)
        if not calibration:
            _log.warning("%s is missing, so there is no metric depth: put it there.", places[-1])
        self._camera = read_camera(calibration) if calibration else None
        self._stamps = _read_stamps(drive / "image_02" / "timestamps.txt", self.names)

    def camera(self, name: str) -> StereoCamera | None:
        return self._camera

    def stamp_ns(self, index: int) -> int:
        return self._stamps[index] if self._stamps else super().stamp_ns(index)


def find_drives(path: Path) -> list[Path]:
    """The raw drives at `path`, in a day's folder, or in a folder of days."""
    for above in ("", "*/", "*/*/"):
        if found := sorted(path.glob(f"{above}image_02/data")):
            return [images.parents[1] for images in found]
    return []


def _files_by_stem(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """Sorted, and without hidden files such as macOS's ._ copies. Empty if there is no folder."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            if path.stem in files:
                raise InputError(f"{path} and {files[path.stem].name} name one frame: remove one.")
            files[path.stem] = path
    return files


def _read_stamps(path: Path, names: list[str]) -> list[int]:
    """Nanoseconds for each name, or none without the file. KITTI names no zone; we take UTC."""
    if not path.exists():
        _log.warning("%s is missing: taking the frames as 10 Hz.", path)
        return []
    stamps = []
    for position, line in read_lines(path):
        whole, _, fraction = line.replace("T", " ").partition(
            "."
        )  # strptime stops at microseconds.
        try:
            seconds = calendar.timegm(time.strptime(whole, "%Y-%m-%d %H:%M:%S"))
            stamps.append(seconds * NS_PER_SECOND + int(fraction[:9].ljust(9, "0")))
        except ValueError:
            seconds = -1
        if not 0 <= seconds < 2**31:  # The range of a ROS stamp.
            raise InputError(
                f"{path}, line {position} is not a time: write it as 2011-09-26 13:04:32.345808896."
            )
    if len(stamps) == len(names):
        return stamps
    # Images were removed. An image's number is its line.
    if all(name.isdecimal() and int(name) < len(stamps) for name in names):
        return [stamps[int(name)] for name in names]
    raise InputError(
        f"{path} has {len(stamps)} times for {len(names)} images: complete it, or remove it to "
        "take the frames as 10 Hz."
    )
