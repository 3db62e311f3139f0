from dataclasses import replace

import cv2
import numpy as np
import pytest

from context_proposals import Boxes, InputError, Pipeline, Settings
from context_proposals.core.boxes import iou
from context_proposals.core.settings import load_settings
from context_proposals.evaluation.mismatches import OTHER_PIXELS, WRONG_DEPTHS
from context_proposals.evaluation.poses import POSES, staged
from context_proposals.fusion import MAX_DETECTIONS
from context_proposals.io.kitti import ObjectFolder
from context_proposals.synthetic import Street, figures
from context_proposals.synthetic.cutouts import trimmed

REASONS = {
    "person in the sky": "out of place",
    "car the size of a house": "wrong size",
    "poster": "flat",
    "reflection": "flat",
}


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(Settings(device="cpu"))


@pytest.fixture(scope="module")
def street():
    return Street()


@pytest.fixture(scope="module")
def frame(street):
    return street[0]


@pytest.fixture(scope="module")
def result(pipeline, frame):
    return process(pipeline, frame)


@pytest.fixture(scope="module")
def real(data):
    """A frame of a KITTI street with stereo, cars and DETR's detections."""
    folder = ObjectFolder(data / "kitti/val", data / "kitti/val/detections/detr")
    return folder[folder.names.index("000008")]


def process(pipeline, frame):
    return pipeline.process(frame.left, frame.right, frame.camera, frame.detections)


def unchanged(result, detections):
    return len(result.rejected) == 0 and np.array_equal(result.rescored.scores, detections.scores)


def test_every_output_has_its_shape(result, frame):
    size = frame.left.shape[:2]
    assert (result.disparity.shape, result.disparity.dtype) == (size, np.float32)
    assert (result.points.shape, result.points.dtype) == ((*size, 3), np.float32)
    assert (result.labels.shape, result.labels.dtype) == (size, np.uint8)
    for confidence in result.context.values():
        assert confidence.shape == size
        assert 0 <= confidence.min() < confidence.max() <= 1
    assert len(result.proposals) == 100
    assert (np.diff(result.proposals.scores) <= 0).all()


@pytest.mark.parametrize("index", range(0, 40, 3))
def test_the_planted_detections_fall_to_geometry_and_the_real_ones_stay(pipeline, street, index):
    rejected, truth = process(pipeline, street[index]).rejected, street.truth(index)
    assert dict(zip(truth.roles[rejected.ids], rejected.reasons, strict=True)) == REASONS


def test_without_stereo_all_but_depth_works(pipeline, frame, result):
    no_camera = process(pipeline, replace(frame, camera=None))
    one_eye = process(pipeline, replace(frame, right=None))
    assert no_camera.disparity is not None
    assert no_camera.points is one_eye.points is one_eye.disparity is None
    np.testing.assert_array_equal(one_eye.labels, result.labels)
    np.testing.assert_array_equal(one_eye.proposals.xyxy, no_camera.proposals.xyxy)


def test_a_frame_leaves_nothing_behind(pipeline, street, frame, result):
    before = [array.copy() for array in (result.disparity, result.labels, result.proposals.xyxy)]
    process(pipeline, street[20])
    again = process(Pipeline(Settings(device="cpu", threads=1)), frame)
    for kept in (result, again, process(pipeline, frame)):
        for old, new in zip(
            before, (kept.disparity, kept.labels, kept.proposals.xyxy), strict=True
        ):
            np.testing.assert_array_equal(old, new)


def test_images_of_different_sizes_are_named(pipeline, frame):
    with pytest.raises(InputError, match="1242x375 and the right one 1242x300"):
        pipeline.process(frame.left, frame.right[:300])


@pytest.mark.parametrize(("name", "value"), [("camera", np.eye(3, 4)), ("detections", [[1] * 4])])
def test_plain_arrays_in_place_of_our_types_are_named(pipeline, frame, name, value):
    with pytest.raises(InputError, match=f"argument {name} is"):
        pipeline.process(frame.left, frame.right, **{name: value})


def test_without_evidence_or_past_the_limit_detections_pass(pipeline, street, frame, result):
    assert len(pipeline.fusion.judge(None, frame.detections).kept) == len(frame.detections)
    many = frame.detections[np.arange(MAX_DETECTIONS + 5) % len(frame.detections)]
    judged = pipeline.fusion.judge(result.evidence, many).judged
    assert judged.tolist() == [True] * MAX_DETECTIONS + [False] * 5


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(np.zeros_like, id="black"),
        pytest.param(lambda image: np.full_like(image, 255), id="blinded"),
        pytest.param(lambda image: cv2.blur(image, (151, 151)) // 2, id="covered"),
        pytest.param(lambda image: np.rot90(image), id="on its side"),
        pytest.param(
            lambda image: np.random.default_rng(0).permutation(image.ravel()).reshape(image.shape),
            id="noise",
        ),
    ],
)
def test_the_learned_cues_stand_aside_when_the_camera_fails(pipeline, real, spoil):
    result = pipeline.process(spoil(real.left), None, None, real.detections)
    assert result.standing_aside
    assert unchanged(result, real.detections)


def test_detections_behind_a_partial_cover_pass(pipeline, real):
    left = real.left.copy()
    left[:, :350] = 8
    hidden = Boxes([[60, 150, 110, 290], [150, 170, 300, 280]], [0.6, 0.6], ["person", "car"])
    assert unchanged(pipeline.process(left, None, None, hidden), hidden)


def test_a_failed_right_camera_costs_no_detection(pipeline, real):
    expected = set(process(pipeline, replace(real, right=None)).detections.ids)
    for right in (np.zeros_like(real.right), real.left, np.roll(real.right, 9, axis=0)):
        assert expected <= set(process(pipeline, replace(real, right=right)).detections.ids)


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (lambda f: (f.right, f.left), "swapped"),
        (lambda f: (f.left, np.roll(f.right, 9, axis=0)), "unrectified"),
        (lambda f: (f.left, f.left), "the same"),
    ],
)
def test_a_faulty_pair_is_named_and_nothing_is_judged(pipeline, frame, pair, cause):
    result = pipeline.process(*pair(frame), frame.camera, frame.detections)
    assert cause in result.warnings[0]
    assert not result.judged.any()


@pytest.mark.parametrize("change", OTHER_PIXELS)
def test_boxes_in_other_pixels_pass_from_the_first_frame(pipeline, frame, change):
    moved = OTHER_PIXELS[change](frame.detections.xyxy, frame.left.shape[:2])
    result = process(pipeline, replace(frame, detections=replace(frame.detections, xyxy=moved)))
    assert "left image's pixels" in result.warnings[0]
    assert set(result.outcomes) == {"unjudged: the boxes are in another image's pixels"}
    assert not len(result.missed)


def test_one_box_outside_the_image_does_not_switch_filtering_off(pipeline, frame, result):
    coasting = Boxes([[1300, 150, 1400, 250]], [0.9], ["car"])
    both = process(
        pipeline, replace(frame, detections=Boxes.concatenate([frame.detections, coasting]))
    )
    assert both.outcomes.tolist() == [*result.outcomes, "unjudged: outside the image"]


@pytest.mark.parametrize("change", WRONG_DEPTHS)
def test_wrong_depth_costs_no_real_road_user(pipeline, street, frame, result, change):
    evidence = replace(result.evidence, depth=WRONG_DEPTHS[change](result.evidence.depth))
    verdict = pipeline.fusion.judge(evidence, frame.detections)
    assert street.truth(0).planted[verdict.rejected.ids].all()
    cause = {
        "twice the baseline": "baseline",
        "a tenth of the depth": "unit",
        "clamped at 20 m": "20 m",
    }
    if change in cause:
        assert cause[change] in verdict.warnings[0]
        assert not verdict.judged.any()


@pytest.mark.parametrize("stereo", [True, False])
@pytest.mark.parametrize("pose", POSES)
def test_people_stay_in_any_pose(pipeline, street, frame, pose, stereo):
    rng = np.random.default_rng(0)
    people = [trimmed(figures.rendered(figures.pedestrian(rng), yaw, rng)) for yaw in (0.5, 1.5)]
    scene = staged(frame, [POSES[pose](each, rng) for each in people], np.zeros((0, 4)), rng)
    result = process(pipeline, scene if stereo else replace(scene, right=None))
    assert len(result.detections) == len(scene.detections) > 0


def test_phantoms_go_without_stereo_for_what_is_there_instead(pipeline, frame):
    phantoms = Boxes([[690, 5, 715, 70], [330, 290, 450, 350]], [0.5, 0.5], ["person", "car"])
    given = Boxes.concatenate([frame.detections[:5], phantoms])
    outcomes = pipeline.process(frame.left, None, None, given).outcomes
    assert outcomes[:5].tolist() == ["kept"] * 5
    assert outcomes[5].startswith("rejected")
    assert outcomes[6] in ("rejected: road", "rejected: pavement")


def test_black_bars_are_no_blindness(pipeline, real):
    boxed = cv2.copyMakeBorder(real.left, 160, 160, 0, 0, cv2.BORDER_CONSTANT)
    assert "blinded" not in pipeline.process(boxed).standing_aside


def test_on_a_real_street_phantoms_go_and_cars_rise_or_are_reported(pipeline, real):
    car = [597.6, 176.2, 720.9, 261.1]
    given = Boxes(
        [car, [560, 10, 590, 80], [800, 300, 900, 360]], [0.3, 0.6, 0.6], ["car", "person", "car"]
    )
    result = process(pipeline, replace(real, right=None, detections=given))
    assert result.detections.ids.tolist() == [0]
    assert result.detections.scores[0] == 0.3
    assert result.rescored.scores[0] > 0.5
    assert iou(result.missed.xyxy, np.array([car])).max() > 0.7
    sure = Boxes([car], [0.9], ["truck"])
    assert iou(process(pipeline, replace(real, detections=sure)).missed.xyxy, sure.xyxy).max() < 0.3


def test_the_papers_cascade_rejects_only_weak_boxes_out_of_context(request, real):
    paper = Pipeline(
        load_settings(request.config.rootpath / "config/paper.yaml", {"device": "cpu"})
    )
    context = paper.observe(real.left).context
    worst = np.maximum(context["pedestrian"], context["cyclist"])[2:-2, 2:-2]
    y, x = (np.array(np.unravel_index(worst.argmin(), worst.shape)) + 2.5) * 1242 / 80
    odd, usual = [x - 10, y - 25, x + 10, y + 25], [600, 170, 630, 250]
    given = Boxes([odd, odd, usual], [0.72, 0.74, 0.55], ["person"] * 3)
    result = process(paper, replace(real, detections=given))
    assert result.rejected.ids.tolist() == [0]
    assert result.detections.scores.tolist() == [0.74, 0.55]
    assert len(result.proposals) == 100


def test_outputs_that_are_built_ahead_equal_those_built_when_read(street):
    def outputs(result):
        return result.points, result.obstacles, result.labels, *result.context.values()

    ahead, alone = (Pipeline(Settings(device="cpu", threads=count)) for count in (2, 1))
    kept = [outputs(process(ahead, street[index])) for index in range(3)]
    for index, arrays in enumerate(kept):
        for ours, theirs in zip(arrays, outputs(process(alone, street[index])), strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_only_what_is_being_read_is_built_ahead(frame):
    pipeline = Pipeline(Settings(device="cpu", threads=2))
    assert process(pipeline, frame).points is not None
    built = [vars(process(pipeline, frame).evidence.depth).keys() for _ in range(2)]
    assert ["points" in each for each in built] == [True, False]
    assert "obstacles" not in built[0]


@pytest.mark.parametrize("others", [slice(None), slice(0)], ids=["in company", "alone"])
@pytest.mark.parametrize("name", ["TUD-Campus_0017", "TUD-Campus_0025", "TUD-Campus_0033"])
def test_people_who_sit_behind_a_window_are_kept(pipeline, data, name, others):
    """The labels leave them out, and a nano YOLO finds them with a low score."""
    folder = ObjectFolder(data / "elsewhere/val")
    seated = Boxes([[498, 207, 519, 235], [536, 202, 572, 255]], [0.27, 0.47], ["person"] * 2)
    walking = folder.labels(name).boxes[others]
    walking = Boxes(walking.xyxy, [0.8] * len(walking), ["person"] * len(walking))
    left = folder[folder.names.index(name)].left
    result = pipeline.process(left, detections=Boxes.concatenate([seated, walking]))
    assert result.outcomes[:2].tolist() == ["kept", "kept"]
