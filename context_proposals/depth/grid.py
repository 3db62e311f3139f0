"""The cells that a pair is matched on, and the reduced images that they are read from."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from context_proposals.core.images import grey
from context_proposals.depth.sgm_ops import MARGIN

# A larger image is halved until it is no larger, which bounds the time.
MAX_PIXELS = 1_000_000
_STRIP_GROUP = 4  # Strips come in fours, to share evenly among one, two or four threads.
_MAX_STRIP_ROWS = 48


class Search(NamedTuple):
    """The disparities `lowest` to `lowest + lanes - 1`, in pixels of the reduced images.

    `lanes` is a multiple of 64. Kernels keep them in descending order, so that the right pixels
    ascend.
    """

    lowest: int
    lanes: int


class Grid(NamedTuple):
    """An image's size, and how many of its pixels make one of the reduced image on each axis.

    A cell is 2x2 reduced pixels. The image's border is repeated to fill the last cells.
    """

    height: int
    width: int
    scale_y: int
    scale_x: int

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Grid:
        """Both axes are halved alike, or the ground would be too steep in disparity to match."""
        scale = 2 ** max(0, math.ceil(math.log(shape[0] * shape[1] / MAX_PIXELS, 4)))
        return cls(shape[0], shape[1], scale, scale)

    @property
    def upright(self) -> Grid:
        """As many cells, but half as wide and twice as tall: twice the precision of depth."""
        return self._replace(scale_y=2 * self.scale_y, scale_x=self.scale_x // 2)

    @property
    def rows(self) -> int:
        return math.ceil(self.height / (2 * self.scale_y))

    @property
    def columns(self) -> int:
        return math.ceil(self.width / (2 * self.scale_x))

    @property
    def padded(self) -> tuple[int, int]:
        """The shape of an array of cells, which has MARGIN more on each side."""
        return self.rows + 2 * MARGIN, self.columns + 2 * MARGIN

    @property
    def strip_rows(self) -> int:
        """Rows of cells in a strip. It depends on the image alone, never on the thread count."""
        strips = _STRIP_GROUP * math.ceil(self.rows / (_STRIP_GROUP * _MAX_STRIP_ROWS))
        return math.ceil(self.rows / strips)

    @property
    def strips(self) -> int:
        return math.ceil(self.rows / self.strip_rows)

    @property
    def planes_shape(self) -> tuple[int, ...]:
        """Of a pair's `reduce`d images: left and right, sharp and blurred, rows, columns."""
        return 2, 2, 2 * self.padded[0], 2 * self.padded[1]

    def reduce(self, image: np.ndarray, planes: np.ndarray) -> None:
        """Fill two uint8 planes, sharp and blurred, with the grey pixels of the padded cells."""
        small, scale_y, scale_x = grey(image), self.scale_y, self.scale_x
        missing = -self.height % scale_y, -self.width % scale_x
        if any(missing):
            small = cv2.copyMakeBorder(small, 0, missing[0], 0, missing[1], cv2.BORDER_REPLICATE)
        while scale_x > 1:
            halved = small.shape[1] // 2, len(small) // 2
            small, scale_y, scale_x = cv2.resize(small, halved), scale_y // 2, scale_x // 2
        while scale_y > 1:  # `resize` is several times slower on one axis alone.
            small, scale_y = cv2.addWeighted(small[::2], 0.5, small[1::2], 0.5, 0), scale_y // 2
        before = 2 * MARGIN
        below, right = before + len(small) % 2, before + small.shape[1] % 2
        cv2.copyMakeBorder(small, before, below, before, right, cv2.BORDER_REPLICATE, planes[0])
        cv2.GaussianBlur(planes[0], (3, 3), 0, planes[1])

    def brightness(self, planes: np.ndarray) -> np.ndarray:
        """The padded cells' uint8 means in the left image, from a pair's planes."""
        return cv2.resize(planes[0, 0], self.padded[::-1], interpolation=cv2.INTER_AREA)
