"""KITTI's label and result files, of one frame or of a tracked sequence: one box a line."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import KITTI
from context_proposals.core.errors import InputError
from context_proposals.core.textfiles import Line, numbers, read_lines

_SPELLINGS = {name.lower(): name for name in KITTI}
_SPELLINGS |= {"person": "Pedestrian", "rider": "Cyclist", "bus": "Truck"}
# After the class: truncation, occlusion, alpha, box (4), size (3), location (3), rotation, score.
_NUMBERS = 15
_BOX = slice(3, 7)
_UNKNOWN_PLACE = "-1 -1 -1 -1000 -1000 -1000"
_TRACKED = re.compile(r"(\d{1,9})\s+(-?\d{1,18})\s+(\S+(?:\s+\S+){14,})")  # Frame, identity, box.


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

    @classmethod
    def of(cls, boxes: Boxes) -> Labels:
        """Boxes alone, taken as fully visible, with KITTI's placeholders in 3D."""
        count = len(boxes)
        return cls(
            Boxes(boxes.xyxy, np.ones(count), _spelt(boxes.names)),
            np.zeros(count),
            np.zeros(count, np.int64),
            np.full((count, 3), -1.0),
            np.full((count, 3), -1000.0),
            np.full(count, -10.0),
        )


def read_boxes(path: str | os.PathLike[str]) -> Boxes:
    """A result file. A line without a score, as in a label file, scores 1."""
    return parse_boxes(read_lines(path), path)


def parse_boxes(lines: list[Line], path: str | os.PathLike[str]) -> Boxes:
    names, table = _table(lines, path)
    return Boxes(table[:, _BOX], table[:, -1], names)


def read_labels(path: str | os.PathLike[str]) -> Labels:
    return _labels(read_lines(path), path)


def is_tracking(lines: list[Line]) -> bool:
    """Whether the lines start with a frame's number and an identity."""
    return bool(lines and _TRACKED.fullmatch(lines[0][1]))


def read_tracks(path: str | os.PathLike[str]) -> dict[int, Boxes]:
    """A tracking result file's boxes by frame number. Their `ids` are the identities."""
    return {
        frame: replace(parse_boxes(lines, path), ids=np.array(ids))
        for frame, (ids, lines) in _by_frame(path).items()
    }


def read_track_labels(path: str | os.PathLike[str]) -> dict[int, Labels]:
    """As `read_tracks`. Truncation stays as the tracking set gives it: a level from 0 to 2."""
    return {frame: _labels(lines, path, ids) for frame, (ids, lines) in _by_frame(path).items()}


def _by_frame(path: str | os.PathLike[str]) -> dict[int, tuple[list[int], list[Line]]]:
    frames: dict[int, tuple[list[int], list[Line]]] = defaultdict(lambda: ([], []))
    for position, line in read_lines(path):
        if not (parts := _TRACKED.fullmatch(line)):
            raise InputError(
                f"{path}, line {position} is not in KITTI's tracking format: it has a frame's "
                "number, an identity, and then the 15 columns of a label."
            )
        frames[int(parts[1])][0].append(int(parts[2]))
        frames[int(parts[1])][1].append((position, parts[3]))
    return frames


def _spelt(names: Iterable[str]) -> list[str]:
    return [_SPELLINGS.get(name.lower(), name) for name in names]


def _labels(
    lines: list[Line], path: str | os.PathLike[str], ids: list[int] | None = None
) -> Labels:
    names, table = _table(lines, path)
    if not np.isfinite(table).all():
        raise InputError(f"{path} holds NaN or infinity: a label needs real numbers.")
    return Labels(
        boxes=Boxes(table[:, _BOX], table[:, -1], _spelt(names), ids),
        truncation=table[:, 0],
        occlusion=table[:, 1].clip(-1, 3).astype(np.int64),
        dimensions=table[:, 7:10],
        locations=table[:, 10:13],
        rotations=table[:, 13],
    )


def format_boxes(
    boxes: Boxes, centres: np.ndarray | None = None, sizes: np.ndarray | None = None
) -> str:
    """A result file's text, with KITTI's placeholders for what is unknown.

    `centres` and `sizes` are (N, 3) metres along x, y and z of the left optical frame, or NaN.
    """
    places = np.full((len(boxes), 6), np.nan)
    if centres is not None and sizes is not None:
        # Height, width and length, and the middle of the underside.
        places = np.hstack([sizes[:, [1, 0, 2]], centres + sizes * (0, 0.5, 0)])
    lines = []
    for name, box, place, score in zip(boxes.names, boxes.xyxy, places, boxes.scores, strict=True):
        in_metres = _joined(place, ".2f") if np.isfinite(place).all() else _UNKNOWN_PLACE
        word = "_".join(str(name).split()).replace("#", "_") or "unknown"
        lines.append(f"{word} -1 -1 -10 {_joined(box, '.8g')} {in_metres} -10 {score:.8g}\n")
    return "".join(lines)


def format_tracks(
    frame: int, tracks: Boxes, centres: np.ndarray | None = None, sizes: np.ndarray | None = None
) -> str:
    """One frame's lines of a tracking result file, with KITTI's class names and the `ids`."""
    spelt = replace(tracks, names=np.array(_spelt(tracks.names), object))
    lines = format_boxes(spelt, centres, sizes).splitlines(keepends=True)
    return "".join(f"{frame} {id_} {line}" for id_, line in zip(tracks.ids, lines, strict=True))


def _joined(values: np.ndarray, form: str) -> str:
    return " ".join(format(value, form) for value in values.tolist())


def _table(lines: list[Line], path: str | os.PathLike[str]) -> tuple[list[str], np.ndarray]:
    """N class names, and (N, 15) numbers."""
    names = []
    rows: list[list[float]] = []
    for position, line in lines:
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
        rows.append(numbers(words, path, position))
        names.append(name)
    table = np.ones((len(rows), _NUMBERS))
    if rows:
        table[:, : len(rows[0])] = rows
    return names, table
