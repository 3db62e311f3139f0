import numpy as np
import pytest

from context_proposals import Boxes, InputError
from context_proposals.core.boxes import iou

THREE = Boxes([[0, 0, 2, 2], [1, 1, 3, 3], [5, 5, 6, 6]], [0.2, 0.9, 0.5], ["a", "b", "c"])


@pytest.mark.parametrize(
    ("index", "ids"),
    [(1, [1]), (-1, [2]), (slice(1, None), [1, 2]), ([2, 0], [2, 0]), (THREE.scores > 0.4, [1, 2])],
)
def test_indexing_keeps_the_way_back(index, ids):
    assert THREE[index].ids.tolist() == ids
    assert THREE[index].names.tolist() == ["abc"[i] for i in ids]


def test_inputs_are_copied():
    xyxy = np.zeros((1, 4))
    boxes = Boxes(xyxy, [1], ["a"])
    xyxy += 1
    assert not boxes.xyxy.any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 2, 3, 4], [1], ["a"]), "xyxy has shape"),
        (([[1, 2, 3, 4]], [1, 2], ["a"]), "scores has shape"),
        (([[1, 2, 3, 4]], [1], "a"), "names has shape"),
        (([[1, 2, 3, "x"]], [1], ["a"]), "must be numbers"),
    ],
)
def test_bad_columns_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Boxes(*arguments)


def test_iou_counts_pixels():
    rng = np.random.default_rng(0)
    xyxy = np.sort(rng.integers(0, 20, (30, 2, 2)), axis=1).reshape(-1, 4)
    masks = np.zeros((30, 20, 20), bool)
    for mask, (left, top, right, bottom) in zip(masks, xyxy, strict=True):
        mask[top:bottom, left:right] = True
    expected = [[(a & b).sum() / max((a | b).sum(), 1) for b in masks] for a in masks]
    np.testing.assert_allclose(iou(xyxy, xyxy), expected)
