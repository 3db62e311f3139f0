from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from context_proposals.core.classes import LABELS
from context_proposals.io.segmentation import IGNORED
from context_proposals.semantics.layout import DENSE_CLASSES
from context_proposals.synthetic import figures
from context_proposals.training.dataset import Example
from context_proposals.training.network import partial_labels, pasting, sprites


def empty_street():
    return Example(np.full((375, 1242, 3), 120, np.uint8), np.full((375, 1242), IGNORED, np.uint8))


@pytest.fixture(scope="module")
def rendered():
    return sprites.collect_sprites(SimpleNamespace(boxed=[], painted=[]), lambda _: [], 0)


@pytest.mark.parametrize(("figure", "longest"), [(figures.pedestrian, 0.9), (figures.cyclist, 1.8)])
def test_figures_have_the_sizes_of_people_from_every_side(figure, longest):
    rng = np.random.default_rng(0)
    yaws = np.linspace(0, 2 * np.pi, 100)
    masks = [figures.rendered(figure(rng), yaw, rng)[..., 3].copy() for yaw in yaws]
    sizes = np.array([cv2.boundingRect(mask)[2:] for mask in masks]) / figures.PIXELS_A_METRE
    assert not any(mask[[0, -1]].any() or mask[:, [0, -1]].any() for mask in masks)
    assert 1.45 < sizes[:, 1].min() < sizes[:, 1].max() < 2
    assert sizes[:, 0].max() == pytest.approx(longest, abs=0.15)


@pytest.mark.parametrize("seed", range(20))
def test_pasted_pixels_and_labels_lie_in_boxes_of_their_class(rendered, seed):
    example = empty_street()
    rng = np.random.default_rng(seed)
    while not len(example.xyxy):
        pasting.paste_sprites(example, rendered, rng)
    stray = np.abs(example.image.astype(int) - 120).max(axis=2) > 25
    for box, kind in zip(example.xyxy, example.classes, strict=True):
        left, top, right, bottom = (box + np.array([-3, -3, 4, 4])).clip(0).astype(int)
        stray[top:bottom, left:right] = False
        label = LABELS.index(DENSE_CLASSES[kind])
        assert (example.labels[top:bottom, left:right] == label).mean() > 0.05
    assert not stray.any()


@pytest.mark.parametrize(
    ("label", "allowed"),
    [
        (LABELS.index("road"), {"road"}),
        (partial_labels.ROAD_OR_MARKING, {"road", "road_marking"}),
        (partial_labels.GUESSED + LABELS.index("road"), {"road", "road_marking"}),
        (partial_labels.GUESSED + LABELS.index("sky"), {"sky"}),
        (partial_labels.NOBODY, set(LABELS) - {"car", "pedestrian", "cyclist"}),
    ],
)
def test_partial_labels_allow_what_may_be_true(label, allowed):
    table, weights = partial_labels.label_tables()
    assert set(np.array(LABELS)[table[label] > 0]) == allowed
    assert weights[label] > weights[IGNORED] == 0
