import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.fusion.rescoring import rescored

BOX = np.array([[0.0, 0, 10, 20]])


@given(st.floats(0, 1), st.floats(-30, 30), st.floats(0, 5))
def test_scores_follow_the_evidence_and_neutral_evidence_leaves_them(score, gain, more):
    low, high, same = (
        rescored(BOX, np.array([score]), [0], np.array([g]))[0] for g in (gain, gain + more, 0)
    )
    assert 0 <= low <= high <= 1
    assert same == pytest.approx(score, abs=1e-8)
    assert low <= same if gain < 0 else low >= same


def test_of_two_weak_boxes_on_one_object_only_the_better_rises():
    xyxy, scores = np.vstack([BOX, BOX + 1, BOX + 1, BOX + 50]), np.array([0.2, 0.3, 0.2, 0.2])
    new = rescored(xyxy, scores, np.array([0, 0, 1, 0]), np.full(4, np.log(4)))
    np.testing.assert_allclose(new, [0.2, 12 / 19, 0.5, 0.5])
