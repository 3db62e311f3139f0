"""Single-frame results made by hand, so that tests of the tracker depend on no weights."""

from dataclasses import dataclass

import numpy as np

from context_proposals import Boxes, Result, StereoCamera
from context_proposals.depth import Depth
from context_proposals.fusion import Verdict
from context_proposals.proposals.evidence import Evidence
from context_proposals.semantics.layout import FEATURE_CHANNELS
from context_proposals.semantics.network_output import NetworkOutput

SIZE, STRIDE = (240, 480), 8
CAMERA = StereoCamera(400, 400, 240, 120, 0.5)
SEEN, UNJUDGED = 30.0, np.inf


@dataclass
class Thing:
    """`look` seeds its features and its colour. `score` None: the detector misses it.

    `own` is the score that our own proposer gives it, and `z` its distance in metres.
    """

    xyxy: tuple
    margin: float = SEEN
    score: float | None = 0.9
    name: str = "person"
    look: int = 0
    own: float = 0.0
    z: float | None = None


def at(x, y=60, width=40, height=120, **rest):
    return Thing((x, y, x + width, y + height), **rest)


def standing(x, z, **rest):
    """A person of 0.6 by 1.8 m whose near side is at (x, 0, z)."""
    u, scale = CAMERA.cx + CAMERA.fx * x / z, CAMERA.fx / z
    return at(u - 0.3 * scale, CAMERA.cy - 0.9 * scale, 0.6 * scale, 1.8 * scale, z=z, **rest)


def boxes(things):
    return Boxes([t.xyxy for t in things], [t.score for t in things], [t.name for t in things])


def frame(*things, size=SIZE):
    """Later things are painted over earlier ones."""
    features = np.ones((size[0] // STRIDE, size[1] // STRIDE, FEATURE_CHANNELS), np.uint8)
    image, disparity = np.full((*size, 3), 128, np.uint8), np.full(size, np.nan, np.float32)
    for thing in things:
        left, top, right, bottom = np.nan_to_num(thing.xyxy).clip(0, 1e4).round().astype(int)
        rng = np.random.default_rng(thing.look)
        cells = np.s_[top // STRIDE : -(-bottom // STRIDE), left // STRIDE : -(-right // STRIDE)]
        features[cells] = 255 * rng.random(FEATURE_CHANNELS) ** 3
        image[top:bottom, left:right] = rng.integers(0, 256, 3)
        if thing.z:
            disparity[top:bottom, left:right] = CAMERA.fx * CAMERA.baseline / thing.z
    depth = Depth(disparity, CAMERA) if any(thing.z for thing in things) else None
    scene = NetworkOutput(size, features, features, features)
    detected = [thing for thing in things if thing.score is not None]
    given, margins = boxes(detected), np.array([thing.margin for thing in detected], float)
    reasons = np.where(margins < 0, "a wall", np.where(margins == UNJUDGED, "poor view", "kept"))
    verdict = Verdict(given, margins, reasons.astype(object), given.scores.copy())
    own = [thing for thing in things if thing.own]
    objects = Boxes([t.xyxy for t in own], [t.own for t in own], ["Pedestrian"] * len(own))
    missed = objects[np.array([t.own >= 0.4 and (t.score or 0) < 0.5 for t in own], bool)]
    evidence = Evidence(scene, {}, depth, image)
    return Result(objects, objects, verdict, missed, evidence)


def play(tracker, frames, rate=10, start=0.0):
    """Each frame is a list of things."""
    return [tracker.update(start + n / rate, frame(*things)) for n, things in enumerate(frames)]
