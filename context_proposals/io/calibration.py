"""Calibration files: KITTI's, camera_calibration's YAML and ost.txt, and RTAB-Map's YAML."""

from __future__ import annotations

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from context_proposals.core.camera import StereoCamera, fitted_projection
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import number, read_lines, read_yaml

# The left P, the right P and the rectified size, in KITTI's object sets and in its raw drives.
KITTI_COLOUR = (("p2", "p3", ""), ("p_rect_02", "p_rect_03", "s_rect_02"))
KITTI_GREY = (("p0", "p1", ""), ("p_rect_00", "p_rect_01", "s_rect_00"))
_YAML = (".yaml", ".yml")


@dataclass(frozen=True, eq=False)
class Calibration:
    """A file's two 3x4 P, and the (height, width) of the images they describe, if it says."""

    path: Path
    left: np.ndarray
    right: np.ndarray
    size: tuple[int, int] | None

    def camera(self, size: tuple[int, ...] | None = None) -> StereoCamera:
        """For images whose shape starts with `size`; see `fitted_projection`."""
        pair = [self.left, self.right]
        try:
            if size:
                pair = [fitted_projection(p, self.size, (size[0], size[1])) for p in pair]
            return StereoCamera.from_projections(*pair)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None


def read_calibration(path: str | os.PathLike[str], grey: bool = False) -> Calibration:
    """A calibration that is known to give a camera.

    Args:
        path: a KITTI file, an ost.txt, either YAML file of a left and right pair, or the folder
            of that pair.
        grey: whether a KITTI file's grey cameras are meant, not its colour ones.
    """
    path = Path(path)
    if path.is_dir() or path.suffix.lower() in _YAML:
        calibration = _yaml_pair(path)
    else:
        lines = [line for _, line in read_lines(path)]
        is_ost = "projection" in map(str.lower, lines)
        calibration = _ost(path, lines) if is_ost else _kitti(path, lines, grey)
    calibration.camera()
    return calibration


def _kitti(path: Path, lines: list[str], grey: bool) -> Calibration:
    rows: dict[str, list[str]] = {}
    for line in lines:
        key, *values = line.replace(":", " ").split() or [""]
        rows[key.lower()] = values
    for left, right, size in KITTI_GREY if grey else KITTI_COLOUR:
        if left in rows and right in rows:
            left_p, right_p = (_matrix(rows[key], path, key.upper()) for key in (left, right))
            return Calibration(path, left_p, right_p, _size(rows.get(size, []), path))
    raise InputError(
        f"{path} has neither P2 and P3 nor P_rect_02 and P_rect_03: give a KITTI calibration "
        "file, or camera_calibration's ost.txt or left.yaml."
    )


def _ost(path: Path, lines: list[str]) -> Calibration:
    """Sections in brackets, in which each key's line is followed by its lines of numbers."""
    size: dict[str, list[str]] = {}
    projections: dict[str, np.ndarray] = {}
    section = ""
    for row, line in enumerate(map(str.lower, lines)):
        section = line if line.startswith("[") else section
        if line in ("width", "height"):
            size[line] = lines[row + 1 : row + 2]
        elif line == "projection":
            rows = itertools.takewhile(lambda text: text[0] in "+-.0123456789", lines[row + 1 :])
            projections[section] = _matrix(" ".join(rows).split(), path, "projection")
    if len(projections) != 2:
        raise InputError(
            f"{path} does not describe a left and a right camera: calibrate the two as a pair."
        )
    left, right = sorted(projections, key=lambda name: "right" in name)
    stated = _size(size.get("width", []) + size.get("height", []), path)
    return Calibration(path, projections[left], projections[right], stated)


def _yaml_pair(path: Path) -> Calibration:
    if path.is_dir():
        lefts = [file for file in path.glob("[!.]*") if _is_left_yaml(file)]
        if len(lefts) != 1:
            raise InputError(
                f"{path} holds {len(lefts)} YAML files with 'left' in their names: give the "
                "calibration file itself."
            )
        path = lefts[0]
    for one, other in (("left", "right"), ("Left", "Right"), ("LEFT", "RIGHT")):
        if one in path.name or other in path.name:
            files = path.name.replace(other, one), path.name.replace(one, other)
            left, right = (read_yaml(path.with_name(name)) for name in files)
            size = [left[key] for key in ("image_width", "image_height") if key in left]
            left_p, right_p = (
                _ros_projection(document, path.with_name(name))
                for document, name in zip((left, right), files, strict=True)
            )
            return Calibration(path, left_p, right_p, _size(size, path))
    raise InputError(
        f"{path} describes one camera: give the file with 'left' in its name, and keep the "
        "one with 'right' beside it."
    )


def _is_left_yaml(file: Path) -> bool:
    return file.suffix.lower() in _YAML and "left" in file.name.lower()


def _ros_projection(document: dict[str, object], path: Path) -> np.ndarray:
    entry = document.get("projection_matrix")
    values = entry.get("data") if isinstance(entry, dict) else None
    return _matrix(values, path, "projection_matrix")


def _size(width_and_height: list[str], path: Path) -> tuple[int, int] | None:
    if not width_and_height:
        return None
    try:
        width, height = (round(number(str(side))) for side in width_and_height)
    except (ValueError, OverflowError):
        raise InputError(f"{path}: the image's width and height must be two numbers.") from None
    return (height, width) if min(height, width) > 0 else None


def _matrix(values: object, path: Path, key: str) -> np.ndarray:
    try:
        if isinstance(values, list) and all(isinstance(value, str) for value in values):
            return np.reshape([number(value) for value in values], (3, 4))
    except ValueError:
        pass
    raise InputError(f"{path}: {key} must be 12 numbers with decimal points, row by row.")
