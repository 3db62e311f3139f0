"""A user's ONNX detector in ONNX Runtime."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.images import checked_image
from context_proposals.core.settings import Settings
from context_proposals.detectors import DetectorSettings, layouts
from context_proposals.detectors.recognition import recognise
from context_proposals.runtime import onnx_session

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_MAX_CANDIDATES, _MAX_DETECTIONS = 3000, 300  # The first bounds the time of suppression.


class NetworkDetector:
    """The layout follows from the outputs, and the class names from the file if none are given.

    A network that is not understood is refused here, not at its first image.

    Attributes:
        device: "cpu" or "cuda".
    """

    def __init__(self, choice: DetectorSettings, settings: Settings) -> None:
        self._choice, path = choice, choice.detector
        if not Path(path).is_file():
            raise InputError(f"The detector {path!r} is not a file: give hog, or an ONNX file.")
        session = (
            onnx_session.on_gpu(path, path, settings) if onnx_session.wants_gpu(settings) else None
        )
        self.device = "cuda" if session else "cpu"
        self._session = session or onnx_session.on_cpu(path, path, settings)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._classes = ClassList.load(choice.classes) if choice.classes else _stored(metadata)
        inputs = {given.name: given for given in self._session.get_inputs()}
        self._mask = inputs.pop("pixel_mask", None)
        self._target_size = inputs.pop("orig_target_sizes", None)
        self._image, *others = [*inputs.values()] or [None]
        if not _takes_an_image(self._image) or others:
            taken = ", ".join(f"{name} {each.shape} {each.type}" for name, each in inputs.items())
            raise InputError(
                f"{path} takes {taken}: export a model that takes one (1, 3, H, W) float image."
            )
        if metadata.get("task", "detect") != "detect":
            raise InputError(f"{path} is a {metadata['task']!r:.30} model: export a detection one.")
        self._fixed = _fixed_size(self._image.shape)
        size = self._fixed or (layouts.USUAL_SIDE, layouts.USUAL_SIDE)
        outputs = self._run(np.random.default_rng(0).uniform(0.4, 0.6, (1, 3, *size)))
        try:
            self._layout = recognise(outputs, size, len(self._classes.names), bool(self._mask))
        except InputError as error:
            raise InputError(f"The detector {path} is not understood. {error}") from None

    def detect(self, image: np.ndarray) -> Boxes:
        image = checked_image(image, "detector's")
        bgr = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
        xyxy, scores, ids = self._layout.find(self._run, bgr, self._fixed)
        rows = np.flatnonzero((scores >= self._choice.min_score) & np.isfinite(xyxy).all(axis=1))
        rows = rows[np.argsort(-scores[rows], kind="stable")][:_MAX_CANDIDATES]
        if (nms_iou := self._choice.nms_iou or self._layout.nms_iou) < 1:
            rows = rows[_unsuppressed(xyxy[rows], scores[rows], ids[rows], nms_iou)]
        rows = rows[:_MAX_DETECTIONS]
        names = [self._classes.name(str(number)) for number in ids[rows]]
        boxes = Boxes(xyxy[rows].clip(0, image.shape[1::-1] * 2), scores[rows], names)
        boxes = boxes[(boxes.widths > 0) & (boxes.heights > 0)].best_first()
        return Boxes(boxes.xyxy, boxes.scores, boxes.names)  # Numbered in this order.

    def _run(self, pixels: np.ndarray) -> layouts.Outputs:
        feed = {self._image.name: np.ascontiguousarray(pixels, _TYPES[self._image.type])}
        if self._mask:
            size = _fixed_size(self._mask.shape) or pixels.shape[2:]
            feed[self._mask.name] = np.ones((1, *size), np.int64)
        if self._target_size:  # Its own size, so that boxes come in the network's pixels.
            feed[self._target_size.name] = np.array([pixels.shape[:1:-1]], np.int64)
        try:
            values = self._session.run(None, feed)
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise InputError(
                f"{self._choice.detector} fails ({onnx_session.brief(error)}): export it again "
                "for one image at a time."
            ) from None
        names = [output.name for output in self._session.get_outputs()]
        if not all(isinstance(value, np.ndarray) and value.shape[:1] == (1,) for value in values):
            raise InputError(
                f"The outputs of {self._choice.detector} ({', '.join(names)}) are not one batch "
                "of boxes: export it without its own suppression."
            )
        return {name: v[0].astype(np.float32) for name, v in zip(names, values, strict=True)}


def _unsuppressed(xyxy: np.ndarray, scores: np.ndarray, ids: np.ndarray, iou: float) -> np.ndarray:
    """The rows that non-maximum suppression within each class keeps."""
    # Each class is moved aside, so that it overlaps no other.
    apart = xyxy[:, :2] + ids[:, None] * (2 * np.abs(xyxy).max(initial=0) + 1)
    rectangles = np.hstack([apart, xyxy[:, 2:] - xyxy[:, :2]]).tolist()
    return np.array(cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0, iou), int).ravel()


def _takes_an_image(given: Any) -> bool:
    if given is None or given.type not in _TYPES or len(given.shape) != 4:
        return False
    return given.shape[1] == 3 or not isinstance(given.shape[1], int)


def _fixed_size(shape: list[Any]) -> tuple[int, int] | None:
    return (shape[-2], shape[-1]) if all(isinstance(side, int) for side in shape[-2:]) else None


def _stored(metadata: dict[str, str]) -> ClassList:
    """Ultralytics stores its names as the text of a Python dict."""
    try:
        names = ast.literal_eval(metadata.get("names", "{}"))
        return ClassList({int(number): str(name) for number, name in names.items()})
    except (ValueError, SyntaxError, AttributeError, TypeError):
        return ClassList()
