import tracemalloc

import cv2
import made_bags as made
import numpy as np
import pytest
from made_bags import KITTI_BASELINE, PERIOD, START, picture

from context_proposals.core.errors import InputError
from context_proposals.io import Topics, open_recording
from context_proposals.messages.stamps import stamp_ns


def read(tmp_path, rows, **options):
    return list(open_recording(made.write(tmp_path / "bag", rows), **options))


def assert_pairs(frames, count):
    assert len(frames) == count
    for i, frame in enumerate(frames):
        assert np.array_equal(frame.left, picture(i))
        assert np.array_equal(frame.right, picture(100 + i))


def detected(frames):
    return [None if f.detections is None else list(f.detections.names) for f in frames]


@pytest.fixture
def calibration(tmp_path):
    path = tmp_path / "calib.txt"
    path.write_text("P2: 700 0 32 0 0 700 24 0 0 0 1 0\nP3: 700 0 32 -350 0 700 24 0 0 0 1 0\n")
    return path


@pytest.mark.parametrize(
    "layout", ["/kitti/camera_{}_{}/image_raw", "/kitti/camera/{}/{}/image_raw"]
)
def test_kitti2bag_and_kitti_to_ros2bag_give_the_colour_pair_and_p_alone(tmp_path, layout, caplog):
    rows = made.stereo(3, layout.format("color", "left"), layout.format("color", "right"))
    for side in ("left", "right"):
        rows.append((layout.format("gray", side), START, made.image(picture(9)[..., 0], "mono8")))
    frames = read(tmp_path, rows)
    assert_pairs(frames, 3)
    assert [frame.name for frame in frames] == [str(START + i * PERIOD) for i in range(3)]
    assert frames[0].camera.fx == made.FX
    assert frames[0].camera.baseline == pytest.approx(KITTI_BASELINE, abs=1e-4)
    assert not caplog.text


def test_ros2_kitti_publishers_have_no_camera_info(tmp_path, caplog, calibration):
    rows = made.stereo(2, "/kitti/image/color/left", "/kitti/image/color/right", infos=False)
    frames = read(tmp_path, rows)
    assert_pairs(frames, 2)
    assert frames[0].camera is None
    assert caplog.text.count("--calibration") == 1
    assert next(iter(open_recording(tmp_path / "bag", None, calibration))).camera.baseline == 0.5


def test_kitti2rosbag2_has_zero_stamps_8uc3_and_a_wrong_p(tmp_path, caplog, calibration):
    rows = []
    for i in range(3):
        for camera, seed, tx in (("camera2/left", i, -386.1448), ("camera3/right", 100 + i, 45.38)):
            rows.append((f"/{camera}/image_raw", i * PERIOD, made.image(picture(seed), "8UC3", 0)))
            rows.append((f"/{camera}/camera_info", i * PERIOD, made.info(tx, 0)))
    frames = read(tmp_path, rows)
    assert_pairs(frames, 3)
    assert [frame.name for frame in frames] == ["0", "100000000", "200000000"]
    assert frames[0].camera is None
    assert "kitti2rosbag2" in caplog.text
    assert next(iter(open_recording(tmp_path / "bag", None, calibration))).camera.baseline == 0.5


def test_camera_info_that_comes_once_and_late_serves_every_frame(tmp_path):
    late = START + 45 * PERIOD
    rows = made.stereo(50, infos=False)
    rows += [
        ("/left/camera_info", late, made.info()),
        ("/right/camera_info", late, made.info(-made.FX)),
    ]
    assert {frame.camera.baseline for frame in read(tmp_path, rows)} == {1.0}


def test_a_zero_baseline_is_named_once_and_the_frames_still_come(tmp_path, caplog):
    rows = made.stereo(3, infos=False)
    rows += [(f"/{side}/camera_info", START, made.info()) for side in ("left", "right")]
    assert [frame.camera for frame in read(tmp_path, rows)] == [None] * 3
    assert caplog.text.count("baseline is zero") == 1


def test_the_image_size_may_change(tmp_path):
    rows = made.stereo(2) + made.stereo(4, size=(40, 80))[8:]
    assert [(f.left.shape[1], f.camera.cx) for f in read(tmp_path, rows)] == [
        (64, 32), (64, 32), (80, 40), (80, 40)
    ]  # fmt: skip


def test_a_lost_right_image_is_not_replaced_by_a_neighbour(tmp_path, caplog):
    rows = made.stereo(3, infos=False)
    del rows[3]
    assert [frame.right is None for frame in read(tmp_path, rows)] == [False, True, False]
    assert "1 of 3 frames have no message on /right/image_rect" in caplog.text


@pytest.mark.parametrize("stamps", [[0, 1, 2, 0, 1, 2], [5, 5, 5, 5, 5, 5], [0, 2, 1, 3, 5, 4]])
def test_looped_repeated_and_unordered_stamps_keep_their_pairs(tmp_path, stamps):
    rows = []
    for i, step in enumerate(stamps):
        stamp, time = START + step * PERIOD, START + i * PERIOD
        rows.append(("/left/image", time, made.image(picture(i), stamp=stamp)))
        rows.append(("/right/image", time + 9, made.image(picture(100 + i), stamp=stamp)))
        rows.append(("/boxes", time + 20_000_000, made.detections(f"n{i}", stamp)))
    frames = read(tmp_path, rows)
    assert_pairs(frames, 6)
    assert len({frame.name for frame in frames}) == 6
    assert detected(frames) == [[f"n{i}"] for i in range(6)]


def test_a_slow_and_late_detector_meets_its_own_frames(tmp_path, caplog):
    rows = made.stereo(12)
    rows += [
        ("/yolo", START + (i + 7) * PERIOD, made.detections(f"n{i}", START + i * PERIOD))
        for i in (0, 3, 9)
    ]
    assert detected(read(tmp_path, rows)) == [
        [f"n{i}"] if i in (0, 3, 9) else None for i in range(12)
    ]
    assert not caplog.text


@pytest.mark.parametrize("stamped", [True, False], ids=["at publication", "empty header"])
def test_detections_without_the_images_stamp_pass_unjudged_as_they_are(tmp_path, caplog, stamped):
    times = [START + i * PERIOD + 60_000_000 for i in range(4)]
    rows = [("/yolo", t, made.detections(f"n{i}", t * stamped)) for i, t in enumerate(times)]
    bag, unmatched = open_recording(made.write(tmp_path / "bag", made.stereo(4) + rows)), []
    bag.on_unmatched = unmatched.append
    assert detected(list(bag)) == [None] * 4
    assert [u.detections.names[0] for u in unmatched] == [f"n{i}" for i in range(4)]
    assert [stamp_ns(u.detection_array.header) for u in unmatched] == [t * stamped for t in times]
    assert "copy the image's header" in caplog.text


def test_detections_of_a_lost_image_are_reported_and_not_given_to_another(tmp_path, caplog):
    rows = made.stereo(6, infos=False)
    del rows[6]
    rows += [
        ("/yolo", START + i * PERIOD + 5, made.detections(f"n{i}", START + i * PERIOD))
        for i in range(6)
    ]
    assert detected(read(tmp_path, rows)) == [[f"n{i}"] for i in (0, 1, 2, 4, 5)]
    assert "1 detection arrays belong to no recorded image" in caplog.text


@pytest.mark.parametrize(
    ("classes", "label_info", "name"),
    [
        ("", False, "1"),
        ("", True, "forklift"),
        ("coco_detr", True, "person"),
        ("coco_yolo", False, "bicycle"),
    ],
)
def test_numeric_ids_need_a_class_list_or_label_info(tmp_path, classes, label_info, name):
    rows = [*made.stereo(1), ("/yolo", START, made.detections("1"))]
    if label_info:
        entry = made.new_message("vision_msgs/VisionClass")
        entry.class_id, entry.class_name = 1, "forklift"
        rows.append(("/labels", START, made.message("vision_msgs/LabelInfo", 0, class_map=[entry])))
    assert detected(read(tmp_path, rows, classes=classes)) == [[name]]


def test_a_depth_camera_gives_its_colour_image_and_aligned_depth(tmp_path):
    millimetres = np.full(made.SIZE, 2500, np.uint16)
    grey = made.image(picture(1)[..., 0], "mono8", frame_id="infra")
    rows = [
        ("/camera/color/image_raw", made.image(picture(0)[..., ::-1], "rgb8")),
        ("/camera/color/camera_info", made.info()),
        ("/camera/aligned_depth_to_color/image_raw", made.image(millimetres, "16UC1")),
        ("/camera/depth/image_rect_raw", made.image(millimetres * 2, "16UC1", frame_id="depth")),
        ("/camera/infra1/image_rect_raw", grey),
        ("/camera/infra2/image_rect_raw", grey),
    ]
    (frame,) = read(tmp_path, [(topic, START, message) for topic, message in rows])
    assert np.array_equal(frame.left, picture(0))
    assert frame.right is None
    assert frame.camera.depth(frame.disparity) == pytest.approx(2.5)


def test_one_compressed_camera_alone(tmp_path, caplog):
    png = made.compressed(
        cv2.imencode(".png", picture(0))[1].tobytes(), "bgr8; png compressed bgr8"
    )
    (frame,) = read(
        tmp_path, [("/cam/image/compressed", START, png), ("/cam/camera_info", START, made.info())]
    )
    assert np.array_equal(frame.left, picture(0))
    assert (frame.right, frame.camera.fx) == (None, made.FX)
    assert "no depth" in caplog.text


def test_the_rectified_stream_is_preferred(tmp_path):
    zed = "/zed/zed_node/{}/image_rect_color"
    rows = made.stereo(1, zed.format("left"), zed.format("right"))
    for other in ("left_raw/image_raw_color", "right_raw/image_raw_color", "rgb/image_rect_color"):
        rows.append((f"/zed/zed_node/{other}", START, made.image(picture(9))))
    assert_pairs(read(tmp_path, rows), 1)


def test_two_rigs_are_the_users_choice(tmp_path):
    rows = made.stereo(1, "/front/left/image_raw", "/front/right/image_raw")
    rows += made.stereo(2, "/rear/left/image_rect", "/rear/right/image_rect")
    with pytest.raises(InputError, match=r"/front/left.*/rear/left.*--left-topic"):
        read(tmp_path, rows)
    assert_pairs(list(open_recording(tmp_path / "bag", topics=Topics("rear/left/image_rect"))), 2)
    with pytest.raises(InputError, match=r"/misspelt.*one of /front/left/image_raw"):
        open_recording(tmp_path / "bag", topics=Topics("/misspelt"))


@pytest.mark.parametrize(
    ("topics", "chosen"),
    [
        (["/objects"], "/objects"),
        (["/objects", "/proposals", "/yolo/objects"], "/yolo/objects"),
        (["/objects", "/tracks", "/detections_filtered", "/detections_rescored"], ""),
    ],
)
def test_our_own_outputs_are_not_taken_for_a_detectors(tmp_path, topics, chosen):
    rows = made.stereo(1) + [(topic, START, made.detections("car")) for topic in topics]
    assert open_recording(made.write(tmp_path / "bag", rows)).topics.detections == chosen


def test_a_bag_without_images(tmp_path):
    with pytest.raises(InputError, match="no Image"):
        read(tmp_path, [("/yolo", START, made.detections("car"))])


def test_an_unknown_encoding_is_an_error_and_a_bad_message_is_skipped(tmp_path, caplog):
    with pytest.raises(InputError, match="h264"):
        read(tmp_path / "all", [("/image", START, made.image(picture(0), "h264"))])
    rows = made.stereo(4, infos=False)
    rows[2][2].data = rows[2][2].data[:-1]
    rows[4] = (*rows[4][:2], ("sensor_msgs/msg/Image", b"\0\1\0\0garbage"))
    assert [frame.stamp_ns for frame in read(tmp_path, rows)] == [START, START + 3 * PERIOD]
    assert "2 of 4 left images could not be read" in caplog.text


def test_memory_does_not_grow_with_the_bag(tmp_path):
    peaks = []
    for count in (60, 300):
        bag = open_recording(made.write(tmp_path / str(count), made.stereo(count, size=(96, 128))))
        tracemalloc.start()
        assert sum(1 for _ in bag) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
