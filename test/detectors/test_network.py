"""Tiny networks in each layout. Each finds the bright square in the pixels that it is given."""

import numpy as np
import pytest
from made_networks import exported

from context_proposals.core.boxes import iou
from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings
from context_proposals.detectors import DetectorSettings, layouts, load_detector
from context_proposals.detectors.recognition import recognise
from context_proposals.io.kitti import read_boxes, read_image

SQUARE = [300, 100, 400, 250]
IMAGE = np.zeros((375, 1242, 3), np.uint8)
IMAGE[100:250, 300:400, 2] = 255


def square_in(pixels, channel=0):
    """Centre x, centre y, width and height of the brightest part of a channel."""
    rows, columns = np.nonzero(pixels[0, channel] > 0.9 * pixels[0, channel].max())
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


def shares_in(pixels):
    return square_in(pixels) / np.tile(pixels.shape[:1:-1], 2)


def yolox(pixels):
    """BGR from 0 to 255, and the box as offsets from one cell of the coarsest grid."""
    assert pixels.max() == 255
    rows, columns = (side // 32 for side in pixels.shape[2:])
    table, box = np.zeros((21 * rows * columns, 8)), square_in(pixels, channel=2) / 32
    column, row = box[:2].astype(int)
    cell = 20 * rows * columns + row * columns + column
    table[cell] = [*box[:2] % 1, *np.log(box[2:]), 0.5, 0, 0, 0.9]
    return {"output": table}


def detr(pixels):
    logits = np.log([[0.05, 0.05, 0.45, 0.45], [0.01, 0.01, 0.01, 0.97]]) + 5
    return {"logits": logits, "pred_boxes": np.array([shares_in(pixels)] * 2)}


def transformers_rtdetr(pixels):
    logits = [[-9, -9, np.log(0.45 / 0.55)], [-9, -9, -8]]
    return {"logits": np.array(logits), "pred_boxes": np.array([shares_in(pixels)] * 2)}


def authors_rtdetr(pixels):
    row = suppressed_rows(square_in(pixels))
    return {"labels": row[:, 5], "boxes": row[:, :4], "scores": row[:, 4]}


NETWORKS = {
    "YOLOv5": lambda pixels: {"output0": v5_rows(square_in(pixels))},
    "YOLOv8": lambda pixels: {"output0": v8_rows(square_in(pixels))},
    "YOLO with suppression": lambda pixels: {"output0": suppressed_rows(square_in(pixels))},
    "YOLOX": yolox,
    "DETR": detr,
    "Ultralytics' RT-DETR": lambda pixels: {"o": np.array([[*shares_in(pixels), 0.45, 2]] * 300)},
    "its older export": lambda pixels: {"o": np.array([[*shares_in(pixels), 0, 0, 0.45]] * 300)},
    "transformers' RT-DETR": transformers_rtdetr,
    "its authors' export": authors_rtdetr,
}


@pytest.mark.parametrize("fixed", [None, (640, 640), (320, 960)])
@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_each_layout_is_recognised_and_gives_the_images_pixels(network, fixed):
    probe = np.zeros((1, 3, 64, 64))
    probe[..., 20:40, 10:50] = 255
    layout = recognise(network(probe), (64, 64), 0, takes_mask=False)
    corners, scores, ids = layout.find(network, IMAGE, fixed)
    np.testing.assert_allclose(corners[scores.argmax()], SQUARE, atol=2.5)
    assert (scores.max(), ids[scores.argmax()]) == (pytest.approx(0.45), 2)


def test_detr_gets_its_own_size_and_normalisation():
    def network(pixels):
        assert pixels.shape[2:] == (402, 1333)
        assert pixels[0, :, 0, 0] == pytest.approx([-2.118, -2.036, -1.804], abs=1e-3)
        return detr(pixels)

    assert len(layouts.DETR.find(network, IMAGE, None)[0]) == 2


@pytest.mark.parametrize(
    ("classes", "layout"), [(3, layouts.YOLOX_DECODED), (4, layouts.YOLOV8_TRANSPOSED)]
)
def test_the_class_list_settles_whether_there_is_objectness(classes, layout):
    outputs = {"output": np.tile([30, 30, 20, 20, 0.1, 0.1, 0.1, 0.1], (84, 1))}
    assert recognise(outputs, (64, 64), classes, takes_mask=False) is layout
    with pytest.raises(InputError, match="set classes"):
        recognise(outputs, (64, 64), 0, takes_mask=False)


def detect(path, classes="", image=IMAGE, **options):
    choice = DetectorSettings(path, classes, **options)
    return load_detector(choice, Settings(device="cpu")).detect(image)


@pytest.mark.parametrize("name", ["yolov5n", "yolov8n", "yolox"])
def test_real_exports_find_what_their_own_decoding_does(data, name):
    model, frames = data / f"detectors/{name}.onnx", data / "kitti/val"
    if not model.exists():
        pytest.skip(f"The data has no detectors/{name}.onnx.")
    for picture in sorted((frames / "image_2").iterdir())[:60:20]:
        wanted = read_boxes(frames / f"detections/{name}/{picture.stem}.txt")
        wanted = wanted[wanted.scores > 0.5]
        found = detect(str(model), "coco_yolo", read_image(picture))
        overlaps = iou(wanted.xyxy, found.xyxy) * (wanted.names[:, None] == found.names)
        assert (overlaps.max(axis=1) > 0.8).all()


def test_the_score_and_the_suppression_can_be_set(tmp_path):
    model = exported(tmp_path / "a.onnx", {"output0": v8_rows(np.array([32, 32, 30, 30]))[None]})
    assert detect(model).scores == pytest.approx([0.45, 0.2])
    assert detect(model, nms_iou=1).scores == pytest.approx([0.45, 0.4, 0.2])
    assert detect(model, min_score=0.3).scores == pytest.approx([0.45])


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
        ({"logits": np.full((1, 9, 91), -5), "pred_boxes": np.zeros((1, 9, 4))}, "Deformable"),
        ({"undecoded": np.full((1, 25200, 85), 0.5)}, "not YOLO's"),
        ({"shares": np.full((1, 84, 8400), 0.5)}, "not YOLO's"),
        ({"unbatched": np.zeros((0, 7))}, "not one batch"),
    ],
)
def test_other_networks_are_refused(tmp_path, outputs, cause):
    with pytest.raises(InputError, match=cause):
        load_detector(DetectorSettings(exported(tmp_path / "other.onnx", outputs)))


def test_a_model_for_another_task_is_refused(tmp_path):
    outputs = {"output0": v8_rows(np.array([32, 32, 30, 30]))[None]}
    with pytest.raises(InputError, match="'obb' model"):
        detect(exported(tmp_path / "turned.onnx", outputs, task="obb"))


def test_a_broken_file_is_refused(tmp_path):
    (tmp_path / "yolo.pt").write_bytes(b"PK not ONNX")
    with pytest.raises(InputError, match="not a usable ONNX model"):
        detect(str(tmp_path / "yolo.pt"))
