"""Training crops: mosaics of tiles from several frames, with people pasted in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from context_proposals.core.boxes import iou
from context_proposals.core.classes import LABELS
from context_proposals.io.segmentation import IGNORED
from context_proposals.semantics.layout import DENSE_CLASSES, STRIDE
from context_proposals.training.dataset import Dataset, Example
from context_proposals.training.network.partial_labels import (
    GUESSED,
    NOBODY,
    PEOPLE,
    ROAD,
    ROAD_OR_MARKING,
    ROAD_USERS,
)
from context_proposals.training.network.pasting import (
    area_of,
    paste_cover,
    paste_poles,
    paste_sprites,
)
from context_proposals.training.network.photometry import degraded
from context_proposals.training.network.sprites import CYCLIST, PEDESTRIAN, Sprite
from context_proposals.training.network.targets import dense_targets
from context_proposals.training.network.tiles import Size, random_view, viewed, warp

# Width and height. Labels are kept at half of that.
CROP = (576, 352)
# Most of a frame is sky and road, so most crops are several tiles. By (columns, rows), their share.
MOSAICS = {(1, 1): 0.15, (1, 2): 0.3, (2, 1): 0.25, (2, 2): 0.3}
SPRITES_SHARE, COVER_SHARE, POLES_SHARE = 0.35, 0.15, 0.12
# A false alarm's place counts as this many other places.
HARD_NEGATIVE = 2.5
_MAY_BE_AN_OBJECT = np.isin(np.arange(256), [*ROAD_USERS, *np.add(GUESSED, ROAD_USERS), IGNORED])


def complete_labels(example: Example) -> None:
    """Turn the labels into the ids of `partial_labels`, with what any boxes say of them."""
    labels, xyxy = example.labels, example.xyxy
    if not example.shows_markings:
        labels[labels == ROAD] = ROAD_OR_MARKING
    somebody, unguessed = labels == GUESSED + PEOPLE[0], labels == IGNORED
    if example.all_boxed:
        silent = unguessed.copy()
        for box in np.vstack([xyxy, example.unsure]):
            silent[area_of(box)] = False
        labels[somebody], labels[silent] = IGNORED, NOBODY
    in_view = iou(xyxy, example.hidden).max(axis=1, initial=0) < 0.99
    for row in np.argsort(xyxy[:, 3]):  # The nearest last.
        box, kind = xyxy[row], example.classes[row]
        is_person, sides, area = kind in (PEDESTRIAN, CYCLIST), box[2:] - box[:2], area_of(box)
        label = LABELS.index(DENSE_CLASSES[kind] if is_person else "car")
        if is_person:
            labels[area][somebody[area]] = label
        # The middle of a box is its object. The teacher overlooks small people.
        if in_view[row] and sides.min() > 2 and (sides[1] < 60 or unguessed[area].all()):
            middle, axes = ((0.5, 0.45), (0.4, 0.6)) if is_person else ((0.5, 0.52), (0.85, 0.8))
            core = (box[:2] + sides * middle).tolist(), (sides * axes).tolist(), 0
            cv2.ellipse(labels, core, (label if is_person else GUESSED + label,), cv2.FILLED)


def targets(tile: Example) -> dict[str, np.ndarray]:
    """The labels at half size, and the dense head's targets."""
    cells = tile.labels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    background = np.ones(cells.shape, np.float32)
    if not tile.all_boxed:
        unsure = _MAY_BE_AN_OBJECT[cells].astype(np.uint8)
        background -= cv2.dilate(unsure, np.ones((5, 5), np.uint8))
    for box in tile.false_alarms:
        background[area_of(box / STRIDE)] = HARD_NEGATIVE
    for box in tile.unsure:
        background[area_of(box / STRIDE)] = 0
    return {"labels": tile.labels[::2, ::2], **dense_targets(tile.xyxy, tile.classes, background)}


@dataclass(frozen=True)
class Crops(torch.utils.data.Dataset):
    """An endless set of crops. Crop `index` depends on nothing but that and the seed."""

    dataset: Dataset
    sprites: Sequence[Sprite]
    seed: int

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng((self.seed, index))
        columns, rows = rng.choice(list(MOSAICS), p=list(MOSAICS.values())).tolist()
        shape = (CROP[0] // columns, CROP[1] // rows)
        tiles = [[self._tile(shape, rng) for _ in range(columns)] for _ in range(rows)]
        for row, column in np.ndindex(rows, columns):
            tiles[row][column]["box"] += np.tile(np.multiply(shape, (column, row)), 2)[
                :, None, None
            ]

        def joined(name: str) -> np.ndarray:
            down = int(name == "box")
            lines = [np.concatenate([tile[name] for tile in line], down + 1) for line in tiles]
            return np.concatenate(lines, down)

        return {name: joined(name) for name in tiles[0][0]}

    def _tile(self, shape: Size, rng: np.random.Generator) -> dict[str, np.ndarray]:
        example = self.dataset.draw(rng)
        view = random_view(example, shape, rng)
        complete_labels(example)
        tile = viewed(example, view, shape)
        if self.sprites and rng.random() < SPRITES_SHARE:
            paste_sprites(tile, self.sprites, rng)
        if rng.random() < COVER_SHARE:
            paste_cover(tile, rng)
        if rng.random() < POLES_SHARE:
            paste_poles(tile, rng)
        image, lost = degraded(tile.image, rng)
        cells = lost.shape[::-1]
        outside = warp(np.zeros_like(example.labels), view / STRIDE, cells, cv2.INTER_NEAREST, 1)
        return {"image": image, "lost": np.maximum(lost, outside), **targets(tile)}
