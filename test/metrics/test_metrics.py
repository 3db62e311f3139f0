import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import jaccard_score

from context_proposals.core.boxes import Boxes
from context_proposals.core.classes import LABELS
from context_proposals.io.kitti import Labels
from context_proposals.metrics.average_precision import average_precision
from context_proposals.metrics.disparity_error import d1, disparity_errors, fill_holes
from context_proposals.metrics.filtering import FALSE, IGNORED, TRUE, Outcomes, verdicts
from context_proposals.metrics.miou import mean_iou
from context_proposals.metrics.misses import misses_found
from context_proposals.metrics.recall import recall

CAR, WALKER, VAGUE, SKY = [0, 0, 100, 50], [200, 0, 220, 50], [300, 0, 400, 50], [500, 0, 520, 50]


def labelled(xyxy, names):
    zeros = np.zeros((len(names), 3))
    return Labels(
        Boxes(xyxy, zeros[:, 0], names), zeros[:, 0], zeros[:, 0], zeros, zeros, zeros[:, 0]
    )


TRUTH = labelled([CAR, WALKER, VAGUE], ["Car", "Pedestrian", "DontCare"])
VERDICTS = {
    "on its label": (CAR, "car", TRUE),
    "in another letter case": (WALKER, "PERSON", TRUE),
    "on a label of the other group": (CAR, "person", FALSE),
    "loosely on its label": ([60, 0, 160, 50], "car", IGNORED),
    "a part of its label": ([0, 0, 10, 50], "car", IGNORED),
    "inside DontCare": ([310, 0, 320, 50], "person", IGNORED),
    "on nothing": (SKY, "person", FALSE),
    "of another class": (SKY, "dog", IGNORED),
}


@pytest.mark.parametrize(("box", "name", "expected"), VERDICTS.values(), ids=VERDICTS)
def test_verdict(box, name, expected):
    assert verdicts(Boxes([box], [0.9], [name]), TRUTH).tolist() == [expected]


def test_outcomes_count_from_the_threshold():
    given = Boxes([CAR, WALKER, SKY, SKY, CAR], [0.9] * 4 + [0.3], ["car", *["person"] * 3, "car"])
    margins = np.array([np.inf, -1, -1, 1, -1])
    assert Outcomes.of([given], [margins], [TRUTH]).summary() == {
        "true": 2,
        "true_people": 1,
        "false": 2,
        "true_lost": 50,
        "true_people_lost": 100,
        "false_rejected": 50,
        "weak_true_rejected": 100,
        "unjudged": 25,
    }
    assert Outcomes.of([given], [margins], [TRUTH], 0.25).summary()["true"] == 3


def test_a_part_of_a_detected_person_is_a_false_addition():
    person = Boxes([WALKER], [0.9], ["person"])
    head = Boxes([[*WALKER[:3], WALKER[1] + (WALKER[3] - WALKER[1]) / 4]], [0.9], ["person"])
    assert misses_found([person], [head], [TRUTH])["with_parts"] == 1
    assert misses_found([Boxes.empty()], [head], [TRUTH])["with_parts"] == 0


@pytest.mark.parametrize(("count", "expected"), [(1, 0), (2, 50), (3, 100), (1000, 100)])
def test_recall_takes_the_best_scores(count, expected):
    proposals = Boxes([CAR, SKY, WALKER], [0.1, 0.9, 0.5], [""] * 3)
    assert recall([proposals], [TRUTH], count) == expected


def test_nothing_detected_scores_zero_and_nothing_labelled_scores_nan():
    assert recall([Boxes.empty()], [TRUTH]) == 0
    assert average_precision([Boxes.empty()], [TRUTH], "Car") == 0
    assert np.isnan(average_precision([Boxes.empty()], [TRUTH], "Cyclist"))


@pytest.mark.parametrize(("points", "expected"), [(40, 50), (11, 100 * 6 / 11)])
def test_precision_when_half_the_objects_are_found(points, expected):
    found = [Boxes([CAR], [score], ["Car"]) for score in np.linspace(0.5, 1, 100)]
    detections = found + [Boxes.empty()] * 100
    precision = average_precision(detections, [TRUTH] * 200, "Car", points=points)
    assert precision == pytest.approx(expected)


def test_misses_found_and_false_additions():
    detections = Boxes([CAR, WALKER], [0.9, 0.3], ["truck", "person"])
    additions = Boxes([WALKER, SKY, VAGUE], [1] * 3, ["Pedestrian"] * 3)
    result = misses_found([detections] * 2, [additions, Boxes.empty()], [TRUTH] * 2)
    assert result == {"misses": 2, "found": 50, "false_a_frame": 0.5, "with_parts": 0.5}


@given(arrays(np.float32, (3, 9), elements=st.sampled_from([np.nan, 1, 2, 7])))
def test_holes_are_filled_as_by_a_plain_loop(disparity):
    expected = disparity.copy()
    for row, column in np.argwhere(np.isnan(disparity)):
        before = [d for d in disparity[row, :column] if not np.isnan(d)]
        after = [d for d in disparity[row, column:] if not np.isnan(d)]
        expected[row, column] = min(before[-1:] + after[:1], default=np.nan)
    np.testing.assert_array_equal(fill_holes(disparity), expected)


def test_d1_needs_both_three_pixels_and_five_percent():
    truth = np.array([[10, 10, 100, 100, np.nan], [5, np.nan, np.nan, np.nan, np.nan]])
    estimate = np.array([[12.9, 13.1, 104, 106, 1], [np.nan] * 5])
    assert d1([(estimate, truth)]) == 60


def test_a_hole_is_neither_known_nor_known_but_wrong():
    truth = np.array([[10, 10, 10, 10], [10, 10, 10, np.nan]])
    estimate = np.array([[10, 10, 10, 10], [20, np.nan, np.nan, 20]])
    assert disparity_errors([(estimate, truth)]) == pytest.approx(
        {"D1": 300 / 7, "known but wrong": 100 / 7, "known below the horizon": 50}
    )


def test_mean_iou_matches_scikit_learn():
    estimate, truth = np.random.default_rng(0).integers(0, 12, (2, 40, 50), np.uint8)
    truth[:20], truth[-3:] = estimate[:20], 255
    road, marking = LABELS.index("road"), LABELS.index("road_marking")
    merged = [np.where(ids == marking, road, ids)[:-3].ravel() for ids in (truth, estimate)]
    assert mean_iou([(estimate, truth)]) == pytest.approx(
        100 * jaccard_score(*merged, average="macro")
    )
