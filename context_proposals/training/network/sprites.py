"""Road users to paste: cut out of the training frames, or rendered."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import cv2
import numpy as np

from context_proposals.core.boxes import areas, intersections
from context_proposals.core.classes import LABELS, OBJECTS
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.training.corpus import BoxedFrame, Corpus, Example, PaintedFrame
from context_proposals.training.network import figures

CAR, PEDESTRIAN, CYCLIST = (DENSE_CLASSES.index(name) for name in OBJECTS)
LEAST_HEIGHT = 30  # Pixels. Smaller people are too rough to enlarge.
# The surroundings that come with a boxed person, in shares of their height. Were the seam at the
# box's edge, the network would learn to look for seams.
MARGINS = (0.1, 0.45)
MOST_OF_A_SOURCE = 1000
SIDE_ON = 2.2  # Width over height. Most cars in KITTI are seen from behind.
# KITTI's boxes are loose by about this share of their height. A cyclist's is as wide as the image
# of their 3D box, which has about this length and width in metres.
SLACK, BICYCLE = 0.025, np.array([1.8, 0.64])
RENDERED_HEIGHT = 60  # Pixels. Taller, a figure would not pass for a person.


@dataclass(frozen=True)
class Sprite:
    """(h, w, 4) BGRA pixels, the box of the object in them, and whether alpha is their outline.

    `tallest` is the most that the box may be enlarged to, in pixels.
    """

    pixels: np.ndarray
    box: np.ndarray
    kind: int
    outlined: bool
    tallest: float


def _painted(example: Example) -> Iterator[Sprite]:
    """The lone, whole pedestrians of a frame with pixel labels."""
    mask = (example.labels == LABELS.index("pedestrian")).astype(np.uint8)
    for left, top, width, height, area in cv2.connectedComponentsWithStats(mask)[2][1:]:
        if height >= LEAST_HEIGHT and 2.2 < height / width < 4.2 and area > width * height / 3:
            part = np.s_[top : top + height, left : left + width]
            alpha = cv2.GaussianBlur(mask[part] * 255, (3, 3), 0)
            pixels = np.dstack([example.image[part], alpha])
            yield Sprite(pixels, np.array([0, 0, width, height]), PEDESTRIAN, True, 1.4 * height)


def _feathered(example: Example, rng: np.random.Generator) -> Iterator[Sprite]:
    """The lone people and side-on cars of a frame, each with surroundings that fade out."""
    for box, kind in zip(example.xyxy, example.classes, strict=True):
        height = box[3] - box[1]
        margins = rng.uniform(*MARGINS, 4) * height * (-1, -0.6, 1, 0.6)
        left, top, right, bottom = outer = (box + margins).round().astype(int)
        others = intersections(outer[None], example.xyxy).sum() - areas(box[None])[0]
        whole = min(left, top) >= 0 and (outer[2:] <= example.image.shape[1::-1]).all()
        lone = others < 0.3 * areas(box[None])[0]
        rare = kind in (PEDESTRIAN, CYCLIST) or (kind == CAR and box[2] - box[0] > SIDE_ON * height)
        if rare and height >= LEAST_HEIGHT and whole and lone:
            across = np.interp(np.arange(left, right), (left, *box[::2], right), (0, 1, 1, 0))
            down = np.interp(np.arange(top, bottom), (top, *box[1::2], bottom), (0, 1, 1, 0))
            alpha = (255 * np.outer(down, across)).astype(np.uint8)
            pixels = np.dstack([example.image[top:bottom, left:right], alpha])
            yield Sprite(pixels, box - (left, top, left, top), kind, False, 1.4 * height)


def _rendered(kind: int, rng: np.random.Generator) -> Sprite:
    yaw, figure = (
        rng.uniform(0, 2 * np.pi),
        figures.cyclist if kind == CYCLIST else figures.pedestrian,
    )
    pixels = figures.rendered(figure(rng), yaw, rng)
    left, top, width, height = cv2.boundingRect(pixels[..., 3].copy())
    box = np.array([left, top, left + width, top + height]) + SLACK * height * np.array(
        [-1, -1, 1, 1]
    )
    if kind == CYCLIST:
        half = np.abs([np.cos(yaw), np.sin(yaw)]) @ BICYCLE * figures.PIXELS_A_METRE / 2
        box[::2] = pixels.shape[1] / 2 - half, pixels.shape[1] / 2 + half
    left, top, right, bottom = (box + np.array([-5, -5, 5, 5])).clip(0).astype(int)
    return Sprite(
        pixels[top:bottom, left:right], box - (left, top, left, top), kind, True, RENDERED_HEIGHT
    )


def _some(
    frames: Sequence[BoxedFrame] | Sequence[PaintedFrame],
    sprites_of: Callable[[Example], Iterator[Sprite]],
    rng: np.random.Generator,
) -> list[Sprite]:
    examples = (frames[index].example() for index in rng.permutation(len(frames)))
    return list(islice(chain.from_iterable(map(sprites_of, examples)), MOST_OF_A_SOURCE))


def collect_sprites(
    corpus: Corpus, outline: Callable[[Sequence[Sprite]], list[Sprite]], seed: int
) -> list[Sprite]:
    """Sprites, each as often as it should be drawn. `outline` cuts people's surroundings off."""
    rng = np.random.default_rng(seed)
    painted = _some(corpus.painted, _painted, rng)
    feathered = _some(corpus.boxed, partial(_feathered, rng=rng), rng)
    people = [sprite for sprite in feathered if sprite.kind != CAR]
    outlined = outline(people)
    shares = (
        (painted, 400),
        (people, 600),
        ([sprite for sprite in feathered if sprite.kind == CAR], 500),
        ([sprite for sprite in outlined if sprite.kind == PEDESTRIAN], 900),
        ([sprite for sprite in outlined if sprite.kind == CYCLIST], 450),
    )
    real = [pool[i % len(pool)] for pool, count in shares if pool for i in range(count)]
    return real + [_rendered(kind, rng) for kind in [CYCLIST] * 1000 + [PEDESTRIAN] * 400]
