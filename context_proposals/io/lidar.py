"""KITTI's Velodyne scans, as points in the left colour camera's frame."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import numbers, read_lines
from context_proposals.io.calibration import read_calibration


def read_scan(path: Path) -> np.ndarray:
    """(N, 3) metres. calib_velo_to_cam.txt and calib_cam_to_cam.txt lie beside the scan."""
    mount, cameras = path.with_name("calib_velo_to_cam.txt"), path.with_name("calib_cam_to_cam.txt")
    values = np.fromfile(path, "<f4")
    if values.size == 0 or values.size % 4:
        raise InputError(f"{path} is not a whole Velodyne scan: copy it again.")
    points = values.reshape(-1, 4)[:, :3] @ _entry(mount, "R", (3, 3)).T + _entry(mount, "T", (3,))
    projection = read_calibration(cameras).left
    offset = np.linalg.solve(projection[:, :3], projection[:, 3])  # From the reference camera.
    return points @ _entry(cameras, "R_rect_00", (3, 3)).T + offset


def _entry(path: Path, key: str, shape: tuple[int, ...]) -> np.ndarray:
    for position, line in read_lines(path):
        name, *words = line.split()
        if name == f"{key}:" and len(words) == np.prod(shape):
            return np.reshape(numbers(words, path, position), shape)
    raise InputError(f"{path} lacks the {np.prod(shape)} numbers of {key}: copy it again.")
