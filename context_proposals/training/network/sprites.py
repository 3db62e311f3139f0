"""Road users to paste: cut out of the training frames, or rendered."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import cv2
import numpy as np

from context_proposals.core.boxes import areas, intersections
from context_proposals.core.classes import LABELS, OBJECTS, PEOPLE
from context_proposals.metrics.difficulty import named
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.synthetic import cutouts, figures
from context_proposals.training.dataset import BoxedFrame, Dataset, Example, PaintedFrame

CAR, PEDESTRIAN, CYCLIST = (DENSE_CLASSES.index(name) for name in OBJECTS)
LEAST_HEIGHT = 30  # Pixels. Smaller people are too rough to enlarge.
# The surroundings that come with a boxed person, in shares of their height. Were the seam at the
# box's edge, the network would learn to look for seams.
MARGINS = (0.1, 0.45)
MOST_OF_A_SOURCE, MOST_FRAMES = 1000, 1500
MOST_HEIGHT, MOST_ENLARGED = 220, 1.6
# KITTI's boxes are loose by about this share of their height. A cyclist's is as wide as the image
# of their 3D box, which has about this length and width in metres.
SLACK, BICYCLE = 0.025, np.array([1.8, 0.64])
RENDERED_HEIGHT = 60  # Pixels. Taller, a figure would not pass for a person.
RENDERED = {
    figures.cyclist: 450,
    figures.pedestrian: 120,
    figures.crouching: 200,
    figures.sitting: 80,
    figures.wheelchair_user: 150,
}


@dataclass(frozen=True)
class Sprite:
    """(h, w, 4) BGRA pixels, the box of the object in them, and whether alpha is their outline.

    `tallest` is the most that the box's longer side may be enlarged to, in pixels.
    """

    pixels: np.ndarray
    box: np.ndarray
    kind: int
    outlined: bool
    tallest: float

    @classmethod
    def tight(cls, pixels: np.ndarray, tallest: float) -> Sprite:
        """A pedestrian who fills these pixels."""
        return cls(pixels, np.array([0, 0, *pixels.shape[1::-1]]), PEDESTRIAN, True, tallest)


def _painted(example: Example) -> Iterator[Sprite]:
    mask = example.labels == LABELS.index("pedestrian")
    for pixels in cutouts.pedestrians(example.image, mask, LEAST_HEIGHT):
        yield Sprite.tight(pixels, MOST_ENLARGED * len(pixels))


def _feathered(example: Example, rng: np.random.Generator) -> Iterator[Sprite]:
    """The lone people of a frame, each with surroundings that fade out."""
    for box, kind in zip(example.xyxy, example.classes, strict=True):
        height = box[3] - box[1]
        margins = rng.uniform(*MARGINS, 4) * min(height, 120) * (-1, -0.6, 1, 0.6)
        left, top, right, bottom = outer = (box + margins).round().astype(int)
        others = intersections(outer[None], example.xyxy).sum() - areas(box[None])[0]
        whole = min(left, top) >= 0 and (outer[2:] <= example.image.shape[1::-1]).all()
        lone = others < 0.3 * areas(box[None])[0]
        if kind in (PEDESTRIAN, CYCLIST) and height >= LEAST_HEIGHT and whole and lone:
            across = np.interp(np.arange(left, right), (left, *box[::2], right), (0, 1, 1, 0))
            down = np.interp(np.arange(top, bottom), (top, *box[1::2], bottom), (0, 1, 1, 0))
            alpha = (255 * np.outer(down, across)).astype(np.uint8)
            pixels = np.dstack([example.image[top:bottom, left:right], alpha])
            zoom = min(MOST_HEIGHT / height, 1)
            pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            inner = zoom * (box - (left, top, left, top))
            yield Sprite(pixels, inner, kind, False, MOST_ENLARGED * zoom * height)


def _rendered(figure: figures.Figure, rng: np.random.Generator) -> Sprite:
    yaw = rng.uniform(0, 2 * np.pi)
    pixels = figures.rendered(figure(rng), yaw, rng)
    if figure is not figures.cyclist:
        return Sprite.tight(cutouts.trimmed(pixels), RENDERED_HEIGHT * rng.uniform(1, 1.8))
    _, top, _, height = cv2.boundingRect(pixels[..., 3].copy())
    middle = pixels.shape[1] / 2
    half = np.abs([np.cos(yaw), np.sin(yaw)]) @ BICYCLE * figures.PIXELS_A_METRE / 2
    box = np.array([middle - half, top - SLACK * height, middle + half, top + (1 + SLACK) * height])
    left, top, right, bottom = (box + np.array([-5, -5, 5, 5])).clip(0).astype(int)
    return Sprite(
        pixels[top:bottom, left:right], box - (left, top, left, top), CYCLIST, True, RENDERED_HEIGHT
    )


def posed(sprite: Sprite, rng: np.random.Generator) -> Sprite:
    """An outlined pedestrian lying, upside down, falling, bent or in part."""
    pixels, pose = cutouts.trimmed(sprite.pixels), rng.random()
    length = len(pixels)
    if pose < 0.48:
        degrees = rng.choice((-90, 90, 180), p=(0.4, 0.4, 0.2)) + rng.normal(0, 8)
        pixels = cutouts.turned(pixels, degrees if pose < 0.37 else rng.uniform(0, 360))
    elif pose < 0.58:
        size = (int(pixels.shape[1] * rng.uniform(1, 1.4)), int(length * rng.uniform(0.5, 0.75)))
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    else:
        part = (rng.uniform(0.35, 0.6), 1) if pose < 0.7 else (0, rng.uniform(0.25, 0.6))
        pixels = cutouts.part_of(pixels, *part)
    return Sprite.tight(pixels, sprite.tallest * max(pixels.shape[:2]) / length)


def _some(
    frames: Sequence[BoxedFrame] | Sequence[PaintedFrame],
    sprites_of: Callable[[Example], Iterator[Sprite]],
    rng: np.random.Generator,
) -> list[Sprite]:
    examples = (frames[index].example() for index in rng.permutation(len(frames))[:MOST_FRAMES])
    return list(islice(chain.from_iterable(map(sprites_of, examples)), MOST_OF_A_SOURCE))


def collect_sprites(
    dataset: Dataset, outline: Callable[[Sequence[Sprite]], list[Sprite]], seed: int
) -> list[Sprite]:
    """Sprites, each as often as it should be drawn. `outline` cuts people's surroundings off."""
    rng = np.random.default_rng(seed)
    painted = _some(dataset.painted, _painted, rng)
    peopled = [frame for frame in dataset.boxed if named(frame.labelled, PEOPLE).any()]
    # Where labels miss people, somebody may stand in the surroundings.
    boxed, others = (
        _some([f for f in peopled if f.complete == complete], partial(_feathered, rng=rng), rng)
        for complete in (True, False)
    )
    outlined = outline(boxed + others)
    shares = (
        (painted, 300),
        ([sprite for sprite in boxed if sprite.kind == PEDESTRIAN], 200),
        ([sprite for sprite in boxed if sprite.kind == CYCLIST], 250),
        ([sprite for sprite in outlined if sprite.kind == PEDESTRIAN], 1600),
        ([sprite for sprite in outlined if sprite.kind == CYCLIST], 350),
    )
    real = [pool[i % len(pool)] for pool, count in shares if pool for i in range(count)]
    return real + [_rendered(figure, rng) for figure, n in RENDERED.items() for _ in range(n)]
