"""KITTI's label and result files: one box a line."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import KITTI
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import number, read_lines

_SPELLINGS = {name.lower(): name for name in KITTI} | {"person": "Pedestrian", "rider": "Cyclist"}
# After the class: truncation, occlusion, alpha, box (4), size (3), location (3), rotation, score.
_NUMBERS = 15
_BOX = slice(3, 7)


@dataclass(frozen=True, eq=False)
class Labels:
    """A frame's true objects, DontCare regions included.

    Attributes:
        boxes: with KITTI's spelling of its class names.
        truncation: (N,) the share outside the image.
        occlusion: (N,) int, from 0 (fully visible) to 2, or 3 for unknown.
        dimensions: (N, 3) height, width and length in metres.
        locations: (N, 3) the centre of the footprint, metres in the reference camera's frame.
        rotations: (N,) radians about that camera's y axis.
    """

    boxes: Boxes
    truncation: np.ndarray
    occlusion: np.ndarray
    dimensions: np.ndarray
    locations: np.ndarray
    rotations: np.ndarray


def read_boxes(path: str | os.PathLike[str]) -> Boxes:
    """A result file. A line without a score, as in a label file, scores 1."""
    names, table = _read_table(path)
    return Boxes(table[:, _BOX], table[:, -1], names)


def read_labels(path: str | os.PathLike[str]) -> Labels:
    names, table = _read_table(path)
    if not np.isfinite(table).all():
        raise InputError(f"{path} holds NaN or infinity: a label needs real numbers.")
    spelt = [_SPELLINGS.get(name.lower(), name) for name in names]
    return Labels(
        boxes=Boxes(table[:, _BOX], table[:, -1], spelt),
        truncation=table[:, 0],
        occlusion=table[:, 1].clip(-1, 3).astype(np.int64),
        dimensions=table[:, 7:10],
        locations=table[:, 10:13],
        rotations=table[:, 13],
    )


def format_boxes(boxes: Boxes) -> str:
    """A result file's text, with KITTI's placeholders in the 3D columns."""
    rows = zip(boxes.names, boxes.xyxy.tolist(), boxes.scores.tolist(), strict=True)
    return "".join(
        f"{'_'.join(str(name).split()) or 'unknown'} -1 -1 -10 "
        f"{left:.8g} {top:.8g} {right:.8g} {bottom:.8g} "
        f"-1 -1 -1 -1000 -1000 -1000 -10 {score:.8g}\n"
        for name, (left, top, right, bottom), score in rows
    )


def _read_table(path: str | os.PathLike[str]) -> tuple[list[str], np.ndarray]:
    """N class names, and (N, 15) numbers."""
    names = []
    rows: list[list[float]] = []
    for position, line in read_lines(path):
        name, *words = line.split()
        while words and words[0].isalpha() and words[0].lower() not in ("nan", "inf"):
            name += "_" + words.pop(0)  # COCO's "traffic light".
        if len(words) not in (_NUMBERS - 1, _NUMBERS):
            raise InputError(
                f"{path}, line {position} has {len(words) + 1} columns: KITTI's format has 15 "
                "and a score, separated by spaces, with the box in columns 5 to 8."
            )
        if rows and len(words) != len(rows[0]):
            raise InputError(
                f"{path}, line {position} has {len(words) + 1} columns and the first line "
                f"{len(rows[0]) + 1}: give a score on every line or on none."
            )
        try:
            rows.append([number(word) for word in words])
        except ValueError as error:
            raise InputError(
                f"{path}, line {position}: {error!s:.80}. Write numbers with a decimal point."
            ) from None
        names.append(name)
    table = np.ones((len(rows), _NUMBERS))
    if rows:
        table[:, : len(rows[0])] = rows
    return names, table
