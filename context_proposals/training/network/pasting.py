"""Pasting road users into a training tile, and things in front of them."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from context_proposals.core.boxes import areas, intersections
from context_proposals.core.classes import LABELS
from context_proposals.io.segmentation import IGNORED
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.synthetic.cutouts import lay, layer_of
from context_proposals.training.dataset import Example
from context_proposals.training.network.sprites import PEDESTRIAN, Sprite, posed

POSED_SHARE, BEHIND_GLASS_SHARE = 0.55, 0.15
LEAST_PASTED = 26  # Pixels.


def area_of(box: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = box.clip(0).round().astype(int)
    return np.s_[top:bottom, left:right]


def alone(xyxy: np.ndarray) -> np.ndarray:
    """(N,) which boxes share less than a fifth of their area with the others."""
    return intersections(xyxy, xyxy).sum(axis=1) < 1.2 * areas(xyxy)


def _spot(example: Example, sprite: Sprite, rng: np.random.Generator) -> tuple[float, float, float]:
    """The column, the row of the feet and the longer side: anywhere, or level with another."""
    height, width = example.image.shape[:2]
    sides = example.xyxy[:, 2:] - example.xyxy[:, :2]
    rows = np.flatnonzero((sides[:, 1] > LEAST_PASTED) & (sides[:, 1] < sprite.tallest))
    if len(rows) and rng.random() < 0.45:
        row = rng.choice(rows)
        (left, _, right, bottom), long = example.xyxy[row], sides[row, 1] * rng.uniform(0.85, 1.3)
        x = (left + right) / 2 + (right - left) * rng.uniform(0.45, 1.3) * rng.choice((-1, 1))
        beside = sprite.outlined and rng.random() < 0.6
        return x if beside else rng.uniform(0, width), bottom + long * rng.uniform(0, 0.08), long
    most = min(sprite.tallest, 0.9 * height)
    long = np.exp(rng.uniform(np.log(min(LEAST_PASTED, most)), np.log(most)))
    return rng.uniform(0, width), rng.uniform(max(0.45 * height, long), height + 0.1 * long), long


def _lit(sprite: Sprite, layer: np.ndarray, place: float, rng: np.random.Generator) -> None:
    """Towards the mean level of the new place, which puts many of them in the shade."""
    light = (place + 5) / (255 * layer[..., :3].mean() / (layer[..., 3].mean() + 1e-6) + 5)
    gain = min(light ** rng.uniform(0, 0.9), 1.5) * np.exp(rng.normal(0, 0.25 * sprite.outlined))
    layer[..., :3] = gain * layer[..., :3] + layer[..., 3:] * rng.uniform(0, 0.15) * place / 255
    if sprite.outlined and rng.random() < BEHIND_GLASS_SHARE:
        layer *= rng.uniform(0.55, 0.9)


def paste_sprites(example: Example, sprites: Sequence[Sprite], rng: np.random.Generator) -> None:
    """Put a few people into the picture, some of them in unusual poses."""
    limits = np.tile(example.image.shape[1::-1], 2)
    for _ in range(rng.integers(1, 4)):
        sprite = sprites[int(rng.integers(len(sprites)))]
        if sprite.outlined and sprite.kind == PEDESTRIAN and rng.random() < POSED_SHARE:
            sprite = posed(sprite, rng)
        x, foot, long = _spot(example, sprite, rng)
        zoom = long / (sprite.box[2:] - sprite.box[:2]).max() * np.exp(rng.normal(0, (0.06, 0)))
        size = np.maximum(sprite.pixels.shape[1::-1] * zoom, 2).round().astype(int)
        box = sprite.box * np.tile(size / sprite.pixels.shape[1::-1], 2)
        layer = cv2.GaussianBlur(layer_of(sprite.pixels, size), (3, 3), rng.uniform(0.2, 0.7))
        if rng.random() < 0.5:
            layer, box[::2] = layer[:, ::-1], size[0] - box[2::-2]
        corner = np.array([x - size[0] / 2, foot - box[3]]).round().astype(int)
        box = box + np.tile(corner, 2)
        shown = box.clip(0, limits)
        covered = box if sprite.outlined else np.hstack([corner, corner + size])
        hidden = intersections(example.xyxy, covered[None])[:, 0] > 0.5 * areas(example.xyxy)
        if hidden.any() or areas(shown[None]) < max(0.5 * areas(box[None])[0], 30):
            continue
        _lit(sprite, layer, example.image[area_of(shown)].mean(), rng)
        part, alpha = lay(example.image, layer, corner)
        label = LABELS.index(DENSE_CLASSES[sprite.kind]) if sprite.outlined else IGNORED
        example.labels[part][alpha > 0.35] = label
        example.xyxy = np.vstack([example.xyxy, shown])
        example.classes = np.append(example.classes, sprite.kind)


def paste_cover(example: Example, rng: np.random.Generator) -> None:
    """Hide an object's foot or side behind another part of the frame, as a hedge or a rail does."""
    xyxy, size = example.xyxy, np.array(example.image.shape[1::-1])
    for box in rng.permutation(xyxy[alone(xyxy)])[:2]:
        share, past = rng.uniform(0.2, 0.65), rng.uniform(0.1, 0.6, 3)
        shares = [
            (-past[0], 1 - share, 1 + past[1], 1 + past[2] / 2),
            (-past[0], -past[1], share, 1 + past[2] / 2),
            (1 - share, -past[1], 1 + past[0], 1 + past[2] / 2),
        ][rng.choice(3, p=(0.6, 0.2, 0.2))]
        cover = np.tile(box[:2], 2) + np.tile(box[2:] - box[:2], 2) * shares
        cover = np.clip(cover, 0, np.tile(size, 2)).astype(int)
        sides = cover[2:] - cover[:2]
        corner = (rng.uniform((0, 0.15), (1, 0.7)) * (size - sides)).astype(int)
        source = np.hstack([corner, corner + sides])
        if sides.min() < 4 or intersections(source[None], np.vstack([xyxy, example.unsure])).any():
            continue
        to, of = area_of(cover), area_of(source)
        alpha = np.outer(*(_soft_edges(side) for side in sides[::-1]))[..., None]
        light = np.sqrt((example.image[to].mean() + 5) / (example.image[of].mean() + 5))
        patch = np.minimum(light * example.image[of], 255)
        example.image[to] = alpha * patch + (1 - alpha) * example.image[to]
        example.labels[to] = IGNORED


def _soft_edges(length: int) -> np.ndarray:
    return np.hanning(length + 2)[1:-1].clip(0, 0.3) / 0.3


def paste_poles(example: Example, rng: np.random.Generator) -> None:
    """Stand a pole or two in front of somebody, or anywhere: not all that is pasted is a person."""
    (height, width), seen = example.image.shape[:2], example.xyxy
    for _ in range(rng.integers(1, 3)):
        x, foot = rng.uniform(0, width), height * rng.uniform(0.55, 1)
        wide, tall = rng.uniform(2, 9), height * np.exp(rng.uniform(np.log(0.15), 0))
        if len(seen) and rng.random() < 0.6:
            left, top, right, bottom = seen[rng.integers(len(seen))]
            x, foot = rng.uniform(left, right), bottom + (bottom - top) * rng.uniform(0.1, 0.8)
            wide, tall = np.clip((right - left) * rng.uniform(0.1, 0.4), 2, 16), height
        left, top, right, bottom = np.maximum(
            (x - wide / 2, foot - tall, x + wide / 2, foot), 0
        ).astype(int)
        behind = example.image[top:bottom, left:right]
        if behind.size:
            shades = np.exp(rng.normal(0, 0.3, (4, 2, 1)) + rng.normal(0, 0.05, 3))
            grey = (behind.mean() + 20) * np.exp(rng.normal(-0.2, 0.5))
            pole = np.minimum(grey * cv2.resize(shades, behind.shape[1::-1]), 255)
            alpha = _soft_edges(behind.shape[1])[:, None]
            behind[:] = alpha * pole + (1 - alpha) * behind
            example.labels[top:bottom, left:right] = LABELS.index("pole")
