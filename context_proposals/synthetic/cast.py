"""Who is in the street, where, and what a fallible detector makes of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from context_proposals.synthetic.cars import car
from context_proposals.synthetic.people import Person
from context_proposals.synthetic.rendering import Mesh, Renderer, View
from context_proposals.synthetic.scenery import KERB_HEIGHT, block, hoarding
from context_proposals.synthetic.surfaces import Colour, Surface, material, placed, sheet, weathered

STRIDE = 1.3  # metres in one cycle of the gait
PICTURE_TEXELS = 80  # to the metre
PICTURE_DISTANCE = 40.0  # metres; far enough for a picture to keep its subject's size


@dataclass(frozen=True)
class Actor:
    """Something that the detector reports, unless its `score` is None.

    Attributes:
        role: what it really is.
        name: the class that the detector gives it.
        shape: its surfaces at a time in seconds.
        planted: whether the detection is false.
        drawn: False for the subject of a picture, whose shape only gives the box.
    """

    role: str
    name: str
    score: float | None
    shape: Callable[[float], list[Surface]]
    planted: bool = False
    drawn: bool = True


def cast(rng: np.random.Generator) -> tuple[list[Actor], list[Surface]]:
    """The actors, and the props that they need."""

    def driving(colour: Colour, x: float, z: float, heading: float, speed: float = 0) -> Callable:
        body = car(colour, rng)
        return lambda time: placed(placed(body, (0, 0, speed * time)), (x, 0, z), heading)

    def walking(
        coat: Colour, at: tuple[float, ...], heading: float, speed: float, scale: float = 1
    ) -> Callable:
        person, start = (
            Person(coat, rng.uniform(0.6, 1.3) * np.array([75, 52, 40]), rng),
            rng.random(),
        )

        def shape(time: float) -> list[Surface]:
            walked = speed * time / scale
            pose = person.walking(2 * np.pi * (start + walked / STRIDE))
            return placed(placed(pose, (0, 0, walked)), at, heading, scale)

        return shape

    def still(surfaces: list[Surface]) -> Callable:
        return lambda _: surfaces

    kerb = KERB_HEIGHT
    steel, wood, brick = (
        material(c, rng, 0.14) for c in ((70, 70, 70), (60, 90, 125), (95, 110, 150))
    )
    seated = placed(Person((60, 110, 60), (50, 48, 48), rng).seated(), (5.2, kerb, 11.4), 215)
    model = placed(Person((50, 50, 170), (80, 55, 40), rng).walking(0.9), (0, 0.12, 0), 160)
    mirrored = placed(car((170, 168, 165), rng), (0, 0.1, 0), 75)
    poster_at, window_at = (-7.2, kerb, 13.0), (-7.5, kerb, 22.0)
    props = [
        *placed(
            hoarding(_picture(model, 1.5, 2.4, (150, 205, 225), rng), 1.5, 2.4, steel), poster_at
        ),
        *placed(hoarding(_picture(mirrored, 5, 2.6, (105, 92, 78), rng), 5, 2.6, steel), window_at),
        *placed(block((5.3, 3.4, 2), brick), np.add(window_at, (0, 0, 0.1))),
        *placed(block((1.5, 0.42, 0.45), wood), (5.35, kerb, 11.3), 35),
        *placed(block((1.6, 0.9, 0.4), brick), (5.3, kerb, 16.2)),
    ]
    balloon = Person((40, 140, 220), (90, 60, 40), rng).walking(1.0)
    giant = placed(car((140, 80, 40), rng), (-0.5, 0, 52), 70, scale=3.6)
    actors = [
        Actor("car ahead", "car", 0.97, driving((185, 183, 180), 0.4, 16, 0, 1.2)),
        Actor("oncoming car", "car", 0.93, driving((40, 35, 140), -3.4, 30, 180, 2.0)),
        Actor("parked car", "car", 0.91, driving((60, 48, 42), 3.1, 23, 0)),
        Actor("pedestrian", "person", 0.94, walking((60, 55, 52), (2.5, 0, 10), 5, 0.9)),
        Actor("child", "person", 0.78, walking((45, 50, 190), (-0.45, 0, 11.5), 290, 0.15, 0.64)),
        Actor("seated person", "person", 0.74, still(seated)),
        Actor(
            "half-hidden person", "person", 0.71, walking((140, 90, 50), (5.3, kerb, 17), 200, 0)
        ),
        Actor(
            "unreported person", "person", None, walking((70, 75, 90), (7.4, kerb, 10.5), 0, 0.7)
        ),
        Actor(
            "person in the sky", "person", 0.88, still(placed(balloon, (0.5, 4.1, 24), 170)), True
        ),
        Actor("car the size of a house", "car", 0.9, still(giant), True),
        Actor("poster", "person", 0.92, still(_flattened(model, poster_at)), True, False),
        Actor("reflection", "car", 0.86, still(_flattened(mirrored, window_at)), True, False),
    ]
    return actors, props


def _picture(
    subject: list[Surface], width: float, height: float, ground: Colour, rng: np.random.Generator
) -> np.ndarray:
    """A life-size texture of a subject that stands at the origin."""
    rows, columns = round(height * PICTURE_TEXELS), round(width * PICTURE_TEXELS)
    backdrop = sheet(
        (-width, 2 * height, 3), (0, -3 * height, 0), (2 * width, 0, 0), material(ground, rng, 0.05)
    )
    mesh = Mesh([*subject, backdrop])
    eye = (0, height / 2, -PICTURE_DISTANCE)
    view = View(eye, (rows, columns), PICTURE_TEXELS * PICTURE_DISTANCE, columns / 2, rows / 2)
    [(image, _)] = Renderer(mesh).draw(mesh, [view])
    return weathered(np.dstack([1.15 * image, np.zeros((rows, columns))]), rng, 0.04)


def _flattened(subject: list[Surface], at: tuple[float, float, float]) -> list[Surface]:
    return placed([Surface(part.points * (1, 1, 0), part.texture) for part in subject], at)
