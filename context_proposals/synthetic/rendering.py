"""Pictures of surfaces through a pinhole camera that looks along +z, in sunlight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from context_proposals.runtime.compiled import kernel
from context_proposals.synthetic.surfaces import Surface

NEAR = 0.2  # metres; a triangle with a nearer corner is not drawn
MIP_LEVELS = 6
SUN = np.array([-0.36, 0.8, -0.48])  # the unit vector towards it
SUNLIGHT, SKYLIGHT = (0.56, 0.62, 0.66), (0.6, 0.55, 0.52)
# The shadow map: the ground from this (x, z) on, in cells of this many metres.
SHADOW_CORNER, SHADOW_CELL, SHADOW_SIZE = (-16.0, 0.0), 0.06, (1000, 530)
SHADOW_BIAS = 0.18  # metres; keeps a surface from shading itself
ZENITH, HORIZON = (235, 185, 140), (248, 236, 225)


@dataclass(frozen=True)
class View:
    """A camera at `eye`, in metres. The rest is in pixels; `size` is (height, width)."""

    eye: tuple[float, float, float]
    size: tuple[int, int]
    focal: float
    cx: float
    cy: float

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) column, row and inverse depth of (N, 3) points; NaN for those too near."""
        x, y, z = (points - self.eye).T
        inverse = 1 / np.where(z > NEAR, z, np.nan)
        scale = self.focal * inverse
        return np.stack([self.cx + scale * x, self.cy - scale * y, inverse], axis=1)


class Mesh:
    """Surfaces as triangles.

    Attributes:
        vertices: (V, 8) position, normal, and place in the texture.
        triangles: (T, 4) three vertices, and the index of the surface.
    """

    vertices: np.ndarray
    triangles: np.ndarray

    def __init__(self, surfaces: Sequence[Surface], base: Mesh | None = None) -> None:
        """`base` is a mesh to add to, so that what stands still is triangulated once."""
        vertices = [base.vertices] if base else [np.empty((0, 8))]
        triangles = [base.triangles] if base else []
        self.textures: list[np.ndarray] = list(base.textures) if base else []
        count = len(vertices[0])
        for surface in surfaces:
            places, corners = _grid(*surface.points.shape[:2])
            points = np.ascontiguousarray(surface.points)
            vertices.append(np.hstack([_with_normals(points), places * surface.repeats]))
            triangles.append(corners + np.array([count, count, count, len(self.textures)]))
            self.textures.append(surface.texture)
            count += len(places)
        self.vertices, self.triangles = np.concatenate(vertices), np.concatenate(triangles)


class Renderer:
    """Draws meshes that have the same textures as the one given, in the same order."""

    def __init__(self, mesh: Mesh) -> None:
        texels: list[np.ndarray] = []
        pyramids: dict[int, list[tuple[int, int, int]]] = {}
        start = 0
        for texture in {id(texture): texture for texture in mesh.textures}.values():
            levels = pyramids[id(texture)] = []
            for _ in range(MIP_LEVELS):
                height, width = texture.shape[:2]
                levels.append((start, height, width))
                texels.append(texture.reshape(-1, 4))
                start += height * width
                half = (max(width // 2, 1), max(height // 2, 1))
                texture = cv2.resize(texture, half, interpolation=cv2.INTER_AREA)
        self._texels = np.concatenate(texels)
        self._levels = np.array([pyramids[id(texture)] for texture in mesh.textures])

    def draw(self, mesh: Mesh, views: Sequence[View]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each view, (H, W, 3) uint8 BGR and (H, W) float32 inverse depth, 0 in the sky."""
        points = mesh.vertices[:, :3]
        # Seen along the sun's rays, the highest surface is the lit one.
        from_sun = np.stack([*_shadow_cell(*points.T), points[:, 1] + 1], axis=1)
        lit_heights = _rasterise(from_sun, mesh.triangles, *SHADOW_SIZE)[1] - 1
        pictures = []
        for view in views:
            projected = view.project(points)
            seen, inverse_depth = _rasterise(projected, mesh.triangles, *view.size)
            image = _sky(view)
            _shade(
                image, seen, projected, mesh.vertices, mesh.triangles,
                self._texels, self._levels, lit_heights, np.array(view.eye, float),
            )  # fmt: skip
            pictures.append((image, inverse_depth))
        return pictures


def _sky(view: View) -> np.ndarray:
    rise = np.clip(3 * (view.cy - np.arange(view.size[0])) / view.focal, 0, 1)[:, None, None]
    column = rise * ZENITH + (1 - rise) * HORIZON
    return np.repeat(column.astype(np.uint8), view.size[1], axis=1)


@lru_cache(maxsize=128)
def _grid(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """(V, 2) texture places from 0 to 1, and (T, 4) triangles of surface 0."""
    places = np.indices((rows, columns)).reshape(2, -1).T / (rows - 1, columns - 1)
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    corners = first + np.array([(0, 1, columns), (1, columns + 1, columns)])
    return places, np.pad(corners.reshape(-1, 3), ((0, 0), (0, 1)))


@kernel
def _with_normals(points: np.ndarray) -> np.ndarray:
    """(V, 6) a grid's points, and normals by central differences."""
    rows, columns = points.shape[:2]
    result = np.empty((rows * columns, 6))
    for row in range(rows):
        above, below = points[max(row - 1, 0)], points[min(row + 1, rows - 1)]
        for column in range(columns):
            left, right = points[row, max(column - 1, 0)], points[row, min(column + 1, columns - 1)]
            out, length = result[row * columns + column], 1e-24
            for axis in range(3):
                i, j = (axis + 1) % 3, (axis + 2) % 3
                out[axis] = points[row, column, axis]
                out[3 + axis] = (below[column, i] - above[column, i]) * (right[j] - left[j]) - (
                    below[column, j] - above[column, j]
                ) * (right[i] - left[i])
                length += out[3 + axis] ** 2
            for axis in range(3, 6):
                out[axis] /= np.sqrt(length)
    return result


@kernel
def _shadow_cell(x: Any, y: Any, z: Any) -> tuple:
    """The column and row of the shadow map where the sun's ray through a point lands."""
    return (
        (x - y * (SUN[0] / SUN[1]) - SHADOW_CORNER[0]) / SHADOW_CELL,
        (z - y * (SUN[2] / SUN[1]) - SHADOW_CORNER[1]) / SHADOW_CELL,
    )


@kernel
def _corners(projected: np.ndarray, triangles: np.ndarray, index: int) -> tuple:
    a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
    return (
        (projected[a, 0], projected[a, 1], projected[a, 2]),
        (projected[b, 0], projected[b, 1], projected[b, 2]),
        (projected[c, 0], projected[c, 1], projected[c, 2]),
    )


@kernel
def _weights(a: tuple, b: tuple, c: tuple, x: float, y: float) -> tuple:
    """A pixel's barycentric weights, each times its corner's nearness; all positive inside."""
    ax, ay, bx, by, cx, cy = a[0] - x, a[1] - y, b[0] - x, b[1] - y, c[0] - x, c[1] - y
    scale = 1 / ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]) + 1e-30)
    return (
        (bx * cy - by * cx) * scale * a[2],
        (cx * ay - cy * ax) * scale * b[2],
        (ax * by - ay * bx) * scale * c[2],
    )


@kernel
def _rasterise(projected: np.ndarray, triangles: np.ndarray, height: int, width: int) -> tuple:
    """At each pixel, the nearest triangle or -1, and its nearness, the points' third column."""
    seen = np.full((height, width), -1, np.int32)
    nearness = np.zeros((height, width), np.float32)
    for index in range(len(triangles)):
        a, b, c = _corners(projected, triangles, index)
        if np.isnan(a[2] + b[2] + c[2]):
            continue
        left, right = np.ceil(min(a[0], b[0], c[0])), np.floor(max(a[0], b[0], c[0]))
        top, bottom = np.ceil(min(a[1], b[1], c[1])), np.floor(max(a[1], b[1], c[1]))
        for row in range(max(int(top), 0), min(int(bottom) + 1, height)):
            for column in range(max(int(left), 0), min(int(right) + 1, width)):
                p, q, r = _weights(a, b, c, float(column), float(row))
                if min(p, q, r) >= 0 and p + q + r > nearness[row, column]:
                    seen[row, column], nearness[row, column] = index, p + q + r
    return seen, nearness


@kernel
def _blend(vertices: np.ndarray, corners: tuple, weights: tuple, column: int) -> float:
    """One vertex attribute at a pixel, correct in perspective."""
    p, q, r = weights
    a, b, c = corners
    return (p * vertices[a, column] + q * vertices[b, column] + r * vertices[c, column]) * (
        1 / (p + q + r)
    )


@kernel
def _shade(
    image: np.ndarray,
    seen: np.ndarray,
    projected: np.ndarray,
    vertices: np.ndarray,
    triangles: np.ndarray,
    texels: np.ndarray,
    levels: np.ndarray,
    lit_heights: np.ndarray,
    eye: np.ndarray,
) -> None:
    paint = np.empty(4)
    for row in range(seen.shape[0]):
        for column in range(seen.shape[1]):
            index = seen[row, column]
            if index < 0:
                continue
            a, b, c = _corners(projected, triangles, index)
            here = _weights(a, b, c, float(column), float(row))
            beside = _weights(a, b, c, column + 1.0, float(row))
            ids = triangles[index, 0], triangles[index, 1], triangles[index, 2]
            v, u = _blend(vertices, ids, here, 6), _blend(vertices, ids, here, 7)
            dv, du = _blend(vertices, ids, beside, 6) - v, _blend(vertices, ids, beside, 7) - u
            _sample(paint, texels, levels, triangles[index, 3], v, u, dv, du)
            x, y, z = (
                _blend(vertices, ids, here, 0),
                _blend(vertices, ids, here, 1),
                _blend(vertices, ids, here, 2),
            )
            nx, ny, nz = (
                _blend(vertices, ids, here, 3),
                _blend(vertices, ids, here, 4),
                _blend(vertices, ids, here, 5),
            )
            ex, ey, ez = eye[0] - x, eye[1] - y, eye[2] - z
            facing = (nx * ex + ny * ey + nz * ez) / np.sqrt(ex * ex + ey * ey + ez * ez)
            side = 1.0 if facing > 0 else -1.0  # a sheet has no back
            sun = max(side * (nx * SUN[0] + ny * SUN[1] + nz * SUN[2]), 0.0)
            cover = _cover(lit_heights, x, y, z)
            sun *= 1.0 if cover < SHADOW_BIAS else 0.0
            # Low cover, as under a car, hides the sky too.
            sky = (0.85 + 0.15 * side * ny) * (0.5 if y < 0.3 and SHADOW_BIAS < cover < 2 else 1.0)
            mirror = paint[3] / 255 * (0.06 + 0.5 * max(side * ny, 0.0) * (1 - abs(facing)))
            for channel in range(3):
                light = sun * SUNLIGHT[channel] + sky * SKYLIGHT[channel]
                value = paint[channel] * light * (1 - mirror) + HORIZON[channel] * mirror
                image[row, column, channel] = min(value, 255.0)


@kernel
def _cover(lit_heights: np.ndarray, x: float, y: float, z: float) -> float:
    """How many metres above a point its sunlight is caught."""
    column, row = _shadow_cell(x, y, z)
    if 0 <= row < SHADOW_SIZE[0] - 1 and 0 <= column < SHADOW_SIZE[1] - 1:
        return lit_heights[int(row + 0.5), int(column + 0.5)] - y
    return 0.0


@kernel
def _sample(
    paint: np.ndarray,
    texels: np.ndarray,
    levels: np.ndarray,
    surface: int,
    v: float,
    u: float,
    dv: float,
    du: float,
) -> None:
    """Bilinear, in the level whose texels match one pixel's step (dv, du) along the image row.

    Only the row matters: aliasing along it would differ between two cameras side by side.
    """
    step, level = max(abs(dv) * levels[surface, 0, 1], abs(du) * levels[surface, 0, 2]), 0
    while step > 1.2 and level < MIP_LEVELS - 1:
        step, level = step / 2, level + 1
    start, height, width = (
        levels[surface, level, 0],
        levels[surface, level, 1],
        levels[surface, level, 2],
    )
    y, x = max((v - int(v)) * height - 0.5, 0.0), max((u - int(u)) * width - 0.5, 0.0)
    row, column = int(y), int(x)
    down, right = y - row, x - column
    top = start + row * width + column
    bottom, next_column = top + (width if row + 1 < height else 0), int(column + 1 < width)
    for channel in range(4):
        upper = texels[top, channel] * (1 - right) + texels[top + next_column, channel] * right
        lower = (
            texels[bottom, channel] * (1 - right) + texels[bottom + next_column, channel] * right
        )
        paint[channel] = upper * (1 - down) + lower * down
