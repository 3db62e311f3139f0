"""Pixel labels for the frames that have only boxes, model-labelled with DINOv2 (Oquab et al.).

DINOv2 stays frozen. A small head learns the labels of its patches from the frames that have them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm, trange
from tqdm.contrib.concurrent import thread_map

from context_proposals import semantics
from context_proposals.core.atomic_write import atomic_write
from context_proposals.core.classes import LABELS
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.io.segmentation import IGNORED
from context_proposals.training.dataset import Dataset, PaintedFrame
from context_proposals.training.network.architecture import imagenet_input, normalised
from context_proposals.training.network.partial_labels import GUESSED, MARKING, PEOPLE, ROAD
from context_proposals.training.network.trainer import DEVICE, PRECISION, mixed_precision

DINO = "facebook/dinov2-small"
PATCH, WIDTH, READ_BLOCKS = 14, 384, (6, 9, 12)
# Patches from the top of an image to its bottom, and the most across that attend to each other.
ROWS, MOST_COLUMNS = 28, 48
# The head answers for PARTS x PARTS parts of a patch.
PARTS = 2
LESSON_FRAMES, PATCHES_A_FRAME = 260, 800
HEAD_STEPS, HEAD_BATCH = 2500, 512
SURE = 0.65

# From a BGR image to ids from `partial_labels`.
Guesser = Callable[[np.ndarray], np.ndarray]


class Teacher:
    def __init__(self) -> None:
        from transformers import Dinov2Model  # Slow to import.

        self._dino = Dinov2Model.from_pretrained(DINO).to(DEVICE, PRECISION)
        self._head = nn.Sequential(
            nn.Dropout(0.2),
            nn.Linear(len(READ_BLOCKS) * WIDTH, WIDTH),
            nn.GELU(),
            nn.Linear(WIDTH, len(LABELS) * PARTS**2),
            nn.Unflatten(1, (len(LABELS), PARTS**2)),
        ).to(DEVICE)

    def learn(self, frames: Sequence[PaintedFrame]) -> None:
        lessons = [self._lesson(frame) for frame in tqdm(frames, desc="teacher's features")]
        patches, shares = (torch.cat(part) for part in zip(*lessons, strict=True))
        optimiser = torch.optim.AdamW(self._head.train().parameters(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, HEAD_STEPS)
        for _ in trange(min(HEAD_STEPS, 20 * len(frames)), desc="teacher"):
            rows = torch.randint(len(patches), (HEAD_BATCH,), device=DEVICE)
            optimiser.zero_grad()
            functional.cross_entropy(self._logits(patches[rows]), shares[rows]).backward()
            optimiser.step()
            schedule.step()
        self._head.eval()

    @torch.no_grad()
    def probabilities(self, image: np.ndarray) -> Tensor:
        """(len(LABELS), H, W) for an (H, W, 3) BGR image."""
        patches = self._patches(image)
        logits = self._logits(patches.flatten(0, 1)).flatten(1).T.unflatten(1, patches.shape[:2])
        parts = functional.pixel_shuffle(logits[None], PARTS).softmax(1)
        return functional.interpolate(parts, image.shape[:2], mode="bilinear")[0]

    def _logits(self, patches: Tensor) -> Tensor:
        with mixed_precision():
            return self._head(patches).float()

    @torch.no_grad()
    def _patches(self, image: np.ndarray) -> Tensor:
        """(ROWS, columns, channels). Attention is quadratic, so a wide image goes in tiles."""
        columns = ROWS * image.shape[1] / image.shape[0]
        tiles = int(np.ceil(columns / MOST_COLUMNS))
        image = cv2.resize(image, (tiles * round(columns / tiles) * PATCH, ROWS * PATCH))
        pixels = torch.from_numpy(np.stack(np.hsplit(image, tiles))).to(DEVICE)
        pixels = imagenet_input(normalised(pixels)).to(PRECISION)
        states = self._dino(pixels, output_hidden_states=True).hidden_states
        tokens = torch.cat([functional.layer_norm(states[b], (WIDTH,)) for b in READ_BLOCKS], 2)
        return torch.cat(tokens[:, 1:].unflatten(1, (ROWS, -1)).unbind(), 1)

    def _lesson(self, frame: PaintedFrame) -> tuple[Tensor, Tensor]:
        """Some patches, those of rare labels first, and each label's share of their parts."""
        example = frame.example()
        patches, labels = self._patches(example.image), example.labels
        labels = torch.from_numpy(np.where(labels == MARKING, ROAD, labels)).to(DEVICE)
        masks = labels == torch.arange(len(LABELS), device=DEVICE)[:, None, None]
        parts = functional.adaptive_avg_pool2d(
            masks.float(), (ROWS * PARTS, patches.shape[1] * PARTS)
        )
        shares = (
            functional.pixel_unshuffle(parts, PARTS).flatten(1).T.unflatten(1, (len(LABELS), -1))
        )
        rarity = (shares.sum(2) / (shares.sum((0, 2)) + 100) ** 0.4).sum(1) + 1e-9
        rows = torch.multinomial(rarity, min(PATCHES_A_FRAME, len(rarity)))
        return patches.flatten(0, 1)[rows], shares[rows]


def guessed_labels(probabilities: Tensor) -> np.ndarray:
    """Ids from `partial_labels`. Every person is a pedestrian: the boxes say better who rides."""
    probabilities[PEOPLE[0]] += probabilities[PEOPLE[1]]
    probabilities[PEOPLE[1]] = 0
    chance, label = probabilities.max(dim=0)
    return torch.where(chance > SURE, GUESSED + label, IGNORED).byte().cpu().numpy()


def dino_guesser(dataset: Dataset, seed: int) -> Guesser:
    torch.manual_seed(seed)
    teacher = Teacher()
    teacher.learn(dataset.some_painted(LESSON_FRAMES, np.random.default_rng(seed)))
    return lambda image: guessed_labels(teacher.probabilities(image))


def model_guesser(model: ModelFolder) -> Guesser:
    """With no pixel labels at all, a model's own keep it from forgetting them."""
    network = semantics.Semantics(Settings(model=str(model.path), device="cpu"))
    ids = np.arange(len(LABELS), dtype=np.uint8)
    ids[PEOPLE] = PEOPLE[0]
    return lambda image: GUESSED + ids[semantics.labels(network.infer(image))]


def teach(
    dataset: Dataset, most: int, folder: Path, make_guesser: Callable[[], Guesser], seed: int
) -> None:
    """Give a sample of the boxed frames guessed labels. Those already in `folder` are kept."""
    frames = list(dataset.boxed)
    rows = dataset.some_boxed(most, np.random.default_rng((seed, 2)))
    files = {row: folder / f"{row}.png" for row in rows}
    if waiting := [row for row, file in files.items() if not file.exists()]:
        guess = make_guesser()

        def label(row: int) -> None:
            with atomic_write(files[row]) as file:
                file.write_bytes(cv2.imencode(".png", guess(frames[row].image()))[1])

        # On a GPU, reading and writing the images takes longer than labelling them.
        threads = 3 if DEVICE.type == "cuda" else 1
        thread_map(label, waiting, max_workers=threads, desc="teacher's labels")
    for row, file in files.items():
        frames[row] = replace(frames[row], guesses=file)
    dataset.boxed = frames
