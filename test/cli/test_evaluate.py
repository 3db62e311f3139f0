import json
import re
import shutil

import cv2
import pytest

from context_proposals.cli.main import main
from context_proposals.evaluation.mismatches import OTHER_PIXELS
from context_proposals.evaluation.poses import POSES
from context_proposals.io.kitti_text import format_boxes
from context_proposals.synthetic import Street
from context_proposals.synthetic.damage import DAMAGES

pytest.importorskip("matplotlib")


def evaluate(data, out, *options):
    assert main(["evaluate", str(data), "--out", str(out), *options]) == 0
    return json.loads((out / "report.json").read_text())


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A user's own folder: one street frame, whose real detections are its labels."""
    folder, street = tmp_path_factory.mktemp("labelled"), Street()
    for name in ("image_2", "label_2", "detections/mine"):
        (folder / name).mkdir(parents=True)
    frame = street[0]
    real = frame.detections[~street.truth(0).planted]
    real.names[:] = ["Car" if name == "car" else "Pedestrian" for name in real.names]
    cv2.imwrite(str(folder / "image_2/a.png"), frame.left)
    (folder / "label_2/a.txt").write_text(format_boxes(real))
    (folder / "detections/mine/a.txt").write_text(format_boxes(frame.detections))
    return folder


def test_a_users_folder_gives_a_self_contained_report(labelled, tmp_path):
    figures = evaluate(labelled, tmp_path, "--sections", "recall", "filtering")
    assert figures["recall"]["all"]["objects"] == 7
    assert figures["detector_recall"]["mine"]["100 at IoU 0.7"] == 100
    assert (figures["filtering"]["mine"]["true"], figures["filtering"]["mine"]["false"]) == (7, 4)
    sources = re.findall(r'(?:src|href)="(.{5})', (tmp_path / "report.html").read_text())
    assert {source for source in sources if source[0] != "#"} == {"data:"}


def test_the_report_opens_with_a_summary_at_the_users_threshold(labelled, tmp_path, capsys):
    options = "--detections", str(labelled / "detections/mine"), "--sections", "summary"
    figures = evaluate(labelled, tmp_path, *options, "--threshold=0.9")
    assert {name: row["before"] for name, row in figures["summary"].items()} == {
        "true boxes": 4,
        "false boxes": 2,
        "true people": 1,
        "false people": 1,
    }
    assert figures["summary"]["true boxes"]["removed"].startswith("0 of 4, 0.0 % (0.0 to 52.7")
    assert len(figures["false_removed"]) + len(figures["false_left"]) == 2
    printed = capsys.readouterr().out
    assert printed.startswith("The filter on mine, from a score of 0.9")
    assert "this sample is small" in printed


def test_people_alone_and_a_built_in_detector_are_enough(labelled, tmp_path):
    mine = shutil.copytree(labelled, tmp_path / "mine")
    lines = (mine / "label_2/a.txt").read_text().splitlines()
    (mine / "label_2/a.txt").write_text("\n".join(each for each in lines if "Pedestrian" in each))
    figures = evaluate(mine, tmp_path, "--detector=hog", "--sections", "summary", "filtering")
    assert list(figures["filtering"]) == ["hog"]
    assert figures["gains"]["hog"]["AP before"] is not None


def test_the_safety_sections_have_a_row_for_each_case(data, tmp_path):
    figures = evaluate(data, tmp_path, "--frames=1", "--sections", "poses", "damage", "mismatches")
    assert list(figures["poses"]) == list(POSES)
    assert list(figures["damage_kitti"]) == list(DAMAGES)
    assert set(OTHER_PIXELS) < set(figures["mismatches_kitti"])


def test_the_other_sections_run_on_the_public_data(data, tmp_path):
    sections = "objects elsewhere perturbed kitti-labels camvid-labels disparity distance"
    figures = evaluate(data, tmp_path, "--frames=2", "--sections", *sections.split())
    assert figures["elsewhere"]["detr"]["true"] > 0
    assert 20 < figures["camvid"]["labels"]["mIoU"] < 100
    assert figures["perturbed"]["grey"]["of plain"] > 50


def test_curves_rise_with_the_number_of_proposals(labelled, tmp_path):
    curves = evaluate(labelled, tmp_path, "--sections", "curves")["curves_at_iou_0.5"]
    assert curves["mine"]["recall, %"][0] == pytest.approx(100 / 7, abs=1e-3)
    assert set(curves) == {"proposals", "without regression", "mine"}
    assert all(curve["recall, %"] == sorted(curve["recall, %"]) for curve in curves.values())


REFUSALS = {
    "not labelled": (["{out}"], "is not labelled data"),
    "a section without its data": (["{data}", "--sections", "disparity"], "needs kitti_stereo"),
    "no frames": (["{data}", "--frames", "0"], "above zero"),
    "an earlier report": (["{data}"], "--overwrite"),
}


@pytest.mark.parametrize(("words", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusal_is_one_line(labelled, tmp_path, capsys, words, cause):
    (tmp_path / "report.html").write_text("mine")
    words = [word.format(data=labelled, out=tmp_path) for word in words]
    assert main(["evaluate", *words, "--out", str(tmp_path)]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert (tmp_path / "report.html").read_text() == "mine"
