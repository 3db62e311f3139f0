import cv2
import numpy as np
import pytest

from context_proposals.semantics import NetworkOutput, colourise, labels


@pytest.mark.parametrize("size", [(96, 128), (75, 101), (17, 23), (400, 300)])
@pytest.mark.parametrize("threads", [1, 3])
def test_labels_are_the_likeliest_after_bilinear_enlargement(size, threads):
    rng = np.random.default_rng(0)
    blobs = cv2.resize(rng.integers(0, 12, (8, 8), np.uint8), (32, 24), interpolation=0)
    probabilities = (np.eye(12)[blobs] * rng.integers(120, 256, (24, 32, 1))).astype(np.uint8)
    smooth = np.dstack([cv2.resize(probabilities[..., c] * 1.0, size[::-1]) for c in range(12)])
    ours = labels(NetworkOutput(size, probabilities, probabilities, probabilities), threads)
    chosen = np.take_along_axis(smooth, ours[..., None], 2)[..., 0]
    np.testing.assert_allclose(chosen, smooth.max(axis=2), atol=0.05)


def test_each_label_has_its_own_colour():
    assert len(np.unique(colourise(np.arange(12, dtype=np.uint8)[None])[0], axis=0)) == 12
