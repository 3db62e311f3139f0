"""Pasting road users into a training frame, and things in front of them."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from context_proposals.core.boxes import areas, intersections
from context_proposals.core.classes import LABELS
from context_proposals.io.segmentation import IGNORED
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.training.corpus import Example
from context_proposals.training.network.sprites import CYCLIST, PEDESTRIAN, Sprite


def area_of(box: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = box.clip(0).round().astype(int)
    return np.s_[top:bottom, left:right]


def alone(xyxy: np.ndarray) -> np.ndarray:
    """(N,) which boxes share less than a fifth of their area with the others."""
    return intersections(xyxy, xyxy).sum(axis=1) < 1.2 * areas(xyxy)


def _between(xyxy: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (xyxy[:, 2] > columns[0]) & (xyxy[:, 0] < columns[1])


def _spot(
    example: Example, sprite: Sprite, columns: np.ndarray, rng: np.random.Generator
) -> tuple[float, float, float]:
    """The column, the row of the feet and the height: often small, or beside somebody else."""
    people, height = (
        example.xyxy[np.isin(example.classes, (PEDESTRIAN, CYCLIST))],
        len(example.image),
    )
    people = people[_between(people, columns) & (people[:, 3] - people[:, 1] < sprite.tallest)]
    if sprite.outlined and len(people) and rng.random() < 0.3:
        left, top, right, bottom = people[rng.integers(len(people))]
        tall = (bottom - top) * rng.uniform(0.85, 1.2)
        x = (left + right) / 2 + (right - left) * rng.uniform(0.45, 1.3) * rng.choice((-1, 1))
        return x, bottom + tall * rng.uniform(0, 0.08), tall
    tall = np.exp(rng.uniform(*np.log(np.minimum(height * np.array([0.06, 0.3]), sprite.tallest))))
    return (
        rng.uniform(*columns),
        height * rng.uniform(0.44, 0.52) + tall * rng.uniform(0.7, 1.1),
        tall,
    )


def _blend(
    example: Example, sprite: Sprite, layer: np.ndarray, outer: np.ndarray, rng: np.random.Generator
) -> None:
    """`layer` is BGRA from 0 to 1, with colours that are already multiplied by alpha."""
    part, alpha = area_of(outer), layer[..., 3:]
    # Towards the light of the new place, which puts many of them in the shade.
    light = (example.image[part].mean() + 5) / (255 * layer[..., :3].mean() / alpha.mean() + 5)
    gain = min(light ** rng.uniform(0, 0.9), 1.5) * np.exp(rng.normal(0, 0.25 * sprite.outlined))
    haze = rng.uniform(0, 0.15) * example.image[part].mean()
    colours = 255 * gain * layer[..., :3] + alpha * haze
    example.image[part] = np.minimum(colours + (1 - alpha) * example.image[part], 255)
    label = LABELS.index(DENSE_CLASSES[sprite.kind]) if sprite.outlined else IGNORED
    example.labels[part][alpha[..., 0] > 0.35] = label


def paste_sprites(
    example: Example, sprites: Sequence[Sprite], columns: np.ndarray, rng: np.random.Generator
) -> None:
    """Stand a few road users on the ground, between two columns."""
    for _ in range(rng.integers(1, 6)):
        sprite = sprites[int(rng.integers(len(sprites)))]
        x, foot, tall = _spot(example, sprite, columns, rng)
        zoom = tall / (sprite.box[3] - sprite.box[1]) * np.exp(rng.normal(0, (0.06, 0)))
        size = np.maximum(sprite.pixels.shape[1::-1] * zoom, 2).round().astype(int)
        box = sprite.box * np.tile(size / sprite.pixels.shape[1::-1], 2)
        corner = np.array([x - size[0] / 2, foot - box[3]]).round().astype(int)
        outer = np.hstack([corner, corner + size])
        covered = np.tile(corner, 2) + box if sprite.outlined else outer
        hidden = intersections(example.xyxy, covered[None])[:, 0] / np.maximum(
            areas(example.xyxy), 1
        )
        if (
            corner.min() < 0
            or (outer[2:] > example.image.shape[1::-1]).any()
            or (hidden > 0.5).any()
        ):
            continue
        layer = cv2.cvtColor(sprite.pixels, cv2.COLOR_RGBA2mRGBA) / np.float32(255)
        layer = cv2.resize(layer, size.tolist(), interpolation=cv2.INTER_AREA)
        layer = cv2.GaussianBlur(layer, (3, 3), rng.uniform(0.3, 0.7))
        if rng.random() < 0.5:
            layer, box[::2] = layer[:, ::-1], size[0] - box[2::-2]
        _blend(example, sprite, layer, outer, rng)
        example.xyxy = np.vstack([example.xyxy, box + np.tile(corner, 2)])
        example.classes = np.append(example.classes, sprite.kind)


def paste_cover(example: Example, columns: np.ndarray, rng: np.random.Generator) -> None:
    """Hide an object's foot or side behind another part of the frame, as a hedge or a rail does."""
    xyxy, size = example.xyxy, np.array(example.image.shape[1::-1])
    for box in rng.permutation(xyxy[alone(xyxy) & _between(xyxy, columns)])[:2]:
        share, past = rng.uniform(0.2, 0.55), rng.uniform(0.1, 0.6, 3)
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


def paste_poles(example: Example, columns: np.ndarray, rng: np.random.Generator) -> None:
    """Stand a pole or two in front of somebody, or anywhere: not all that is pasted is a person."""
    height = len(example.image)
    seen = example.xyxy[_between(example.xyxy, columns)]
    for _ in range(rng.integers(1, 3)):
        x, foot = rng.uniform(*columns), height * rng.uniform(0.55, 0.8)
        wide, tall = rng.uniform(2, 9), height * np.exp(rng.uniform(np.log(0.06), 0))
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
