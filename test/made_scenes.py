"""Scenes made by hand, whose dense head has found exactly the given objects."""

import numpy as np

from context_proposals.proposals.evidence import Evidence
from context_proposals.semantics import NetworkOutput
from context_proposals.semantics.layout import BOX, BYTES, OFFSET_UNIT, SIZE_UNIT, STRIDE


def as_bytes(name, values):
    step, zero = BYTES[name]
    return np.clip(np.round(np.asarray(values) / step + zero), 0, 255).astype(np.uint8)


def random_scene(size=(96, 256), objects=(), seed=0):
    """`objects` are (box in pixels, dense class, logit)."""
    rng = np.random.default_rng(seed)
    grid = (size[0] // STRIDE, size[1] // STRIDE)
    dense = np.zeros((*grid, BOX + 4), np.uint8)
    dense[..., BOX:] = as_bytes("boxes", [0, 0, -1, -1])
    ys, xs = (np.indices(grid) + 0.5) * STRIDE
    for (left, top, right, bottom), index, logit in objects:
        width, height = right - left, bottom - top
        dx, dy = ((left + right) / 2 - xs) / width, ((top + bottom) / 2 - ys) / height
        core = (abs(dx) < 0.25) & (abs(dy) < 0.25)
        sides = np.log(np.full((*grid, 2), (width, height)) / SIZE_UNIT)
        dense[core, BOX:] = as_bytes(
            "boxes", np.dstack([dx / OFFSET_UNIT, dy / OFFSET_UNIT, sides])
        )[core]
        dense[core, index] = as_bytes("scores", logit - 4 * np.hypot(dx, dy))[core]
    probabilities = (rng.dirichlet(np.full(12, 0.3), grid) * 255).round().astype(np.uint8)
    features = rng.integers(0, 256, (grid[0] // 2, grid[1] // 2, 64), np.uint8)
    return NetworkOutput(size, probabilities, features, dense)


def evidence_of(scene, depth=None):
    return Evidence(scene, {}, depth)
