"""The network and its scene on a GPU: buffers, transfers and launches."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from context_proposals import sessions
from context_proposals.resident import Resident, over, synchronize
from context_proposals.semantics import gpu_kernels as kernels
from context_proposals.semantics.cells import LABEL_COUNT
from context_proposals.semantics.layout import BOX, DENSE_CHANNELS, FEATURE_CHANNELS, INPUT, STRIDE
from context_proposals.semantics.scene import Scene

_CHANNELS = {
    "labels": 4 * LABEL_COUNT,
    "scores": 4 * BOX,
    "boxes": 4 * (DENSE_CHANNELS - BOX),
    "features": FEATURE_CHANNELS,
}


@dataclass(eq=False)
class ResidentScene:
    """A `Scene`'s arrays on the GPU.

    Attributes:
        features: with the network's batch axis.
        likeliest: (h, w) each cell's label.
        sums: the integral images of the labels and the features, once a box has needed them.
    """

    probabilities: Resident
    features: Resident
    dense: Resident
    likeliest: Resident
    sums: tuple[Resident, Resident] | None = None

    def labels(self, size: tuple[int, int]) -> np.ndarray:
        """(H, W) uint8 on the host."""
        result = _bytes(*size)
        kernels.label_pixels[over(*size)](self.probabilities.grid, self.likeliest.grid, result.grid)
        return result.download()


def infer(
    session: Any, image: np.ndarray, uploaded: Any, seen: tuple[int, int], size: tuple[int, int]
) -> Scene:
    """The scene of a frame of `size`, from an image of it that the network sees at `seen`.

    `uploaded` is None, or a flat device array that begins with the image.
    """
    sent = Resident.of(image) if uploaded is None else None
    packed = _bytes(1, seen[0], seen[1] // STRIDE, 3 * STRIDE)
    shape = (*image.shape[:2], math.prod(image.shape[2:]))
    kernels.resize[over(*seen)](sent.array if sent else uploaded, shape, packed.array, seen)
    rows, columns = seen[0] // STRIDE, seen[1] // STRIDE
    outputs = {name: _bytes(1, rows // 2, columns // 2, n) for name, n in _CHANNELS.items()}
    *heads, features = outputs.values()
    probabilities, dense = (_bytes(rows, columns, n) for n in (LABEL_COUNT, DENSE_CHANNELS))
    likeliest = _bytes(rows, columns)
    synchronize()
    sessions.run_in_place(session, "cuda", {INPUT: packed}, outputs)
    kernels.unpack[over(rows, columns)](
        *(head.grid for head in heads), probabilities.grid, dense.grid, likeliest.grid
    )
    # Context, candidates and familiarity read these on the CPU.
    host = probabilities.start_download(), features.start_download()[0], dense.download()
    return Scene(size, *host, ResidentScene(probabilities, features, dense, likeliest))


def _bytes(*shape: int) -> Resident:
    return Resident(*shape, dtype=np.uint8)
