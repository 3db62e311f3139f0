"""The outlines of boxed people, by Segment Anything (Kirillov et al.). They are model-labelled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from tqdm import trange

from context_proposals.core.boxes import areas
from context_proposals.training.network.architecture import imagenet_input, normalised
from context_proposals.training.network.sprites import CYCLIST, PEDESTRIAN, Sprite
from context_proposals.training.network.trainer import DEVICE, PRECISION

SAM = "facebook/sam-vit-base"
# Its encoder costs the same whatever it is shown, so it is shown a sheet of people at a time.
SHEET, TILES = 1024, 4
TILE = SHEET // TILES
# Of each class, the tallest. A CPU takes seconds for a sheet.
MOST_OUTLINED = {PEDESTRIAN: 1200 if DEVICE.type == "cuda" else 288, CYCLIST: 64}
LEAST_HEIGHT, LEAST_CONTRAST = 52, 14  # Pixels, and the deviation of their levels in the box.
# An outline is kept if the model rates it this well, and it spans this much of its box each way.
LEAST_RATING, LEAST_SPAN = 0.75, (0.6, 0.82)
# One that fills more of its box is a tree or a wall. A less stable one has a vague edge.
MOST_FILL, LEAST_STABILITY = 0.66, 0.8


def _sheet(sprites: Sequence[Sprite]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The image, and the places in it of the sprites and of their boxes."""
    sheet, places, boxes = np.zeros((SHEET, SHEET, 3), np.uint8), [], []
    for number, sprite in enumerate(sprites):
        corner, size = np.array(divmod(number, TILES)) * TILE, np.array(sprite.pixels.shape[1::-1])
        shown = size * TILE // size.max()
        tile = cv2.resize(sprite.pixels[..., :3], shown.tolist(), interpolation=cv2.INTER_CUBIC)
        left, top, right, bottom = place = np.hstack([corner, corner + shown])
        sheet[top:bottom, left:right] = 255 * np.sqrt(tile / max(tile.max(), 1))  # Lifts shade.
        places.append(place)
        boxes.append(sprite.box * np.tile(shown / size, 2) + np.tile(corner, 2))
    return sheet, np.array(places), np.array(boxes, np.float32)


def _cut(sprite: Sprite, logits: np.ndarray) -> Sprite | None:
    inside = sprite.pixels[..., 3] > 220
    alpha = np.clip(0.5 + cv2.resize(logits, sprite.pixels.shape[1::-1]) / 4, 0, 1) * inside
    span = cv2.boundingRect((alpha > 0.5).astype(np.uint8))[2:] / (sprite.box[2:] - sprite.box[:2])
    pixels = np.dstack([sprite.pixels[..., :3], (255 * alpha).astype(np.uint8)])
    clear = (
        (span >= LEAST_SPAN).all()
        and alpha.sum() < MOST_FILL * areas(sprite.box[None])[0]
        and (alpha > 0.75).sum() > LEAST_STABILITY * (alpha > 0.25).sum()
    )
    return replace(sprite, pixels=pixels, outlined=True) if clear else None


def _is_plain_to_see(sprite: Sprite) -> bool:
    left, top, right, bottom = sprite.box.astype(int)
    contrast = sprite.pixels[top:bottom, left:right, :3].std()
    return bool(bottom - top >= LEAST_HEIGHT and contrast >= LEAST_CONTRAST)


@torch.no_grad()
def outline(sprites: Sequence[Sprite]) -> list[Sprite]:
    """The sprites that have a clear outline, with that as their alpha."""
    from transformers import SamModel  # Slow to import.

    sprites = sorted(filter(_is_plain_to_see, sprites), key=lambda s: s.box[1] - s.box[3])
    sprites = [
        sprite
        for kind, most in MOST_OUTLINED.items()
        for sprite in [sprite for sprite in sprites if sprite.kind == kind][:most]
    ]
    model, found = SamModel.from_pretrained(SAM).to(DEVICE, PRECISION), []
    for first in trange(0, len(sprites), TILES**2, desc="outlines"):
        shown = sprites[first : first + TILES**2]
        sheet, places, boxes = _sheet(shown)
        pixels = imagenet_input(normalised(torch.from_numpy(sheet[None])))
        answer = model(
            pixels.to(DEVICE, PRECISION),
            input_boxes=torch.from_numpy(boxes[None]).to(DEVICE),
            multimask_output=False,
        )
        masks, ratings = (
            t.float().cpu().numpy()[0, :, 0] for t in (answer.pred_masks, answer.iou_scores)
        )
        for sprite, place, mask, rating in zip(shown, places, masks, ratings, strict=True):
            left, top, right, bottom = place
            cut = _cut(sprite, cv2.resize(mask, (SHEET, SHEET))[top:bottom, left:right])
            found += [cut] if cut and rating >= LEAST_RATING else []
    return found
