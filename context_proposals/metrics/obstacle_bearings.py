"""An obstacle cloud against a lidar scan, bearing by bearing, as a costmap would see both."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

MAX_RANGE = 20.0  # Metres.
LOWEST, HIGHEST = 0.3, 2.0  # Metres above the road, of what is in the way.
RANGE_TOLERANCE = 0.1
# The road is fitted to the points this near, and a point lies on it within these metres.
_ROAD_RANGE, _ON_ROAD, _DRAWS = 20.0, 0.05, 300


def score_bearings(
    obstacles: np.ndarray, scan: np.ndarray, view: tuple[float, float]
) -> Counter[str]:
    """Counts of 1° bearings.

    One is `blocked` if the scan has something in the way within MAX_RANGE, and else `free`. A
    blocked one is `marked` if our nearest point has that range, within the tolerance. A free one
    is `falsely marked` by any point within MAX_RANGE that is not right about something just
    beyond, and `in the open` too if neither of its neighbours is blocked.

    Args:
        obstacles, scan: (N, 3) metres in the left optical frame.
        view: the bearings of the image's left and right edges, in degrees.
    """
    height = _height_above_road(scan)
    truth = _nearest(scan[(height >= LOWEST) & (height <= HIGHEST)], view)
    ours = _nearest(obstacles, view)
    blocked, right = truth <= MAX_RANGE, np.isclose(ours, truth, RANGE_TOLERANCE, 0)
    false = ~blocked & ~right & (ours <= MAX_RANGE)
    masks = {
        "blocked": blocked,
        "marked": blocked & right,
        "free": ~blocked,
        "falsely marked": false,
        "in the open": false & (np.convolve(blocked, np.ones(3), "same") == 0),
    }
    return Counter({name: int(mask.sum()) for name, mask in masks.items()})


def _nearest(points: np.ndarray, view: tuple[float, float]) -> np.ndarray:
    """The least range in each whole degree of the view; infinite where there is no point."""
    first, stop = math.ceil(view[0]), math.floor(view[1])
    bins = np.floor(np.degrees(np.arctan2(points[:, 0], points[:, 2]))).astype(int) - first
    inside, ranges = (bins >= 0) & (bins < stop - first), np.full(stop - first, np.inf)
    np.minimum.at(ranges, bins[inside], np.hypot(points[inside, 0], points[inside, 2]))
    return ranges


def _height_above_road(scan: np.ndarray) -> np.ndarray:
    """By the scan's own plane, so that the truth owes nothing to stereo. y points down."""
    terms = np.column_stack([scan[:, 0], scan[:, 2], np.ones(len(scan))])
    near = (scan[:, 1] > 0) & (np.hypot(scan[:, 0], scan[:, 2]) < _ROAD_RANGE)
    triples = np.random.default_rng(0).choice(np.flatnonzero(near), (_DRAWS, 3))
    planes = (np.linalg.pinv(terms[triples]) @ scan[triples, 1:2])[..., 0]
    on_plane = np.abs(planes @ terms[near].T - scan[near, 1]) < _ON_ROAD
    road = np.flatnonzero(near)[on_plane[on_plane.sum(axis=1).argmax()]]
    return terms @ np.linalg.lstsq(terms[road], scan[road, 1], rcond=None)[0] - scan[:, 1]
