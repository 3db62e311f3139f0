"""A picture of what the filter decided, for people to look at."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.depth import locate
from context_proposals.messages.metres import metric_depth

if TYPE_CHECKING:
    from context_proposals.pipeline import Result

Colour = tuple[int, int, int]
Rectangle = tuple[int, int, int, int]

# BGR, from Okabe and Ito's palette for colour-blind readers.
KEPT, REJECTED, MISSED, UNJUDGED = (115, 158, 0), (0, 94, 213), (178, 114, 0), (66, 228, 240)
COLOURS = {"verified": KEPT, "unjudged": UNJUDGED, "rejected": REJECTED, "missed": MISSED}
FONT, WHITE, BLACK = cv2.FONT_HERSHEY_SIMPLEX, (255, 255, 255), (0, 0, 0)
# Text for an image this wide has the scale below; it grows with wider ones.
TEXT_WIDTH, TEXT_SCALE = 1242, 0.42
MAX_CAPTIONS, MAX_NAME = 24, 24  # More would hide the image.
WEAK_SCORE = 0.25  # Below it a box is only its corners, or a detector's long tail buries the rest.
DASH = 6  # Pixels.
SAME_OBJECT_IOU = 0.5


@dataclass(frozen=True)
class _Mark:
    """One box, with its captions from the fullest to the shortest."""

    kind: str
    box: Rectangle
    is_weak: bool
    track: str
    captions: tuple[str, ...]

    @property
    def urgency(self) -> tuple[bool, int]:
        """What the filter changed comes first, and then what is near."""
        return self.kind in ("rejected", "missed"), self.box[3] - self.box[1]


def draw(image: np.ndarray, result: Result) -> np.ndarray:
    """(H, W, 3) BGR: a copy of the BGR or grey left image, with the result's boxes and a legend."""
    canvas = _Canvas(image)
    marks = _marks(result, image.shape)
    for mark in sorted(marks, key=lambda mark: (not mark.is_weak, mark.urgency)):
        canvas.box(mark)
    canvas.legend()
    if result.standing_aside:
        canvas.banner(f"Standing aside, so nothing is rejected: {result.standing_aside}")
    strong = sorted((m for m in marks if not m.is_weak), key=lambda m: m.urgency, reverse=True)
    for mark in strong[:MAX_CAPTIONS]:
        canvas.caption(mark)
    return canvas.picture


def _marks(result: Result, shape: tuple[int, ...]) -> list[_Mark]:
    given = result.verdict.detections
    boxes = Boxes.concatenate([given, result.missed])
    outcomes = [*result.outcomes, *["missed"] * len(result.missed)]
    weak = (boxes.scores < WEAK_SCORE) & (np.arange(len(boxes)) < len(given))
    rows = np.flatnonzero(np.isfinite(boxes.xyxy).all(axis=1))
    corners = np.rint(boxes.xyxy[rows].clip(0, [shape[1] - 1, shape[0] - 1] * 2))
    centres, sizes = locate(metric_depth(result), boxes[rows])
    distances = np.hypot(centres[:, 0], centres[:, 2] - sizes[:, 2] / 2)  # To the near face.
    numbers = _track_ids(corners, getattr(result, "tracks", Boxes.empty()))
    marks = []
    for row, box, distance, number in zip(rows, corners, distances, numbers, strict=True):
        kind, _, reason = outcomes[row].partition(": ")
        name = f"{boxes.names[row]!s:.{MAX_NAME}}"
        metres = f"{distance:.{int(distance < 10)}f}m" if np.isfinite(distance) else ""
        captions: tuple[str, ...] = (f"{number} {name} {metres}", f"{number} {metres}", metres)
        if kind == "rejected":
            captions, number = (f"{name}: {reason}", reason), ""
        captions = tuple(" ".join(text.split()) for text in captions if text.strip())
        left, top, right, bottom = map(int, box)
        kind = "verified" if kind == "kept" else kind
        marks.append(_Mark(kind, (left, top, right, bottom), weak[row], number, captions))
    return marks


def _track_ids(xyxy: np.ndarray, tracks: Boxes) -> list[str]:
    """For each box "#7" or ""."""
    if len(tracks) == 0:
        return [""] * len(xyxy)
    overlaps = np.nan_to_num(iou(xyxy, tracks.xyxy))
    return [f"#{tracks.ids[o.argmax()]}" if o.max() >= SAME_OBJECT_IOU else "" for o in overlaps]


class _Canvas:
    """A picture on which no text covers another."""

    def __init__(self, image: np.ndarray) -> None:
        self.picture = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()
        self._height, self._width = image.shape[:2]
        zoom = max(self._width / TEXT_WIDTH, 1)
        self._scale, self._stroke, self._margin = TEXT_SCALE * zoom, round(zoom), round(2 * zoom)
        (_, ascent), self._descent = cv2.getTextSize("Ag", FONT, self._scale, self._stroke)
        self._line = ascent + self._descent + self._margin
        self._taken: list[Rectangle] = []
        self._named: set[str] = set()

    def box(self, mark: _Mark) -> None:
        (left, top, right, bottom), colour = mark.box, COLOURS[mark.kind]
        dash, thickness = DASH * self._stroke, self._stroke * (1 if mark.is_weak else 2)
        if not (mark.is_weak or mark.kind == "unjudged"):
            cv2.rectangle(self.picture, (left, top), (right, bottom), colour, thickness)
            return
        across, down = (
            [low, max(high - dash, low)] for low, high in ((left, right), (top, bottom))
        )
        if not mark.is_weak:
            across, down = [*range(left, right, 2 * dash)], [*range(top, bottom, 2 * dash)]
        lines = [[(x, y), (min(x + dash, right), y)] for x in across for y in (top, bottom)]
        lines += [[(x, y), (x, min(y + dash, bottom))] for y in down for x in (left, right)]
        if lines:
            cv2.polylines(self.picture, np.array(lines, np.int32), False, colour, thickness)

    def legend(self) -> None:
        left = 0
        for kind, colour in COLOURS.items():
            left = self._write(kind, left, self._height - self._line, colour)

    def banner(self, text: str) -> None:
        """Across the top, in a frame around the whole picture."""
        corner = (self._width - 1, self._height - 1)
        cv2.rectangle(self.picture, (0, 0), corner, UNJUDGED, 4 * self._stroke)
        letters = max(int(0.95 * len(text) * self._width / self._text_width(text)), 8)
        for row, line in enumerate(textwrap.wrap(text, letters, max_lines=2, placeholder="...")):
            self._write(line, 0, row * self._line, UNJUDGED)

    def caption(self, mark: _Mark) -> None:
        """The fullest text that finds room on the box's own edge, above it or below it."""
        if mark.track and mark.track in self._named:  # A weak detection and a missed object.
            return
        self._named.add(mark.track)
        left, top, _, bottom = mark.box
        for text in mark.captions:
            width = self._text_width(text)
            x = max(min(left, self._width - width), 0)
            for y in (max(top - self._line, 0), min(bottom, self._height - self._line)):
                if not any(
                    x < r and x0 < x + width and y < b and y0 < y + self._line
                    for x0, y0, r, b in self._taken
                ):
                    self._write(text, x, y, COLOURS[mark.kind])
                    return

    def _text_width(self, text: str) -> int:
        (width, _), _ = cv2.getTextSize(_printable(text), FONT, self._scale, self._stroke)
        return width + 2 * self._margin

    def _write(self, text: str, left: int, top: int, colour: Colour) -> int:
        """On a filled label, whose right edge is returned."""
        right, bottom = left + self._text_width(text), top + self._line
        self._taken.append((left, top, right + self._margin, bottom))
        cv2.rectangle(self.picture, (left, top), (right - 1, bottom - 1), colour, cv2.FILLED)
        origin, ink = (left + self._margin, bottom - self._descent), WHITE
        if colour == UNJUDGED:
            ink = BLACK
        cv2.putText(
            self.picture,
            _printable(text),
            origin,
            FONT,
            self._scale,
            ink,
            self._stroke,
            cv2.LINE_AA,
        )
        return right


def _printable(text: str) -> str:
    """OpenCV 4's font has ASCII alone."""
    return "".join(letter if " " <= letter <= "~" else "?" for letter in text)
