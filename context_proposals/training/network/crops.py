"""Random training crops: another focal length, pitch and roll each, with people pasted in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from torch.utils.data import Dataset

from context_proposals.core.boxes import areas
from context_proposals.core.classes import LABELS
from context_proposals.io.segmentation import IGNORED
from context_proposals.semantics.layout import DENSE_CLASSES, STRIDE
from context_proposals.training.corpus import Corpus, Example
from context_proposals.training.network.answers import (
    GUESSED,
    NOBODY,
    PEOPLE,
    ROAD,
    ROAD_OR_MARKING,
)
from context_proposals.training.network.pasting import (
    alone,
    area_of,
    paste_cover,
    paste_poles,
    paste_sprites,
)
from context_proposals.training.network.sprites import CAR, CYCLIST, PEDESTRIAN, Sprite
from context_proposals.training.network.targets import dense_targets

# Width and height. Labels are kept at half of that.
CROP = (576, 352)
# Most of a frame is sky and road, so some crops are two strips about objects, one on the other.
STRIP, STRIPPED_SHARE = (CROP[0], CROP[1] // 2), 0.5
SPRITES_SHARE, COVER_SHARE, POLES_SHARE = 0.6, 0.3, 0.25
Size = tuple[int, int]
OBJECT_LABELS = [LABELS.index(name) for name in ("car", "pedestrian", "cyclist")]


def random_view(example: Example, rng: np.random.Generator, shape: Size = CROP) -> np.ndarray:
    """A (2, 3) map from the frame to a crop, in coordinates whose integers are pixel edges."""
    size = np.array(example.image.shape[1::-1])
    # Frames narrower than a crop come from wide lenses, and the network sees them enlarged.
    least, most = (1.1, 1.8) if size[0] < CROP[0] else (0.68, 1.8)
    usual = rng.random() < 0.6
    zoom = rng.uniform(0.95, 1.3) if usual else np.exp(rng.uniform(np.log(least), np.log(most)))
    scale = zoom * min(1, 400 / size[1]) * np.exp(rng.normal(0, 0.03, 2))
    half = np.array(shape) / 2 / scale
    centre = rng.uniform(0, size)
    if len(example.xyxy) and (shape == STRIP or rng.random() < 0.65):
        chances = np.where(example.classes == CAR, 1.0, 1.5)
        chances[(example.xyxy[:, 3] - example.xyxy[:, 1]) * scale[1] > 0.8 * shape[1]] /= 5
        box = rng.choice(example.xyxy, p=chances / chances.sum())
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-1, 1, 2) * (0.9, 0.5) * half
    centre = np.clip(centre, np.minimum(half, size - half), np.maximum(half, size - half))
    roll = rng.normal(0, 0.035) * (rng.random() < 0.4)
    turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    linear = turn * scale * (rng.choice((-1, 1)), 1)
    return np.column_stack([linear, np.array(shape) / 2 - linear @ centre])


def _warp(
    image: np.ndarray, view: np.ndarray, shape: Size, stride: int, flags: int, fill: int
) -> np.ndarray:
    view = view / stride
    # OpenCV's integers are pixel centres.
    view[:, 2] += view[:, :2].sum(axis=1) / 2 - 0.5
    size = (shape[0] // stride, shape[1] // stride)
    return cv2.warpAffine(image, view, size, flags=flags, borderValue=(fill,) * 3)


def _moved(xyxy: np.ndarray, view: np.ndarray) -> np.ndarray:
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ view[:, :2].T + view[:, 2]
    halves = (xyxy[:, 2:] - xyxy[:, :2]) / 2 * np.abs(view.diagonal())
    return np.hstack([centres - halves, centres + halves])


def complete_labels(example: Example) -> None:
    """Turn the labels into the ids of `answers`, with what any boxes say of people."""
    labels, xyxy = example.labels, example.xyxy
    if not example.shows_markings:
        labels[labels == ROAD] = ROAD_OR_MARKING
    if not example.all_boxed:
        return
    somebody, silent = labels == GUESSED + PEOPLE[0], labels == IGNORED
    for box in np.vstack([xyxy, example.unsure]):
        silent[area_of(box)] = False
    labels[somebody], labels[silent] = IGNORED, NOBODY
    lone = alone(xyxy)
    for row in np.argsort(xyxy[:, 3]):  # The nearest last.
        box, kind = xyxy[row], example.classes[row]
        if kind in (PEDESTRIAN, CYCLIST):
            label, sides = LABELS.index(DENSE_CLASSES[kind]), box[2:] - box[:2]
            labels[area_of(box)][somebody[area_of(box)]] = label
            if lone[row]:  # The teacher overlooks small people.
                torso = (box[:2] + sides * (0.5, 0.42)).tolist(), (sides * (0.2, 0.35)).tolist(), 0
                cv2.ellipse(labels, torso, (label,), cv2.FILLED)


def crop(example: Example, view: np.ndarray, shape: Size = CROP) -> dict[str, np.ndarray]:
    """The image, labels and dense targets of one view of an example."""
    labels = _warp(example.labels, view, shape, 2, cv2.INTER_NEAREST, IGNORED)
    inside = _warp(np.ones_like(example.labels), view, shape, STRIDE, cv2.INTER_NEAREST, 0) > 0
    known = np.ones_like(inside)
    if not example.all_boxed:
        unsure = np.isin(labels[::2, ::2], [*OBJECT_LABELS, IGNORED]) & inside
        known = cv2.dilate(unsure.astype(np.uint8), np.ones((5, 5), np.uint8)) == 0

    whole = _moved(example.xyxy, view)
    xyxy = np.clip(whole, 0, shape * 2)
    shown = areas(xyxy) > np.maximum(0.3 * areas(whole), 30)
    unsure = np.clip(np.vstack([_moved(example.unsure, view), xyxy[~shown]]), 0, shape * 2)
    for left, top, right, bottom in (unsure / STRIDE).round().astype(int):
        known[top:bottom, left:right] = False
    return {
        "image": _warp(example.image, view, shape, 1, cv2.INTER_LINEAR, 0),
        "labels": labels,
        "outside": ~inside,
        **dense_targets(xyxy[shown], example.classes[shown], known),
    }


@dataclass(frozen=True)
class Crops(Dataset):
    """An endless set of crops. Crop `index` depends on nothing but that and the seed."""

    corpus: Corpus
    sprites: Sequence[Sprite]
    seed: int

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng((self.seed, index))
        example = self.corpus.draw(rng)
        if not example.all_boxed or rng.random() > STRIPPED_SHARE:
            return self._crop(example, CROP, rng)
        other = self.corpus.boxed[rng.integers(len(self.corpus.boxed))].example()
        upper, lower = (self._crop(each, STRIP, rng) for each in (example, other))
        lower["box"][1::2] += STRIP[1]
        return {
            name: np.concatenate([grid, lower[name]], axis=1 if name == "box" else 0)
            for name, grid in upper.items()
        }

    def _crop(
        self, example: Example, shape: Size, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        view = random_view(example, rng, shape)
        edges = np.array([[0, shape[1] / 2, 1], [shape[0], shape[1] / 2, 1]])
        columns = np.sort(edges @ cv2.invertAffineTransform(view)[0])
        complete_labels(example)
        if self.sprites and rng.random() < SPRITES_SHARE:
            paste_sprites(example, self.sprites, columns, rng)
        if example.all_boxed and rng.random() < COVER_SHARE:
            paste_cover(example, columns, rng)
        if rng.random() < POLES_SHARE:
            paste_poles(example, columns, rng)
        return crop(example, view, shape)
