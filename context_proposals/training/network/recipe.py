"""From a corpus to the network's two files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.semantics.network import HALF_FILE, INT8_FILE, network_input
from context_proposals.training.corpus import Corpus
from context_proposals.training.network import courses
from context_proposals.training.network.architecture import Network
from context_proposals.training.network.crops import Crops
from context_proposals.training.network.descent import Course
from context_proposals.training.network.export import export_half, export_int8
from context_proposals.training.network.outlines import outline
from context_proposals.training.network.photometry import normalised
from context_proposals.training.network.restore import restore
from context_proposals.training.network.sprites import collect_sprites
from context_proposals.training.network.teacher import dino_guesser, model_guesser, taught_frames
from context_proposals.training.plan import Plan

STEM_STEPS, STEM_RATES = 200, {"": 5e-3}
# For ImageNet's layers and for ours, in batches of this size.
RATES, RATED_BATCH = {"layer": 5e-4, "": 1e-3}, 8
CALIBRATION_IMAGES = 32
# A trained network needs only a nudge.
FINE_TUNING = 0.1


def _whole_images(corpus: Corpus, count: int, seed: int) -> Iterator[Tensor]:
    rng = np.random.default_rng(seed)
    for _ in range(count):
        image = network_input(corpus.draw(rng).image, Settings().network_pixels)
        yield normalised(torch.from_numpy(image[None]).movedim(3, 1).float())


def exported(network: Network, corpus: Corpus, seed: int) -> dict[str, bytes]:
    network = network.cpu().to(memory_format=torch.contiguous_format)
    images = _whole_images(corpus, CALIBRATION_IMAGES, seed)
    return {HALF_FILE: export_half(network), INT8_FILE: export_int8(network, images)}


def trained_network(
    corpus: Corpus, plan: Plan, start: ModelFolder | None, work: Path
) -> dict[str, bytes]:
    """`start` is a model to go on from, in place of ImageNet's weights."""
    if start and not corpus.painted:
        corpus.boxed = taught_frames(corpus.boxed, work / "guesses", lambda: model_guesser(start))
    elif plan.teachers:
        guesser = partial(dino_guesser, corpus, plan.seed)
        corpus.boxed = taught_frames(corpus.boxed, work / "guesses", guesser)
    sprites = collect_sprites(corpus, outline if plan.teachers else lambda _: [], plan.seed)
    crops = Crops(corpus, sprites, plan.seed)
    share = (plan.batch / RATED_BATCH) ** 0.5
    if start:
        images = torch.from_numpy(np.stack([crops[i]["image"] for i in range(plan.batch)]))
        network = restore(start.read(HALF_FILE), normalised(images.movedim(3, 1).float()))
        share *= FINE_TUNING
    else:
        course = Course("stem", min(STEM_STEPS, plan.steps), plan.batch, STEM_RATES)
        network = courses.imagenet_network(crops, course, work)
    rates = {name: share * rate for name, rate in RATES.items()}
    course = Course("network", plan.steps, plan.batch, rates)
    courses.fit_network(network, crops, course, work)
    return exported(network, corpus, plan.seed)
