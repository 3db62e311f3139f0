import numpy as np
import pytest

from context_proposals.synthetic import Street, cutouts
from context_proposals.synthetic.damage import DAMAGES
from context_proposals.training.network.photometry import detail_lost


@pytest.fixture(scope="module")
def image():
    return Street(size=(192, 320))[0].left


@pytest.mark.parametrize("name", DAMAGES)
def test_damage_is_seeded_and_grows_with_its_strength(image, name):
    before = image.copy()
    weak, again, strong = (DAMAGES[name](image, s, np.random.default_rng(1)) for s in (0.2, 0.2, 1))
    np.testing.assert_array_equal(weak, again)
    np.testing.assert_array_equal(image, before)
    assert (strong.shape, strong.dtype) == (image.shape, np.uint8)
    errors = [np.abs(each.astype(int) - image).mean() for each in (weak, strong)]
    assert 0 < errors[0] <= errors[1]


def test_blur_loses_detail_and_less_contrast_does_not():
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (48, 80, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    assert detail_lost(image, image // 3).max() < 0.05
    assert detail_lost(image, DAMAGES["defocus"](image, 1, rng)).mean() > 0.5


def test_a_turned_cut_out_keeps_its_colour_and_swaps_its_sides():
    lying = cutouts.turned(np.full((40, 10, 4), (10, 100, 200, 255), np.uint8), 90)
    assert lying.shape[:2] == pytest.approx((10, 40), abs=1)
    assert lying[5, 20].tolist() == [10, 100, 200, 255]


@pytest.mark.parametrize(
    ("corner", "area"), [((-2, -3), 2), ((3, 3), 16), ((9, 8), 2), ((20, 0), 0)]
)
def test_a_layer_is_cut_by_the_images_edge(corner, area):
    image = np.zeros((10, 10, 3), np.uint8)
    cutouts.lay(image, np.ones((4, 4, 4), np.float32), np.array(corner))
    assert (image[..., 0] == 255).sum() == area
