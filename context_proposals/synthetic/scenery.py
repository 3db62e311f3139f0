"""What stands still: the road, the houses, trees and street furniture."""

from __future__ import annotations

import numpy as np

from context_proposals.synthetic.surfaces import (
    Colour,
    Surface,
    ball,
    canvas,
    material,
    noise,
    placed,
    sheet,
    tube,
    weathered,
)

START, END = -4.0, 96.0
LEFT_KERB, RIGHT_KERB, KERB_HEIGHT, PAVEMENT_WIDTH = -5.0, 4.0, 0.08, 5.0
ROAD_TILE = 10.0  # metres of road in one texture
PLASTERS = ((170, 200, 215), (195, 200, 205), (105, 125, 175), (175, 190, 190), (150, 185, 210))
STOREY, BAY = 3.0, 2.5


def street(rng: np.random.Generator) -> list[Surface]:
    parts = _ground(rng)
    fronts = [_facade(colour, rng) for colour in PLASTERS]
    tiles = material((60, 75, 125), rng, 0.15)
    for side, kerb in ((-1, LEFT_KERB), (1, RIGHT_KERB)):
        for z in np.arange(START, END, 12.5):
            house = _house(fronts[rng.integers(len(fronts))], tiles, int(rng.integers(2, 4)))
            parts += placed(house, (kerb + side * PAVEMENT_WIDTH, 0, z + 6.25), 90 * side)
    for x in (-12.5, 0, 12.5):
        parts += placed(_house(fronts[rng.integers(len(fronts))], tiles, 3), (x, 0, END))
    leaves = weathered(canvas((128, 256), (38, 88, 62)), rng, 0.38)
    for x, z in ((-7.5, 25), (-7, 38), (-7, 55), (-5, 80), (7.5, 29), (7, 46), (6, 62), (5, 84)):
        parts += placed(_tree(leaves, rng), (x, 0, z), scale=rng.uniform(0.85, 1.15))
    steel = material((120, 120, 118), rng)
    for x, z in ((4.4, 24), (-5.4, 31), (4.4, 44)):
        parts.append(tube([(x, 6, z), (x, 0, z)], (0.05, 0.08), steel))
        parts.append(ball((x, 6, z), (0.35, 0.1, 0.15), steel, rings=5))
    return parts


def block(size: tuple[float, float, float], texture: np.ndarray) -> list[Surface]:
    """A box of this width, height and depth, on the ground, whose front is centred at z = 0."""
    width, height, depth = size
    left, right, down = (-width / 2, height, 0), (width / 2, height, 0), (0, -height, 0)
    return [
        sheet(left, down, (width, 0, 0), texture),
        sheet(left, down, (0, 0, depth), texture),
        sheet(right, down, (0, 0, depth), texture),
        sheet(left, (0, 0, depth), (width, 0, 0), texture),
    ]


def hoarding(picture: np.ndarray, width: float, height: float, frame: np.ndarray) -> list[Surface]:
    """A flat picture in a frame, standing on the ground and facing -z."""
    return [
        sheet((-width / 2, height, -0.01), (0, -height, 0), (width, 0, 0), picture),
        *block((width + 0.16, height + 0.1, 0.15), frame),
    ]


def _ground(rng: np.random.Generator) -> list[Surface]:
    asphalt = canvas((640, 640), (112, 110, 110))
    asphalt[..., :3] *= 1 + 0.05 * noise(rng, (8, 40)).repeat(80, 0).mean(0).repeat(16)[:, None]
    asphalt[:220, 232:241, :3] = asphalt[:, 8:16, :3] = 215
    slabs = canvas((256, 256), (140, 146, 152))
    slabs[::32, :, :3] = slabs[:, ::32, :3] = 95
    paving, stone = weathered(slabs, rng), material((160, 162, 162), rng)
    length = END - START
    along, tiles = (0, 0, length), (length / ROAD_TILE, 1)
    width = RIGHT_KERB - LEFT_KERB
    parts = [
        sheet((LEFT_KERB, 0, START), along, (width, 0, 0), weathered(asphalt, rng, 0.06), tiles)
    ]
    for side, kerb in ((-1, LEFT_KERB), (1, RIGHT_KERB)):
        edge, repeats = (kerb, KERB_HEIGHT, START), (length / 4, 3)
        parts += [
            sheet(edge, along, (side * 12, 0, 0), paving, repeats),
            sheet(edge, along, (0, -KERB_HEIGHT, 0), stone, (length, 1)),
        ]
    return parts


def _facade(plaster: Colour, rng: np.random.Generator) -> np.ndarray:
    """One storey of five windows."""
    picture = canvas((96, 400), plaster)
    picture[:3, :, :3] *= 0.8
    for left in range(20, 400, 80):
        picture[19:71, left - 3 : left + 43, :3] = 225
        picture[22:68, left : left + 40] = (*rng.uniform(0.6, 1.6) * np.array([58, 50, 44]), 70)
        picture[22:68, left + 19 : left + 21, :3] = picture[35:37, left : left + 40, :3] = 215
        picture[71:74, left - 4 : left + 44, :3] *= 0.55
    return weathered(picture, rng, 0.05)


def _house(front: np.ndarray, tiles: np.ndarray, storeys: int) -> list[Surface]:
    """With its front centred at z = 0, facing -z."""
    width, height, depth = 5 * BAY, storeys * STOREY, 8
    walls = [
        Surface(wall.points, front, (storeys, 1)) for wall in block((width, height, depth), front)
    ]
    roof = sheet((-width / 2, height + 3, 4), (0, -3.2, -4.4), (width, 0, 0), tiles, (3, 6))
    return [*walls[:3], roof]


def _tree(leaves: np.ndarray, rng: np.random.Generator) -> list[Surface]:
    parts = [tube([(0, 4.5, 0), (0, 0, 0)], (0.12, 0.2), material((50, 62, 75), rng, 0.25))]
    for offset in rng.uniform(-1, 1, (9, 3)) * (1.3, 1.5, 1.3):
        bumps = 1 + 0.16 * rng.standard_normal((12, 24, 1))
        bumps[:, -1] = bumps[:, 0]
        parts.append(ball(offset + np.array([0, 5.4, 0]), 1.15 * bumps, leaves, rings=12))
    return parts
