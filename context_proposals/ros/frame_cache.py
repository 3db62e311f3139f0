"""Recent frames, kept for detectors that answer late, and the choice of the next to process."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from typing import Any

from context_proposals.messages.stamps import is_same_frame, stamp_ns

MAX_AGE_SECONDS = 5.0
# 15 KITTI frames, or 22 of 640x480, that were processed, and as many that were not.
MAX_PIXELS = 7_000_000
MIN_FRAMES, MAX_FRAMES = 4, 60
# A detector on a CPU answers up to a second late. Frames this young stay too, up to so many times
# that number: 35 of 1280x720.
YOUNG_SECONDS, YOUNG_FACTOR = 1.2, 5
# An older frame no longer shows what a detector without stamps is looking at.
NEWEST_SECONDS = 0.5


@dataclass(eq=False)
class CachedFrame:
    """One frame's input messages and, once it is processed, what came of them.

    Attributes:
        image: the message that started the frame, whose header its outputs take.
        arrived: in `time.monotonic` seconds.
        others: the messages that go with it, by topic.
        evidence, proposed: the stages' results. They stay None if a stage failed.
    """

    image: Any
    arrived: float
    others: dict[str, Any] = field(default_factory=dict)
    is_taken: bool = False
    evidence: Any = None
    proposed: Any = None

    @property
    def header(self) -> Any:
        return self.image.header


class FrameCache:
    """Ordered by arrival and not by stamp, so a bag may loop or jump. Any thread may call it."""

    def __init__(self) -> None:
        self._frames: list[CachedFrame] = []
        self._room = 1
        self._untaken = 0
        self._lock = threading.Lock()

    @property
    def dropped(self) -> int:
        """How many frames gave way to newer ones."""
        with self._lock:
            return self._untaken - sum(not frame.is_taken for frame in self._frames[-1:])

    def make_room(self, pixels: int) -> None:
        """Keep as many frames as suits this image size. Until then, only a few are kept."""
        self._room = min(max(MAX_PIXELS // pixels, MIN_FRAMES), MAX_FRAMES)

    def add(self, frame: CachedFrame) -> None:
        with self._lock:
            self._frames.append(frame)
            self._untaken += 1
            for is_taken in (False, True):
                alike = [each for each in reversed(self._frames) if each.is_taken == is_taken]
                for newer, old in enumerate(alike):
                    is_young = frame.arrived - old.arrived <= YOUNG_SECONDS
                    if newer >= self._room * (YOUNG_FACTOR if is_young else 1):
                        self._frames.remove(old)

    def take(self, preferred: CachedFrame | None = None) -> CachedFrame | None:
        """The frame to process next: the one given, or else the newest. None if it was taken."""
        with self._lock:
            frame = preferred or (self._frames[-1] if self._frames else None)
            if frame is None or frame.is_taken:
                return None
            frame.is_taken = True
            self._untaken -= 1
            return frame

    def find(self, detections_ns: int, now: float) -> CachedFrame | None:
        """The frame of this stamp. None also if different images share the stamp."""
        with self._lock:
            recent = [frame for frame in self._frames if now - frame.arrived <= MAX_AGE_SECONDS]
        found = [frame for frame in recent if is_same_frame(detections_ns, stamp_ns(frame.header))]
        found = [frame for frame in found if stamp_ns(frame.header) == detections_ns] or found
        if not found or any(frame.image.data != found[-1].image.data for frame in found[:-1]):
            return None
        return found[-1]

    def newest(self, at: float) -> CachedFrame | None:
        """The last frame that had arrived by that time, or else the first just after it."""
        with self._lock:
            near = [frame for frame in self._frames if abs(frame.arrived - at) <= NEWEST_SECONDS]
        return min(near, key=lambda f: (f.arrived > at, abs(f.arrived - at)), default=None)
