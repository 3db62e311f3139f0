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
from context_proposals.detectors import layouts
from context_proposals.runtime import onnx_session

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class NetworkDetector:
    """The layout follows from the outputs, and the class names from the file if none are given.

    Attributes:
        device: "cpu" or "cuda".
    """

    def __init__(self, path: str, classes: str, min_score: float, settings: Settings) -> None:
        if not Path(path).is_file():
            raise InputError(f"The detector {path!r} is not a file: give hog, or an ONNX file.")
        self._path, self._min_score = path, min_score
        session = (
            onnx_session.on_gpu(path, path, settings) if onnx_session.wants_gpu(settings) else None
        )
        self.device = "cuda" if session else "cpu"
        self._session = session or onnx_session.on_cpu(path, path, settings)
        self._classes = ClassList.load(classes) if classes else _stored_classes(self._session)
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._inputs = {given.name: given for given in self._session.get_inputs()}
        self._mask = self._inputs.pop("pixel_mask", None)
        is_detr = any(names <= set(self._outputs) for names in layouts.DETR_OUTPUTS)
        self._layout = layouts.detr if is_detr else layouts.yolo
        self._image, *others = [*self._inputs.values()] or [None]
        if not _takes_an_image(self._image) or others or not (is_detr or len(self._outputs) == 1):
            raise InputError(
                f"{path} takes {list(self._inputs)} and gives {self._outputs}: export a model that "
                "takes one (1, 3, H, W) image and gives YOLO's one output, or DETR's logits and "
                "pred_boxes."
            )
        self._fixed = _fixed_size(self._image.shape)

    def detect(self, image: np.ndarray) -> Boxes:
        image = checked_image(image, "detector's")
        rgb = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB)
        corners, scores, ids = self._layout(self._run, rgb, self._fixed, self._min_score)
        height, width = image.shape[:2]
        corners = corners.clip(0, (width, height, width, height))
        boxes = Boxes(corners, scores, [self._classes.name(str(number)) for number in ids])
        return boxes[(boxes.widths > 0) & (boxes.heights > 0)].best_first()

    def _run(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        feed = {self._image.name: np.ascontiguousarray(pixels, _TYPES[self._image.type])}
        if self._mask:
            size = _fixed_size(self._mask.shape) or pixels.shape[2:]
            feed[self._mask.name] = np.ones((1, *size), np.int64)
        try:
            values = self._session.run(None, feed)
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise InputError(
                f"{self._path} fails ({onnx_session.brief(error)}): export it again."
            ) from None
        return {
            name: value.astype(np.float32)
            for name, value in zip(self._outputs, values, strict=True)
        }


def _takes_an_image(given: Any) -> bool:
    if given is None or given.type not in _TYPES or len(given.shape) != 4:
        return False
    return given.shape[1] == 3 or not isinstance(given.shape[1], int)


def _fixed_size(shape: list[Any]) -> tuple[int, int] | None:
    return (shape[-2], shape[-1]) if all(isinstance(side, int) for side in shape[-2:]) else None


def _stored_classes(session: Any) -> ClassList:
    """Ultralytics stores its names as the text of a Python dict."""
    try:
        names = ast.literal_eval(session.get_modelmeta().custom_metadata_map.get("names", "{}"))
        return ClassList({int(number): str(name) for number, name in names.items()})
    except (ValueError, SyntaxError, AttributeError, TypeError):
        return ClassList()
