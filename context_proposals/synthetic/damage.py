"""Bad weather, bad light and bad lenses, imitated on an image.

Each kind takes an (H, W, 3) uint8 BGR image, a strength from 0 to 1 and a random generator, and
returns a new image. At a strength of 1 a person can only just make out the near objects.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import cv2
import numpy as np

Damage = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]
# Lengths below are pixels of an image of up to this many; in a larger one they grow with it.
USUAL_PIXELS = 480_000


def _unit(image: np.ndarray) -> float:
    return max(math.sqrt(image.shape[0] * image.shape[1] / USUAL_PIXELS), 1)


def mixed(image: np.ndarray, other: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """`other` over `image`, by (H, W) shares."""
    alpha = np.ascontiguousarray(alpha, np.float32)
    return cv2.blendLinear(image, other, 1 - alpha, alpha)


def smooth_noise(image: np.ndarray, cells: int, rng: np.random.Generator) -> np.ndarray:
    """(H, W) float32, about normal, with `cells` independent values along each side."""
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), image.shape[1::-1])


def _line_kernel(length: float, radians: float) -> np.ndarray:
    reach = math.ceil(length / 2)
    end = np.round(length / 2 * np.array([math.cos(radians), math.sin(radians)])).astype(int)
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(kernel, (reach - end).tolist(), (reach + end).tolist(), (1,))
    return kernel / kernel.sum()


def noise(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    channels = rng.choice((1, 3))
    grain = rng.standard_normal((*image.shape[:2], channels), np.float32) * (45 * strength)
    return (image + grain + 0.5).clip(0, 255).astype(np.uint8)


def rain(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    unit, size = _unit(image), np.array(image.shape[1::-1])
    length, slant = rng.uniform(10, 45) * unit, rng.normal(0, 0.25)
    count = int(strength * size.prod() / (3 * length * unit))
    starts = rng.uniform(-length, size, (count, 2))
    ends = starts + np.outer(rng.uniform(0.5, 1.2, count) * length, (np.sin(slant), np.cos(slant)))
    streaks = np.zeros(image.shape[:2], np.uint8)
    lines = list(np.stack([starts, ends], axis=1).astype(np.int32))
    cv2.polylines(streaks, lines, False, (255,), round(unit), cv2.LINE_AA)
    alpha = cv2.GaussianBlur(streaks, (3, 3), rng.uniform(0.2, 1)) * rng.uniform(0.4, 1) / 255
    wet = cv2.convertScaleAbs(image, alpha=1 - 0.35 * strength, beta=rng.uniform(0, 40) * strength)
    return mixed(wet, np.full_like(image, rng.integers(170, 256)), alpha)


def drops(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Water on the lens: each drop shows a blurred and displaced part of the scene."""
    unit, size = _unit(image), np.array(image.shape[1::-1])
    radius = rng.uniform(8, 45) * unit
    cover = np.zeros(image.shape[:2], np.float32)
    for _ in range(math.ceil(0.7 * strength * size.prod() / (np.pi * radius**2))):
        sides = 2 * radius * rng.uniform(0.5, 1.4) * np.array([1, rng.uniform(1, 1.4)])
        cv2.ellipse(cover, (rng.uniform(0, size).tolist(), sides.tolist(), 0), (1,), cv2.FILLED)
    seen = cv2.blur(image, (int(radius * rng.uniform(0.3, 1.2)),) * 2)
    seen = np.roll(seen, (rng.normal(0, radius / 2, 2) * rng.integers(2)).astype(int), (0, 1))
    seen = cv2.convertScaleAbs(seen, beta=rng.uniform(0, 35))
    return mixed(image, seen, cv2.blur(cover, (int(rng.uniform(2, 9) * unit),) * 2))


def haze(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Thickest above the horizon, where things are farthest."""
    far = np.interp(np.linspace(0, 1, len(image)), (0.5, 1), (1, rng.uniform(0.3, 1)))[:, None]
    density = 2.6 * strength * far * (1 + 0.15 * smooth_noise(image, 4, rng))
    return mixed(image, np.full_like(image, rng.integers(140, 245)), 1 - np.exp(-density))


def motion_blur(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    radians = rng.normal(0, 0.2) if rng.random() < 0.6 else rng.uniform(0, np.pi)
    return cv2.filter2D(image, -1, _line_kernel(31 * strength * _unit(image), radians))


def defocus(image: np.ndarray, strength: float, _rng: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), 0.3 + 5 * strength * _unit(image))


def dusk(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Little light, of another colour, and the sensor's noise."""
    gains = np.exp(-2.2 * strength + rng.normal(0, 0.15 * strength, 3))
    levels = 255 * np.linspace(0, 1, 256)[:, None] ** (1 + strength * rng.uniform(0, 0.6)) * gains
    dark = cv2.LUT(image, levels.clip(0, 255).round().astype(np.uint8)[None])
    return noise(dark, strength * rng.uniform(0, 0.12), rng)


def glare(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    veil = (strength * (0.25 + 0.5 * smooth_noise(image, 3, rng))).clip(0, 0.95)
    bright = cv2.convertScaleAbs(image, alpha=1 + 2 * strength)
    return mixed(bright, np.full_like(image, 255), veil)


def compression(image: np.ndarray, strength: float, _rng: np.random.Generator) -> np.ndarray:
    quality = round(60 * (1 - strength) ** 2 + 4)
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR)


def swapped_colours(image: np.ndarray, _strength: float, _rng: np.random.Generator) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


DAMAGES: dict[str, Damage] = {
    "rain": rain,
    "drops on the lens": drops,
    "haze": haze,
    "motion blur": motion_blur,
    "defocus": defocus,
    "dusk": dusk,
    "noise": noise,
    "glare": glare,
    "compression": compression,
    "red and blue swapped": swapped_colours,
}
