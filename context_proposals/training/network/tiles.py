"""A random view of a frame: another focal length, pitch and roll, and mostly of something rare."""

from __future__ import annotations

import cv2
import numpy as np

from context_proposals.core.boxes import areas
from context_proposals.core.classes import LABELS
from context_proposals.core.settings import Settings
from context_proposals.io.segmentation import IGNORED
from context_proposals.semantics.network import network_zoom
from context_proposals.training.dataset import Example
from context_proposals.training.network.sprites import CYCLIST, PEDESTRIAN

Size = tuple[int, int]  # Width and height.
# The shares of tiles that are centred on a false alarm, and on an object.
FALSE_ALARM_SHARE, OBJECT_SHARE = 0.25, 0.8
# Of those centred on a person, the shares that show them very near, and turned any way up.
NEAR_SHARE, TURNED_SHARE = 0.1, 0.06
MOST_ZOOM = 3.5
RARE_LABELS = [LABELS.index(name) for name in ("pedestrian", "cyclist", "sign")]


def _subject(example: Example, rng: np.random.Generator) -> tuple[np.ndarray, bool] | None:
    """The box that the tile should show, and whether it is a person's."""
    if len(example.false_alarms) and rng.random() < FALSE_ALARM_SHARE:
        return rng.choice(example.false_alarms), False
    if len(example.xyxy) and (rng.random() < OBJECT_SHARE or not example.all_boxed):
        people = np.isin(example.classes, (PEDESTRIAN, CYCLIST))
        heights = (example.xyxy[:, 3] - example.xyxy[:, 1]).clip(1, 30)
        chances = heights * (1 + 2 * people + 3 * (example.classes == CYCLIST))
        row = rng.choice(len(chances), p=chances / chances.sum())
        return example.xyxy[row], bool(people[row])
    if not example.all_boxed and rng.random() < 0.4:
        rows, columns = np.nonzero(example.labels[::4, ::4] == rng.choice(RARE_LABELS))
        if len(rows):
            return 4.0 * np.tile(rng.choice(np.column_stack([columns, rows])), 2), False
    return None


def random_view(example: Example, shape: Size, rng: np.random.Generator) -> np.ndarray:
    """A (2, 3) map from the frame to a tile, in coordinates whose integers are pixel edges.

    Its scale is spread about the one at which the network sees such a frame when it runs.
    """
    size, tile = np.array(example.image.shape[1::-1]), np.array(shape)
    spread = (0.85, 1.3) if rng.random() < 0.65 else (0.6, 2.2)
    zoom = network_zoom(example.image, Settings.network_pixels)
    zoom *= np.exp(rng.uniform(*np.log(spread)))
    roll = rng.normal(0, 0.04) * (rng.random() < 0.4)
    centre, reach = rng.uniform(0, size), np.zeros(2)
    if subject := _subject(example, rng):
        box, is_person = subject
        centre, height, reach = (box[:2] + box[2:]) / 2, max(box[3] - box[1], 1), tile * (0.4, 0.3)
        if is_person and height > 60 and rng.random() < NEAR_SHARE:
            zoom, reach = min(rng.uniform(0.9, 2.2) * tile[1] / height, MOST_ZOOM), tile * 0.5
        elif height * zoom > tile[1] and rng.random() < 0.6:
            zoom = rng.uniform(0.5, 1) * tile[1] / height
        if is_person and rng.random() < TURNED_SHARE:
            roll = rng.choice((-1, 1, 2, rng.uniform(0, 4))) * np.pi / 2
    zoom = max(zoom, 0.9 * (tile / size).max())
    half = tile / 2 / zoom
    centre = centre + rng.uniform(-1, 1, 2) * reach / zoom
    centre = np.clip(centre, np.minimum(half, size - half), np.maximum(half, size - half))
    turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    linear = turn * zoom * np.exp(rng.normal(0, 0.04, 2)) * (rng.choice((-1, 1)), 1)
    return np.column_stack([linear, tile / 2 - linear @ centre])


def warp(image: np.ndarray, view: np.ndarray, shape: Size, flags: int, fill: int) -> np.ndarray:
    view = view.copy()
    view[:, 2] += view[:, :2].sum(axis=1) / 2 - 0.5  # OpenCV's integers are pixel centres.
    return cv2.warpAffine(image, view, shape, flags=flags, borderValue=(fill,) * 3)


def _moved(xyxy: np.ndarray, view: np.ndarray) -> np.ndarray:
    """As the boxes of the ellipses that these hold."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ view[:, :2].T + view[:, 2]
    halves = np.sqrt((xyxy[:, 2:] - xyxy[:, :2]) ** 2 @ view[:, :2].T ** 2) / 2
    return np.hstack([centres - halves, centres + halves])


def viewed(example: Example, view: np.ndarray, shape: Size) -> Example:
    """The tile. An object of which it shows only a sliver becomes an unsure box."""
    whole = _moved(example.xyxy, view)
    xyxy = np.clip(whole, 0, shape * 2)
    shown = areas(xyxy) > np.clip(0.3 * areas(whole), 30, 5000)
    unsure = np.vstack([_moved(example.unsure, view), xyxy[~shown]])
    return Example(
        warp(example.image, view, shape, cv2.INTER_LINEAR, 0),
        warp(example.labels, view, shape, cv2.INTER_NEAREST, IGNORED),
        example.all_boxed,
        example.shows_markings,
        xyxy[shown],
        example.classes[shown],
        unsure,
        _moved(example.false_alarms, view),
    )
