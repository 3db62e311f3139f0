import made_bags as made
import pytest
from made_bags import FX

from context_proposals.core.errors import InputError
from context_proposals.messages.cameras import to_camera

BASELINES = {
    "KITTI": (*made.KITTI_TX, made.KITTI_BASELINE),
    "ROS": (0, -FX * 0.12, 0.12),
    "wrong sign": (0, FX * 0.12, 0.12),
    "millimetres": (0, -FX * 120, 0.12),
}


@pytest.mark.parametrize(("left", "right", "baseline"), BASELINES.values(), ids=BASELINES)
def test_baselines(left, right, baseline):
    assert to_camera(made.info(left), made.info(right)).baseline == pytest.approx(
        baseline, abs=1e-4
    )


def test_principal_points_may_differ():
    camera = to_camera(made.info(cx=34), made.info(-FX, cx=30))
    assert camera.depth(FX / 10 + 4) == pytest.approx(10)


def test_binning_and_roi():
    infos = [made.info(tx, size=(960, 1280)) for tx in (0, -FX)]
    for info in infos:
        info.binning_x = info.binning_y = 2
        info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 100, 40, 800, 600
    camera = to_camera(*infos, (300, 400))
    assert (camera.fx, camera.cx, camera.cy, camera.baseline) == pytest.approx(
        (FX / 2, 270, 220, 1)
    )


def test_camera_info_of_another_image_size():
    infos = [made.info(tx, size=(375, 1242)) for tx in (0, -FX)]
    assert to_camera(*infos, (370, 1242)).fx == FX
    halved = to_camera(*infos, (187, 621))
    assert (halved.fx, halved.baseline) == pytest.approx((FX / 2, 1))
    with pytest.raises(InputError, match=r"1242x375.*640x480"):
        to_camera(*infos, (480, 640))


def test_an_uncalibrated_camera():
    with pytest.raises(InputError, match="all zeros"):
        to_camera(made.message("sensor_msgs/CameraInfo"), None, made.SIZE)
