"""A hatchback, 4.2 m long, 1.75 m wide and 1.47 m tall, that faces +z."""

from __future__ import annotations

import cv2
import numpy as np

from context_proposals.synthetic.surfaces import Colour, Surface, canvas, weathered

# Cross-sections from tail to nose: z, half the width, and the heights of floor, waist and top.
SECTIONS = np.array(
    [
        (-2.10, 0.00, 0.55, 0.55, 0.55),
        (-2.10, 0.40, 0.42, 0.68, 0.70),
        (-2.07, 0.76, 0.28, 0.86, 0.90),
        (-1.95, 0.84, 0.25, 0.98, 1.02),
        (-1.52, 0.87, 0.20, 0.98, 1.40),
        (-1.20, 0.875, 0.18, 0.97, 1.45),
        (-0.40, 0.875, 0.18, 0.94, 1.48),
        (0.25, 0.875, 0.18, 0.92, 1.42),
        (1.05, 0.87, 0.18, 0.91, 0.98),
        (1.60, 0.85, 0.20, 0.82, 0.89),
        (1.98, 0.76, 0.20, 0.70, 0.76),
        (2.10, 0.45, 0.30, 0.58, 0.60),
        (2.12, 0.00, 0.45, 0.45, 0.45),
    ]
)
AXLES, WHEEL_RADIUS, HALF_TRACK = (-1.3, 1.3), 0.32, 0.89
GLASS, PLASTIC = (38, 34, 28, 150), (24, 24, 24, 10)
TEXELS = 384


def car(colour: Colour, rng: np.random.Generator) -> list[Surface]:
    body = _body()
    wheel = _wheel_texture(rng)
    wheels = [_wheel(side, z, wheel) for side in (-1, 1) for z in AXLES]
    return [Surface(body, weathered(_paint(body, colour), rng, 0.05)), *wheels]


def _body() -> np.ndarray:
    """(sections, ring, 3). A ring runs from under the floor up one side, and down the other."""
    z, half, floor, waist, top = SECTIONS.T
    cabin = np.clip((top - waist) / 0.5, 0, 1)
    roof = half * (0.92 - 0.22 * cabin)
    across = np.stack([0 * half, 0.96 * half, half, 0.97 * half, roof, 0.8 * roof, 0 * half], 1)
    up = np.stack([floor, floor, (floor + waist) / 2, waist, top - 0.05 * cabin, top, top], 1)
    side = np.dstack([across, up, np.broadcast_to(z[:, None], up.shape)])
    ring = np.concatenate([side, side[:, -2::-1] * (-1, 1, 1)], axis=1)
    for _ in range(2):  # along both axes
        ring = _subdivided(ring).swapaxes(0, 1)
    return ring


def _subdivided(points: np.ndarray) -> np.ndarray:
    """Chaikin's corner cutting along the first axis, which rounds the body."""
    cuts = np.stack([0.8 * points[:-1] + 0.2 * points[1:], 0.2 * points[:-1] + 0.8 * points[1:]], 1)
    return np.concatenate([points[:1], cuts.reshape(-1, *points.shape[1:]), points[-1:]])


def _paint(body: np.ndarray, colour: Colour) -> np.ndarray:
    """A canvas, painted by where on the body each texel lies."""
    rows, columns = (np.linspace(0, n - 1, TEXELS, dtype=np.float32) for n in body.shape[:2])
    x, y, z = cv2.split(
        cv2.remap(body.astype(np.float32), *np.meshgrid(columns, rows), cv2.INTER_LINEAR)
    )
    x = np.abs(x)
    top = np.interp(z, SECTIONS[2:-2, 0], SECTIONS[2:-2, 4])
    flank, tail, nose = x > 0.64, z < -1.8, z > 1.72
    screen = (x < 0.74 - 0.45 * (y - 1)) & (y > top - 0.05) & (y > 1.02) & (y < 1.36)
    side_windows = flank & (y > 0.98) & (y < top - 0.11)
    arches = np.minimum(*(np.hypot(z - axle, y - WHEEL_RADIUS) for axle in AXLES))
    seams = np.minimum(np.abs(np.abs(z - 0.33) - 0.58), np.abs(z + 1.15)) < 0.012
    plate = (x < 0.26) & ((tail & (np.abs(y - 0.66) < 0.055)) | (nose & (np.abs(y - 0.43) < 0.055)))
    picture = canvas((TEXELS, TEXELS), colour, gloss=90)
    for region, paint in (
        (screen | side_windows, GLASS),
        (side_windows & (np.minimum(np.abs(z + 0.25), np.abs(z + 1.1)) < 0.05), PLASTIC),
        (flank & seams & (y < 0.98), PLASTIC),
        (flank & (np.abs(np.abs(z + 0.5) - 0.45) < 0.08) & (np.abs(y - 0.85) < 0.018), PLASTIC),
        ((y < 0.27) | (tail & (y < 0.42)) | (flank & (arches < WHEEL_RADIUS + 0.06)), PLASTIC),
        (tail & (x < 0.7) & (np.abs(y - 0.55) < 0.012), PLASTIC),
        (nose & (x < 0.42) & (np.abs(y - 0.62) < 0.06), PLASTIC),
        (nose & (x < 0.65) & (np.abs(y - 0.35) < 0.06), PLASTIC),
        (tail & (x > 0.48) & (np.abs(y - 0.86) < 0.08), (25, 20, 165, 60)),
        (nose & (x > 0.45) & (np.abs(y - 0.67) < 0.06), (235, 232, 225, 60)),
        (plate, (235, 235, 235, 0)),
        (plate & (x < 0.22) & (x % 0.07 < 0.03), (90, 90, 90, 0)),
    ):
        picture[region] = paint
    return picture


def _wheel(side: int, z: float, texture: np.ndarray) -> Surface:
    """Rings from the hub outwards, and over the tread."""
    inset, radius = np.array(
        [(0.02, 0), (0.02, 0.63), (0, 0.85), (0.03, 1), (0.22, 1), (0.22, 0)]
    ).T
    angles = np.linspace(0, 2 * np.pi, 21)
    y, along = (WHEEL_RADIUS * np.outer(radius, turn(angles)) for turn in (np.cos, np.sin))
    x = np.broadcast_to(side * (HALF_TRACK - inset[:, None]), y.shape)
    return Surface(np.dstack([x, WHEEL_RADIUS + y, z + along]), texture)


def _wheel_texture(rng: np.random.Generator) -> np.ndarray:
    picture = canvas((60, 60), PLASTIC[:3])
    picture[:12, :, :3] = 175
    picture[4:10, np.arange(60) % 12 < 6, :3] = 30  # between the spokes
    return weathered(picture, rng)
