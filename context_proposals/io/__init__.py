"""Recorded input: bags, videos, pictures, KITTI's folders and the rendered street."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame, Recording
from context_proposals.io.topics import Topics
from context_proposals.messages.stamps import NS_PER_SECOND

__all__ = ["Frame", "Recording", "Topics", "open_recording", "recordings_in"]

STREET = "street"
_BAG_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv",
    ".ogv", ".gif", ".h264", ".h265", ".mjpeg", ".3gp",
)  # fmt: skip
MIN_RATE, MAX_RATE = 0.01, 1000


def open_recording(
    path: str | os.PathLike[str],
    detections: str | os.PathLike[str] | None = None,
    calibration: str | os.PathLike[str] | None = None,
    topics: Topics | None = None,
    classes: str = "",
    right: str | os.PathLike[str] | None = None,
    rate: float = 0.0,
) -> Recording:
    """A bag, a video, a picture, a folder of pictures, a KITTI layout, or "street".

    Args:
        detections: result files; see `DetectionFolder`. They replace the recording's own.
        calibration: a calibration file, which replaces the recording's own.
        topics: for a bag, the topics that are not to be found unasked.
        classes: the class list for numeric class ids; see `ClassList.load`.
        right: the right camera's video, picture or folder of pictures.
        rate: frames a second, for pictures without times. 0 means 10.
    """
    # Each reader is imported when needed: a robot need not have the libraries for bags and video.
    from context_proposals.io import kitti

    if path == STREET:
        from context_proposals.synthetic import Street

        if detections or calibration or right:
            raise InputError("The rendered street has its own detections and camera: give neither.")
        logging.getLogger(__name__).info("Reading the rendered street, which is synthetic.")
        return Street()
    for given in (path, right or path):
        if not Path(given).exists():
            raise InputError(f"{given} does not exist: check the path.")
    if rate and not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"The rate is {rate:g}: give {MIN_RATE:g} to {MAX_RATE} frames a second.")
    path, *others = recordings_in(Path(path))
    if others:
        raise InputError(f"There are {len(others) + 1} recordings there: give one, such as {path}.")
    class_list = ClassList.load(classes)
    if path.is_file() and path.suffix.lower() in _VIDEO_SUFFIXES:
        with _needing("Reading a video"):
            from context_proposals.io.video import VideoFile
        return VideoFile(path, detections, calibration, class_list, right)
    path = path.parent if path.name == "metadata.yaml" else path
    files, drives, sequences = _bag_files(path), kitti.find_drives(path), kitti.find_sequences(path)
    if right and (files or drives or sequences):
        raise InputError(f"{path} has its own place for the right images: leave out {right}.")
    if files:
        with _needing("Reading a bag"):
            from context_proposals.io.bag.reader import Bag
            from context_proposals.io.bag.storage import Storage
        return Bag(Storage(path, files), detections, calibration, topics or Topics(), class_list)
    pictures: kitti.ImageFolders
    if sequences:
        pictures = kitti.TrackingSequence(path, detections, calibration, class_list)
    elif path in drives:
        pictures = kitti.RawDrive(path, detections, calibration, class_list)
    elif kitti.image_folder(path) or (path / "image_2").is_dir():
        pictures = kitti.ObjectFolder(path, detections, calibration, class_list, right)
        if right and not pictures.right_paths:
            raise InputError(f"{right} holds no images: give the right camera's pictures.")
    elif path.suffix == ".bag":
        raise InputError(f"{path} is a ROS 1 bag: run rosbags-convert --src {path} --dst FOLDER.")
    else:
        raise InputError(
            f"{path} is not a recording: give a ROS 2 bag (its folder, or its .mcap or .db3 "
            "file), a video, a picture, a folder of pictures, or a KITTI folder (with image_2 or "
            "image_02)."
        )
    if rate:
        pictures.period_ns = round(NS_PER_SECOND / rate)
    return pictures


def recordings_in(path: Path) -> list[Path]:
    """The KITTI drives, sequences or splits that a folder stands for, or else the path itself."""
    from context_proposals.io import kitti

    if found := kitti.find_sequences(path):
        return found
    if kitti.image_folder(path) not in (None, ".") or _bag_files(path):
        return [path]
    parts = [path / "training", path / "testing"]
    parts += sorted(f.parent for at in ("*", "sequences/*") for f in path.glob(f"{at}/times.txt"))
    inside = [each for part in parts if part.is_dir() for each in recordings_in(part)]
    return kitti.find_drives(path) or inside or [path]


@contextmanager
def _needing(task: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{task} needs {error.name}: run tools/install_dependencies.") from None


def _bag_files(path: Path) -> list[Path]:
    """A bag's storage files. A compressed one is left out if it lies unpacked beside itself."""
    if not path.is_dir():
        return [path] if path.name.endswith(_BAG_ENDINGS) else []
    files = [f for f in path.iterdir() if f.name.endswith(_BAG_ENDINGS) and f.name[0] != "."]
    files = [file for file in files if file.with_suffix("") not in files]
    names = {file.name.partition(".")[0].rstrip("0123456789") for file in files}
    if len(names) > 1 and not (path / "metadata.yaml").exists():
        raise InputError(f"{path} holds several bags: name the files themselves.")
    return files
