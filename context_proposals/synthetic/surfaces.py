"""Textured grids of points, of which everything in the street is made.

The world's x points right, y up and z along the street, in metres. The road is at y = 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

Colour = tuple[float, float, float]  # BGR, 0 to 255


@dataclass(frozen=True, eq=False)
class Surface:
    """A sheet stretched over a grid.

    Attributes:
        points: (rows, columns, 3) metres.
        texture: (h, w, 4) uint8, BGR and gloss. Its rows and columns run as the grid's do.
        repeats: how often the texture fits along the rows and the columns.
    """

    points: np.ndarray
    texture: np.ndarray
    repeats: tuple[float, float] = (1, 1)


def placed(
    surfaces: Sequence[Surface], at: ArrayLike, heading: float = 0, scale: float = 1
) -> list[Surface]:
    """Scaled, turned from +z towards +x by `heading` degrees, and moved."""
    cos, sin = np.cos(np.radians(heading)), np.sin(np.radians(heading))
    turn = scale * np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
    return [replace(part, points=part.points @ turn + np.asarray(at)) for part in surfaces]


def sheet(
    corner: ArrayLike,
    down: ArrayLike,
    across: ArrayLike,
    texture: np.ndarray,
    repeats: tuple[float, float] = (1, 1),
) -> Surface:
    """A rectangle whose texture starts at `corner`, in cells of at most two metres."""
    rows, columns = (
        np.linspace(np.zeros(3), np.asarray(side), int(np.linalg.norm(side) / 2) + 2)
        for side in (down, across)
    )
    return Surface(np.asarray(corner) + rows[:, None] + columns, texture, repeats)


def tube(path: ArrayLike, radii: ArrayLike, texture: np.ndarray, depth: float = 1) -> Surface:
    """Rings around a path of (N, 3) points. Their radius along x is `radii`, else `depth` times it.

    The texture's middle column faces +z on a path that runs downwards.
    """
    path, radii = np.asarray(path, float), np.asarray(radii)[:, None, None]
    forward = np.cross([1, 0, 0], np.gradient(path, axis=0))
    forward /= np.linalg.norm(forward, axis=1, keepdims=True)
    angles = np.linspace(0, 2 * np.pi, 13)[:, None]
    rings = np.sin(angles) * [1, 0, 0] + depth * np.cos(angles) * forward[:, None]
    return Surface(path[:, None] + radii * rings, texture)


def ball(centre: ArrayLike, radii: ArrayLike, texture: np.ndarray, rings: int = 9) -> Surface:
    """An ellipsoid. The texture runs from top to bottom, and its middle column faces +z."""
    down, around = np.meshgrid(
        np.linspace(0, np.pi, rings), np.linspace(0, 2 * np.pi, 2 * rings), indexing="ij"
    )
    unit = np.dstack([np.sin(down) * np.sin(around), np.cos(down), -np.sin(down) * np.cos(around)])
    return Surface(np.asarray(centre) + unit * radii, texture)


def noise(rng: np.random.Generator, size: tuple[int, int], octaves: int = 5) -> np.ndarray:
    """(h, w) float32 of unit deviation, with as much detail at each of several scales."""
    height, width = size
    layers = (
        rng.standard_normal(((height >> octave) + 1, (width >> octave) + 1), np.float32)
        for octave in range(octaves)
    )
    total = np.sum([cv2.resize(layer, (width, height)) for layer in layers], axis=0)
    return total / total.std()


def canvas(size: tuple[int, int], colour: Colour, gloss: float = 0) -> np.ndarray:
    """(h, w, 4) float32 to paint on."""
    return np.full((*size, 4), (*colour, gloss), np.float32)


def weathered(picture: np.ndarray, rng: np.random.Generator, grain: float = 0.08) -> np.ndarray:
    """A canvas as a texture, with the grain that stereo matching needs."""
    picture[..., :3] += grain * noise(rng, picture.shape[:2])[..., None] * (picture[..., :3] + 25)
    return picture.clip(0, 255).astype(np.uint8)


def material(colour: Colour, rng: np.random.Generator, grain: float = 0.1) -> np.ndarray:
    return weathered(canvas((32, 32), colour), rng, grain)
