import struct

import cv2
import made_bags as made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.io.bag.definitions import BUILDER, bridge
from context_proposals.messages.driver_depth import to_depth, to_disparity
from context_proposals.messages.pixels import to_image

BGR = made.picture(0)
GREY, ALPHA = BGR[..., 0], np.full(made.SIZE, 255, np.uint8)
CAMERA = StereoCamera(700, 700, 32, 24, 0.5, disparity_offset=3)
EXACT = {
    "bgr8": ("bgr8", BGR, BGR),
    "8UC3": ("8UC3", BGR, BGR),
    "rgb8": ("rgb8", BGR[..., ::-1], BGR),
    "bgra8": ("bgra8", np.dstack([BGR, ALPHA]), BGR),
    "rgba8": ("rgba8", np.dstack([BGR[..., ::-1], ALPHA]), BGR),
    "mono8": ("mono8", GREY, GREY),
    "mono16": ("mono16", GREY.astype("<u2") * 257, GREY),
    "big-endian": ("mono16", (GREY.astype("u2") << 8).astype(">u2"), GREY),
    "12 bits in 16": ("mono16", GREY.astype("<u2") << 4, GREY),
    "rgb16": ("rgb16", BGR[..., ::-1].astype("<u2") << 8, BGR),
}


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize(("encoding", "sent", "wanted"), EXACT.values(), ids=EXACT)
def test_lossless_encodings(encoding, sent, wanted, padding):
    assert np.array_equal(
        to_image(made.image(sent, encoding, padding=padding), "left", bridge), wanted
    )


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer(pattern, bits):
    colour = {"b": 20, "g": 120, "r": 220}
    cell = np.array([colour[letter] << (bits - 8) for letter in pattern], f"u{bits // 8}")
    message = made.image(np.tile(cell.reshape(2, 2), (8, 8)), f"bayer_{pattern}{bits}", padding=2)
    assert to_image(message, "left", bridge)[8, 8].tolist() == [20, 120, 220]


@pytest.mark.parametrize(
    ("encoding", "order"),
    [("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")],
)
def test_yuv(encoding, order):
    red = {"y": 81, "u": 90, "v": 240}  # BT.601
    pixels = np.tile(np.uint8([red[letter] for letter in order]).reshape(2, 2), (16, 8, 1))
    image = to_image(made.image(pixels, encoding, padding=4), "left", bridge)
    assert image[8, 8].tolist() == pytest.approx([0, 0, 255], abs=2)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_compressed(suffix):
    data = cv2.imencode(suffix, BGR)[1]
    image = to_image(made.compressed(data.tobytes(), "rgb8; compressed bgr8"), "left", bridge)
    assert np.array_equal(image, cv2.imdecode(data, cv2.IMREAD_COLOR))
    with pytest.raises(InputError, match="not a whole"):
        to_image(made.compressed(data.tobytes()[:-200], "jpeg"), "left", bridge)


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", (90, 240)), ("nv21", (240, 90))])
def test_semi_planar_yuv(encoding, chroma):
    planes = np.vstack([np.full((16, 16), 81), np.tile(chroma, (8, 8))]).astype(np.uint8)
    message = made.image(planes, encoding, padding=4)
    message.height = 16
    image = to_image(message, "left", bridge)
    assert image.shape == (16, 16, 3)
    assert image[8, 8].tolist() == pytest.approx([0, 0, 255], abs=2)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_compressed_mosaic_is_debayered(suffix):
    data = cv2.imencode(suffix, np.tile(np.uint8([[220, 120], [120, 20]]), (8, 8)))[1]
    message = made.compressed(data.tobytes(), "bayer_rggb8; jpeg compressed bayer_rggb8")
    assert to_image(message, "left", bridge)[8, 8].tolist() == pytest.approx([20, 120, 220], abs=5)


ROAD = np.tile(np.geomspace(61.3, 2, made.SIZE[0], dtype=np.float32)[:, None], made.SIZE[1])


@pytest.mark.parametrize(("t", "limits"), [(0.5, (175, 5)), (-0.5, (-175, -5)), (0.5, (0, 128))])
def test_zeds_negative_disparities(t, limits):
    message = BUILDER.disparity(BUILDER.header(1, "camera"), ROAD, None)
    message.image = BUILDER.image(message.header, -350 / ROAD)
    message.f, message.t, (message.min_disparity, message.max_disparity) = 700.0, t, limits
    np.testing.assert_allclose(to_depth(message, bridge), ROAD, rtol=1e-6)


def test_a_negative_depth_is_turned_round_but_a_mark_for_unknown_is_not():
    np.testing.assert_array_equal(to_depth(made.image(-ROAD, "32FC1"), bridge), ROAD)
    assert np.isnan(to_depth(made.image(0 * ROAD - 1, "32FC1"), bridge)).all()
    unknown = BUILDER.disparity(BUILDER.header(1, "camera"), np.nan * ROAD, CAMERA)
    assert np.isnan(to_depth(unknown, bridge)).all()


@pytest.mark.parametrize(("scale", "kind", "encoding"), [(1, "f4", "32FC1"), (1000, "u2", "16UC1")])
def test_a_clamp_is_no_wall_and_a_wall_is_no_clamp(scale, kind, encoding):
    def read(ceiling):
        return to_depth(made.image((ROAD.clip(0, ceiling) * scale).astype(kind), encoding), bridge)

    np.testing.assert_allclose(read(20), np.where(ROAD < 20, ROAD, np.nan), atol=0.001)
    np.testing.assert_allclose(read(17.34), ROAD.clip(0, 17.34), atol=0.002)


@pytest.mark.parametrize(
    ("values", "encoding"),
    [(1000 * ROAD, "32FC1"), (100 * ROAD, "32FC1"), (ROAD.astype("u2"), "16UC1")],
)
def test_depth_in_another_unit_is_named(values, encoding):
    with pytest.raises(InputError, match="another unit"):
        to_depth(made.image(values, encoding), bridge)


def test_an_oversized_image_is_refused_from_its_header():
    png = cv2.imencode(".png", np.zeros((16, 9000), np.uint8))[1].tobytes()
    with pytest.raises(InputError, match="9000x16, past the limit"):
        to_image(made.compressed(png[:60], "png"), "left", bridge)


@pytest.mark.parametrize(
    ("encoding", "row", "wanted"),
    [
        ("32FC1", np.float32([2.5, np.nan, np.inf, -np.inf]), [2.5, np.nan, np.nan, np.nan]),
        ("16UC1", np.uint16([2500, 0, 65535, 65001]), [2.5, np.nan, np.nan, 65.001]),
    ],
)
def test_depth_as_in_rep_117_and_118(encoding, row, wanted):
    depth = to_depth(made.image(np.tile(row, (16, 4)), encoding, padding=8), bridge)
    np.testing.assert_allclose(depth[5, :4], wanted, rtol=1e-6)


def test_compressed_depth():
    def sent(values, encoding, a=0.0, b=0.0):
        png = cv2.imencode(".png", np.full(made.SIZE, values, np.uint16))[1].tobytes()
        return made.compressed(
            struct.pack("<iff", 0, a, b) + png, f"{encoding}; compressedDepth png"
        )

    assert to_depth(sent(2500, "16UC1"), bridge) == pytest.approx(2.5)
    assert to_depth(sent(10100 / 2.5 - 1009, "32FC1", 10100, -1009), bridge) == pytest.approx(2.5)
    with pytest.raises(InputError, match="rvl"):
        to_depth(made.compressed(b"\0" * 40, "16UC1; compressedDepth rvl"), bridge)


def test_disparity_is_sent_as_stereo_image_proc_sends_it_and_read_back():
    disparity = np.full(made.SIZE, 38, np.float32)
    disparity[0] = np.nan
    message = BUILDER.disparity(BUILDER.header(1, "camera"), disparity, CAMERA)
    sent = message.image.data.view(np.float32)
    assert message.f * message.t / sent[-1] == pytest.approx(10)
    assert sent[0] < message.min_disparity
    np.testing.assert_allclose(
        to_disparity(message, CAMERA, made.SIZE, bridge), disparity, rtol=1e-6
    )


def test_depth_is_scaled_to_the_image_unless_it_is_of_another_camera():
    message = made.image(np.full((24, 32), 10, np.float32), "32FC1")
    assert np.array_equal(to_disparity(message, CAMERA, made.SIZE, bridge), np.full(made.SIZE, 38))
    with pytest.raises(InputError, match="aligned"):
        to_disparity(message, CAMERA, (48, 100), bridge)


@given(
    st.sampled_from(["bgr8", "mono16", "yuyv", "bayer_rggb16", "32FC1", "16UC1", "nv12", ""]),
    st.sampled_from([0, 16, 17, 2**31]),
    st.sampled_from([0, 16, 17]),
    st.sampled_from([0, 1, 32, 34, 48, 64, 69]),
    st.sampled_from([0, 0, 0, -1, 7]),
    st.sampled_from([0, 1, 200]),
)
def test_any_image_gives_its_size_or_one_line(encoding, height, width, step, excess, big_endian):
    data = np.ones(max(min(height, 17) * step + excess, 0), np.uint8)
    message = made.message(
        "sensor_msgs/Image",
        height=height,
        width=width,
        step=step,
        encoding=encoding,
        data=data,
        is_bigendian=big_endian,
    )
    for read in (lambda: to_image(message, "left", bridge), lambda: to_depth(message, bridge)):
        try:
            assert read().shape[:2] == (height, width)
        except InputError as error:
            assert "\n" not in str(error)
