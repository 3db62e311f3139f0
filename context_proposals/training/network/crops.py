"""Random training crops: another focal length, pitch and roll each, with people pasted in."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from torch.utils.data import Dataset

from context_proposals.boxes import areas
from context_proposals.classes import LABELS
from context_proposals.recordings.segmentation import IGNORED
from context_proposals.semantics.layout import STRIDE
from context_proposals.training.corpus import Corpus, Example
from context_proposals.training.network.pasting import Sprite, paste_people
from context_proposals.training.network.targets import dense_targets

# Width and height. Labels are kept at half of that.
CROP = (576, 352)
OBJECT_LABELS = [LABELS.index(name) for name in ("car", "pedestrian", "cyclist")]


def random_view(example: Example, rng: np.random.Generator) -> np.ndarray:
    """A (2, 3) map from the frame to a crop, in coordinates whose integers are pixel edges."""
    size = np.array(example.image.shape[1::-1])
    # Frames narrower than a crop come from wide lenses, and the network sees them enlarged.
    least, most = (1.1, 1.8) if size[0] < CROP[0] else (0.68, 1.8)
    usual = rng.random() < 0.6
    zoom = rng.uniform(0.95, 1.3) if usual else np.exp(rng.uniform(np.log(least), np.log(most)))
    scale = zoom * min(1, 400 / size[1]) * np.exp(rng.normal(0, 0.03, 2))
    half = np.array(CROP) / 2 / scale
    centre = rng.uniform(0, size)
    if len(example.xyxy) and rng.random() < 0.65:
        chances = np.where(example.classes == 0, 1.0, 3.0)
        box = rng.choice(example.xyxy, p=chances / chances.sum())
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.9, 0.9, 2) * half
    centre = np.clip(centre, np.minimum(half, size - half), np.maximum(half, size - half))
    roll = rng.normal(0, 0.035) * (rng.random() < 0.4)
    turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    linear = turn * scale * (rng.choice((-1, 1)), 1)
    return np.column_stack([linear, np.array(CROP) / 2 - linear @ centre])


def _warp(image: np.ndarray, view: np.ndarray, stride: int, flags: int, fill: int) -> np.ndarray:
    view = view / stride
    # OpenCV's integers are pixel centres.
    view[:, 2] += view[:, :2].sum(axis=1) / 2 - 0.5
    size = (CROP[0] // stride, CROP[1] // stride)
    return cv2.warpAffine(image, view, size, flags=flags, borderValue=(fill,) * 3)


def _moved(xyxy: np.ndarray, view: np.ndarray) -> np.ndarray:
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ view[:, :2].T + view[:, 2]
    halves = (xyxy[:, 2:] - xyxy[:, :2]) / 2 * np.abs(view.diagonal())
    return np.hstack([centres - halves, centres + halves])


def crop(example: Example, view: np.ndarray) -> dict[str, np.ndarray]:
    """The image, labels and dense targets of one view of an example."""
    labels = _warp(example.labels, view, 2, cv2.INTER_NEAREST, IGNORED)
    inside = _warp(np.ones_like(example.labels), view, STRIDE, cv2.INTER_NEAREST, 0) > 0
    known = np.ones_like(inside)
    if not example.all_boxed:
        unsure = np.isin(labels[::2, ::2], [*OBJECT_LABELS, IGNORED]) & inside
        known = cv2.dilate(unsure.astype(np.uint8), np.ones((5, 5), np.uint8)) == 0

    whole = _moved(example.xyxy, view)
    xyxy = np.clip(whole, 0, CROP * 2)
    shown = areas(xyxy) > np.maximum(0.3 * areas(whole), 30)
    unsure = np.clip(np.vstack([_moved(example.unsure, view), xyxy[~shown]]), 0, CROP * 2)
    for left, top, right, bottom in (unsure / STRIDE).round().astype(int):
        known[top:bottom, left:right] = False
    return {
        "image": _warp(example.image, view, 1, cv2.INTER_LINEAR, 0),
        "labels": labels,
        "markings": np.array(example.shows_markings),
        "outside": ~inside,
        **dense_targets(xyxy[shown], example.classes[shown], known),
    }


class Crops(Dataset):
    """An endless set of crops. Crop `index` depends on nothing but that and the seed."""

    def __init__(self, corpus: Corpus, sprites: Sequence[Sprite], seed: int) -> None:
        self.corpus, self.sprites, self.seed = corpus, sprites, seed

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng((self.seed, index))
        example = self.corpus.draw(rng)
        if self.sprites and rng.random() < 0.5:
            paste_people(example, self.sprites, rng)
        return crop(example, random_view(example, rng))
