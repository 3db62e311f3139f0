"""Dalal and Triggs's pedestrian detector, whose boxes Perko and Leonardis filter."""

from __future__ import annotations

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.errors import InputError
from context_proposals.core.images import checked_image

# The window is 128 pixels high. Doubling a KITTI image finds people down to 48 pixels; a taller
# image is scaled to the same height.
_SEARCH_HEIGHT, _MAX_ENLARGEMENT = 768, 2.0
# The person's share of the window's width and height: the rest is the margin it was trained with.
_PERSON_SHARE = np.array([0.6, 0.75])


class HogDetector:
    """OpenCV's default people detector. A score is the sigmoid of the SVM's margin."""

    def __init__(self, min_score: float) -> None:
        if not hasattr(cv2, "HOGDescriptor"):
            raise InputError("This OpenCV has no HOG: install opencv-contrib-python-headless.")
        self._min_score = min_score
        self._hog = cv2.HOGDescriptor()
        self._hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())

    def detect(self, image: np.ndarray) -> Boxes:
        image = checked_image(image, "detector's")
        scale = min(_MAX_ENLARGEMENT, _SEARCH_HEIGHT / len(image))
        image = cv2.resize(image, None, fx=scale, fy=scale)
        if (np.array(image.shape[1::-1]) < self._hog.winSize).any():
            return Boxes.empty()  # OpenCV would read out of bounds.
        windows, margins = self._hog.detectMultiScale(image, winStride=(8, 8), scale=1.05)
        windows = np.reshape(windows, (-1, 4)) / scale
        centres, reach = windows[:, :2] + windows[:, 2:] / 2, windows[:, 2:] * _PERSON_SHARE / 2
        scores = 1 / (1 + np.exp(-np.ravel(margins)))
        boxes = Boxes(
            np.hstack([centres - reach, centres + reach]), scores, ["person"] * len(scores)
        )
        boxes = boxes[scores >= self._min_score].best_first()
        return Boxes(boxes.xyxy, boxes.scores, boxes.names)  # Numbered in this order.
