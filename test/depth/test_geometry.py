import numpy as np
import pytest

from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.depth import Depth

CAMERA = StereoCamera(400, 400, 10, 8, 0.05, disparity_offset=2)


def test_a_drivers_depth_image_gives_its_own_depths_back():
    metres, unknown = np.full((16, 20), 2.5, np.float32), [0, np.nan, np.inf, -np.inf, -1]
    metres[0, : len(unknown)] = unknown
    points = Depth(CAMERA.disparity(metres), CAMERA).points
    assert np.isnan(points[0, : len(unknown)]).all()
    np.testing.assert_allclose(points[1:, :, 2], 2.5, rtol=1e-5)


def test_without_a_camera_there_is_only_disparity():
    depth = Depth(np.ones((16, 16)))
    assert (depth.disparity.dtype, depth.points, depth.ground) == (np.float32, None, None)


@pytest.mark.parametrize(
    "image", [np.ones((16, 16), np.uint8), np.ones((16, 16, 3)), np.ones((16, 9000)), None]
)
def test_other_arrays_are_refused(image):
    with pytest.raises(InputError, match="disparity"):
        Depth(image, CAMERA)
