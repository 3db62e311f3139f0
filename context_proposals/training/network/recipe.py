"""From a corpus to the network's two files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from context_proposals.config import Settings
from context_proposals.semantics.network import HALF_FILE, INT8_FILE, network_input
from context_proposals.training.corpus import Corpus
from context_proposals.training.network import courses
from context_proposals.training.network.architecture import Network
from context_proposals.training.network.crops import Crops
from context_proposals.training.network.descent import Course
from context_proposals.training.network.export import export_half, export_int8
from context_proposals.training.network.pasting import collect_sprites
from context_proposals.training.network.photometry import normalised
from context_proposals.training.network.restore import restore
from context_proposals.training.plan import Plan

STEM_STEPS = 500
CALIBRATION_IMAGES = 48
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
    corpus: Corpus, plan: Plan, start: bytes | None, work: Path
) -> dict[str, bytes]:
    """`start` is a half-precision network to go on from, in place of ImageNet's weights."""
    seed, small_batch = plan.seed, max(plan.batch // 2, 2)
    teacher = None
    if plan.teacher_steps:
        course = Course("teacher", plan.teacher_steps, small_batch, courses.TEACHER_RATES)
        teacher = courses.train_teacher(corpus, course, work, seed)
    # The rates are for batches of 32.
    share = (plan.batch / 32) ** 0.5
    if start:
        sample = Crops(corpus, [], seed)
        images = torch.from_numpy(np.stack([sample[i]["image"] for i in range(plan.batch)]))
        network = restore(start, normalised(images.movedim(3, 1).float()))
        share *= FINE_TUNING
    else:
        course = Course("stem", min(STEM_STEPS, plan.steps), small_batch, {"": 5e-3})
        network = courses.imagenet_network(corpus, course, work, seed)
    rates = {name: share * rate for name, rate in courses.NETWORK_RATES.items()}
    crops = Crops(corpus, collect_sprites(corpus, seed), seed + 2)
    courses.train_network(
        network, teacher, crops, Course("network", plan.steps, plan.batch, rates), work
    )
    return exported(network, corpus, seed)
