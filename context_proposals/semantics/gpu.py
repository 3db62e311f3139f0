"""The network and its scene on a GPU: buffers, transfers and launches."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from context_proposals.runtime import onnx_session
from context_proposals.runtime.cuda import attach
from context_proposals.runtime.cuda.device_buffer import DeviceBuffer, over, synchronize
from context_proposals.semantics import gpu_kernels as kernels
from context_proposals.semantics.cells import LABEL_COUNT
from context_proposals.semantics.layout import BOX, DENSE_CHANNELS, FEATURE_CHANNELS, INPUT, STRIDE
from context_proposals.semantics.network_output import NetworkOutput

_CHANNELS = {
    "labels": 4 * LABEL_COUNT,
    "scores": 4 * BOX,
    "boxes": 4 * (DENSE_CHANNELS - BOX),
    "features": FEATURE_CHANNELS,
}


@dataclass(eq=False)
class DeviceOutput:
    """A `NetworkOutput`'s arrays on the GPU, attached to its `probabilities`.

    Attributes:
        features: with the network's batch axis.
        likeliest: (h, w) each cell's label.
        sums: the integral images of the labels and the features, once a box has needed them.
    """

    probabilities: DeviceBuffer
    features: DeviceBuffer
    dense: DeviceBuffer
    likeliest: DeviceBuffer
    sums: tuple[DeviceBuffer, DeviceBuffer] | None = None

    def labels(self, size: tuple[int, int]) -> np.ndarray:
        """(H, W) uint8 on the host."""
        result = _bytes(*size)
        kernels.label_pixels[over(*size)](self.probabilities.grid, self.likeliest.grid, result.grid)
        return result.download()


def infer(
    session: Any, image: np.ndarray, seen: tuple[int, int], size: tuple[int, int]
) -> NetworkOutput:
    """The scene of a frame of `size`, from an image of it that the network sees at `seen`."""
    sent = DeviceBuffer.of(image)
    packed = _bytes(1, seen[0], seen[1] // STRIDE, 3 * STRIDE)
    shape = (*image.shape[:2], math.prod(image.shape[2:]))
    kernels.resize[over(*seen)](sent.array, shape, packed.array, seen)
    rows, columns = seen[0] // STRIDE, seen[1] // STRIDE
    outputs = {name: _bytes(1, rows // 2, columns // 2, n) for name, n in _CHANNELS.items()}
    *heads, features = outputs.values()
    probabilities, dense = (_bytes(rows, columns, n) for n in (LABEL_COUNT, DENSE_CHANNELS))
    likeliest = _bytes(rows, columns)
    synchronize()
    onnx_session.run_in_place(session, "cuda", {INPUT: packed}, outputs)
    kernels.unpack[over(rows, columns)](
        *(head.grid for head in heads), probabilities.grid, dense.grid, likeliest.grid
    )
    # Context, candidates and familiarity read these on the CPU.
    host = probabilities.start_download(), features.start_download()[0], dense.download()
    attach(host[0], DeviceOutput(probabilities, features, dense, likeliest))
    return NetworkOutput(size, *host)


def _bytes(*shape: int) -> DeviceBuffer:
    return DeviceBuffer(*shape, dtype=np.uint8)
