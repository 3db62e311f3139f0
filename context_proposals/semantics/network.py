"""Running the network in ONNX Runtime."""

from __future__ import annotations

import math

import cv2
import numpy as np
import onnxruntime

from context_proposals.classes import LABELS
from context_proposals.compiled import depends_on, kernel, read_only
from context_proposals.config import Settings
from context_proposals.errors import InputError
from context_proposals.images import checked_image
from context_proposals.model_folder import ModelFolder
from context_proposals.semantics import layout
from context_proposals.semantics.layout import BOX, BYTES, DENSE_CHANNELS, INPUT, INPUT_MULTIPLE
from context_proposals.semantics.scene import Scene
from context_proposals.threads import in_bands, thread_count

INT8_FILE, HALF_FILE = "network.onnx", "network_half.onnx"
# Enlarging a small image helps with thin and far things only up to here.
MOST_ZOOM = 1.25
_LABEL_COUNT = len(LABELS)
# exp(logit - the cell's highest logit), by their difference in bytes.
_EXPONENTIALS = np.exp(-np.arange(256) * BYTES["labels"][0]).astype(np.float32)


def network_input(image: np.ndarray, pixels: int) -> np.ndarray:
    """A checked image as (H, W, 3) BGR of about `pixels` pixels, as the network takes it."""
    zoom = min(math.sqrt(pixels / (image.shape[0] * image.shape[1])), MOST_ZOOM)
    size = [
        max(round(side * zoom / INPUT_MULTIPLE), 1) * INPUT_MULTIPLE for side in image.shape[:2]
    ]
    # Linear interpolation reads two pixels a side, so it aliases past halving.
    while image.shape[0] > 2.5 * size[0]:
        image = cv2.pyrDown(image)
    image = cv2.resize(image, size[::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image


class Semantics:
    """The stage that turns the left image into a `Scene`."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._threads = thread_count(self.settings.threads)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        # Its threads spin between layers, but not after the last, when our kernels need the cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        folder = ModelFolder(self.settings.model)
        model = folder.read(INT8_FILE)
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no common base of their own.
            raise InputError(
                f"ONNX Runtime cannot load {folder.path / INT8_FILE} "
                f"({' '.join(str(error).split())}): upgrade it, or train the model again."
            ) from None

    def infer(self, left: np.ndarray) -> Scene:
        """From a uint8 BGR or grey image."""
        left = checked_image(left, "left")
        image = network_input(left, self.settings.network_pixels)
        packed = image.reshape(1, len(image), -1, 3 * layout.STRIDE)
        *heads, features = (read_only(out[0]) for out in self._session.run(None, {INPUT: packed}))
        rows, columns = features.shape[:2]
        probabilities = np.empty((2 * rows, 2 * columns, _LABEL_COUNT), np.uint8)
        dense = np.empty((2 * rows, 2 * columns, DENSE_CHANNELS), np.uint8)
        in_bands(_unpack, 2 * rows, self._threads, *heads, probabilities, dense)
        return Scene((left.shape[0], left.shape[1]), probabilities, features, dense)


@kernel
@depends_on(layout)
def _unpack(
    start: int,
    stop: int,
    labels: np.ndarray,
    scores: np.ndarray,
    boxes: np.ndarray,
    probabilities: np.ndarray,
    dense: np.ndarray,
) -> None:
    """Spread the heads' four answers a cell over the finer grid, and take the labels' softmax."""
    for y in range(start, stop):
        for x in range(dense.shape[1]):
            row, column, part = y >> 1, x >> 1, 2 * (y & 1) + (x & 1)
            highest, total = 0, np.float32(0)
            for c in range(_LABEL_COUNT):
                highest = max(highest, labels[row, column, 4 * c + part])
            for c in range(_LABEL_COUNT):
                total += _EXPONENTIALS[np.uint8(highest - labels[row, column, 4 * c + part])]
            scale = np.float32(255) / total
            for c in range(_LABEL_COUNT):
                share = _EXPONENTIALS[np.uint8(highest - labels[row, column, 4 * c + part])]
                probabilities[y, x, c] = np.uint8(share * scale + np.float32(0.5))
            for c in range(BOX):
                dense[y, x, c] = scores[row, column, 4 * c + part]
            for c in range(DENSE_CHANNELS - BOX):
                dense[y, x, BOX + c] = boxes[row, column, 4 * c + part]
