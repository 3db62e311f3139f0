"""An obstacle cloud against a lidar scan, bearing by bearing, as a costmap would see both."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from context_proposals.core.camera import StereoCamera

MAX_RANGE = 20.0  # Metres.
LOWEST, HIGHEST = 0.3, 2.0  # Metres above the road, of what is in the way.
RANGE_TOLERANCE = 0.1
OWN_CAR = 2.5  # Metres. KITTI's lidar has a few returns this near, from its car's bonnet and side.
# The road is fitted to the points this near, and a point lies on it within these metres.
_ROAD_RANGE, _ON_ROAD, _DRAWS = 20.0, 0.05, 300


def score_bearings(
    obstacles: np.ndarray, scan: np.ndarray, camera: StereoCamera, size: tuple[int, ...]
) -> Counter[str]:
    """Counts of 1° bearings.

    One is `blocked` if the scan has something in the way within MAX_RANGE, and else `free`. A
    blocked one is `marked` if our nearest point has that range, within the tolerance. It is
    `visible` if something at that range lies within both images. A free one is `falsely marked`
    by any point within MAX_RANGE that is not right about something just beyond, and `in the
    open` too if neither of its neighbours is blocked.

    Args:
        obstacles, scan: (N, 3) metres in the left optical frame.
        size: the image's (height, width).
    """
    view = np.degrees(np.arctan((np.array([0, size[1]]) - camera.cx) / camera.fx))
    height, apart = _height_above_road(scan), np.hypot(scan[:, 0], scan[:, 2]) > OWN_CAR
    things = scan[(height >= LOWEST) & (height <= HIGHEST) & apart & (scan[:, 2] > 0)]
    x, y, z = things.T
    rows = camera.fy * y / z + camera.cy
    right_columns = camera.fx * x / z + camera.cx - camera.disparity(z)
    in_both = (rows >= 0) & (rows < size[0]) & (right_columns >= 0)
    truth, seen, ours = (_nearest(points, view) for points in (things, things[in_both], obstacles))
    blocked, right = truth <= MAX_RANGE, np.isclose(ours, truth, RANGE_TOLERANCE, 0)
    visible = blocked & np.isclose(seen, truth, RANGE_TOLERANCE, 0)
    false = ~blocked & ~right & (ours <= MAX_RANGE)
    masks = {
        "blocked": blocked,
        "marked": blocked & right,
        "visible": visible,
        "visible and marked": visible & right,
        "free": ~blocked,
        "falsely marked": false,
        "in the open": false & (np.convolve(blocked, np.ones(3), "same") == 0),
    }
    return Counter({name: int(mask.sum()) for name, mask in masks.items()})


def _nearest(points: np.ndarray, view: np.ndarray) -> np.ndarray:
    """The least range in each whole degree between two bearings; infinite without a point."""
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
