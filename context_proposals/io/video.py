"""Writes images as an MP4 video."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from context_proposals.core.atomic_write import atomic_write
from context_proposals.core.errors import InputError
from context_proposals.messages.stamps import NS_PER_SECOND

# The one MP4 encoder in both OpenCV's wheels and Ubuntu's build.
_CODEC = int.from_bytes(b"mp4v", "little")
_PROBE_FRAMES = 5  # Their median period gives the frame rate.
_USUAL_RATE, _MIN_RATE, _MAX_RATE = 10, 1, 120


class Video:
    """Takes its size from the first image and its rate from the first stamps."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: list[tuple[np.ndarray, int]] = []
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)

    def add(self, image: np.ndarray, stamp_ns: int) -> None:
        """`image` is (H, W, 3) BGR."""
        self._waiting.append((image, stamp_ns))
        if self._writer or len(self._waiting) == _PROBE_FRAMES:
            self._flush()

    def close(self) -> None:
        self._flush()
        if self._writer:
            self._writer.release()

    def _flush(self) -> None:
        for image, _ in self._waiting:
            self._writer = self._writer or self._open()
            self._writer.write(cv2.resize(image, self._size))
        self._waiting.clear()

    def _open(self) -> cv2.VideoWriter:
        height, width = self._waiting[0][0].shape[:2]
        self._size = (width + width % 2, height + height % 2)  # The codec needs even sides.
        periods = np.diff([stamp for _, stamp in self._waiting])
        rate = (
            NS_PER_SECOND / np.median(periods[periods > 0]) if (periods > 0).any() else _USUAL_RATE
        )
        rate = round(float(np.clip(rate, _MIN_RATE, _MAX_RATE)), 2)
        writer = cv2.VideoWriter(str(self._path), _CODEC, rate, self._size)
        if not writer.isOpened():
            raise InputError("This OpenCV cannot write MP4 video: install one built with FFmpeg.")
        return writer


@contextmanager
def writing_video(path: Path, overwrite: bool = False) -> Iterator[Video]:
    """A video that appears when the block ends."""
    with atomic_write(path, overwrite) as draft:
        video = Video(draft)
        try:
            yield video
        finally:
            video.close()
