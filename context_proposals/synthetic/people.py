"""A person, 1.75 m tall, who faces +z."""

from __future__ import annotations

import numpy as np

from context_proposals.synthetic.surfaces import (
    Colour,
    Surface,
    ball,
    canvas,
    material,
    tube,
    weathered,
)

SKIN, HAIR, SHOES = (125, 150, 200), (28, 36, 52), (32, 32, 36)
THIGH, SHIN, UPPER_ARM, FOREARM = 0.44, 0.42, 0.30, 0.26
ANKLE_HEIGHT = 0.075
# Height above the hips, and half the width there.
TORSO = np.array(
    [
        (0.60, 0.04),
        (0.56, 0.12),
        (0.51, 0.2),
        (0.38, 0.195),
        (0.18, 0.17),
        (-0.05, 0.19),
        (-0.09, 0),
    ]
)


class Person:
    def __init__(self, coat: Colour, trousers: Colour, rng: np.random.Generator) -> None:
        self._sleeve, self._trousers = material(coat, rng, 0.16), material(trousers, rng, 0.16)
        self._skin, self._shoes = material(SKIN, rng, 0.03), material(SHOES, rng)
        jacket = canvas((48, 64), coat)
        jacket[:, 31:33, :3] *= 0.5  # the zip
        jacket[:14, 29:35, :3] = 215  # a shirt
        self._jacket = weathered(jacket, rng, 0.14)
        head = canvas((32, 64), HAIR)
        head[11:, 20:44, :3] = head[18:, 14:50, :3] = head[24:, :, :3] = SKIN
        head[15:17, [26, 27, 28, 29, 34, 35, 36, 37], :3] = HAIR
        head[22, 29:35, :3] = (80, 90, 150)
        self._head = weathered(head, rng, 0.05)

    def walking(self, phase: float) -> list[Surface]:
        """At a phase of the gait, in radians."""
        swings = np.sin(phase) * np.array([1, -1])
        knees = 0.1 + 0.65 * np.maximum(np.cos(phase + 0.6) * np.array([1, -1]), 0)
        thighs = 0.1 + 0.36 * swings
        return self._posed(thighs, thighs - knees, -0.35 * swings, 0.35 - 0.4 * swings)

    def seated(self) -> list[Surface]:
        return self._posed(*np.array([(1.5, 1.45), (0.1, -0.1), (0.15, 0.2), (1.1, 1.2)]))

    def _posed(
        self, thighs: np.ndarray, shins: np.ndarray, arms: np.ndarray, forearms: np.ndarray
    ) -> list[Surface]:
        """Each argument is the left and right limb's angle, in radians forward from hanging."""
        hips = ANKLE_HEIGHT + (THIGH * np.cos(thighs) + SHIN * np.cos(shins)).max()
        spine = [(0, hips + height, 0) for height in TORSO[:, 0]]
        parts = [
            tube(spine, TORSO[:, 1], self._jacket, depth=0.68),
            ball((0, hips + 0.61, 0.01), (0.052, 0.08, 0.055), self._skin, rings=5),
            ball((0, hips + 0.715, 0.02), (0.085, 0.115, 0.1), self._head),
        ]
        for limb, side in enumerate((-1, 1)):
            leg = _limb((0.09 * side, hips, 0), (THIGH, thighs[limb]), (SHIN, shins[limb]))
            arm = _limb(
                (0.2 * side, hips + 0.49, 0), (UPPER_ARM, arms[limb]), (FOREARM, forearms[limb])
            )
            arm[1:, 0] += 0.04 * side
            parts += [
                tube(leg, (0.098, 0.088, 0.068, 0.066, 0.05), self._trousers),
                ball(leg[-1] + (0, -0.025, 0.05), (0.052, 0.05, 0.135), self._shoes, rings=5),
                ball(arm[0], 0.062, self._sleeve, rings=5),
                tube(arm, (0.06, 0.056, 0.05, 0.047, 0.038), self._sleeve),
                ball(1.3 * arm[-1] - 0.3 * arm[-2], (0.028, 0.06, 0.042), self._skin, rings=5),
            ]
        return parts


def _limb(start: tuple[float, float, float], *bones: tuple[float, float]) -> np.ndarray:
    """(5, 3) the joints and midpoints of two bones, each a length and an angle."""
    halves = [
        (0, -np.cos(angle) * length / 2, np.sin(angle) * length / 2) for length, angle in bones
    ]
    return np.cumsum([start, *np.repeat(halves, 2, axis=0)], axis=0)
