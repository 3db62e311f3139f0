"""YOLO's label and result files: a class id and shares of the image's sides on each line."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from context_proposals.core.boxes import Boxes, corners
from context_proposals.core.class_list import ClassList, numeric_id
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import Line, numbers

# Where LabelImg, Darknet and Ultralytics keep the names.
CLASS_FILES = ("classes.txt", "obj.names", "classes.names", "data.yaml", "dataset.yaml")
_MAX_SHARE = 1.5  # A box may reach past the image's edge.
_MAX_BOX_COLUMNS = 7  # Class, centre, size, score and track id.


def is_yolo(lines: list[Line]) -> bool:
    """Whether the first line is too short for KITTI's format, or is a polygon of shares."""
    words = lines[0][1].split() if lines else []
    if len(words) <= _MAX_BOX_COLUMNS:
        return len(words) >= 5
    return numeric_id(words[0]) is not None and all(
        word.startswith(("0.", "1.0")) or word in ("0", "1") or "e-" in word for word in words[1:]
    )


def parse_shares(lines: list[Line], path: Path) -> Boxes:
    """Boxes whose corners are shares of the image. A polygon gives its bounds.

    A box is `class x y width height`, then perhaps a score and a track id, as Ultralytics saves
    it. Without a score it has 1.
    """
    xyxy, scores, names = [], [], []
    for position, line in lines:
        name, *words = line.split()
        values = np.array(numbers(words, path, position))
        is_box = len(values) < _MAX_BOX_COLUMNS
        shares = values[:4] if is_box else values[: len(values) // 2 * 2]
        if len(shares) < 4 or (np.abs(shares) > _MAX_SHARE).any():
            raise InputError(
                f"{path}, line {position} has {len(words) + 1} columns and is in neither format: "
                "YOLO's is `class x y width height score` in shares of the image, and KITTI's has "
                "15 columns and a score, with the box's pixels in columns 5 to 8."
            )
        points = shares.reshape(-1, 2)
        xyxy.append(corners(shares[None])[0] if is_box else [*points.min(0), *points.max(0)])
        scores.append(values[len(shares)] if len(values) > len(shares) else 1.0)
        names.append(name)
    return Boxes(xyxy, scores, names)


def classes_in(*folders: Path) -> ClassList | None:
    """The first class list that lies in one of the folders."""
    files = (folder / name for folder in folders for name in CLASS_FILES)
    return next((ClassList.load(str(file)) for file in files if file.is_file()), None)
