"""How YOLO and DETR exports take an image, and what their outputs mean.

Each layout is a function of a network, an RGB image, the network's fixed (height, width) or None,
and the least score. It returns (N, 4) corners in the image's pixels, scores and class ids.
"""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from context_proposals.core.errors import InputError

Network = Callable[[np.ndarray], dict[str, np.ndarray]]  # (1, 3, H, W) to outputs by name.
Found = tuple[np.ndarray, np.ndarray, np.ndarray]

DETR_OUTPUTS = ({"logits", "pred_boxes"}, {"pred_logits", "pred_boxes"})
# The preprocessor_config.json of facebook/detr-resnet-50.
_DETR_SHORT_SIDE, _DETR_LONG_SIDE = 800, 1333
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Ultralytics' defaults.
_YOLO_SIDE, _YOLO_STRIDE, _YOLO_GREY, _YOLO_OVERLAP, _YOLO_MOST = 640, 32, 114, 0.7, 300
_YOLO_CANDIDATES = 3000  # Bounds the time of suppression.


def detr(network: Network, rgb: np.ndarray, fixed: tuple[int, int] | None, least: float) -> Found:
    """`logits` (1, Q, classes + 1), the last being no object; `pred_boxes` (1, Q, 4) in shares."""
    height, width = rgb.shape[:2]
    scale = min(_DETR_SHORT_SIDE / min(height, width), _DETR_LONG_SIDE / max(height, width))
    rows, columns = fixed or (round(height * scale), round(width * scale))
    pixels = (cv2.resize(rgb, (columns, rows)) / 255 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
    outputs = network(pixels.transpose(2, 0, 1)[None])
    logits = outputs["logits" if "logits" in outputs else "pred_logits"][0]
    if not (logits.argmax(axis=1) == logits.shape[1] - 1).any():
        raise InputError(
            "The detector has DETR's outputs without its no-object class, as RT-DETR and "
            "Deformable DETR do: use an export of DETR itself, or of YOLO."
        )
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances = (odds / odds.sum(axis=1, keepdims=True))[:, :-1]
    scores = chances.max(axis=1)
    corners = _corners(outputs["pred_boxes"][0]) * (width, height, width, height)
    return (
        corners[scores >= least],
        scores[scores >= least],
        chances.argmax(axis=1)[scores >= least],
    )


def yolo(network: Network, rgb: np.ndarray, fixed: tuple[int, int] | None, least: float) -> Found:
    """One output: (1, 4 + classes, N) as YOLOv8, (1, N, 5 + classes) as YOLOv5, or (1, N, 6)."""
    height, width = rgb.shape[:2]
    rows, columns = fixed or (_YOLO_SIDE, _YOLO_SIDE)
    scale = min(rows / height, columns / width)
    inner = cv2.resize(rgb, (max(round(width * scale), 1), max(round(height * scale), 1)))
    if not fixed:
        rows, columns = (side + -side % _YOLO_STRIDE for side in inner.shape[:2])
    top, left = (rows - inner.shape[0]) // 2, (columns - inner.shape[1]) // 2
    letterbox = np.full((rows, columns, 3), _YOLO_GREY, np.uint8)
    letterbox[top : top + inner.shape[0], left : left + inner.shape[1]] = inner
    (output,) = network(letterbox.transpose(2, 0, 1)[None] / np.float32(255)).values()
    corners, scores, ids = _yolo_boxes(output, least)
    return (corners - (left, top, left, top)) / scale, scores, ids


def _yolo_boxes(output: np.ndarray, least: float) -> Found:
    unknown = InputError(
        f"The detector's output of shape {output.shape} is not YOLO's boxes and scores: export "
        "a detection model with Ultralytics' `format=onnx`."
    )
    if output.ndim != 3 or len(output) != 1 or min(output.shape[1:]) < 5:
        raise unknown
    table = output[0]
    if table.shape[1] == 6 and (table[:, 5] % 1 == 0).all() and len(table) <= _YOLO_CANDIDATES:
        table = table[table[:, 4] >= least]  # Suppressed already: corners, score, class.
        return table[:, :4], table[:, 4], table[:, 5].astype(int)
    if len(table) < table.shape[1]:
        table, chances = table.T, table.T[:, 4:]
    else:
        chances = table[:, 5:] * table[:, 4:5]
    if chances.size == 0 or chances.min() < -0.01 or chances.max() > 1.01:  # Half precision.
        raise unknown
    scores = chances.max(axis=1).clip(0, 1)
    rows = np.argsort(-scores, kind="stable")[: min((scores >= least).sum(), _YOLO_CANDIDATES)]
    corners, scores, ids = _corners(table[rows, :4]), scores[rows], chances[rows].argmax(axis=1)
    # Each class is moved aside, so that only boxes of one class suppress each other.
    apart = corners[:, :2] + ids[:, None] * (2 * np.abs(corners).max(initial=0) + 1)
    rectangles = np.hstack([apart, table[rows, 2:4]]).tolist()
    kept = np.array(cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0, _YOLO_OVERLAP), int).ravel()
    return corners[kept[:_YOLO_MOST]], scores[kept[:_YOLO_MOST]], ids[kept[:_YOLO_MOST]]


def _corners(centred: np.ndarray) -> np.ndarray:
    """(N, 4) corners from centre x, centre y, width and height."""
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])
