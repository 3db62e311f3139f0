"""From a dataset to the network's two files."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from context_proposals.core.atomic_write import atomic_write
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.semantics.network import HALF_FILE, INT8_FILE, network_input
from context_proposals.training.card import generations
from context_proposals.training.dataset import Dataset
from context_proposals.training.mining import detector_files, mine_hard_negatives
from context_proposals.training.network import schedules
from context_proposals.training.network.architecture import Network, normalised
from context_proposals.training.network.crops import Crops
from context_proposals.training.network.export import export_half, export_int8
from context_proposals.training.network.outlines import outline
from context_proposals.training.network.restore import restore
from context_proposals.training.network.sprites import Sprite, collect_sprites
from context_proposals.training.network.teacher import dino_guesser, model_guesser, teach
from context_proposals.training.network.trainer import DEVICE, Schedule
from context_proposals.training.plan import Plan, listed

STEM_STEPS, STEM_RATES = 200, {"": 5e-3}
# For ImageNet's layers and for ours, in batches of this size.
RATES, RATED_BATCH = {"layer": 5e-4, "": 1e-3}, 8
CALIBRATION_IMAGES = 48
# DINOv2 is too slow for every frame.
TAUGHT_FRAMES = 4000 if DEVICE.type == "cuda" else 800
# A trained network needs only a nudge.
FINE_TUNING = 0.1


def _whole_images(dataset: Dataset, count: int, seed: int) -> Iterator[Tensor]:
    rng = np.random.default_rng(seed)
    for _ in range(count):
        image = network_input(dataset.draw(rng).image, Settings().network_pixels)
        yield normalised(torch.from_numpy(image[None]))


def exported(network: Network, dataset: Dataset, seed: int) -> dict[str, bytes]:
    network = network.cpu().to(memory_format=torch.contiguous_format)
    images = _whole_images(dataset, CALIBRATION_IMAGES, seed)
    return {HALF_FILE: export_half(network), INT8_FILE: export_int8(network, images)}


def _sprites(dataset: Dataset, plan: Plan, file: Path) -> list[Sprite]:
    if not file.exists():
        sprites = collect_sprites(dataset, outline if plan.teachers else lambda _: [], plan.seed)
        with atomic_write(file) as part:
            part.write_bytes(pickle.dumps(sprites))
    return pickle.loads(file.read_bytes())


def trained_network(
    dataset: Dataset, plan: Plan, start: ModelFolder | None, work: Path
) -> dict[str, bytes]:
    """`start` is a model to go on from, in place of ImageNet's weights."""
    detectors = detector_files(dataset.root, listed(plan.detectors))
    mine_hard_negatives(dataset, detectors, work / "detections", plan.seed)
    if start and not dataset.painted:
        guesser = partial(model_guesser, start)
        teach(dataset, len(dataset.boxed), work / "guesses", guesser, plan.seed)
    elif plan.teachers:
        guesser = partial(dino_guesser, dataset, plan.seed)
        teach(dataset, TAUGHT_FRAMES, work / "guesses", guesser, plan.seed)
    sprites = _sprites(dataset, plan, work / "sprites.pickle")
    # With the start's own seed, it would be shown the very crops that it has learned.
    crops = Crops(dataset, sprites, plan.seed + (generations(start.card) if start else 0))
    if start:
        images = torch.from_numpy(np.stack([crops[i]["image"] for i in range(plan.batch)]))
        network = restore(start.read(HALF_FILE), normalised(images))
    else:
        schedule = Schedule("stem", min(STEM_STEPS, plan.steps), plan.batch, STEM_RATES)
        network = schedules.imagenet_network(crops, schedule, work)
    share = (plan.rate or (FINE_TUNING if start else 1)) * (plan.batch / RATED_BATCH) ** 0.5
    rates = {name: share * rate for name, rate in RATES.items()}
    schedule = Schedule("network", plan.steps, plan.batch, rates, plan.echoes)
    schedules.fit_network(network, crops, schedule, work)
    return exported(network, dataset, plan.seed)
