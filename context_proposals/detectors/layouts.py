"""How each family of exports takes an image, and what its outputs mean."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from context_proposals.core.boxes import corners

Outputs = dict[str, np.ndarray]  # By name, without the batch axis.
Size = tuple[int, int]  # Height and width.
# (N, 4) corners in the network's pixels, (N,) scores and (N,) class ids.
Found = tuple[np.ndarray, np.ndarray, np.ndarray]

USUAL_SIDE, _STRIDE, _PADDING_GREY = 640, 32, 114  # Ultralytics' and YOLOX's defaults.
# The preprocessor_config.json of facebook/detr-resnet-50.
_DETR_SHORT_SIDE, _DETR_LONG_SIDE = 800, 1333
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Layout:
    """One family's conventions.

    Attributes:
        place: from the image's size and the network's fixed one or None, gives the network's
            size, the scaled image's size, and its (top, left) corner in the network's image.
        values: the network's float values for uint8 BGR pixels.
        decode: the candidates, from the outputs and the network's size.
        nms_iou: the family's own threshold of suppression; 1 if it needs none.
    """

    place: Callable[[Size, Size | None], tuple[Size, Size, Size]]
    values: Callable[[np.ndarray], np.ndarray]
    decode: Callable[[Outputs, Size], Found]
    nms_iou: float = 1.0

    def find(
        self, network: Callable[[np.ndarray], Outputs], bgr: np.ndarray, fixed: Size | None
    ) -> Found:
        """Every candidate, in the image's own pixels. `network` takes (1, 3, H, W) values."""
        height, width = bgr.shape[:2]
        size, (rows, columns), (top, left) = self.place((height, width), fixed)
        canvas = np.full((*size, 3), _PADDING_GREY, np.uint8)
        canvas[top : top + rows, left : left + columns] = cv2.resize(bgr, (columns, rows))
        xyxy, scores, ids = self.decode(network(self.values(canvas).transpose(2, 0, 1)[None]), size)
        return (xyxy - (left, top) * 2) * ((width / columns, height / rows) * 2), scores, ids


def anchor_points(size: Size, count: int) -> np.ndarray | None:
    """(count, 3) column, row and stride of YOLO's grids, if they have that many cells."""
    for strides in ((8, 16, 32), (8, 16, 32, 64)):
        shapes = [(-(-size[0] // stride), -(-size[1] // stride)) for stride in strides]
        if sum(rows * columns for rows, columns in shapes) == count:
            grids = [np.indices(shape).reshape(2, -1)[::-1].T for shape in shapes]
            return np.vstack([np.insert(g, 2, s, 1) for g, s in zip(grids, strides, strict=True)])
    return None


def logits_of(outputs: Outputs) -> np.ndarray:
    return outputs["logits" if "logits" in outputs else "pred_logits"]


def _letterboxed(image: Size, fixed: Size | None) -> tuple[Size, Size, Size]:
    rows, columns = fixed or (USUAL_SIDE, USUAL_SIDE)
    inner = _scaled(image, min(rows / image[0], columns / image[1]))
    if not fixed:
        rows, columns = (side + -side % _STRIDE for side in inner)
    return (rows, columns), inner, ((rows - inner[0]) // 2, (columns - inner[1]) // 2)


def _in_the_corner(image: Size, fixed: Size | None) -> tuple[Size, Size, Size]:
    return (*_letterboxed(image, fixed)[:2], (0, 0))


def _stretched(image: Size, fixed: Size | None) -> tuple[Size, Size, Size]:
    size = fixed or (USUAL_SIDE, USUAL_SIDE)
    return size, size, (0, 0)


def _as_detr(image: Size, fixed: Size | None) -> tuple[Size, Size, Size]:
    scale = min(_DETR_SHORT_SIDE / min(image), _DETR_LONG_SIDE / max(image))
    return _stretched(image, fixed or _scaled(image, scale))


def _scaled(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _rgb_to_one(bgr: np.ndarray) -> np.ndarray:
    return bgr[..., ::-1] / np.float32(255)


def _as_imagenet(bgr: np.ndarray) -> np.ndarray:
    return (_rgb_to_one(bgr) - _IMAGENET_MEAN) / _IMAGENET_DEVIATION


def _bgr_to_255(bgr: np.ndarray) -> np.ndarray:
    return bgr.astype(np.float32)


def _best_class(centred: np.ndarray, chances: np.ndarray) -> Found:
    return corners(centred), chances.max(axis=1).clip(0, 1), chances.argmax(axis=1)


def _table(outputs: Outputs) -> np.ndarray:
    (table,) = outputs.values()
    return table


def _in_pixels(shares: np.ndarray, size: Size) -> np.ndarray:
    return shares * (size[::-1] * 2)


def _classes_in_rows(outputs: Outputs, size: Size) -> Found:
    return _best_class(_table(outputs)[:4].T, _table(outputs)[4:].T)


def _classes_in_columns(outputs: Outputs, size: Size) -> Found:
    return _best_class(_table(outputs)[:, :4], _table(outputs)[:, 4:])


def _with_objectness(outputs: Outputs, size: Size) -> Found:
    table = _table(outputs)
    return _best_class(table[:, :4], table[:, 5:] * table[:, 4:5])


def _offsets_from_cells(outputs: Outputs, size: Size) -> Found:
    """YOLOX's head: a centre in cells from its own cell, and the logarithm of a size in cells."""
    table = _table(outputs)
    cells = anchor_points(size, len(table))
    assert cells is not None, "The layout is chosen only where the grids fit."
    centred = np.hstack([table[:, :2] + cells[:, :2], np.exp(table[:, 2:4].clip(max=20))])
    return _best_class(centred * cells[:, 2:], table[:, 5:] * table[:, 4:5])


def _suppressed(outputs: Outputs, size: Size) -> Found:
    table = _table(outputs)
    return table[:, :4], table[:, 4], table[:, 5].astype(int)


def _shares_and_class(outputs: Outputs, size: Size) -> Found:
    centred, scores, ids = _suppressed(outputs, size)
    return corners(_in_pixels(centred, size)), scores, ids


def _shares_and_scores(outputs: Outputs, size: Size) -> Found:
    return _best_class(_in_pixels(_table(outputs)[:, :4], size), _table(outputs)[:, 4:])


def _softmax(outputs: Outputs, size: Size) -> Found:
    """The last class is no object."""
    logits = logits_of(outputs)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances = (odds / odds.sum(axis=1, keepdims=True))[:, :-1]
    return _best_class(_in_pixels(outputs["pred_boxes"], size), chances)


def _sigmoid(outputs: Outputs, size: Size) -> Found:
    chances = (1 + np.tanh(logits_of(outputs) / 2)) / 2
    return _best_class(_in_pixels(outputs["pred_boxes"], size), chances)


def _named(outputs: Outputs, size: Size) -> Found:
    return outputs["boxes"], outputs["scores"], outputs["labels"].astype(int)


YOLOV8 = Layout(_letterboxed, _rgb_to_one, _classes_in_rows, 0.7)
YOLOV8_TRANSPOSED = Layout(_letterboxed, _rgb_to_one, _classes_in_columns, 0.7)
YOLOV5 = Layout(_letterboxed, _rgb_to_one, _with_objectness, 0.45)
YOLO_SUPPRESSED = Layout(_letterboxed, _rgb_to_one, _suppressed)
YOLOX = Layout(_in_the_corner, _bgr_to_255, _offsets_from_cells, 0.45)
YOLOX_DECODED = Layout(_in_the_corner, _bgr_to_255, _with_objectness, 0.45)
DETR = Layout(_as_detr, _as_imagenet, _softmax)
RTDETR_ULTRALYTICS = Layout(_stretched, _rgb_to_one, _shares_and_class)
RTDETR_ULTRALYTICS_SCORES = Layout(_stretched, _rgb_to_one, _shares_and_scores)
RTDETR_TRANSFORMERS = Layout(_stretched, _rgb_to_one, _sigmoid)
RTDETR_AUTHORS = Layout(_stretched, _rgb_to_one, _named)
