"""Recent frames, kept for detectors that answer late."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Generic, TypeVar

Frame = TypeVar("Frame")

# A detector copies the image's stamp. This allows for rounding and for the right camera's stamp,
# while a stamp taken at publication seldom falls on another frame.
STAMP_TOLERANCE_NS = 1_000_000
MAX_AGE_SECONDS = 5.0
# 15 KITTI frames, or 22 of 640x480.
MAX_PIXELS = 7_000_000
MIN_FRAMES, MAX_FRAMES = 4, 60
# An older frame no longer shows what a detector without stamps is looking at.
NEWEST_SECONDS = 0.5


@dataclass(frozen=True)
class _Kept(Generic[Frame]):
    stamp_ns: int
    fingerprint: int | None
    added: float
    frame: Frame


class History(Generic[Frame]):
    """Ordered by arrival and not by stamp, so a bag may loop or jump."""

    def __init__(self) -> None:
        self._kept: deque[_Kept[Frame]] = deque()

    def add(
        self, frame: Frame, stamp_ns: int, fingerprint: int | None, pixels: int, now: float
    ) -> None:
        """`fingerprint` is equal for equal images."""
        self._kept.append(_Kept(stamp_ns, fingerprint, now, frame))
        room = min(max(MAX_PIXELS // max(pixels, 1), MIN_FRAMES), MAX_FRAMES)
        while len(self._kept) > room:
            self._kept.popleft()

    def find(self, stamp_ns: int, now: float) -> Frame | None:
        """The frame of this stamp. None also if it is zero, or different images share it:
        a box judged on the wrong image could be a real person rejected.
        """
        found = [
            kept
            for kept in self._kept
            if stamp_ns
            and abs(kept.stamp_ns - stamp_ns) <= STAMP_TOLERANCE_NS
            and now - kept.added <= MAX_AGE_SECONDS
        ]
        found = [kept for kept in found if kept.stamp_ns == stamp_ns] or found
        return found[-1].frame if len({kept.fingerprint for kept in found}) == 1 else None

    def newest(self, now: float) -> Frame | None:
        fresh = self._kept and now - self._kept[-1].added <= NEWEST_SECONDS
        return self._kept[-1].frame if fresh else None
