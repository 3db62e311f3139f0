"""Pictures, videos and data sets, as their makers lay them out."""

import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from made_bags import picture
from PIL import Image

from context_proposals.core.errors import InputError
from context_proposals.io import open_recording
from context_proposals.io.kitti import ObjectFolder, is_labelled
from context_proposals.io.video import writing_video

BOX = [16, 12, 32, 36]  # In the 64x48 pictures.
YOLO = "0 0.375 0.5 0.25 0.5"
KITTI = "Pedestrian 0 0 -10 16 12 32 36 -1 -1 -1 -1000 -1000 -1000 -10"
COCO = {
    "images": [{"id": 7, "file_name": "sub\\a.png"}, {"id": 8, "file_name": "b.png"}],
    "categories": [{"id": 3, "name": "person"}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [16, 12, 16, 24]}],
}


def calibration(*keys):
    return "".join(
        f"{k}: 70 0 32 {tx} 0 70 24 0 0 0 1 0\n" for k, tx in zip(keys, (0, -35), strict=True)
    )


def lay_out(root, files):
    """A number stands for that picture, and a list or a dict for JSON."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            cv2.imwrite(str(root / name), picture(content))
        else:
            (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return root


def film(path, greys, rate=25):
    with writing_video(path) as video:
        for number, grey in enumerate(greys):
            video.add(np.full((48, 64, 3), grey, np.uint8), round(number * 1e9 / rate))
    return path


def test_pictures_of_any_format_come_in_natural_order(tmp_path, caplog):
    names = ["f1.bmp", "f2.TIF", "f9.ppm", "f10.png", "f11.tiff"]
    lay_out(tmp_path, {name: seed for seed, name in enumerate(names)} | {"f3.heic": "?"})
    frames = list(open_recording(tmp_path, rate=20))
    assert [np.array_equal(f.left, picture(i)) for i, f in enumerate(frames)] == [True] * 5
    assert frames[1].stamp_ns - frames[0].stamp_ns == 50_000_000
    assert "not reading f3.heic" in caplog.text
    assert [frame.name for frame in open_recording(tmp_path / "f10.png")] == ["f10"]


@pytest.mark.parametrize(
    ("names", "is_sequence"),
    [
        (["f8", "f9", "f10"], True),
        (["1305031102.175304", "1305031102.211214", "1305031102.243211"], True),
        (["IMG_0012", "IMG_0031", "IMG_0290"], False),
        (["cat", "dog"], False),
        (["image_2/000000", "image_2/000001"], False),
    ],
)
def test_evenly_numbered_pictures_are_a_sequence(tmp_path, names, is_sequence):
    lay_out(tmp_path, {f"{name}.png": 0 for name in names})
    assert open_recording(tmp_path).is_sequence == is_sequence


@pytest.mark.parametrize("rights", [("left_1", "left_2"), ("right_1", "right_2"), ("r9", "r10")])
def test_a_second_folder_is_the_right_camera(tmp_path, rights, caplog):
    files = {"l/left_1.png": 0, "l/left_2.png": 1}
    lay_out(tmp_path, files | {f"r/{name}.png": 5 + i for i, name in enumerate(rights)})
    frames = list(open_recording(tmp_path / "l", right=tmp_path / "r"))
    assert [np.array_equal(f.right, picture(5 + i)) for i, f in enumerate(frames)] == [True] * 2
    assert caplog.text.count("no calibration") == 1


KITTI_SETS = {
    "tracking": ("image_02/0003/000000", "image_03/0003/000000", "calib/0003", "P2", "P3"),
    "odometry": ("image_2/000000", "image_3/000000", "calib", "P2", "P3"),
    "grey odometry": ("image_0/000000", "image_1/000000", "calib", "P0", "P1"),
    "stereo 2012": ("colored_0/000000_10", "colored_1/000000_10", "calib/000000", "P2", "P3"),
    "stereo 2015": ("image_2/0_10", "image_3/0_10", "calib_cam_to_cam/0", "P_rect_02", "P_rect_03"),
    "grey raw": (
        "d/image_00/data/0",
        "d/image_01/data/0",
        "calib_cam_to_cam",
        "P_rect_00",
        "P_rect_01",
    ),
}


@pytest.mark.parametrize("layout", KITTI_SETS.values(), ids=KITTI_SETS)
def test_each_of_kittis_sets_gives_a_calibrated_pair(tmp_path, layout):
    left, right, text, *keys = layout
    lay_out(
        tmp_path / "training",
        {f"{left}.png": 0, f"{right}.png": 1, f"{text}.txt": calibration(*keys)},
    )
    for given in (tmp_path, tmp_path / "training"):
        (frame,) = open_recording(given)
        assert np.array_equal(frame.right, picture(1))
        assert frame.camera.baseline == 0.5


def test_odometry_has_its_own_times(tmp_path):
    files = {"image_2/000000.png": 0, "image_2/000001.png": 1, "times.txt": "0.0e+00\n1.04e-01\n"}
    lay_out(tmp_path / "sequences/00", files)
    recording = open_recording(tmp_path)
    assert recording.is_sequence
    assert np.diff([frame.stamp_ns for frame in recording]).tolist() == [104_000_000]


def test_a_tracking_sequence_has_identities_and_takes_a_result_file(tmp_path):
    files = {"image_02/0003/000000.png": 0, "image_02/0003/000002.png": 0}
    files |= {"label_02/0003.txt": f"2 41 {KITTI}\n", "results/0003.txt": f"2 5 {KITTI} 0.7\n"}
    sequence = open_recording(lay_out(tmp_path, files), tmp_path / "results")
    assert [sequence.labels(name).boxes.ids.tolist() for name in sequence.names] == [[], [41]]
    assert [(f.stamp_ns // 10**8, f.detections.scores.tolist()) for f in sequence] == [
        (1, []),
        (3, [0.7]),
    ]


def test_a_calibration_for_another_size_gives_no_distances_and_says_why(tmp_path, caplog):
    lay_out(
        tmp_path,
        {
            "image_2/a.png": 0,
            "calib/a.txt": calibration("P2", "P3").replace("32", "64").replace("24", "48"),
        },
    )
    assert open_recording(tmp_path)[0].camera is None
    assert "about 128x96, but the image is 64x48" in caplog.text


DATA_SETS = {
    "YOLO": (".", "images", {"labels/a.txt": YOLO, "data.yaml": "names: [person]"}),
    "YOLO's split": (
        "images/val",
        "images/val",
        {"labels/val/a.txt": YOLO, "data.yaml": "names:\n  0: person"},
    ),
    "LabelImg": (".", ".", {"a.txt": YOLO, "classes.txt": "person\n"}),
    "polygons": (
        ".",
        "images",
        {"labels/a.txt": "0 0.25 0.25 0.5 0.25 0.5 0.75 0.3 0.7", "classes.txt": "person"},
    ),
    "COCO": ("val", "val", {"annotations/instances_val.json": COCO}),
    "Roboflow": (".", ".", {"_annotations.coco.json": COCO}),
    "KITTI": (".", "image_2", {"label_2/a.txt": KITTI, "label_2/b.txt": ""}),
}


@pytest.mark.parametrize(("given", "images", "files"), DATA_SETS.values(), ids=DATA_SETS)
def test_labels_are_the_same_in_every_format(tmp_path, given, images, files):
    root = lay_out(tmp_path / "set", {f"{images}/a.png": 0, f"{images}/b.png": 1} | files)
    assert is_labelled(root / given)
    folder = ObjectFolder(root / given)
    boxes = folder.labels("a").boxes
    assert (boxes.xyxy.tolist(), list(boxes.names)) == ([BOX], ["Pedestrian"])
    assert len(folder.labels("b").boxes) == 0


def test_label_ids_are_never_guessed(tmp_path):
    with pytest.raises(InputError, match=r"classes\.txt"):
        ObjectFolder(lay_out(tmp_path, {"images/a.png": 0, "labels/a.txt": YOLO})).labels("a")


RESULT = {"category_id": 0, "bbox": [16, 12, 16, 24], "score": 0.7}
RESULTS = {
    "YOLO": ("r", {"r/000005.txt": f"{YOLO} 0.7\n"}),
    "Ultralytics' folder, with a track": ("r", {"r/labels/000005.txt": f"{YOLO} 0.7 12"}),
    "COCO": ("r.json", {"r.json": [{"image_id": 5, **RESULT}]}),
    "COCO from floats": ("r.json", {"r.json": [{"image_id": 5.0, **RESULT}]}),
    "COCO by name": ("r", {"r/predictions.json": [{"image_id": "000005", **RESULT}]}),
}


@pytest.mark.parametrize(("given", "files"), RESULTS.values(), ids=RESULTS)
def test_results_are_the_same_in_every_format(tmp_path, given, files):
    lay_out(tmp_path, {"in/000005.png": 0} | files)
    boxes = open_recording(tmp_path / "in", tmp_path / given, classes="coco_yolo")[0].detections
    assert (boxes.xyxy.tolist(), [*boxes.scores], [*boxes.names]) == ([BOX], [0.7], ["person"])


def test_coco_results_use_their_labels_ids(tmp_path):
    results = [{**RESULT, "image_id": 8, "category_id": 3}]
    files = {"images/a.png": 0, "images/b.png": 0, "annotations.json": COCO}
    found = ObjectFolder(lay_out(tmp_path, files | {"detections/mine.json": results})).detectors()
    assert [list(found["mine"].boxes(name).names) for name in "ab"] == [[], ["person"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "0 24 24 16 24 0.7", "line 1 .* in shares"),
        ("a.txt", "0 0,375 0,5 0,25 0,5", "decimal point"),
        ("a.json", "[{", "not valid JSON"),
        ("a.json", [{"image_id": "a", "category_id": 1}], "no 'bbox'"),
        ("a.json", {"a": 1}, "no 'annotations'"),
    ],
)
def test_bad_results_are_named(tmp_path, name, content, cause):
    lay_out(tmp_path, {"in/a.png": 0, f"r/{name}": content})
    with pytest.raises(InputError, match=cause):
        list(open_recording(tmp_path / "in", tmp_path / "r"))


def test_yolos_shares_are_of_the_upright_photo(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture(0)).save(
        lay_out(tmp_path, {"a.txt": YOLO, "classes.txt": "car"}) / "a.jpg", exif=exif
    )
    folder = ObjectFolder(tmp_path)
    assert folder[0].left.shape[:2] == (64, 48)
    assert folder.labels("a").boxes.xyxy.tolist() == [[12, 16, 24, 48]]


@pytest.mark.parametrize("second", ["000001", "clip_2"])
def test_a_video_pair_with_its_times_and_results(tmp_path, second):
    left, right = film(tmp_path / "clip.mp4", [40, 80, 120]), film(tmp_path / "r.mp4", [200] * 3)
    lay_out(tmp_path, {f"boxes/{second}.txt": YOLO})
    recording = open_recording(left, tmp_path / "boxes", right=right)
    frames = list(recording)
    assert [frame.left.mean() for frame in frames] == pytest.approx([40, 80, 120], abs=4)
    assert frames[2].right.mean() == pytest.approx(200, abs=4)
    assert np.diff([frame.stamp_ns for frame in frames]).tolist() == [40_000_000] * 2
    assert [frame.detections.xyxy.tolist() for frame in frames] == [[], [BOX], []]
    assert len(recording) == 3


def test_videos_that_are_broken_or_of_unequal_length_are_refused(tmp_path):
    left, right = film(tmp_path / "l.mp4", [0] * 3), film(tmp_path / "r.mp4", [0] * 2)
    with pytest.raises(InputError, match="has 2 frames"):
        open_recording(left, right=right)
    right.write_bytes(b"not a video")
    with pytest.raises(InputError, match="cannot be read as a video"):
        open_recording(right)


def test_the_written_video_is_what_browsers_play(tmp_path):
    data = film(tmp_path / "a.mp4", [0] * 12, rate=30000 / 1001).read_bytes()
    with av.open(str(tmp_path / "a.mp4")) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert stream.average_rate == Fraction(30000, 1001)
    assert data.index(b"moov") < data.index(b"mdat")


def test_a_phones_portrait_video_is_turned_upright(tmp_path):
    image = np.zeros((48, 64, 3), np.uint8)
    image[:16, :16] = 255
    with writing_video(tmp_path / "a.mp4") as video:
        video.add(image, 0)
    # The track header's matrix, in fixed point, for a quarter turn clockwise.
    data = (tmp_path / "a.mp4").read_bytes()
    start = data.index(b"tkhd") + 44
    turn = np.array([0, 1 << 16, 0, -(1 << 16), 0, 0, 0, 0, 1 << 30], ">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(data[:start] + turn + data[start + len(turn) :])
    (frame,) = open_recording(tmp_path / "a.mp4")
    assert frame.left.shape == (64, 48, 3)
    assert frame.left[:16, -16:].mean() > 240


def test_a_cut_video_gives_its_first_frames_and_says_so(tmp_path, caplog):
    with writing_video(tmp_path / "a.mp4") as video:
        for number in range(30):
            video.add(picture(number), number * 10**8)
    data = (tmp_path / "a.mp4").read_bytes()
    (tmp_path / "a.mp4").write_bytes(data[: len(data) // 2])
    assert 8 < len(list(open_recording(tmp_path / "a.mp4"))) < 17
    assert "of the 30 frames" in caplog.text
