"""The linear SVM over the whole image, scaled to a confidence (section 4, "Using context")."""

from __future__ import annotations

import math

import cv2
import numpy as np

from context_proposals.context.sampling import cells_of, offsets, probability_maps
from context_proposals.core.model_folder import ModelFolder
from context_proposals.core.settings import Settings
from context_proposals.runtime.compiled import kernel, read_only
from context_proposals.runtime.recycling import recycled

DEVIATION = 1 / math.sqrt(2)


def context_file(kind: str) -> str:
    return f"context_{kind}.npz"


class Context:
    """The stage that turns label probabilities into one confidence map a class.

    Its file holds `names`, the SVMs' `weights` (classes, maps, 60), and the `mean` and `deviation`
    of each SVM's output over the training frames. The mean absorbs the SVM's intercept.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        model = ModelFolder(self.settings.model).arrays(context_file(self.settings.context_maps))
        self.names = model["names"].tolist()
        self._weights = model["weights"]
        self._mean, self._deviation = (model[key][:, None, None] for key in ("mean", "deviation"))

    def maps(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        """For each class an (h, 80) float32 map in [0, 1], from a scene's probabilities."""
        scores = svm_scores(
            probability_maps(probabilities, self.settings.context_maps), self._weights
        )
        scaled = np.clip((scores - self._mean) / self._deviation * DEVIATION, -1, 1)
        return dict(zip(self.names, ((scaled + 1) / 2).astype(np.float32), strict=True))


def svm_scores(maps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(classes, h, 80): a linear model over fixed offsets is a convolution."""
    steps = offsets(maps.shape[1])
    reach = int(np.abs(steps).max())
    padded = np.array(
        [cv2.copyMakeBorder(each, *[reach] * 4, cv2.BORDER_REPLICATE) for each in maps]
    )
    scores = np.zeros((len(weights), *maps.shape[1:]), np.float32)
    _convolve(padded, steps + reach, read_only(weights, np.float32), scores)
    return scores


def context_at(confidence: np.ndarray, xyxy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N,) a map's value at the centres of finite boxes in an image of (height, width)."""
    return confidence[cells_of(xyxy, size, len(confidence))]


def full_size(confidence: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The map at the image's (height, width)."""
    # Rounding may lift a saturated value just past itself.
    return cv2.resize(np.minimum(confidence, 1 - 1e-6), size[::-1], recycled(size, np.float32))


@kernel
def _convolve(padded: np.ndarray, steps: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    # Rows keep the padded pitch, so that each term is one long vectorised loop.
    pitch, (_, rows, columns) = padded.shape[2], out.shape
    flat = padded.reshape(len(padded), -1)
    sums = np.empty((rows - 1) * pitch + columns, np.float32)
    for name in range(len(out)):
        sums[:] = 0
        for index in range(len(padded)):
            for sample in range(len(steps)):
                shifted = flat[index, steps[sample, 0] * pitch + steps[sample, 1] :]
                weight = weights[name, index, sample]
                for i in range(len(sums)):
                    sums[i] += weight * shifted[i]
        for y in range(rows):
            for x in range(columns):
                out[name, y, x] = sums[y * pitch + x]
