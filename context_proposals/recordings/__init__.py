"""Recorded input: KITTI folders, bags and the rendered street."""

from __future__ import annotations

import os
from pathlib import Path

from context_proposals.errors import InputError
from context_proposals.recordings.frame import Frame, Recording

__all__ = ["Frame", "Recording", "open_recording"]

STREET = "street"


def open_recording(
    path: str | os.PathLike[str],
    detections: str | os.PathLike[str] | None = None,
    calibration: str | os.PathLike[str] | None = None,
) -> Recording:
    """A KITTI object folder, a KITTI raw drive, a bag, or "street" for the rendered street.

    Args:
        detections: a folder of KITTI result files, named after the frames.
        calibration: a calibration file, which replaces the recording's own.
    """
    # Each reader is imported when needed: a robot need not have the bag library.
    from context_proposals.recordings.kitti import ObjectFolder, RawDrive, find_drives

    if path == STREET:
        from context_proposals.recordings.street import Street

        return Street()
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path.")
    if (path / "image_2").is_dir():
        return ObjectFolder(path, detections, calibration)
    if find_drives(path):
        return RawDrive(path, detections, calibration)
    raise InputError(
        f"{path} is not a recording: give a KITTI object folder (with image_2), a KITTI raw "
        "drive (with image_02) or a ROS 2 bag (its folder, or its .mcap or .db3 file)."
    )
