"""EdgeBoxes (Zitnick and Dollár), the candidates of Zhang et al."""

from __future__ import annotations

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.errors import InputError

# Canny's thresholds. Its edges stand in for the structured-edge model, which OpenCV does not ship.
WEAK_EDGE, STRONG_EDGE = 100, 250
# Pixels. A pedestrian of KITTI's least height, 25, covers about this.
LEAST_AREA = 300


def edge_boxes(image: np.ndarray, count: int) -> Boxes:
    """Up to `count` boxes of a uint8 image, best first, with the settings of "EdgeBoxes 50"."""
    if not hasattr(cv2, "ximgproc"):
        raise InputError("EdgeBoxes needs OpenCV's contrib build: install opencv-contrib-python.")
    smooth = cv2.GaussianBlur(image, (3, 3), 0)
    thin = cv2.Canny(smooth, WEAK_EDGE, STRONG_EDGE, L2gradient=True) > 0
    grey = smooth.reshape(*thin.shape, -1).mean(axis=2, dtype=np.float32)
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    edges = np.minimum(np.hypot(across, down) / 400, 1) * thin
    finder = cv2.ximgproc.createEdgeBoxes(
        alpha=0.65, beta=0.55, minScore=0.01, maxBoxes=count, minBoxArea=LEAST_AREA
    )
    found, scores = finder.getBoundingBoxes(edges, np.arctan2(down, across) % np.float32(np.pi))
    xyxy = np.reshape(found, (-1, 4)).astype(float)
    xyxy[:, 2:] += xyxy[:, :2]
    return Boxes(xyxy, np.ravel(scores) if len(xyxy) else [], ["object"] * len(xyxy))
