"""Header stamps as integers, and when two of them mean one moment: for nodes and bags alike."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

NS_PER_SECOND = 1_000_000_000
# KITTI's pairs are 0.6 ms apart. A converter that stamps each image as it reads it adds the time
# to decode one.
MAX_STEREO_GAP_NS = 30_000_000
# Under a half, so that a lost image is never replaced by its neighbour.
_SHARE_OF_PERIOD = 0.4
# A detector copies the image's stamp. This allows for rounding and for the right camera's stamp,
# while a stamp taken at publication seldom falls on another frame.
_SAME_FRAME_NS = 1_000_000


def stamp_ns(header: Any) -> int:
    """Nanoseconds; 0 if the sender left the stamp empty."""
    return int(header.stamp.sec) * NS_PER_SECOND + int(header.stamp.nanosec)


def stereo_gap_ns(periods_ns: Iterable[int]) -> int:
    """How far a right or depth image's stamp may be from the left image's.

    `periods_ns` are the steps between the stamps of nearby frames, as far as they are known.
    """
    limits = (round(abs(period) * _SHARE_OF_PERIOD) for period in periods_ns if period)
    return min([MAX_STEREO_GAP_NS, *limits])


def is_same_frame(detections_ns: int, frame_ns: int) -> bool:
    """Whether detections were made on this frame. Those that match no frame pass unjudged.

    The frame is never guessed: a box judged on the wrong image could be a real person rejected.
    """
    return bool(detections_ns) and abs(detections_ns - frame_ns) <= _SAME_FRAME_NS
