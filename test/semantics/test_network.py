import numpy as np
import onnxruntime
import pytest
from scipy.special import softmax

from context_proposals import Settings
from context_proposals.core.classes import LABELS
from context_proposals.core.model_folder import ModelFolder
from context_proposals.semantics import Semantics, labels
from context_proposals.semantics.network import INT8_FILE, network_input
from context_proposals.synthetic import Street


@pytest.fixture(scope="module")
def semantics():
    return Semantics(Settings(device="cpu"))


@pytest.fixture(scope="module")
def image():
    return Street()[0].left


def test_the_scene_is_the_networks_output_spread_and_normalised(semantics, image):
    session = onnxruntime.InferenceSession(
        ModelFolder().read(INT8_FILE), providers=["CPUExecutionProvider"]
    )
    packed = network_input(image, 480_000).reshape(1, 384, -1, 12)
    logits, scores, boxes, features = (out[0] for out in session.run(None, {"image": packed}))

    def spread(grid):
        return grid.reshape(48, 156, -1, 2, 2).transpose(0, 3, 1, 4, 2).reshape(96, 312, -1)

    scene = semantics.infer(image)
    assert np.abs(scene.probabilities - 255 * softmax(spread(logits) / 8, axis=2)).max() < 0.51
    np.testing.assert_array_equal(scene.dense, np.dstack([spread(scores), spread(boxes)]))
    np.testing.assert_array_equal(scene.features, features)


def test_the_rendered_street_has_road_below_and_sky_above(semantics, image):
    ids = labels(semantics.infer(image))
    assert (
        np.isin(ids[330:, 500:800], [LABELS.index("road"), LABELS.index("road_marking")]).mean()
        > 0.9
    )
    assert (ids[:25, 540:740] == LABELS.index("sky")).mean() > 0.9


@pytest.mark.parametrize("shape", [(16, 16), (16, 4000, 3), (3000, 17), (1080, 1920, 3)])
def test_any_image_gets_a_label_for_every_pixel(semantics, shape):
    scene = semantics.infer(np.zeros(shape, np.uint8))
    assert labels(scene).shape == shape[:2]
    assert scene.dense.size / 9 * 16 < 1.1 * 480_000
