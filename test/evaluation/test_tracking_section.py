import cv2
import pytest

from context_proposals import InputError, Pipeline
from context_proposals.evaluation.predictions import Sample
from context_proposals.evaluation.sections import tracking
from context_proposals.io.kitti_text import format_boxes
from context_proposals.synthetic import Street

FRAMES = 3


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The rendered street as a labelled sequence, with a frame more than is scored."""
    root, street, labels = tmp_path_factory.mktemp("sequences") / "val", Street(FRAMES + 1), ""
    for folder in ("image_02/street", "detections/yolov8n/street", "label_02"):
        (root / folder).mkdir(parents=True)
    for number, frame in enumerate(street):
        cv2.imwrite(str(root / f"image_02/street/{frame.name}.png"), frame.left)
        real = frame.detections[~street.truth(number).planted]
        (root / f"detections/yolov8n/street/{frame.name}.txt").write_text(format_boxes(real))
        for id_, name, xyxy in zip(real.ids, real.names, real.xyxy, strict=True):
            kind, box = "Car" if name == "car" else "Pedestrian", " ".join(map(str, xyxy))
            labels += f"{number} {id_} {kind} 0 0 0 {box} -1 -1 -1 -1000 -1000 -1000 -10\n"
    (root / "label_02/street.txt").write_text(labels)
    return Sample(root, Pipeline(), FRAMES)


def test_without_the_optional_packages_the_other_tables_come(sample, monkeypatch):
    monkeypatch.setattr(tracking, "find_spec", lambda _: None)
    findings = tracking.tracking(sample)
    assert not findings["tracking_val"].rows
    assert "trackeval" in findings["tracking_val"].note
    single, steady = findings["flicker_val"].rows.values()
    assert single["true"] == steady["true"] > 4 * FRAMES
    assert steady["true flips"] == 0


def test_the_peers_are_scored_in_the_same_run(sample):
    for package in ("trackeval", "trackers"):
        pytest.importorskip(package)
    rows = tracking.tracking(sample)["tracking_val"].rows
    assert {"Tracker", "ByteTrack", "OC-SORT"} < set(rows)
    assert rows["Tracker"]["HOTA"] > 70
    assert all(row["HOTA"] > 20 for row in rows.values())


def test_a_folder_without_sequences_is_refused(tmp_path):
    with pytest.raises(InputError, match="image_02"):
        tracking.tracking(Sample(tmp_path, None))
