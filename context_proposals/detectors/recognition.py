"""Which layout a network has. Shapes do not settle it, so its answer to a test image is read."""

from __future__ import annotations

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.detectors import layouts
from context_proposals.detectors.layouts import Layout, Outputs, Size

_MAX_SHARE = 2  # Coordinates that all stay below this are no pixels.
_MAX_CELLS = 8  # An undecoded centre stays within a few cells of its own.
_MAX_QUERIES = 1000  # Longer lists of boxes are anchors.
_MAX_CLASSES = 1300  # LVIS has 1203.
_MANY_ROWS = 50
_COCO_IDS = 91


def recognise(outputs: Outputs, size: Size, classes: int, takes_mask: bool) -> Layout:
    """The layout of these outputs for an image of `size`, or an InputError.

    Args:
        classes: how many names the class list has; 0 without one.
    """
    if outputs.keys() == {"labels", "boxes", "scores"} and outputs["boxes"].shape[1:] == (4,):
        return layouts.RTDETR_AUTHORS
    if "pred_boxes" in outputs and outputs.keys() & {"logits", "pred_logits"}:
        return _of_transformer(outputs, takes_mask)
    shapes = ", ".join(f"{name} {(1, *value.shape)}" for name, value in outputs.items())
    table, *others = outputs.values()
    layout = None if others else _of_table(table, size, classes)
    if layout is None:
        raise InputError(
            f"Its outputs ({shapes}) are not YOLO's one output of boxes and scores, nor YOLOX's, "
            "DETR's or RT-DETR's: export a detection model of one of these."
        )
    return layout


def _of_transformer(outputs: Outputs, takes_mask: bool) -> Layout:
    logits, boxes = layouts.logits_of(outputs), outputs["pred_boxes"]
    if logits.ndim != 2 or boxes.shape != (len(logits), 4) or np.abs(boxes).max() > _MAX_SHARE:
        raise InputError("Its pred_boxes are not shares of the image: export DETR or RT-DETR.")
    # DETR's last class is no object, and wins most queries with a large logit. Its descendants
    # have a sigmoid for each class, which stays low on an image that shows nothing.
    if ((logits.argmax(axis=1) == logits.shape[1] - 1) & (logits[:, -1] > 0)).any():
        return layouts.DETR
    if takes_mask or logits.shape[1] == _COCO_IDS:
        raise InputError(
            "It has DETR's outputs without the no-object class, as Deformable and Conditional "
            "DETR do, which are not supported: use DETR itself, RT-DETR or YOLO."
        )
    return layouts.RTDETR_TRANSFORMERS


def _of_table(table: np.ndarray, size: Size, classes: int) -> Layout | None:
    if table.ndim != 2 or not np.isfinite(table).all():
        return None
    rows, columns = table.shape
    if columns == 6 and rows <= _MAX_QUERIES and _is_listed(table):
        return _of_list(table)
    if 4 < rows < columns and _are_chances(table[4:]) and table[:4].max() > _MAX_SHARE:
        return layouts.YOLOV8
    if not 5 <= columns <= _MAX_CLASSES or not _are_chances(table[:, 4:]):
        return None
    if layouts.anchor_points(size, rows) is not None:
        return _of_anchor_free(table, classes)
    if table[:, :4].max() > _MAX_SHARE:
        return layouts.YOLOV5 if columns > 5 else None
    is_shares = rows <= _MAX_QUERIES and table[:, :4].min() >= 0 and table[:, :4].any()
    return layouts.RTDETR_ULTRALYTICS_SCORES if is_shares else None


def _is_listed(table: np.ndarray) -> bool:
    """Whether each row ends in a score and a class id."""
    return bool((table[:, 5] % 1 == 0).all()) and _are_chances(table[:, 4])


def _of_list(table: np.ndarray) -> Layout | None:
    boxes = table[table[:, :4].any(axis=1), :4]  # Suppression fills its list up with zeros.
    ordered = (boxes[:, 2:] >= boxes[:, :2]).all(axis=1)
    if len(boxes) == 0 or boxes.max() > _MAX_SHARE:
        return layouts.YOLO_SUPPRESSED if len(boxes) == 0 or ordered.mean() > 0.9 else None
    # Sizes would not all exceed their centres: these are corners in shares, of no known family.
    are_corners = ordered.all() and len(np.unique(boxes, axis=0)) >= _MANY_ROWS
    return None if are_corners else layouts.RTDETR_ULTRALYTICS


def _of_anchor_free(table: np.ndarray, classes: int) -> Layout | None:
    """One row for each cell of YOLO's grids."""
    columns = table.shape[1]
    if np.median(np.abs(table[:, :2])) < _MAX_CELLS and table[:, 2:4].max() < _MAX_CELLS * 2:
        are_shares = table[:, :4].min() >= 0 and table[:, :2].std() > 0.2 and table[:, :4].max() < 2
        return layouts.YOLOX if columns > 5 and not are_shares else None
    if columns > 5 and (table[:, 4] == 1).all():
        return layouts.YOLOV5  # YOLOv6 fills the column of objectness with ones.
    if classes == columns - 4:
        return layouts.YOLOV8_TRANSPOSED
    if classes == columns - 5:
        return layouts.YOLOX_DECODED
    raise InputError(
        f"Its output may be YOLOX's with {columns - 5} classes or YOLOv8's with {columns - 4}: "
        "set classes to the model's whole list."
    )


def _are_chances(values: np.ndarray) -> bool:
    return bool(values.min() >= -0.01 and values.max() <= 1.01)  # Half precision overshoots.
