import json
import re

import cv2
import pytest

from context_proposals.cli.main import main
from context_proposals.evaluation.targets import ACCURACY
from context_proposals.io.kitti_text import format_boxes
from context_proposals.synthetic import Street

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
    assert "targets" not in figures
    sources = re.findall(r'(?:src|href)="(.{5})', (tmp_path / "report.html").read_text())
    assert {source for source in sources if source[0] != "#"} == {"data:"}


def test_every_target_names_a_figure_of_the_report(data, tmp_path):
    sections = "recall objects filtering elsewhere perturbed kitti-labels camvid-labels disparity"
    figures = evaluate(data, tmp_path, "--frames=2", "--sections", *sections.split(), "distance")
    absent = {(t.table, t.row) for t in ACCURACY if t.column not in figures[t.table].get(t.row, {})}
    assert absent == {("elsewhere", "fpn")}  # That detector was run on KITTI alone.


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
