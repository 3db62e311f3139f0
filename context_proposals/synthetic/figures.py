"""Rendered people, in the poses that street data rarely shows.

A figure is a list of thick lines in metres: x forwards, y up, z to its side. From far enough away,
that is all that a camera sees of a person.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

PIXELS_A_METRE = 56
CANVAS = 2.4  # Metres, each way.
THIGH = SHIN = 0.46
WHEEL, CRANK = 0.34, 0.17  # Radii.
SKIN = np.array([0.55, 0.68, 0.9])  # Blue, green and red.
SIDES = (-1, 1)


class Stroke(NamedTuple):
    points: np.ndarray
    thickness: float
    colour: np.ndarray


Figure = Callable[[np.random.Generator], list[Stroke]]


def _stroke(thickness: float, colour: np.ndarray, *points: np.ndarray | tuple) -> Stroke:
    return Stroke(np.array(points, float), thickness, colour)


def _colour(rng: np.random.Generator, darkest: float = 0.04, lightest: float = 1) -> np.ndarray:
    """Most clothes are dark, and most nearly grey."""
    tint = np.exp(rng.normal(0, rng.choice((0.06, 0.15, 0.7)), 3))
    return np.exp(rng.uniform(np.log(darkest), np.log(lightest))) * tint / tint.max()


def _knee(hip: np.ndarray, foot: np.ndarray) -> np.ndarray:
    down = foot - hip
    bend = np.sqrt(max(THIGH * SHIN - down @ down / 4, 0))
    return (hip + foot) / 2 + bend * np.array([-down[1], down[0], 0]) / np.linalg.norm(down)


def _body(
    rng: np.random.Generator, hips: np.ndarray, lean: float, hands: np.ndarray, feet: np.ndarray
) -> list[Stroke]:
    """`hands` and `feet` are (2, 3)."""
    top, trousers, dark = _colour(rng), _colour(rng, lightest=0.6), _colour(rng, lightest=0.3)
    skin, girth = SKIN * rng.uniform(0.25, 0.95), rng.uniform(0.85, 1.2)
    forearm, calf = (skin if rng.random() < 0.3 else cloth for cloth in (top, trousers))
    spine = np.array([np.sin(lean), np.cos(lean), 0])
    neck = hips + 0.47 * spine
    head = neck + 0.1 * spine + (0.02, 0.12, 0)
    hair = head + np.array([-0.03, 0.04, 0])
    strokes = [_stroke(0.17, skin, head - (0, 0.04, 0), head), _stroke(0.18, dark, hair, hair)]
    for side, hand, foot in zip(SIDES, hands, feet, strict=True):
        out = np.array([0, 0, side * girth])
        hip, shoulder = hips + 0.08 * out, neck + 0.19 * out
        knee, elbow = _knee(hip, foot), (shoulder + hand) / 2 + (-0.05, -0.03, 0) + 0.03 * out
        strokes += [
            _stroke(0.23 * girth, top, hips + 0.08 * spine + 0.06 * out, neck + 0.08 * out),
            _stroke(0.16 * girth, trousers, hip, knee),
            _stroke(0.11 * girth, calf, knee, foot),
            _stroke(0.08, dark, foot, foot + np.array([0.15, -0.02, 0])),
            _stroke(0.1 * girth, top, shoulder, elbow),
            _stroke(0.07, forearm, elbow, hand),
        ]
    if rng.random() < 0.3:
        back = np.array([-spine[1], spine[0], 0]) * 0.19
        strokes.append(_stroke(0.25, _colour(rng), hips + 0.2 * spine + back, neck + back))
    return strokes


def pedestrian(rng: np.random.Generator) -> list[Stroke]:
    stride, swing = rng.uniform(-0.38, 0.38), rng.uniform(0, 0.8)
    hips = np.array([0, 0.07 + np.sqrt(0.91**2 - stride**2), 0])
    feet = [(side * stride, rng.uniform(0.05, 0.1), side * 0.09) for side in SIDES]
    hands = [(-side * stride * swing, rng.uniform(0.8, 1), side * 0.25) for side in SIDES]
    return _body(rng, hips, rng.uniform(-0.03, 0.15), np.array(hands), np.array(feet))


def crouching(rng: np.random.Generator) -> list[Stroke]:
    """Squatting, or bent to the ground."""
    height, lean = rng.uniform(0.25, 0.7), rng.uniform(0.3, 1.3)
    feet = [(rng.uniform(-0.1, 0.3), 0.06, side * rng.uniform(0.1, 0.2)) for side in SIDES]
    hands = [(rng.uniform(0.3, 0.55), rng.uniform(0.05, 0.55), side * 0.2) for side in SIDES]
    return _body(rng, np.array([-0.05, height, 0]), lean, np.array(hands), np.array(feet))


def sitting(rng: np.random.Generator) -> list[Stroke]:
    """On the ground."""
    feet = [(rng.uniform(0.2, 0.55), 0.07, side * rng.uniform(0.08, 0.25)) for side in SIDES]
    hands = [(rng.uniform(-0.5, 0.1), rng.uniform(0.05, 0.4), side * 0.27) for side in SIDES]
    hips = np.array([-0.3, 0.12, 0])
    return _body(rng, hips, rng.uniform(-0.5, 0.5), np.array(hands), np.array(feet))


def _ring(radius: float) -> np.ndarray:
    turns = np.linspace(0, 2 * np.pi, 25)
    return radius * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])


def wheelchair_user(rng: np.random.Generator) -> list[Stroke]:
    paint, tyre = _colour(rng), _colour(rng, 0.03, 0.3)
    strokes = [_stroke(0.3, tyre, (-0.27, 0.6, 0), (-0.28, 0.78, 0))]
    for out in np.outer(SIDES, (0, 0, 0.3)):
        frame = np.array([(-0.42, 0.92, 0), (-0.3, 0.9, 0), (-0.27, 0.48, 0), (0.25, 0.48, 0)])
        strokes += [
            _stroke(0.045, tyre, *(_ring(0.3) + out + (-0.18, 0.3, 0))),
            _stroke(0.05, tyre, *(_ring(0.06) + 0.8 * out + (0.28, 0.07, 0))),
            _stroke(0.035, paint, *(frame + 0.8 * out), 0.8 * out + (0.38, 0.1, 0)),
        ]
    feet = np.array([(rng.uniform(0.28, 0.4), 0.14, side * 0.1) for side in SIDES])
    hands = np.array([(rng.uniform(-0.15, 0.2), 0.63, side * 0.28) for side in SIDES])
    return strokes + _body(rng, np.array([-0.13, 0.57, 0]), rng.uniform(-0.1, 0.3), hands, feet)


def cyclist(rng: np.random.Generator) -> list[Stroke]:
    paint, tyre = _colour(rng), _colour(rng, 0.03, 0.3)
    rear, front = (np.array([x + rng.normal(0, 0.02), WHEEL, 0]) for x in (-0.54, 0.55))
    bracket, saddle = np.array([-0.1, 0.28, 0]), np.array([-0.28, rng.uniform(0.85, 1), 0])
    lean, phase = rng.uniform(0.05, 0.9), rng.uniform(0, 2 * np.pi)
    fork, bar = np.array([0.38, 0.82, 0]), np.array([0.24 + 0.2 * lean, 1.16 - 0.25 * lean, 0])
    ring = _ring(WHEEL)
    hands = bar + np.outer(SIDES, (0, 0, 0.27))
    feet = bracket + np.outer(SIDES, (CRANK * np.cos(phase), CRANK * np.sin(phase), 0.13))
    strokes = [
        *(_stroke(rng.uniform(0.025, 0.06), tyre, *(hub + ring)) for hub in (rear, front)),
        _stroke(0.04, paint, rear, bracket, saddle, rear),
        _stroke(0.045, paint, bracket, fork, bracket + rng.uniform(0, 0.8) * (saddle - bracket)),
        _stroke(0.04, paint, front, fork, bar),
        _stroke(0.03, tyre, *hands),
    ]
    if rng.random() < 0.35:
        bag = (-0.6, rng.uniform(0.55, 0.85), rng.uniform(-0.15, 0.15))
        strokes.append(_stroke(0.24, _colour(rng), bag, np.add(bag, (-0.1, 0, 0))))
    return strokes + _body(rng, saddle + np.array([0, 0.07, 0]), lean, hands, feet)


def rendered(strokes: list[Stroke], yaw: float, rng: np.random.Generator) -> np.ndarray:
    """(h, w, 4) BGRA of the figure in patchy light, about its origin. A yaw of 0 is side-on."""
    side, tilt = round(CANVAS * PIXELS_A_METRE), rng.uniform(0, 0.1)
    away = np.array([np.sin(yaw), 0, np.cos(yaw)])
    view = np.array([(np.cos(yaw), 0, -np.sin(yaw)), (0, -1, 0) - tilt * away]) * PIXELS_A_METRE
    canvas = np.zeros((side, side, 4), np.float32)
    for points, thickness, colour in sorted(strokes, key=lambda s: -(s.points @ away).mean()):
        pixels = (points @ view.T + (side / 2, 0.92 * side)).round().astype(np.int32)
        lit = (*(colour * rng.uniform(0.8, 1.1)).tolist(), 1)
        cv2.polylines(canvas, [pixels], False, lit, max(round(thickness * PIXELS_A_METRE) - 1, 1))
    for patches in (5, 14, 40):
        light = rng.normal(0, rng.uniform(0.05, 0.4), (patches, patches))
        canvas[..., :3] *= np.exp(cv2.resize(light, (side, side)))[..., None]
    return (255 * canvas.clip(0, 1)).astype(np.uint8)
