"""Running the network in ONNX Runtime."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from context_proposals.core.images import checked_image
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.runtime import onnx_session, tensorrt
from context_proposals.runtime.compiled import depends_on, kernel, read_only
from context_proposals.runtime.threads import in_bands, thread_count
from context_proposals.semantics import cells, layout
from context_proposals.semantics.cells import LABEL_COUNT, unpack_cell
from context_proposals.semantics.layout import DENSE_CHANNELS, INPUT, INPUT_MULTIPLE
from context_proposals.semantics.network_output import NetworkOutput

INT8_FILE, HALF_FILE = "network.onnx", "network_half.onnx"
# Enlarging a small image helps with thin and far things only up to here.
MOST_ZOOM = 1.25


def network_input(image: np.ndarray, pixels: int) -> np.ndarray:
    """A checked image as (H, W, 3) BGR of about `pixels` pixels, as the network takes it."""
    size = _input_size(image, pixels)
    image = cv2.resize(_halved(image, size), size[::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image


def network_zoom(image: np.ndarray, pixels: int) -> float:
    """About how much the image is enlarged for the network."""
    return min(math.sqrt(pixels / (image.shape[0] * image.shape[1])), MOST_ZOOM)


def _input_size(image: np.ndarray, pixels: int) -> tuple[int, int]:
    zoom = network_zoom(image, pixels)
    height, width = (max(round(side * zoom / INPUT_MULTIPLE), 1) for side in image.shape[:2])
    return height * INPUT_MULTIPLE, width * INPUT_MULTIPLE


def _halved(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Linear interpolation reads two pixels a side, so it aliases past halving."""
    while image.shape[0] > 2.5 * size[0]:
        image = cv2.pyrDown(image)
    return image


class Semantics:
    """The stage that turns the left image into a `NetworkOutput`.

    Attributes:
        device: where the network runs: "cpu" in int8, or "cuda" in half precision.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self._threads = thread_count(settings.threads)
        folder, session = ModelFolder(settings.model), None
        if onnx_session.wants_gpu(settings):
            session = onnx_session.on_gpu(folder.read(HALF_FILE), HALF_FILE, settings)
        self.device = "cuda" if session else "cpu"
        self._engines: dict[tuple[int, int], Any] = {}  # By the size that the network sees.
        self._session = session or onnx_session.on_cpu(
            folder.read(INT8_FILE), str(folder.path / INT8_FILE), settings, spin=True
        )

    def prepare(self, left: np.ndarray) -> None:
        """On a GPU, give images of this one's size a TensorRT engine. The first takes minutes."""
        left = checked_image(left, "left")
        seen = _input_size(left, self.settings.network_pixels)
        if self.device == "cuda" and seen not in self._engines:
            model = ModelFolder(self.settings.model).read(HALF_FILE)
            feed = self._feed(left)
            self._engines[seen] = tensorrt.engine(model, feed, self._session, self.settings)

    def infer(self, left: np.ndarray) -> NetworkOutput:
        """From a uint8 BGR or grey image."""
        left = checked_image(left, "left")
        size = (left.shape[0], left.shape[1])
        if self.device == "cuda":
            from context_proposals.semantics import gpu

            seen = _input_size(left, self.settings.network_pixels)
            return gpu.infer(
                self._engines.get(seen, self._session), _halved(left, seen), seen, size
            )
        *heads, features = (read_only(out[0]) for out in self._session.run(None, self._feed(left)))
        rows, columns = features.shape[:2]
        probabilities = np.empty((2 * rows, 2 * columns, LABEL_COUNT), np.uint8)
        dense = np.empty((2 * rows, 2 * columns, DENSE_CHANNELS), np.uint8)
        in_bands(_unpack, 2 * rows, self._threads, *heads, probabilities, dense)
        return NetworkOutput(size, probabilities, features, dense)

    def _feed(self, left: np.ndarray) -> dict[str, np.ndarray]:
        image = network_input(left, self.settings.network_pixels)
        return {INPUT: image.reshape(1, len(image), -1, 3 * layout.STRIDE)}


@kernel
@depends_on(cells, layout)
def _unpack(
    start: int,
    stop: int,
    labels: np.ndarray,
    scores: np.ndarray,
    boxes: np.ndarray,
    probabilities: np.ndarray,
    dense: np.ndarray,
) -> None:
    for y in range(start, stop):
        for x in range(dense.shape[1]):
            unpack_cell(labels, scores, boxes, y, x, probabilities, dense)
