import numpy as np
import pytest
from made_scenes import evidence_of, random_scene

from context_proposals.core.boxes import iou
from context_proposals.proposals.candidates import candidates
from context_proposals.proposals.edgeboxes import edge_boxes
from context_proposals.proposals.regression import Regressors, shifted, shifts_between
from context_proposals.proposals.soft_nms import soft_nms


def random_boxes(rng, count):
    corner = rng.uniform(0, 100, (count, 2))
    return np.hstack([corner, corner + rng.uniform(10, 60, (count, 2))])


def test_each_object_is_one_candidate_even_in_a_crowd():
    boxes = [(20, 20, 120, 80), (150, 20, 166, 70), (158, 22, 174, 72)]
    scene = random_scene(objects=[(boxes[0], 0, 3.0), (boxes[1], 1, 2.0), (boxes[2], 1, 1.0)])
    found = candidates(evidence_of(scene), "network", 100)
    assert len(found) == 200
    np.testing.assert_allclose(found[:3], boxes, atol=1.5)
    assert iou(found[3:], found[:3]).max() < 0.7


def test_edge_boxes_find_a_closed_outline_and_nothing_in_a_blank():
    image = np.zeros((120, 200, 3), np.uint8)
    assert len(edge_boxes(image, 10)) == 0
    image[30:90, 50:110] = 255
    assert iou(edge_boxes(image, 3).xyxy, np.array([[50, 30, 110, 90]])).max() > 0.7


@pytest.mark.parametrize("seed", range(5))
def test_suppression_matches_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    xyxy, scores = random_boxes(rng, 80), rng.random(80)
    decay = np.clip((0.8 - iou(xyxy, xyxy)) / 0.5, 0.03, 1) ** 2
    left, expected = dict(enumerate(scores)), {}
    for _ in range(50):
        best = max(left, key=left.get)
        expected[best] = left.pop(best)
        left = {row: score * decay[best, row] for row, score in left.items()}
    rows, kept = soft_nms(xyxy, scores, 50, (0.3, 0.8))
    assert rows.tolist() == list(expected)
    np.testing.assert_allclose(kept, list(expected.values()))


def test_regression_is_a_linear_model_over_the_papers_targets():
    rng = np.random.default_rng(0)
    xyxy, truth = random_boxes(rng, 20), random_boxes(rng, 20)
    np.testing.assert_allclose(shifted(xyxy, shifts_between(xyxy, truth)), truth)
    features, means = rng.random((20, 9), np.float32), rng.random(9, np.float32)
    features[::2, 4] = np.nan
    model = Regressors(means, rng.random((9, 4), np.float32) / 9, rng.random(4) / 9)
    expected = shifted(xyxy, np.nan_to_num(features - means) @ model.weights + model.offsets)
    np.testing.assert_allclose(model.refine(xyxy, features), expected, atol=1e-3)
