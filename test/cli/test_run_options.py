"""Each option of `run` that test_run.py leaves out, and the popular detector nodes' bags."""

from dataclasses import replace

import cv2
import made_bags as made
import numpy as np
import pytest
from made_networks import exported
from rosbags.highlevel import AnyReader

from context_proposals import Pipeline
from context_proposals.cli.main import main
from context_proposals.core.atomic_write import exclusive_folder
from context_proposals.core.boxes import Boxes
from context_proposals.core.detection_format import DetectionFormat
from context_proposals.io import open_recording
from context_proposals.io.bag.definitions import BUILDER
from context_proposals.io.kitti_text import format_boxes, read_boxes, read_tracks
from context_proposals.io.video import writing_video
from context_proposals.synthetic import Street

SIZE = (192, 640)


@pytest.fixture(scope="module")
def street():
    return list(Street(frames=3, size=SIZE))


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/a.png"), made.picture(0))
    return tmp_path / "in"


def run(source, out, *words):
    return main([str(word) for word in ("run", source, "--out", out, *words)])


def as_yolo_ros(name, score, centre, size):
    row = made.new_message("yolo_msgs/Detection")
    row.class_name, row.score = name, score
    (row.bbox.center.position.x, row.bbox.center.position.y), (row.bbox.size.x, row.bbox.size.y) = (
        centre,
        size,
    )
    return row


def as_isaac(name, score, centre, size):
    return made.detection([("0" if name == "person" else "2", score), ("16", 0.01)], centre, size)


def as_depthai(name, score, centre, size):
    row = made.new_message("vision_msgs/Detection3D")
    row.results = made.detection([("15" if name == "person" else "7", score)]).results
    (row.bbox.center.position.x, row.bbox.center.position.y), (row.bbox.size.x, row.bbox.size.y) = (
        centre,
        size,
    )
    return row


NODES = {
    "yolo_ros": ("/yolo/detections", "yolo_msgs/DetectionArray", as_yolo_ros),
    "isaac_ros_yolov8": ("/detections_output", "vision_msgs/Detection2DArray", as_isaac),
    "depthai_ros_driver": (
        "/oak/nn/spatial_detections",
        "vision_msgs/Detection3DArray",
        as_depthai,
    ),
}


@pytest.mark.parametrize("preset", NODES)
def test_a_nodes_bag_gets_the_same_verdicts_in_its_own_coordinates(tmp_path, preset):
    (topic, kind, make), frame = NODES[preset], Street()[0]
    names = [
        "car" if name.lower() in ("car", "van") else "person" for name in frame.detections.names
    ]
    boxes = Boxes(frame.detections.xyxy, frame.detections.scores, names)
    sent = DetectionFormat(preset).from_left(boxes, frame.left.shape)
    rows = [
        make(name, score, (box[:2] + box[2:]) / 2, box[2:] - box[:2])
        for name, score, box in zip(names, sent.scores, sent.xyxy, strict=True)
    ]
    for number, row in enumerate(rows):
        row.id = f"t{number}"
    inputs = BUILDER.frame(BUILDER.header(made.START, "camera"), replace(frame, detections=None))
    messages = {f"/{name}": message for name, message in inputs.items()}
    messages[topic] = made.message(kind, detections=rows)
    bag = made.write(tmp_path / "bag", [(t, made.START, m) for t, m in messages.items()])
    assert run(bag, tmp_path / "out", "--detector-preset", preset, "--bag", "--tracking=off") == 0
    result = Pipeline().process(frame.left, frame.right, frame.camera, boxes)
    assert len(result.rejected) > 0
    kept = read_boxes(tmp_path / f"out/detections/{made.START}.txt")
    np.testing.assert_allclose(kept.xyxy, sent.xyxy[result.detections.ids], atol=1e-4)
    rescored = read_boxes(tmp_path / f"out/rescored/{made.START}.txt")
    assert rescored.scores == pytest.approx(result.rescored.scores, abs=0.01)
    with AnyReader([tmp_path / "out/bag"]) as reader:
        ((connection, _, data),) = reader.messages(
            reader.topics["/detections_filtered"].connections
        )
        filtered = reader.deserialize(data, connection.msgtype).detections
    assert [row.id for row in filtered] == [f"t{number}" for number in result.detections.ids]
    assert [row.bbox.size_y for row in filtered] == pytest.approx(kept.heights, abs=1e-3)
    assert {len(row.results) for row in filtered} == {2 if make is as_isaac else 1}


def test_a_stereo_video_gives_metric_tracks(street, tmp_path):
    (tmp_path / "boxes").mkdir()
    for side in ("left", "right"):
        with writing_video(tmp_path / f"{side}.mp4") as video:
            for number, frame in enumerate(street):
                video.add(getattr(frame, side), frame.stamp_ns)
                (tmp_path / f"boxes/{number}.txt").write_text(format_boxes(frame.detections))
    c = street[0].camera
    rows = [f"{c.fx} 0 {c.cx} {tx} 0 {c.fy} {c.cy} 0 0 0 1 0" for tx in (0, -c.fx * c.baseline)]
    (tmp_path / "calib.txt").write_text(f"P2: {rows[0]}\nP3: {rows[1]}\n")
    words = ["--right", tmp_path / "right.mp4", "--calibration", tmp_path / "calib.txt"]
    assert (
        run(tmp_path / "left.mp4", tmp_path / "out", *words, "--detections", tmp_path / "boxes")
        == 0
    )
    tracks = read_tracks(tmp_path / "out/tracks.txt")
    assert set(tracks[0].ids) & set(tracks[2].ids)
    assert 3 < float((tmp_path / "out/tracks.txt").read_text().split()[15]) < 80


def test_results_without_an_image_are_passed_on(pictures, tmp_path, capsys):
    (tmp_path / "boxes").mkdir()
    for name in "az":
        (tmp_path / f"boxes/{name}.txt").write_text("0 0.5 0.5 0.5 0.5 0.7")
    words = ["--detections", tmp_path / "boxes", "--classes", "=cone,dog", "--bag"]
    assert run(pictures, tmp_path / "out", *words) == 0
    assert read_boxes(tmp_path / "out/detections/z.txt").xyxy.tolist() == [[16, 12, 48, 36]]
    assert (tmp_path / "out/verdicts/z.csv").read_text().split("\n")[1].startswith("'=cone,0.7,")
    said = capsys.readouterr()
    assert "0 detections kept, 0 rejected, 2 unjudged" in said.out
    assert "results for z" in said.err
    assert "The detector sent '=cone'" in said.err


def test_a_size_and_a_fit_a_rate_and_tracking(pictures, tmp_path):
    cv2.imwrite(str(pictures / "b.png"), made.picture(1))
    (tmp_path / "a.txt").write_text(format_boxes(Boxes([[100, 100, 200, 200]], [0.9], ["dog"])))
    words = ["--detections", tmp_path / "a.txt", "--rate", 4, "--tracking", "on", "--video"]
    assert (
        run(
            pictures,
            tmp_path / "out",
            *words,
            "--detector-size",
            "300x300",
            "--detector-fit",
            "stretched",
        )
        == 0
    )
    assert read_boxes(tmp_path / "out/detections/a.txt").xyxy.tolist() == [[100, 100, 200, 200]]
    assert cv2.VideoCapture(str(tmp_path / "out/overlay.mp4")).get(cv2.CAP_PROP_FPS) == 4
    assert (tmp_path / "out/tracks.txt").exists()


def test_a_built_in_detector_with_its_options_and_a_config(pictures, tmp_path):
    table = np.zeros((1, 5, 84))
    table[0, :, :3] = np.transpose(
        [[32, 32, 20, 20, 0.9], [33, 32, 20, 20, 0.8], [9, 20, 9, 9, 0.1]]
    )
    model = exported(tmp_path / "net.onnx", {"output0": table}, names="{0: 'dog'}")
    (tmp_path / "s.yaml").write_text("proposals: 2\n")
    words = ["--detector", model, "--min-score", 0.5, "--nms-iou", 1, "--device", "cpu"]
    assert run(pictures, tmp_path / "out", *words, "--config", tmp_path / "s.yaml") == 0
    assert read_boxes(tmp_path / "out/detections/a.txt").scores == pytest.approx([0.9, 0.8])
    assert len(read_boxes(tmp_path / "out/proposals/a.txt")) == 2


def test_every_topic_can_be_named(tmp_path):
    depth = made.image(np.full(made.SIZE, 2500, np.uint16), "16UC1")
    topics = {
        "left": made.image(made.picture(0)),
        "right": made.image(made.picture(1)),
        "depth": depth,
        "left-info": made.info(),
        "right-info": made.info(-made.FX / 2),
        "detections": made.detections("1"),
        "label-info": BUILDER.label_info(depth.header),
    }
    names = {role: f"/t{number}" for number, role in enumerate(topics)}
    bag = made.write(tmp_path / "bag", [(names[r], made.START, m) for r, m in topics.items()])
    assert run(bag, tmp_path / "out", *(f"--{r}-topic={name}" for r, name in names.items())) == 0
    assert list(read_boxes(tmp_path / f"out/detections/{made.START}.txt").names) == ["road"]
    disparity = cv2.imread(str(tmp_path / f"out/disparity/{made.START}.png"), -1) / 256
    assert disparity == pytest.approx(made.FX * 0.5 / 2.5, abs=0.01)


def test_to_bag_takes_a_second_folder_and_a_rate(pictures, tmp_path):
    words = ["to-bag", pictures, "--out", tmp_path / "bag", "--right", pictures, "--rate", 2]
    assert main([str(word) for word in words]) == 0
    (frame,) = open_recording(tmp_path / "bag")
    assert (frame.stamp_ns, frame.right.shape) == (500_000_000, (*made.SIZE, 3))


def test_a_second_run_on_one_folder_is_refused(pictures, tmp_path, capsys):
    with exclusive_folder(tmp_path / "out"):
        assert run(pictures, tmp_path / "out", "--overwrite") == 2
    assert "Another run is writing" in capsys.readouterr().err
    assert not any((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    "exhaust",
    [lambda: np.empty(2**60, np.uint8), lambda: cv2.resize(np.zeros((2, 2, 4)), (2**24, 2**24))],
    ids=["NumPy", "OpenCV"],
)
def test_running_out_of_memory_is_one_line(pictures, tmp_path, monkeypatch, capsys, exhaust):
    monkeypatch.setattr(Pipeline, "process", lambda *_: exhaust())
    assert run(pictures, tmp_path / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "Out of memory" in line


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    name, version = capsys.readouterr().out.split()
    assert (name, version.count(".")) == ("context-proposals", 2)


@pytest.mark.parametrize("stamp", [0, made.START + 60_000_000], ids=["none", "of publication"])
def test_detections_of_no_frame_keep_their_stamp(tmp_path, stamp):
    rows = [*made.stereo(2), ("/yolo", made.START + 60_000_000, made.detections("car", stamp))]
    assert run(made.write(tmp_path / "bag", rows), tmp_path / "out", "--bag") == 0
    with AnyReader([tmp_path / "out/bag"]) as reader:
        messages = reader.messages(reader.topics["/detections_verdicts"].connections)
        arrays = [reader.deserialize(data, connection.msgtype) for connection, _, data in messages]
    (array,) = [each for each in arrays if each.detections]
    assert array.header.stamp.sec * 10**9 + array.header.stamp.nanosec == stamp
    assert array.detections[0].results[0].hypothesis.class_id.startswith("unjudged")
