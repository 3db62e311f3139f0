"""Whether a detector's boxes are in this image's pixels.

They are not if some other scale or offset lays them on the network's own objects much better. A
poor detector does not look like that, as no one map repairs boxes that lie at random.
"""

from __future__ import annotations

import numpy as np

from context_proposals.core.boxes import iou
from context_proposals.fusion.own_objects import OwnObjects
from context_proposals.proposals import dense
from context_proposals.proposals.dense import overlap
from context_proposals.runtime.compiled import depends_on, kernel, read_only

# A box explains an object not at all at the first IoU, and fully from the second.
NO_MATCH, FULL_MATCH = 0.35, 0.75
# What another map must explain, in objects: this many times what the boxes as they are do, and more
# by its cost. The more freedom it has, the more it explains by chance.
BETTER = 1.25
KNOWN_COST, SCALE_COST, FREE_COST = 0.3, 0.3, 1.2
# With less to spare than this, and most boxes left over, the match may be chance.
CLEARLY = 0.7
# The sizes at which detectors and cameras commonly work.
SQUARES = (300, 320, 416, 512, 640)
SIZES = (*((side, side) for side in SQUARES), (640, 360), (640, 384), (640, 480), (1280, 720))
MOST_BOXES = 100
REMEDY = "give the detector's image size and fit, or send its boxes in the left image's pixels"


def _known_maps(size: tuple[int, int]) -> np.ndarray:
    """(K, 4) x and y scales and offsets, from a stretched, letterboxed or cropped copy."""
    ours, theirs = np.array(size[::-1]), np.array(SIZES)
    ratios = ours / theirs
    scales = np.vstack(
        [ratios, *(np.tile(pick(ratios, axis=1)[:, None], 2) for pick in (np.max, np.min))]
    )
    return np.hstack([scales, (ours - scales * np.tile(theirs, (3, 1))) / 2])


def _paired_maps(boxes: np.ndarray, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of (P, 4) boxes, the plain scale and the free map that lay it on its object."""
    scale = (boxes * objects).sum(axis=1) / (boxes * boxes).sum(axis=1)
    scales = (objects[:, 2:] - objects[:, :2]) / (boxes[:, 2:] - boxes[:, :2])
    return np.outer(scale, (1, 1, 0, 0)), np.hstack(
        [scales, objects[:, :2] - scales * boxes[:, :2]]
    )


def other_pixels(
    xyxy: np.ndarray, groups: np.ndarray, own: OwnObjects, size: tuple[int, int]
) -> tuple[np.ndarray, str]:
    """(N,) which boxes a better map lays on an object; and a warning, if that cannot be chance.

    For up to `MOST_BOXES` finite boxes with an area, in view or not.
    """
    nothing = np.zeros(len(xyxy), bool), ""
    alike = groups[:, None] == own.groups
    arrays = read_only(xyxy, float), read_only(groups, np.int64), *map(read_only, own)
    needed = BETTER * _explained(np.array([[1.0, 1, 0, 0]]), *arrays)[0]
    if needed + KNOWN_COST >= own.weights[alike.any(axis=0)].sum():
        return nothing
    of_box, of_object = np.nonzero(alike)
    families = (_known_maps(size), *_paired_maps(xyxy[of_box], own.xyxy[of_object]))
    maps = np.vstack(families)
    costs = np.repeat((KNOWN_COST, SCALE_COST, FREE_COST), [len(each) for each in families])
    gains = _explained(maps, *arrays) - costs
    if gains.max() <= needed:
        return nothing
    scales, offsets = np.tile(maps[gains.argmax()].reshape(2, 2), 2)
    overlaps = iou(xyxy * scales + offsets, own.xyxy) * alike
    moved = overlaps.max(axis=1) > NO_MATCH
    if gains.max() < needed + CLEARLY and moved.mean() <= 0.5:
        return moved, ""
    width, height = np.round(size[::-1] / scales[:2]).astype(int)
    return moved, (
        f"The detections fit the scene far better as boxes of an image of about {width}x{height} "
        f"pixels, or shifted, than of this {size[1]}x{size[0]} one: {REMEDY}."
    )


@kernel
@depends_on(dense)
def _explained(
    maps: np.ndarray,
    xyxy: np.ndarray,
    groups: np.ndarray,
    objects: np.ndarray,
    object_groups: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """(K,) for each map, the weight of the objects that some box of their group then matches."""
    totals = np.zeros(len(maps))
    for k in range(len(maps)):
        sx, sy, dx, dy = maps[k, 0], maps[k, 1], maps[k, 2], maps[k, 3]
        for m in range(len(objects)):
            # The object goes to the boxes, which leaves each IoU as it is.
            left, right = (objects[m, 0] - dx) / sx, (objects[m, 2] - dx) / sx
            moved = left, (objects[m, 1] - dy) / sy, right, (objects[m, 3] - dy) / sy
            best = NO_MATCH
            for n in range(len(xyxy)):
                if groups[n] == object_groups[m] and xyxy[n, 0] < right and xyxy[n, 2] > left:
                    box = xyxy[n, 0], xyxy[n, 1], xyxy[n, 2], xyxy[n, 3]
                    best = max(best, overlap(moved, box))
            totals[k] += weights[m] * min((best - NO_MATCH) / (FULL_MATCH - NO_MATCH), 1.0)
    return totals
