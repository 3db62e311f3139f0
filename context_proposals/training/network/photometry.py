"""Other cameras, other light and bad views, and how much of the picture they take away."""

from __future__ import annotations

import cv2
import numpy as np

from context_proposals.semantics.layout import STRIDE
from context_proposals.synthetic.damage import DAMAGES, mixed, noise, smooth_noise

RELIT_SHARE, DAMAGED_SHARE, COVERED_SHARE = 0.55, 0.24, 0.025
# Detail is what a box filter of the first side removes, at half size, and is compared over squares
# of the second. Its variance counts from the third on, in levels squared.
DETAIL, WINDOW, FAINT = 9, 17, 1.5
# The view counts as lost between these correlations with the undamaged one.
CLEAR, LOST = 0.92, 0.3


def relit(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random colour, tone, exposure, shadows and sharpness."""

    def draw(low: float, high: float, chance: float) -> float:
        return rng.uniform(low, high) * (rng.random() < chance)

    swap, saturation = draw(0, 1, 0.1), (1 + draw(-0.6, 0.4, 0.7)) * (rng.random() > 0.12)
    colours = (1 - swap) * np.eye(3) + swap * np.eye(3)[::-1]
    colours *= np.exp([[draw(-0.14, 0.14, 0.6)] for _ in range(3)])
    image = cv2.transform(image, saturation * colours + (1 - saturation) / 3)
    levels = np.linspace(0, 1, 256) ** np.exp(draw(-0.5, 0.45, 0.7))
    levels = (levels * np.exp(draw(-0.35, 0.35, 0.7))).clip(0, 1) * np.exp(draw(-1.3, -0.3, 0.1))
    image = cv2.LUT(image, (255 * levels).round().astype(np.uint8))
    if rng.random() < 0.25:
        shade = 1 - np.exp(-draw(0, 2.5, 1) * smooth_noise(image, 5, rng).clip(0, 0.6))
        image = mixed(image, np.zeros_like(image), shade)
    if blur := draw(-1, 1, 0.4):
        image = cv2.addWeighted(image, 1 - blur, cv2.blur(image, (3, 3)), blur, 0)
    return noise(image, draw(0, 0.13, 1), rng) if rng.random() < 0.15 else image


def _covered(image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """With a part of it, or all, blackened, blinded or smeared; and (H, W) how much."""
    field = smooth_noise(image, 3, rng) + rng.uniform(-1, 2)
    cover = (field * np.exp(rng.uniform(1, 4))).clip(0, 1)
    shade = np.clip(rng.uniform(-120, 375), 0, 255) + rng.uniform(-50, 50, 3) * (rng.random() < 0.4)
    smear = rng.uniform(0.3, 1) * (rng.random() < 0.4)
    veil = (smear * cv2.blur(image, (48, 48)) + (1 - smear) * shade).clip(0, 255).astype(np.uint8)
    veil = noise(veil, np.expm1(rng.uniform(0, 4)) / 45 * (rng.random() < 0.5), rng)
    return mixed(image, veil, cover * rng.choice((1, 0.97))), cover


def detail_lost(clean: np.ndarray, damaged: np.ndarray) -> np.ndarray:
    """(H / STRIDE, W / STRIDE) from 0 to 1. Lower contrast alone loses little."""
    greys = (cv2.pyrDown(cv2.cvtColor(each, cv2.COLOR_BGR2GRAY)) for each in (clean, damaged))
    a, b = (grey - cv2.blur(grey.astype(np.float32), (DETAIL,) * 2) for grey in greys)
    step = STRIDE // 2
    ab, aa, bb = (cv2.blur(p, (WINDOW,) * 2)[::step, ::step] for p in (a * b, a * a, b * b))
    correlation = (ab + 3 * FAINT) / (np.sqrt(np.abs(aa * (bb + FAINT))) + 3 * FAINT)
    return ((CLEAR - correlation) / (CLEAR - LOST)).clip(0, 1)


def degraded(image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The image as another camera might see it, and for each cell how much of the view is lost."""
    clean = image = relit(image, rng) if rng.random() < RELIT_SHARE else image
    lost = np.zeros(image[::STRIDE, ::STRIDE].shape[:2], np.float32)
    if rng.random() < DAMAGED_SHARE:
        for name in rng.choice(list(DAMAGES), 1 + (rng.random() < 0.2), replace=False):
            image = DAMAGES[name](image, rng.uniform(0.05, 1), rng)
        lost = detail_lost(clean, image)
    if rng.random() < COVERED_SHARE:
        image, cover = _covered(image, rng)
        lost = np.maximum(lost, cover[::STRIDE, ::STRIDE])
    return image, lost.astype(np.float32)
