"""Cutting people out of the training frames, and pasting them into others."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from context_proposals.boxes import areas, intersections
from context_proposals.classes import LABELS
from context_proposals.recordings.segmentation import IGNORED
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.training.corpus import Corpus, Example

PEDESTRIAN, CYCLIST = DENSE_CLASSES.index("pedestrian"), DENSE_CLASSES.index("cyclist")
LEAST_HEIGHT = 30  # Pixels. Smaller people are too rough to enlarge.
# The surroundings that come with a boxed person, in shares of their height. Were the seam at the
# box's edge, the network would learn to look for seams.
MARGINS = (0.1, 0.45)
MOST_SPRITES = 3000


@dataclass(frozen=True)
class Sprite:
    """(h, w, 4) BGRA pixels, the box of the person in them, and whether alpha is their outline."""

    pixels: np.ndarray
    box: np.ndarray
    kind: int
    outlined: bool


def _outlined(example: Example) -> Iterator[Sprite]:
    """The lone, whole pedestrians of a frame with pixel labels."""
    mask = (example.labels == LABELS.index("pedestrian")).astype(np.uint8)
    for left, top, width, height, area in cv2.connectedComponentsWithStats(mask)[2][1:]:
        if height >= LEAST_HEIGHT and 2.2 < height / width < 4.2 and area > width * height / 3:
            part = np.s_[top : top + height, left : left + width]
            alpha = cv2.GaussianBlur(mask[part] * 255, (3, 3), 0)
            pixels = np.dstack([example.image[part], alpha])
            yield Sprite(pixels, np.array([0, 0, width, height]), PEDESTRIAN, True)


def _feathered(example: Example, rng: np.random.Generator) -> Iterator[Sprite]:
    """The lone people of a frame with boxes, each with surroundings that fade out."""
    for box, kind in zip(example.xyxy, example.classes, strict=True):
        margins = rng.uniform(*MARGINS, 4) * (box[3] - box[1]) * (-1, -0.6, 1, 0.6)
        left, top, right, bottom = outer = (box + margins).round().astype(int)
        others = intersections(outer[None], example.xyxy).sum() - areas(box[None])[0]
        whole = min(left, top) >= 0 and (outer[2:] <= example.image.shape[1::-1]).all()
        lone = others < 0.3 * areas(box[None])[0]
        if kind in (PEDESTRIAN, CYCLIST) and box[3] - box[1] >= LEAST_HEIGHT and whole and lone:
            across = np.interp(np.arange(left, right), (left, *box[::2], right), (0, 1, 1, 0))
            down = np.interp(np.arange(top, bottom), (top, *box[1::2], bottom), (0, 1, 1, 0))
            alpha = (255 * np.outer(down, across)).astype(np.uint8)
            pixels = np.dstack([example.image[top:bottom, left:right], alpha])
            yield Sprite(pixels, box - (left, top, left, top), kind, False)


def collect_sprites(corpus: Corpus, seed: int) -> list[Sprite]:
    """Cyclists are listed three times: outnumbered, they get the narrow boxes of pedestrians."""
    rng = np.random.default_rng(seed)
    outlined = (sprite for frame in corpus.painted for sprite in _outlined(frame.example()))
    feathered = (sprite for frame in corpus.boxed for sprite in _feathered(frame.example(), rng))
    sprites = [s for part in (outlined, feathered) for s in itertools.islice(part, MOST_SPRITES)]
    return sprites + 2 * [sprite for sprite in sprites if sprite.kind == CYCLIST]


def paste_people(example: Example, sprites: Sequence[Sprite], rng: np.random.Generator) -> None:
    """Stand a few people on the ground, many of them small or beside somebody else."""
    height, width = example.image.shape[:2]
    for _ in range(rng.integers(1, 6)):
        sprite = sprites[int(rng.integers(len(sprites)))]
        people = example.xyxy[np.isin(example.classes, (PEDESTRIAN, CYCLIST))]
        if sprite.outlined and len(people) and rng.random() < 0.6:
            left, top, right, bottom = people[rng.integers(len(people))]
            tall = (bottom - top) * rng.uniform(0.85, 1.2)
            x = (left + right) / 2 + (right - left) * rng.uniform(0.45, 1.3) * rng.choice((-1, 1))
            foot = bottom + tall * rng.uniform(0, 0.08)
        else:
            tall = height * np.exp(rng.uniform(np.log(0.06), np.log(0.3)))
            x = rng.uniform(0, width)
            foot = height * rng.uniform(0.45, 0.51) + tall * rng.uniform(0.7, 1.1)
        zoom = min(tall / (sprite.box[3] - sprite.box[1]), 1.4)
        size = np.maximum(np.array(sprite.pixels.shape[1::-1]) * zoom, 2).round().astype(int)
        box = sprite.box * np.tile(size / sprite.pixels.shape[1::-1], 2)
        left, top = corner = np.array([x - size[0] / 2, foot - box[3]]).round().astype(int)
        outer = np.hstack([corner, corner + size])
        hidden = intersections(example.xyxy, outer[None])[:, 0] / np.maximum(areas(example.xyxy), 1)
        if min(left, top) < 0 or (outer[2:] > (width, height)).any() or (hidden > 0.5).any():
            continue
        pixels = cv2.resize(sprite.pixels, size.tolist(), interpolation=cv2.INTER_AREA)
        if rng.random() < 0.5:
            pixels, box[::2] = pixels[:, ::-1], size[0] - box[2::-2]
        part, alpha = np.s_[top : outer[3], left : outer[2]], pixels[..., 3:] / np.float32(255)
        # Towards the light of the new place, which puts many of them in the shade.
        light = (example.image[part].mean() + 5) / (pixels[..., :3].mean() + 5)
        colours = np.minimum(pixels[..., :3] * min(light ** rng.uniform(0, 1), 1.5), 255)
        example.image[part] = alpha * colours + (1 - alpha) * example.image[part]
        label = LABELS.index("pedestrian") if sprite.outlined else IGNORED
        example.labels[part][alpha[..., 0] > 0.5] = label
        example.xyxy = np.vstack([example.xyxy, box + np.tile(corner, 2)])
        example.classes = np.append(example.classes, sprite.kind)
