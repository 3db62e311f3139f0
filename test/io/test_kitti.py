import cv2
import made_bags as made
import numpy as np
import pytest
import yaml

from context_proposals.core.boxes import Boxes
from context_proposals.core.errors import InputError
from context_proposals.io import open_recording
from context_proposals.io.calibration import read_calibration
from context_proposals.io.kitti import read_boxes, read_labels
from context_proposals.io.kitti_text import format_boxes

LABEL = "Car 0.25 1 1.85 387.63 181.54 423.81 203.12 1.67 1.87 3.69 -16.53 2.39 58.49 1.57\n"
CALIB = "P2: 700 0 32 35 0 700 24 0 0 0 1 0\nP3: 700 0 32 -315 0 700 24 0 0 0 1 0\n"
SAVED = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "lower case": str.lower,
}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        cv2.imwrite(str(path), content)
    else:
        path.write_bytes(content.encode())
    return path


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_labels_and_calibrations_as_people_save_them(tmp_path, save):
    labels = read_labels(put(tmp_path / "label.txt", save(LABEL * 2)))
    assert list(labels.boxes.names) == ["Car", "Car"]
    assert labels.boxes.xyxy[1].tolist() == [387.63, 181.54, 423.81, 203.12]
    assert (labels.truncation[0], labels.occlusion[0], labels.rotations[0]) == (0.25, 1, 1.57)
    assert (labels.dimensions[0, 0], labels.locations[0, 2]) == (1.67, 58.49)
    assert read_calibration(put(tmp_path / "calib.txt", save(CALIB))).camera().baseline == 0.5


@pytest.mark.parametrize("save", [save for name, save in SAVED.items() if name != "tabs"])
def test_camera_calibrations_yaml(tmp_path, save):
    for side, tx in (("left", 0), ("right", -84.0)):
        matrix = {"rows": 3, "cols": 4, "data": [700, 0, 32, tx, 0, 700, 24, 0, 0, 0, 1, 0]}
        put(tmp_path / f"{side}.yaml", save(yaml.dump({"projection_matrix": matrix})))
    assert read_calibration(tmp_path / "left.yaml").camera().baseline == 0.12


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 0.5 0.5 0.1 0.2\n", "line 1 has 5 columns"),
        (LABEL + LABEL.replace(".", ","), "line 2.*decimal point"),
        (LABEL[:-1] + " 0.9\n" + LABEL, "line 2.*score on every line"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_boxes(put(tmp_path / "boxes.txt", text))


def test_results_come_back_as_they_were_written(tmp_path):
    boxes = Boxes([[1.25, 2, 1241.375, 4], [np.nan] * 4], [0.0448065, 87], ["traffic\nlight", ""])
    (tmp_path / "boxes.txt").write_text(format_boxes(boxes))
    assert [len(line.split()) for line in (tmp_path / "boxes.txt").read_text().splitlines()] == [
        16,
        16,
    ]
    back = read_boxes(tmp_path / "boxes.txt")
    np.testing.assert_equal((back.xyxy, back.scores), (boxes.xyxy, boxes.scores))
    assert list(back.names) == ["traffic_light", "unknown"]


def test_an_object_folder_frame_by_frame(tmp_path):
    put(tmp_path / "image_2/a.png", made.picture(0))
    put(tmp_path / "image_2/b.JPG", made.picture(1)[..., 0])
    put(tmp_path / "image_2/._a.png", "macOS's attributes")
    put(tmp_path / "image_3/a.jpg", made.picture(2))
    put(tmp_path / "calib/a.txt", CALIB)
    put(tmp_path / "boxes/b.txt", LABEL.replace("Car", "2") + LABEL.replace("Car", "stop sign"))
    a, b = open_recording(tmp_path, tmp_path / "boxes", classes="coco_yolo")
    assert np.array_equal(a.left, made.picture(0))
    assert (a.name, a.right.shape, a.camera.baseline, len(a.detections)) == (
        "a",
        a.left.shape,
        0.5,
        0,
    )
    assert (b.left.shape, b.right, b.camera) == (made.SIZE, None, None)
    assert list(b.detections.names) == ["car", "stop_sign"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("image_3/a.png", made.picture(0, (40, 64)), r"image_3.*64x48.*64x40"),
        ("image_2/b.png", "not a picture", r"b\.png.*not a whole"),
        ("image_2/a.jpg", made.picture(0), "name one frame"),
        ("calib/a.txt", CALIB.replace("-315", "35"), r"a\.txt.*baseline is zero"),
        ("calib/a.txt", CALIB[:-3], "P3 must be 12 numbers"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, cause):
    put(tmp_path / "image_2/a.png", made.picture(0))
    put(tmp_path / name, content)
    with pytest.raises(InputError, match=cause):
        list(open_recording(tmp_path))


def test_detections_of_other_frames_are_refused(tmp_path):
    put(tmp_path / "image_2/000001.png", made.picture(0))
    with pytest.raises(InputError, match=r"like 000001\.txt"):
        open_recording(tmp_path, put(tmp_path / "boxes/frame_1.txt", LABEL).parent)


def test_a_raw_drive_with_an_image_removed_keeps_its_times(tmp_path):
    drive = tmp_path / "day" / "drive_sync"
    put(drive / "image_02/data/0000000001.png", made.picture(0))
    put(
        drive / "image_02/timestamps.txt",
        "1970-01-01 00:00:01.0\r\n1970-01-01 00:01:00.000000007\r\n",
    )
    put(tmp_path / "day/calib_cam_to_cam.txt", CALIB.replace("P", "P_rect_0"))
    for path in (drive, drive.parent, tmp_path):
        (frame,) = open_recording(path)
        assert (frame.stamp_ns, frame.camera.baseline) == (60_000_000_007, 0.5)


def test_the_real_drive(data):
    drive = open_recording(data / "kitti_raw")
    assert (len(drive), drive[0].stamp_ns) == (50, 1_317_042_272_345_808_896)
    assert drive[-1].camera.baseline == pytest.approx(0.5327, abs=1e-4)
    assert "car" in drive[0].detections.names
