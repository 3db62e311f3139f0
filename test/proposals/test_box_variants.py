"""Each proposal's other shapes and places, and their scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.core.model_folder import packed, unpacked
from context_proposals.proposals.box_variants import BoxVariants
from context_proposals.training.proposals import BOX_VARIANTS

BOX = np.array([[100.0, 100, 140, 200]])
CAR, PERSON = np.array([False]), np.array([True])


def test_a_variant_is_moved_and_scaled_and_scored_for_its_group():
    variants = BoxVariants([(0.25, -0.1, 2, 0.5, 0.1, 0.2)], power=0.5)
    xyxy, scores = variants.best(BOX, np.array([0.64]), CAR, 5)
    np.testing.assert_allclose(xyxy, [BOX[0], (90, 115, 170, 165)])
    np.testing.assert_allclose(scores, [0.64, 0.08])
    assert variants.best(BOX, np.array([0.64]), PERSON, 5)[1][1] == pytest.approx(0.16)


def test_a_speck_ranks_below_a_nearer_object_but_is_still_offered():
    boxes = np.vstack([(10, 10, 20, 20), BOX])
    xyxy, scores = BoxVariants(full_height=20).best(boxes, np.array([0.8, 0.3]), CAR.repeat(2), 5)
    np.testing.assert_allclose(xyxy, boxes[::-1])
    np.testing.assert_allclose(scores, [0.3, 0.2])


def test_a_table_of_format_1_scales_boxes_and_scores_as_it_did():
    variants = BoxVariants.from_arrays({"hedges": np.array([(1.5, 1.0, 0.5)])})
    xyxy, scores = variants.best(BOX / 10, np.array([0.6]), PERSON, 5)
    np.testing.assert_allclose(xyxy[1], (9, 10, 15, 20))
    np.testing.assert_allclose(scores, [0.6, 0.3])


@given(st.lists(st.tuples(st.floats(2, 300), st.floats(0, 1), st.booleans()), max_size=6))
def test_every_box_comes_before_its_variants_and_survives_a_file(rows):
    heights, scores, people = np.reshape(rows, (-1, 3)).T
    lefts = 1000.0 * np.arange(len(rows))
    boxes = np.column_stack([lefts, 0 * lefts, lefts + 40, heights])
    stored = BoxVariants.from_arrays(unpacked(packed(BOX_VARIANTS.arrays())))
    xyxy, offered = stored.best(boxes, scores, people > 0, 1000)
    np.testing.assert_array_equal(offered, BOX_VARIANTS.best(boxes, scores, people > 0, 1000)[1])
    assert (np.diff(offered) <= 0).all()
    first = np.unique(np.round(xyxy[:, 0] / 1000), return_index=True)[1]
    np.testing.assert_allclose(xyxy[first], boxes, atol=1e-6)
