import numpy as np
import pytest

from context_proposals.core.errors import InputError
from context_proposals.core.images import check_pair, checked_image

BGRA = np.random.default_rng(0).integers(0, 256, (20, 30, 4), np.uint8)


@pytest.mark.parametrize(
    ("given", "expected"),
    [(BGRA, BGRA[..., :3]), (BGRA[..., :1], BGRA[..., 0]), (BGRA[::-1, :, 1], BGRA[::-1, :, 1])],
    ids=["alpha", "one channel", "strided"],
)
def test_images_become_contiguous_bgr_or_grey(given, expected):
    image = checked_image(given, "left")
    assert image.flags.c_contiguous
    np.testing.assert_array_equal(image, expected)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "NoneType"),
        ("left.png", "str"),
        (BGRA / 255, "float64"),
        (BGRA.T, "shape"),
        (BGRA[:0], "at least"),
        (np.broadcast_to(np.uint8(0), (16, 8193)), "limit"),
        (np.broadcast_to(np.uint8(0), (4000, 4000)), "limit"),
    ],
)
def test_other_things_are_refused_by_name(given, cause):
    with pytest.raises(InputError, match=f"right image.*{cause}"):
        checked_image(given, "right")


def test_a_pair_has_one_size():
    check_pair(BGRA, BGRA[..., 0])
    with pytest.raises(InputError, match=r"30x20.*30x19"):
        check_pair(BGRA, BGRA[1:])
