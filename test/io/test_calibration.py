import pytest

from context_proposals.core.errors import InputError
from context_proposals.io.calibration import read_calibration

# A 640x480 camera on which 20 pixels are 2.5 m.
P = "500 0 322 {}\n0 500 236 0\n0 0 1 0"


def ost(side, tx):
    return (
        f"# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n\nheight\n480\n\n"
        f"[narrow_stereo/{side}]\n\ncamera matrix\n425 0 308\n0 426 223\n0 0 1\n\n"
        f"projection\n{P.format(tx)}\n\n"
    )


def yaml_pair(folder, first_line="", p=P, names=("cam_left.yaml", "cam_right.yaml")):
    for name, tx in zip(names, (0, -50), strict=True):
        data = ", ".join(f"{value}." for value in p.format(tx).split())
        (folder / name).write_text(
            f"{first_line}image_width: 640\nimage_height: 480\n"
            f"projection_matrix:\n   rows: 3\n   cols: 4\n   data: [ {data} ]\n"
        )
    return folder / names[0]


@pytest.mark.parametrize("order", [1, -1])
def test_ost_txt_holds_both_cameras(tmp_path, order):
    (tmp_path / "ost.txt").write_text("".join([ost("left", 0), ost("right", -50)][::order]))
    calibration = read_calibration(tmp_path / "ost.txt")
    assert (calibration.size, calibration.right[0, 3]) == ((480, 640), -50)
    assert calibration.camera().depth(20) == pytest.approx(2.5)


def test_ost_txt_of_one_camera_is_refused(tmp_path):
    (tmp_path / "ost.txt").write_text(ost("left", 0))
    with pytest.raises(InputError, match="as a pair"):
        read_calibration(tmp_path / "ost.txt")


@pytest.mark.parametrize("first_line", ["", "%YAML:1.0\n---\n", "%YAML:1.0\n"])
@pytest.mark.parametrize("given", ["cam_left.yaml", "cam_right.yaml", "."])
def test_a_yaml_pair_by_either_file_or_its_folder(tmp_path, first_line, given):
    yaml_pair(tmp_path, first_line)
    assert read_calibration(tmp_path / given).camera().depth(20) == pytest.approx(2.5)


def test_another_scale_is_followed_and_another_shape_is_named(tmp_path):
    calibration = read_calibration(yaml_pair(tmp_path))
    half = calibration.camera((240, 320, 3))
    assert (half.fx, half.cx, half.depth(10)) == pytest.approx((250, 161, 2.5))
    for size in ((720, 1280), (480, 848)):
        with pytest.raises(InputError, match=f"640x480 image, but the image is {size[1]}x"):
            calibration.camera(size)


def test_a_p_for_a_size_that_is_not_stated_is_named(tmp_path):
    gazebo = yaml_pair(tmp_path, p="277 0 160 {} 0 277 120 0 0 0 1 0")
    with pytest.raises(InputError, match="about 320x240, but the image is 640x480"):
        read_calibration(gazebo).camera((480, 640))
