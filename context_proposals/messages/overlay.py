"""A picture of what the filter decided, for people to look at."""

from __future__ import annotations

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes

# BGR, from Okabe and Ito's palette for colour-blind readers.
KEPT, REJECTED, MISSED = (115, 158, 0), (0, 94, 213), (178, 114, 0)
FONT, WHITE = cv2.FONT_HERSHEY_SIMPLEX, (255, 255, 255)
# Text for an image this wide has the scale below; it grows with wider ones.
TEXT_WIDTH, TEXT_SCALE = 1242, 0.42
MAX_CAPTIONS, MAX_NAME = 60, 24  # more would hide the image
WEAK_SCORE = 0.3  # below it a box is thin and bare, or a detector's long tail buries the rest
CAPTION_PLACES = 4  # lines above a box in which its caption may stand

Rectangle = tuple[int, int, int, int]


def draw(image: np.ndarray, kept: Boxes, rejected: Boxes, missed: Boxes) -> np.ndarray:
    """(H, W, 3) BGR: a copy of a BGR or grey image, with each box and its score or reason."""
    picture = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()
    height, width = picture.shape[:2]
    zoom = max(width / TEXT_WIDTH, 1)
    captions = []
    for boxes, colour, prefix in (
        (kept, KEPT, ""),
        (missed, MISSED, "missed "),
        (rejected, REJECTED, ""),
    ):
        boxes = boxes[np.isfinite(boxes.xyxy).all(axis=1)]
        corners = np.rint(boxes.xyxy.clip(0, [width - 1, height - 1] * 2)).astype(int).tolist()
        rows = zip(corners, boxes.names, boxes.scores, boxes.reasons, strict=True)
        for (left, top, right, bottom), name, score, reason in rows:
            weak = score < WEAK_SCORE and not reason
            thickness = round(zoom * (1 if weak else 2))
            cv2.rectangle(picture, (left, top), (right, bottom), colour, thickness)
            if weak:
                continue
            text = f"{prefix}{name!s:.{MAX_NAME}}" + (f": {reason}" if reason else f" {score:.2f}")
            captions.append((np.nan_to_num(score) + bool(reason), text, left, top, colour))
    taken: list[Rectangle] = []
    for _, text, left, top, colour in sorted(captions, reverse=True)[:MAX_CAPTIONS]:
        _caption(picture, text, (left, top), colour, zoom, taken)
    return picture


def _caption(
    picture: np.ndarray,
    text: str,
    corner: tuple[int, int],
    colour: tuple[int, int, int],
    zoom: float,
    taken: list[Rectangle],
) -> None:
    """Write in the first free place above the corner, if there is one, and add it to `taken`."""
    scale, stroke, margin = TEXT_SCALE * zoom, round(zoom), round(2 * zoom)
    (width, ascent), descent = cv2.getTextSize(text, FONT, scale, stroke)
    width, height = width + 2 * margin, ascent + descent + margin
    left = max(min(corner[0], picture.shape[1] - width), 0)
    for line in range(1, CAPTION_PLACES + 1):
        top = max(corner[1] - line * height, 0)
        right, bottom = left + width, top + height
        if not any(left < r and x < right and top < b and y < bottom for x, y, r, b in taken):
            taken.append((left, top, right, bottom))
            cv2.line(picture, corner, (corner[0], bottom - 1), colour, stroke)
            cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), colour, cv2.FILLED)
            origin = (left + margin, bottom - descent)
            cv2.putText(picture, text, origin, FONT, scale, WHITE, stroke, cv2.LINE_AA)
            return
