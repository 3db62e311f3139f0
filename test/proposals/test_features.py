import numpy as np
import pytest
from made_scenes import evidence_of, random_scene
from stereo_scenes import ground_disparity

from context_proposals import StereoCamera
from context_proposals.depth import Depth
from context_proposals.proposals.box_features import CUES, SAMPLES
from context_proposals.proposals.dense import AGREEMENT, CLASS_SCORES, NEARBY_SCORES, SHIFT
from context_proposals.proposals.features import describe
from context_proposals.proposals.regression import shifted

SIZE = (192, 384)
CAMERA = StereoCamera(300, 300, 192, 60, 0.5)


def random_boxes(count, seed=0):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0, (300, 130), (count, 2))
    return np.hstack([corner, np.minimum(corner + rng.uniform(2, 150, (count, 2)), SIZE[::-1])])


def mean_over(grid, box):
    """Of the cells nearest to the box's edges, at least one; zeros outside the grid."""
    spans = []
    for low, high, cells in ((box[1], box[3], grid.shape[0]), (box[0], box[2], grid.shape[1])):
        if high <= 0 or low >= cells:
            return np.zeros(grid.shape[2])
        first = int(np.clip(np.floor(low + 0.5), 0, cells - 1))
        spans.append(slice(first, max(int(np.floor(high + 0.5)), first + 1)))
    return grid[tuple(spans)].mean(axis=(0, 1))


def scaled(box, factor):
    centre = np.tile((box[:2] + box[2:]) / 2, 2)
    return centre + (box - centre) * factor


def test_the_cues_have_the_papers_sizes():
    assert (len(CUES["geometry"]), len(CUES["semantic"])) == (12, 504)


def test_pooled_values_are_plain_means():
    scene, xyxy = random_scene(SIZE), random_boxes(150)
    for box, features in zip(xyxy, describe(evidence_of(scene), xyxy, threads=2), strict=True):
        histograms = []
        for outer in (box / 4, scaled(box / 4, 1.5**0.5)):
            xs, ys = np.linspace(outer[0], outer[2], 7), np.linspace(outer[1], outer[3], 7)
            border = [(r, c) for r in range(6) for c in range(6) if {r, c} & {0, 5}]
            cells = [(xs[c], ys[r], xs[c + 1], ys[r + 1]) for r, c in border] + [scaled(outer, 0.5)]
            histograms += [mean_over(scene.probabilities, cell) / 255 for cell in cells]
        pooled = [mean_over(scene.features, scaled(box / 8, f)) / 32 for f in (1, 1 / 3)]
        np.testing.assert_allclose(features[CUES["semantic"]], np.ravel(histograms), atol=1e-5)
        np.testing.assert_allclose(features[CUES["cnn"]], np.ravel(pooled), atol=1e-4)
        assert np.isnan(features[CUES["geometry"]]).all()


def test_geometry_describes_the_points_in_the_box():
    disparity = ground_disparity(SIZE, CAMERA, 1.5, pitch=3)[0].astype(np.float32)
    disparity[40:110, 100:160] = 17
    disparity[np.random.default_rng(0).random(SIZE) < 0.1] = np.nan
    depth, xyxy, described = Depth(disparity, CAMERA), random_boxes(60), 0
    for box, features in zip(
        xyxy, describe(evidence_of(random_scene(SIZE), depth), xyxy), strict=True
    ):
        us, vs = (box[:2] + (np.arange(SAMPLES)[:, None] + 0.5) / SAMPLES * (box[2:] - box[:2])).T
        points = depth.points[np.ix_(vs.astype(int), us.astype(int))].reshape(-1, 3)
        points[:, 1] = depth.ground.elevation(points)
        known, expected = points[np.isfinite(points[:, 2])], np.full(12, np.nan)
        if len(known):
            described += 1
            centre = points[len(points) // 2]
            expected = np.hstack(
                [known.mean(0), np.median(known, 0), centre, np.ptp(known, axis=0)]
            )
        np.testing.assert_allclose(features[CUES["geometry"]], expected, rtol=1e-3, atol=1e-3)
    assert described > 40


def test_the_head_votes_for_the_object_that_a_box_is_near():
    person = (100, 40, 130, 120)
    evidence = evidence_of(random_scene(SIZE, [(person, 1, 2.0)]))
    xyxy = np.array([person, (103, 45, 134, 126), (250, 40, 280, 120), (60, 0, 170, 160)], float)
    exact, near, away, huge = features = describe(evidence, xyxy)
    assert exact[CLASS_SCORES + 1] == pytest.approx(0.87, abs=0.03)
    assert exact[AGREEMENT] > 0.95 > near[AGREEMENT] > 0.65
    assert max(exact[CLASS_SCORES], away[NEARBY_SCORES + 1], huge[CLASS_SCORES + 1]) < 1e-3
    assert huge[NEARBY_SCORES + 1] > 0.8
    voted = shifted(xyxy, features[:, SHIFT : SHIFT + 4])
    np.testing.assert_allclose(voted, [person, person, *xyxy[2:]], atol=1)
