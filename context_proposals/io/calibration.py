"""Calibration files: KITTI's two kinds, and the YAML of ROS's camera_calibration."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import number, read_lines, read_yaml

# The colour cameras' keys in the object set and in the raw drives.
_KITTI_KEYS = (("p2", "p3"), ("p_rect_02", "p_rect_03"))


def read_camera(path: str | os.PathLike[str]) -> StereoCamera:
    """The camera of a calibration file; see `read_projections`."""
    projections = read_projections(path)
    try:
        return StereoCamera.from_projections(*projections)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_projections(path: str | os.PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """The left and the right 3x4 P.

    `path` is a KITTI calibration file, or camera_calibration's left.yaml with right.yaml beside
    it, or the folder of those two.
    """
    path = Path(path)
    if path.is_dir():
        path = path / "left.yaml"
    if path.suffix.lower() not in (".yaml", ".yml"):
        return _kitti_projections(path)
    if "left" not in path.name:
        raise InputError(
            f"{path} describes one camera: give the file with 'left' in its name, and keep the "
            "one with 'right' beside it."
        )
    return _ros_projection(path), _ros_projection(
        path.with_name(path.name.replace("left", "right"))
    )


def _kitti_projections(path: Path) -> tuple[np.ndarray, np.ndarray]:
    rows: dict[str, list[str]] = {}
    for _, line in read_lines(path):
        key, *values = line.replace(":", " ").split() or [""]
        rows[key.lower()] = values
    for left, right in _KITTI_KEYS:
        if left in rows and right in rows:
            return _matrix(rows[left], path, left.upper()), _matrix(
                rows[right], path, right.upper()
            )
    raise InputError(
        f"{path} has neither P2 and P3 nor P_rect_02 and P_rect_03: give a KITTI calibration "
        "file, or camera_calibration's left.yaml."
    )


def _ros_projection(path: Path) -> np.ndarray:
    document = read_yaml(path)
    entry = document.get("projection_matrix")
    return _matrix(
        entry.get("data") if isinstance(entry, dict) else None, path, "projection_matrix"
    )


def _matrix(values: object, path: Path, key: str) -> np.ndarray:
    try:
        if isinstance(values, list) and all(isinstance(value, str) for value in values):
            return np.reshape([number(value) for value in values], (3, 4))
    except ValueError:
        pass
    raise InputError(f"{path}: {key} must be 12 numbers with decimal points, row by row.")
