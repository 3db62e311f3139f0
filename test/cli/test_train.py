"""`train` and `calibrate`, as a user with a few labelled frames of their own would run them."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import sklearn

from context_proposals import Pipeline, Settings
from context_proposals.cli.main import main
from context_proposals.core.model_folder import ModelFolder
from context_proposals.io.kitti import ObjectFolder
from context_proposals.io.kitti_text import format_boxes
from context_proposals.metrics.filtering import TRUE, verdicts
from context_proposals.synthetic import Street

needs_forests = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 4),
    reason="training needs scikit-learn 1.4, whose forests take NaN",
)
FRAMES = 20


def line(name, box, *rest):
    return " ".join(map(str, (name, 0, 0, -10, *box, -1, -1, -1, -1000, -1000, -1000, -10, *rest)))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The rendered street as a data set. Its poster is labelled as a class of its own."""
    root = tmp_path_factory.mktemp("data")
    folder, street = root / "street/train", Street()
    for name in ("image_2", "label_2", "detections/mine"):
        (folder / name).mkdir(parents=True)
    for index in range(FRAMES):
        frame, truth = street[2 * index], street.truth(2 * index)
        boxes = frame.detections
        kinds = np.where(boxes.names == "car", "Car", "Pedestrian").astype(object)
        kinds[truth.roles == "poster"] = "Poster"
        real = ~truth.planted | (truth.roles == "poster")
        cv2.imwrite(str(folder / f"image_2/{index:02}.png"), frame.left)
        labels = map(line, kinds[real], boxes.xyxy[real])
        (folder / f"label_2/{index:02}.txt").write_text("\n".join(labels))
        found = map(line, boxes.names, boxes.xyxy, boxes.scores)
        (folder / f"detections/mine/{index:02}.txt").write_text("\n".join(found))
    return root


def run(*arguments):
    return main([str(argument) for argument in arguments])


def refit(data, work):
    return "train", data, "--start=shipped", "--steps=0", "--paper=no", "--work", work


def files(path):
    folder = ModelFolder(path)
    return {name: folder.read(name) for name in folder.names}


def process(model):
    frame = Street()[1]
    pipeline = Pipeline(Settings(model=str(model), device="cpu"))
    return pipeline.process(frame.left, None, None, frame.detections)


@needs_forests
def test_refitting_is_seeded_and_goes_on_from_its_work_folder(root, tmp_path, capsys):
    command = refit(root, tmp_path / "w")
    assert run(*command, "--out", tmp_path / "a") == 0
    assert "labelled cyclist: its semantic map is flat" in capsys.readouterr().err
    for name in ("fusion.npz", "proposals_network.npz"):
        (tmp_path / "w/parts" / name).unlink()
    assert run(*command, "--out", tmp_path / "b") == 0
    assert "flat" not in capsys.readouterr().err
    first, second = ModelFolder(tmp_path / "a"), ModelFolder(tmp_path / "b")
    for name in ("fusion.npz", "proposals_network.npz"):
        np.testing.assert_equal(first.arrays(name), second.arrays(name))
    assert first.card["data"] == {"street/train": FRAMES}
    assert first.card["derived from"] == ModelFolder().card
    assert not process(tmp_path / "a").standing_aside
    assert run(*command, "--seed=1", "--out", tmp_path / "c") == 2
    assert "belongs to a run with other options" in capsys.readouterr().err


@needs_forests
def test_the_network_can_be_trained_further(root, tmp_path):
    pytest.importorskip("torch")
    out = tmp_path / "model"
    options = ("--start=shipped", "--steps=2", "--batch=2", "--paper=no", "--teachers=no")
    assert run("train", root, *options, "--out", out) == 0
    assert files(out)["network.onnx"] != files("")["network.onnx"]
    assert (process(out).labels == process("").labels).mean() > 0.8


@needs_forests
def test_people_alone_are_enough_and_changed_labels_are_not_resumed(root, tmp_path, capsys):
    mine = shutil.copytree(root, tmp_path / "data")
    for file in mine.glob("*/train/label_2/*"):
        lines = [each for each in file.read_text().splitlines() if "Pedestrian" in each]
        file.write_text("\n".join(lines).replace("Pedestrian", "person"))
    command = refit(mine, tmp_path / "w")
    assert run(*command, "--out", tmp_path / "a") == 0
    assert "too few vehicles" in capsys.readouterr().err
    assert ModelFolder(tmp_path / "a").arrays("fusion.npz")["active"].tolist() == [False, True]
    assert set(process(tmp_path / "a").rejected.names) <= {"person"}
    file.write_text("")
    assert run(*command, "--out", tmp_path / "b") == 2
    assert "other options or data" in capsys.readouterr().err


def test_any_labelled_class_gets_a_context_map(root, tmp_path, capsys):
    assert run("train", root, "--start=shipped", "--context=Poster", "--out", tmp_path / "m") == 0
    context = process(tmp_path / "m").context
    left, top, right, bottom = Street()[1].detections.xyxy[Street().truth(1).roles == "poster"][0]
    assert context["poster"][int(top + bottom) // 2, int(left + right) // 2] > 0.9
    assert np.median(context["poster"]) < 0.6
    np.testing.assert_array_equal(context["car"], process("").context["car"])
    assert run("train", root, "--start=shipped", "--context=yak", "--out", tmp_path / "n") == 2
    assert "Only 0 boxes are labelled 'yak'" in capsys.readouterr().err
    assert run("train", root, "--start=shipped", "--context=cyclist", "--out", tmp_path / "o") == 2


def test_calibration_keeps_its_bound_or_refuses(root, tmp_path, capsys):
    folder = root / "street/train"
    command = ("calibrate", folder, "--detections", folder / "detections/mine", "--device=cpu")
    assert run(*command, "--loss=1", "--out", tmp_path / "m") == 2
    assert "too few, as 1 % needs 230" in capsys.readouterr().err
    assert not (tmp_path / "m").exists()

    assert run(*command, "--set=people_caution=-5", "--out", tmp_path / "m") == 2
    assert "without cautions" in capsys.readouterr().err

    # 80 people are enough for 3 %, and 60 cars are not.
    assert run(*command, "--loss=3", "--out", tmp_path / "m") == 0
    report = capsys.readouterr().out
    assert "people: true lost 0 of 80" in report
    assert "so only stereo geometry rejects them" in report
    result, truth = process(tmp_path / "m"), Street().truth(1)
    assert not result.standing_aside
    assert truth.planted[result.rejected.ids].all()
    assert set(result.rejected.names) <= {"person"}
    assert {name for name, data in files(tmp_path / "m").items() if data != files("")[name]} == {
        "fusion.npz"
    }


def test_calibration_counts_from_the_users_threshold_and_says_when_it_will_not_help(
    root, tmp_path, capsys
):
    folder = root / "street/train"
    command = ("calibrate", folder, "--detections", folder / "detections/mine", "--loss=15")
    assert run(*command, "--threshold=0.93", "--out", tmp_path / "m") == 0
    report = capsys.readouterr().out
    assert "people: true lost 0 of 20" in report
    assert "will not help with people" in report


def test_a_calibrated_model_loses_when_it_runs_what_was_promised(root, tmp_path):
    folder = ObjectFolder(root / "street/train", root / "street/train/detections/mine")
    command = ("calibrate", folder.path, "--detections", folder.detections.path, "--loss=5")
    assert run(*command, "--out", tmp_path / "m") == 0
    pipeline = Pipeline(Settings(model=str(tmp_path / "m"), device="cpu"))
    for frame in folder[::4]:
        result = pipeline.process(frame.left, detections=frame.detections)
        assert result.judged.all()
        assert TRUE not in verdicts(result.rejected, folder.labels(frame.name))


def test_calibration_refuses_detections_that_cannot_be_judged(root, tmp_path, capsys):
    folder = ObjectFolder(root / "street/train", root / "street/train/detections/mine")
    for name in folder.names:
        boxes = folder.detections.boxes(name)
        (tmp_path / f"{name}.txt").write_text(format_boxes(replace(boxes, xyxy=0.7 * boxes.xyxy)))
    assert run("calibrate", folder.path, "--detections", tmp_path, "--out", tmp_path / "m") == 2
    assert "cannot be judged" in capsys.readouterr().err


def test_calibration_reads_numbered_classes_with_a_list(root, tmp_path, capsys):
    folder = root / "street/train"
    (tmp_path / "ids").mkdir()
    for file in (folder / "detections/mine").iterdir():
        text = file.read_text().replace("person", "0").replace("car", "2")
        (tmp_path / "ids" / file.name).write_text(text)
    command = ("calibrate", folder, "--detections", tmp_path / "ids", "--loss=3")
    assert run(*command, "--out", tmp_path / "m") == 2
    assert "name them with --classes" in capsys.readouterr().err
    assert run(*command, "--classes=coco_yolo", "--out", tmp_path / "m") == 0
    assert "people: true lost 0 of 80" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--steps=0"], "no network to keep"),
        (["--steps=5"], "has no pixel labels"),
        (["--steps=many"], "give a whole number"),
        (["--start=nowhere"], "is not a model"),
    ],
)
def test_a_bad_plan_is_named(root, tmp_path, capsys, arguments, cause):
    assert run("train", root, "--out", tmp_path / "m", *arguments) == 2
    assert cause in capsys.readouterr().err


def test_a_folder_without_labels_is_named(root, tmp_path, capsys):
    shutil.copytree(root / "street/train/image_2", tmp_path / "mine/train/image_2")
    assert run("train", tmp_path, "--out", tmp_path / "m") == 2
    assert "has no labelled NAME/train" in capsys.readouterr().err
