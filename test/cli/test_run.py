import csv
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import made_bags
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from context_proposals import Pipeline
from context_proposals.cli.main import main
from context_proposals.cli.outputs import disparity_png
from context_proposals.depth import locate
from context_proposals.io import open_recording
from context_proposals.io.kitti import read_boxes, read_labels
from context_proposals.io.kitti_text import format_boxes
from context_proposals.synthetic import Street

BOX_FOLDERS = ("proposals", "objects", "detections", "rescored", "rejected", "missed")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """An object folder of the street: frame a has everything, and b its left image alone."""
    folder = tmp_path_factory.mktemp("made")
    a, b = Street(frames=2, size=(192, 640))
    for name in ("image_2", "image_3", "calib", "boxes"):
        (folder / name).mkdir()
    for name, pixels in {"image_2/a": a.left, "image_3/a": a.right, "image_2/b": b.left}.items():
        cv2.imwrite(str(folder / f"{name}.png"), pixels)
    c = a.camera
    rows = [f"{c.fx} 0 {c.cx} {tx} 0 {c.fy} {c.cy} 0 0 0 1 0" for tx in (0, -c.fx * c.baseline)]
    (folder / "calib/a.txt").write_text(f"P2: {rows[0]}\nP3: {rows[1]}\n")
    (folder / "boxes/a.txt").write_text(format_boxes(a.detections))
    return folder


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made, tmp_path / "in")


def command(*words):
    return main([str(word) for word in words])


def files(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_files_are_the_pipelines_results(folder, tmp_path, capsys):
    out = tmp_path / "out"
    assert command("run", folder, "--out", out, "--detections", folder / "boxes") == 0
    wanted = {f"{name}/{frame}.txt" for name in BOX_FOLDERS for frame in "ab"}
    assert set(files(out)) == wanted | {
        "labels/a.png",
        "labels/b.png",
        "disparity/a.png",
        "verdicts/a.csv",
        "verdicts/b.csv",
    }
    frame = open_recording(folder, folder / "boxes")[0]
    result = Pipeline().process(frame.left, frame.right, frame.camera, frame.detections)
    for name in BOX_FOLDERS:
        written, computed = read_boxes(out / name / "a.txt"), getattr(result, name)
        np.testing.assert_allclose(written.xyxy, computed.xyxy, atol=1e-4)
        np.testing.assert_allclose(written.scores, computed.scores, rtol=1e-6)
    assert np.array_equal(cv2.imread(str(out / "labels/a.png"), -1), result.labels)
    disparity = cv2.imread(str(out / "disparity/a.png"), -1) / 256
    np.testing.assert_allclose(disparity, np.nan_to_num(result.disparity), atol=1 / 256)
    rows = list(csv.DictReader((out / "verdicts/a.csv").read_text().splitlines()))
    assert [f"{row['verdict']}: {row['reason']}".rstrip(": ") for row in rows] == [*result.outcomes]
    centres, _ = locate(result.evidence.depth, frame.detections)
    np.testing.assert_allclose([float(r["z"] or "nan") for r in rows], centres[:, 2], atol=0.01)
    near = read_labels(out / "detections/a.txt").locations[:, 2]
    np.testing.assert_allclose(
        near, np.nan_to_num(centres[result.detections.ids, 2], nan=-1000), atol=0.01
    )
    rejected, unjudged = len(result.rejected), sum(~result.judged)
    counts = (
        f"{len(rows) - rejected - unjudged} detections kept, {rejected} rejected, {unjudged} un"
    )
    assert f"Wrote 2 frames (1 with disparity) to {out}: {counts}" in capsys.readouterr().out


def test_disparity_that_16_bits_cannot_hold_is_unknown():
    disparity = np.float32([[np.nan, -1, 0], [1.5, 255.9, 300]])
    assert disparity_png(disparity).tolist() == [[0, 0, 1], [384, 65510, 0]]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_converted_bag_gives_the_folders_results(folder, tmp_path, storage):
    (folder / "image_2/b.png").unlink()
    boxes = ("--detections", folder / "boxes")
    assert command("to-bag", folder, "--out", tmp_path / "bag", "--storage", storage, *boxes) == 0
    assert command("run", tmp_path / "bag", "--out", tmp_path / "of_bag", "--tracking", "off") == 0
    assert command("run", folder, "--out", tmp_path / "of_folder", *boxes) == 0
    renamed = {n.replace("100000000", "a"): data for n, data in files(tmp_path / "of_bag").items()}
    assert renamed == files(tmp_path / "of_folder")


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_the_output_bag_describes_itself_and_the_video_plays(folder, tmp_path, storage):
    out = tmp_path / "out"
    assert (
        command(
            "run",
            folder,
            "--out",
            out,
            "--detections",
            folder / "boxes",
            "--bag",
            "--video",
            "--storage",
            storage,
        )
        == 0
    )
    first = {}
    with AnyReader([out / "bag"]) as reader:  # With no types but those in the bag, as Foxglove.
        for connection, _, data in reader.messages():
            first.setdefault(connection.topic, reader.deserialize(data, connection.msgtype))
    assert first["/tf_static"].transforms[0].child_frame_id == first["/points2"].header.frame_id
    kept, rejected = (
        first["/detections_filtered"].detections,
        first["/detections_rejected"].detections,
    )
    assert sorted(d.id for d in kept + rejected) == sorted(
        d.id for d in first["/detections"].detections
    )
    assert len(first["/markers"].markers) == 1 + 2 * len(first["/detections_3d"].detections) > 1
    layout = (Path(__file__).parents[2] / "config/context_proposals.rviz").read_text()
    shown = set(re.findall(r"Value: ([a-z][\w/]*)$", layout, re.MULTILINE)) - {"true", "false"}
    shown = {topic for topic in shown if not topic.startswith("track")}  # This is no sequence.
    assert len(shown) > 4
    assert {f"/{topic}" for topic in shown} < set(first)
    assert f"Fixed Frame: {first['/tf_static'].transforms[0].header.frame_id}" in layout
    assert cv2.VideoCapture(str(out / "overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 2
    assert open_recording(out / "bag").topics.detections == "/detections"


def test_nothing_is_overwritten_unasked(folder, tmp_path, capsys):
    out = tmp_path / "out"
    assert command("run", folder, "--out", out, "--bag") == 0
    before = files(out)
    assert command("run", folder, "--out", out, "--set", "proposals=3") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (
        command("run", folder, "--out", out, "--overwrite", "--detections", out / "detections") == 2
    )
    assert command("run", out / "bag", "--out", out, "--overwrite", "--bag") == 2
    assert command("to-bag", folder, "--out", out, "--overwrite") == 2
    assert files(out) == before
    assert command("run", folder, "--out", out, "--set", "proposals=3", "--overwrite", "--bag") == 0
    assert len(read_boxes(out / "proposals/a.txt")) == 3


def test_swapped_cameras_and_numeric_ids_are_named(folder, tmp_path, capsys):
    for old, new in (("image_2", "x"), ("image_3", "image_2"), ("x", "image_3")):
        (folder / old).rename(folder / new)
    (folder / "boxes/a.txt").write_text("0 -1 -1 -10 10 10 50 90 -1 -1 -1 -1 -1 -1 -10 0.5\n")
    assert command("run", folder, "--out", tmp_path / "out", "--detections", folder / "boxes") == 0
    said = capsys.readouterr().err
    assert "swapped" in said
    assert "class ids" in said


BAD = {
    "sizes": ("image_3/a.png", cv2.imencode(".png", np.zeros((50, 60), np.uint8))[1], [], "60x50"),
    "unreadable": ("image_2/b.png", b"\x89PNG\r\n\x1a\n", [], "b.png"),
    "baseline": (
        "calib/a.txt",
        b"P2: 9 0 3 0 0 9 2 0 0 0 1 0\nP3: 9 0 3 0 0 9 2 0 0 0 1 0",
        [],
        "baseline",
    ),
    "setting": ("s.yaml", b"treads: 2", ["--config", "s.yaml"], "threads"),
    "model": ("s.yaml", b"", ["--set", "model=calib"], "model"),
    "device": ("s.yaml", b"", ["--device", "tpu"], "cuda"),
    "option": ("s.yaml", b"", ["--fast"], "--fast"),
    "output": ("file", b"", ["--out", "file/out"], "file"),
}


@pytest.mark.parametrize(("name", "content", "words", "cause"), BAD.values(), ids=BAD)
def test_bad_input_gets_one_line(folder, monkeypatch, capfd, name, content, words, cause):
    monkeypatch.chdir(folder)
    (folder / name).write_bytes(content)
    assert command("run", ".", "--out", "out", *words) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("more", [[], ["street", "--jobs", "2"]], ids=["alone", "in workers"])
def test_an_interrupted_run_leaves_whole_files_only(folder, tmp_path, more):
    for i in range(500):
        (folder / f"image_2/c{i}.png").symlink_to("b.png")
    words = ["-m", "context_proposals.cli.main", "run", folder, *more, "--bag", "--video"]
    words += ["--out", tmp_path / "out"]
    out = tmp_path / "out" / ("in" if more else "")
    with subprocess.Popen([sys.executable, *words], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (out / "labels/b.png").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert {path.name for path in out.iterdir()} == {
        *BOX_FOLDERS,
        "verdicts",
        "labels",
        "disparity",
    }
    assert all(cv2.imread(str(path)) is not None for path in out.glob("*/*.png"))


@pytest.fixture(params=["joblib", "dask"])
def spread(request):
    if request.param == "joblib":
        yield ["--jobs", 2]
        return
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "processes": False,
        "dashboard_address": None,
    }
    with distributed.LocalCluster(protocol="tcp", host="127.0.0.1", **options) as cluster:
        yield ["--dask", cluster.scheduler_address]


def test_many_recordings_of_which_one_is_bad(folder, tmp_path, spread, capsys):
    other = shutil.copytree(folder, tmp_path / "other")
    assert command("run", folder, "--out", tmp_path / "one") == 0
    assert (
        command("run", folder, tmp_path / "absent", other, "--out", tmp_path / "all", *spread) == 2
    )
    assert "absent does not exist" in capsys.readouterr().err
    assert files(tmp_path / "all/in") == files(tmp_path / "all/other") == files(tmp_path / "one")


def test_detections_outlive_a_missing_or_unreadable_image(tmp_path):
    rows = made_bags.stereo(6, infos=False)
    rows[2][2].data = rows[2][2].data[:-1]
    del rows[6]
    stamps = [made_bags.START + index * made_bags.PERIOD for index in range(7)]
    rows += [("/yolo", s, made_bags.detections(f"thing{i}", s)) for i, s in enumerate(stamps)]
    bag, out = made_bags.write(tmp_path / "in", rows), tmp_path / "out"
    assert main(["run", str(bag), "--out", str(out), "--bag"]) == 0
    found = {read_boxes(file).names[0]: file.stem for file in (out / "detections").iterdir()}
    assert [found[f"thing{i}"].split("_")[0] for i in range(7)] == list(map(str, stamps))
    assert [i for i in range(7) if "unjudged" in found[f"thing{i}"]] == [1, 3, 6]
    with AnyReader([out / "bag"]) as reader:
        assert reader.topics["/detections_filtered"].msgcount == 7
