"""Tiny networks in each layout. Each finds the bright square in the pixels that it is given."""

import numpy as np
import pytest

from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings
from context_proposals.detectors import DetectorSettings, layouts, load_detector

SQUARE = [300, 100, 400, 250]
IMAGE = np.zeros((375, 1242, 3), np.uint8)
IMAGE[100:250, 300:400, 0] = 255


def square_in(pixels):
    """Centre x, centre y, width and height of the brightest part of the first channel."""
    rows, columns = np.nonzero(pixels[0, 0] > 0.9 * pixels[0, 0].max())
    low, high = np.array([columns.min(), rows.min()]), np.array([columns.max(), rows.max()]) + 1
    return np.r_[(low + high) / 2, high - low]


def v5_rows(box):
    """The box twice as class 2, once as class 0, and many empty anchors."""
    rows = np.zeros((100, 8), np.float32)
    rows[:3] = [[*box, 0.5, 0, 0, 0.9], [*box + 1, 0.5, 0, 0, 0.8], [*box, 0.5, 0.4, 0, 0]]
    return rows


def v8_rows(box):
    rows = v5_rows(box)
    return np.hstack([rows[:, :4], rows[:, 5:] * rows[:, 4:5]]).T


def suppressed_rows(box):
    corners = [*box[:2] - box[2:] / 2, *box[:2] + box[2:] / 2]
    return np.float32([[*corners, 0.45, 2], [*corners, 0.2, 0], *[[0] * 6] * 298])


@pytest.mark.parametrize("fixed", [None, (640, 640), (320, 960)])
@pytest.mark.parametrize("rows", [v5_rows, v8_rows, suppressed_rows])
def test_yolo_boxes_come_back_in_the_images_pixels(rows, fixed):
    def network(pixels):
        assert pixels.shape[2:] == (fixed or (224, 640))
        return {"output0": rows(square_in(pixels))[None]}

    corners, scores, ids = layouts.yolo(network, IMAGE, fixed, 0.05)
    np.testing.assert_allclose(corners, [SQUARE] * 2, atol=2.5)
    assert (scores.tolist(), ids.tolist()) == (pytest.approx([0.45, 0.2]), [2, 0])
    assert len(layouts.yolo(network, IMAGE, fixed, 0.99)[0]) == 0


@pytest.mark.parametrize("fixed", [None, (512, 512)])
def test_detr_boxes_come_back_in_the_images_pixels(fixed):
    def network(pixels):
        assert pixels.shape[2:] == (fixed or (402, 1333))
        assert pixels[0, :, 0, 0] == pytest.approx([-2.118, -2.036, -1.804], abs=1e-3)
        shares = square_in(pixels) / np.tile(pixels.shape[:1:-1], 2)
        logits = np.log([[0.1, 0.7, 0.2], [0.01, 0.01, 0.98]])
        return {"logits": logits[None], "pred_boxes": np.array([[shares, shares]])}

    corners, scores, ids = layouts.detr(network, IMAGE, fixed, 0.05)
    np.testing.assert_allclose(corners, [SQUARE], atol=2.5)
    assert (scores.tolist(), ids.tolist()) == (pytest.approx([0.7]), [1])


def exported(path, outputs, inputs=(("images", 1, (1, 3, 64, 64)),), **metadata):
    """An ONNX file with constant outputs. An input is (name, ONNX's type number, shape)."""
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    nodes = [
        make.make_node(
            "Constant", [], [name], value=onnx.numpy_helper.from_array(np.float32(value))
        )
        for name, value in outputs.items()
    ]
    results = [
        make.make_tensor_value_info(name, 1, np.shape(value)) for name, value in outputs.items()
    ]
    graph = make.make_graph(
        nodes, "test", [make.make_tensor_value_info(*i) for i in inputs], results
    )
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)])
    make.set_model_props(model, metadata)
    onnx.save(model, path)
    return str(path)


def detect(path, classes=""):
    return load_detector(DetectorSettings(path, classes), Settings(device="cpu")).detect(IMAGE)


def test_names_come_from_the_list_or_the_file_and_are_never_guessed(tmp_path):
    outputs = {"output0": v8_rows(np.array([32, 32, 30, 30]))[None]}
    named = exported(tmp_path / "named.onnx", outputs, names="{0: 'cone', 1: 'dog', 2: 'van'}")
    assert list(detect(named).names) == ["van", "cone"]
    assert list(detect(named, "coco_yolo").names) == ["car", "person"]
    assert list(detect(exported(tmp_path / "bare.onnx", outputs)).names) == ["2", "0"]


def test_detr_with_a_pixel_mask(tmp_path):
    outputs = {"logits": [[[0, 9, 0], [0, 0, 9]]], "pred_boxes": [[[0.5, 0.5, 2, 0.2]] * 2]}
    inputs = [("pixel_values", 1, ("n", "c", "h", "w")), ("pixel_mask", 7, ("n", 64, 64))]
    boxes = detect(exported(tmp_path / "detr.onnx", outputs, inputs), "coco_detr")
    assert list(boxes.names) == ["person"]
    np.testing.assert_allclose(boxes.xyxy, [[0, 150, 1242, 225]], atol=1e-3)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ({"classes": np.zeros((1, 1000))}, "not YOLO's"),
        ({"logits": np.full((1, 84, 900), -5)}, "not YOLO's"),
        ({"output0": np.zeros((1, 116, 900)), "masks": np.zeros((1, 32, 8, 8))}, "one output"),
        ({"logits": [[[0, -5, -9]]], "pred_boxes": np.zeros((1, 1, 4))}, "RT-DETR"),
    ],
)
def test_other_networks_are_refused(tmp_path, outputs, cause):
    with pytest.raises(InputError, match=cause):
        detect(exported(tmp_path / "other.onnx", outputs))


def test_a_broken_file_is_refused(tmp_path):
    (tmp_path / "yolo.pt").write_bytes(b"PK not ONNX")
    with pytest.raises(InputError, match="not a usable ONNX model"):
        detect(str(tmp_path / "yolo.pt"))
