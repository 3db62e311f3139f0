"""The metrics against figures computed independently for three detectors on the validation set."""

import pytest

from context_proposals.io.kitti import DetectionFolder, ObjectFolder
from context_proposals.metrics.average_precision import average_precision, fusion_precision
from context_proposals.metrics.filtering import Outcomes, removed_at
from context_proposals.metrics.recall import recall

PEERS = {
    "hog": {"recall": (8.5, 4.6), "ap": {"Pedestrian": 9.4}, "counts": (105, 660)},
    "detr": {
        "recall": (80.1, 59.9),
        "ap": {"Car": 67.0, "Pedestrian": 28.1},
        "counts": (1503, 148),
    },
    "fpn": {
        "recall": (95.9, 83.9),
        "ap": {"Car": 94.5, "Pedestrian": 70.3, "Cyclist": 67.8},
        "counts": (1393, 7),
    },
}


@pytest.fixture(scope="module")
def val(data):
    folder = ObjectFolder(data / "kitti/val")
    detections = {
        peer: list(map(DetectionFolder(folder.path / "detections" / peer).boxes, folder.names))
        for peer in PEERS
    }
    return detections, [folder.labels(name) for name in folder.names]


@pytest.mark.parametrize("peer", PEERS)
def test_recall_precision_and_counts(val, peer):
    boxes, labels, expected = val[0][peer], val[1], PEERS[peer]
    recalls = recall(boxes, labels), recall(boxes, labels, overlap=0.7)
    assert recalls == pytest.approx(expected["recall"], abs=0.05)
    precisions = {name: average_precision(boxes, labels, name) for name in expected["ap"]}
    assert precisions == pytest.approx(expected["ap"], abs=0.05)
    summary = Outcomes.of(boxes, [b.scores for b in boxes], labels).summary()
    assert (summary["true"], summary["false"]) == expected["counts"]


@pytest.mark.parametrize(("peer", "expected"), [("detr", 66.6), ("fpn", 85.4)])
def test_precision_with_cyclists_excused(val, peer, expected):
    assert fusion_precision(val[0][peer], val[1]) == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(("peer", "expected"), [("hog", 21), ("detr", 5)])
def test_what_a_score_threshold_removes(val, peer, expected):
    # 1.2 % of HOG's 105 true boxes is between one and two of them, hence the tolerance.
    outcomes = Outcomes.of(val[0][peer], [b.scores for b in val[0][peer]], val[1])
    removed = removed_at(outcomes.score[outcomes.true], outcomes.score[outcomes.false])
    assert removed == pytest.approx(expected, abs=1.5)
