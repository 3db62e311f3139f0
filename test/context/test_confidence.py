import cv2
import numpy as np
import pytest
from made_scenes import random_scene
from scipy.ndimage import uniform_filter

from context_proposals import Settings
from context_proposals.context import Context, context_at, full_size
from context_proposals.context.confidence import svm_scores
from context_proposals.context.sampling import context_vectors, offsets, probability_maps


def test_maps_are_shrunk_to_80_wide_and_averaged_over_5_by_5():
    probabilities = random_scene((288, 960)).probabilities
    small = probabilities.reshape(24, 3, 80, 3, 12).mean(axis=(1, 3)).transpose(2, 0, 1) / 255
    expected = uniform_filter(small, (1, 5, 5), mode="nearest")
    np.testing.assert_allclose(probability_maps(probabilities, "semantic"), expected, atol=1e-5)
    ground, vertical, sky = probability_maps(probabilities, "geometric")
    np.testing.assert_allclose(ground, expected[[1, 2, 4]].sum(axis=0), atol=1e-5)
    np.testing.assert_allclose(sky, expected[0], atol=1e-5)
    np.testing.assert_allclose(ground + vertical + sky, 1, atol=0.01)


def test_the_samples_are_12_orientations_at_5_shares_of_the_diagonal():
    radii = np.hypot(*offsets(60).T).reshape(5, 12)
    assert np.abs(radii - [[3], [5], [10], [15], [20]]).max() < 0.71


@pytest.mark.parametrize("rows", [1, 24, 130])
def test_the_convolution_is_the_linear_model_at_every_cell(rows):
    rng = np.random.default_rng(rows)
    maps, weights = rng.random((3, rows, 80), np.float32), rng.normal(size=(2, 3, 60))
    vectors = context_vectors(maps, *np.indices((rows, 80)).reshape(2, -1))
    expected = np.einsum("nms,cms->cn", vectors, weights).reshape(2, rows, 80)
    np.testing.assert_allclose(svm_scores(maps, weights), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["semantic", "geometric"])
def test_objects_belong_at_the_roadside_and_not_in_the_sky(kind):
    ids = np.repeat([0, 3, 1], [40, 12, 44])[:, None].repeat(312, axis=1)  # Sky, building, road.
    maps = Context(Settings(context_maps=kind)).maps((np.eye(12)[ids] * 255).astype(np.uint8))
    assert list(maps) == ["car", "pedestrian", "cyclist"]
    for confidence in maps.values():
        sky, roadside = context_at(
            confidence, np.array([[600, 0, 620, 40], [600, 180, 620, 230]]), (384, 1248)
        )
        assert 0 <= sky < min(0.3, roadside - 0.1)
        np.testing.assert_allclose(
            full_size(confidence, (50, 160)), cv2.resize(confidence, (160, 50)), atol=1e-6
        )
