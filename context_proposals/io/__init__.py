"""Recorded input: KITTI folders, bags and the rendered street."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame, Recording
from context_proposals.io.topics import Topics

__all__ = ["Frame", "Recording", "Topics", "open_recording"]

STREET = "street"
_BAG_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


def open_recording(
    path: str | os.PathLike[str],
    detections: str | os.PathLike[str] | None = None,
    calibration: str | os.PathLike[str] | None = None,
    topics: Topics | None = None,
    classes: str = "",
) -> Recording:
    """A KITTI object folder, a KITTI raw drive, a bag, or "street" for the rendered street.

    Args:
        detections: a folder of KITTI result files, named after the frames. It replaces the
            recording's own detections.
        calibration: a calibration file, which replaces the recording's own.
        topics: for a bag, the topics that are not to be found unasked.
        classes: the class list for numeric class ids; see `ClassList.load`.
    """
    # Each reader is imported when needed: a robot need not have the bag library.
    from context_proposals.io.kitti import ObjectFolder, RawDrive, find_drives

    if path == STREET:
        from context_proposals.synthetic import Street

        if detections or calibration:
            raise InputError("The rendered street has its own detections and camera: give neither.")
        logging.getLogger(__name__).info("Reading the rendered street, which is synthetic.")
        return Street()
    path, class_list = Path(path), ClassList.load(classes)
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path.")
    if (path / "image_2").is_dir():
        return ObjectFolder(path, detections, calibration, class_list)
    if path.name == "metadata.yaml":
        path = path.parent
    if files := _bag_files(path):
        try:
            from context_proposals.io.bag.reader import Bag
            from context_proposals.io.bag.storage import Storage
        except ModuleNotFoundError as error:
            raise InputError(
                f"Reading a bag needs {error.name}: pip install rosbags rosbags-image."
            ) from None
        return Bag(Storage(path, files), detections, calibration, topics or Topics(), class_list)
    if find_drives(path):
        return RawDrive(path, detections, calibration, class_list)
    if path.suffix == ".bag":
        raise InputError(f"{path} is a ROS 1 bag: run rosbags-convert --src {path} --dst FOLDER.")
    raise InputError(
        f"{path} is not a recording: give a KITTI object folder (with image_2), a KITTI raw "
        "drive (with image_02) or a ROS 2 bag (its folder, or its .mcap or .db3 file)."
    )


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
