from dataclasses import replace

import numpy as np
import pytest
from stereo_scenes import ground_disparity, layered_pair

from context_proposals import Settings, StereoCamera, StereoMatcher
from context_proposals.depth import Depth
from context_proposals.fusion import plausibility
from context_proposals.fusion.groups import PERSON, VEHICLE
from context_proposals.fusion.plausibility import free_standing

SIZE, ONE = (480, 960), np.array([PERSON])
CAMERAS = {
    "car": (StereoCamera(720, 720, 480, 240, 0.54), 1.65),
    "small robot": (StereoCamera(500, 500, 470, 260, 0.3, disparity_offset=6), 0.6),
}


def implausibilities(depth, box, groups, over_sky=False):
    return plausibility.implausibilities(depth, box, groups, np.array([over_sky]))


def staged(camera, height, distance, bottom, size, gap=10.0, noise=0.1):
    """Something of (width, height) metres whose foot is `bottom` up, `gap` before a wall."""
    ground = ground_disparity(SIZE, replace(camera, disparity_offset=0), height)[0]
    disparity = np.fmax(ground + camera.disparity_offset, camera.disparity(distance + gap))
    corners = np.array([-size[0] / 2, height - bottom - size[1], size[0] / 2, height - bottom])
    box = corners * camera.fx / distance + (camera.cx, camera.cy) * 2
    left, top, right, foot = np.clip(box, 0, SIZE[::-1] * 2).astype(int)
    disparity[top:foot, left:right] = camera.disparity(distance)
    disparity += np.random.default_rng(0).normal(0, noise, SIZE)
    return Depth(disparity, camera), np.array([[left, top, right, foot]], float)


@pytest.mark.parametrize("rig", CAMERAS)
@pytest.mark.parametrize(
    ("group", "distance", "bottom", "size", "gap", "reason"),
    [
        pytest.param(PERSON, 8, 0, (0.6, 1.8), 10, "", id="adult"),
        pytest.param(PERSON, 5, 0, (0.3, 0.8), 10, "", id="toddler"),
        pytest.param(PERSON, 5, 0, (1.8, 0.4), 10, "", id="lying on the road"),
        pytest.param(PERSON, 8, 1.45, (0.4, 0.3), 10, "", id="head above a car"),
        pytest.param(PERSON, 6, 0, (0.6, 1.8), 0.4, "", id="against a wall"),
        pytest.param(PERSON, 40, 0, (0.6, 1.8), 0, "", id="too far to see relief"),
        pytest.param(VEHICLE, 20, 0, (12, 4), 10, "", id="lorry"),
        pytest.param(PERSON, 8, 0.3, (0.6, 1.8), 0, "flat", id="poster"),
        pytest.param(VEHICLE, 10, 0.3, (4, 1.4), 0, "flat", id="reflection"),
        pytest.param(PERSON, 20, 5, (0.6, 1.8), 10, "out of place", id="in the air"),
        pytest.param(PERSON, 20, 0, (1.8, 5), 10, "wrong size", id="giant"),
        pytest.param(VEHICLE, 5, 0.5, (0.3, 0.12), 10, "", id="a sliver of a hidden car"),
    ],
)
def test_only_the_impossible_is_ruled_out(rig, group, distance, bottom, size, gap, reason):
    depth, box = staged(*CAMERAS[rig], distance, bottom, size, gap)
    assert implausibilities(depth, box, np.array([group])).tolist() == [reason]


@pytest.mark.parametrize("rig", CAMERAS)
def test_a_head_is_found_on_a_person_and_not_on_a_pole_or_a_poster(rig):
    person, box = staged(*CAMERAS[rig], 8, 0, (0.6, 1.8))
    pole, _ = staged(*CAMERAS[rig], 8, 0, (0.6, 4))
    poster, _ = staged(*CAMERAS[rig], 8, 0, (0.6, 1.8), gap=0)
    found = [free_standing(depth, box, ONE)[0].item() for depth in (person, pole, poster, None)]
    assert found == [True, False, False, False]


def test_depth_that_is_missing_or_wrong_rules_nothing_out():
    camera, height = CAMERAS["car"]
    depth, box = staged(camera, height, 20, 0, (1.8, 5))
    noise = np.random.default_rng(0).uniform(0, 128, SIZE)
    for bad in (
        Depth(depth.disparity),
        Depth(np.full(SIZE, np.nan), camera),
        Depth(noise, camera),
        Depth(depth.disparity, replace(camera, baseline=4)),
    ):
        assert implausibilities(bad, box, ONE).tolist() == [""]


@pytest.mark.parametrize("rig", CAMERAS)
@pytest.mark.parametrize("size", [(0.6, 1.8), (1.7, 0.35), (0.7, 0.9)])
def test_a_body_on_the_ground_is_told_from_the_bare_ground(rig, size):
    depth, box = staged(*CAMERAS[rig], 6, 0, size)
    bare, _ = staged(*CAMERAS[rig], 6, 0, (0, 0))
    assert [free_standing(each, box, ONE)[1].item() for each in (depth, bare)] == [True, False]


@pytest.mark.parametrize("rig", CAMERAS)
def test_somebody_whom_the_matcher_overlooks_is_neither_flat_nor_a_giant(rig):
    for size, gap in (((1.7, 0.35), 30), ((0.6, 1.8), 30), ((0.6, 1.8), 2)):
        box = staged(*CAMERAS[rig], 6, 0, size)[1]
        bare, _ = staged(*CAMERAS[rig], 6, 0, (0, 0), gap)
        assert implausibilities(bare, box, ONE).tolist() == [""]


@pytest.mark.parametrize("behind", ["seen", "unknown"])
@pytest.mark.parametrize("spread", [3, 5, 8])
def test_a_toddler_whose_depth_spreads_over_a_plain_road_is_not_flat(spread, behind):
    camera, height = CAMERAS["car"]
    depth, box = staged(camera, height, 7, 0, (0.25, 0.85))
    left, top, right, bottom = box[0].astype(int) + spread * np.array([-1, -1, 1, 0])
    if behind == "unknown":
        depth.disparity[top - 20 : bottom, left - 20 : right + 20] = np.nan
    noise = np.random.default_rng(0).normal(0, 0.1, (bottom - top, right - left))
    depth.disparity[top:bottom, left:right] = camera.disparity(7) + noise
    assert implausibilities(depth, box, ONE).tolist() == [""]


@pytest.mark.parametrize("rig", CAMERAS)
def test_a_person_on_a_bridge_or_a_ladder_stays(rig):
    person, box = staged(*CAMERAS[rig], 20, 5, (0.6, 1.8))
    for bottom, size in ((4.4, (8, 0.6)), (0, (0.3, 5))):
        support, _ = staged(*CAMERAS[rig], 20, bottom, size)
        both = Depth(np.fmax(person.disparity, support.disparity), person.camera)
        assert implausibilities(both, box, ONE).tolist() == [""]


@pytest.mark.parametrize("hole", [np.nan, 0, -1, np.inf])
def test_a_hole_in_a_drivers_depth_is_not_far_away(hole):
    depth, box = staged(*CAMERAS["car"], 2.5, 0, (0.6, 1.8))
    left, top, right, bottom = box[0].astype(int)
    depth.disparity[top:bottom, left:right] = hole
    assert implausibilities(depth, box, ONE).tolist() == [""]


def test_unknown_depth_beneath_a_person_counts_against_them_only_if_it_is_sky():
    depth, box = staged(*CAMERAS["car"], 20, 5, (0.6, 1.8))
    depth.disparity[int(box[0, 3]) : int(box[0, 3]) + 40] = np.nan
    assert [implausibilities(depth, box, ONE, sky)[0] for sky in (False, True)] == [
        "",
        "out of place",
    ]


@pytest.mark.parametrize(("distance", "reason"), [(8, "flat"), (16, "")])
def test_a_pair_that_is_matched_at_half_size_shows_no_more_relief_than_that(distance, reason):
    depth, box = staged(*CAMERAS["car"], distance, 0, (0.6, 1.8), gap=0)
    doubled = Depth(
        2 * depth.disparity.repeat(2, 0).repeat(2, 1), StereoCamera(1440, 1440, 960, 480, 0.54)
    )
    assert implausibilities(depth, box, ONE).tolist() == [reason]
    assert implausibilities(doubled, 2 * box, ONE).tolist() == [reason]


def test_somebody_a_stride_before_a_wall_is_not_flat_to_the_matcher_at_any_distance():
    (camera, height), matcher = CAMERAS["car"], StereoMatcher(Settings(device="cpu"))
    ground = ground_disparity(SIZE, camera, height)[0]
    for seed, distance in enumerate(np.arange(11, 14, 0.2)):
        box = staged(camera, height, distance, 0, (0.6, 1.8))[1]
        person = *box[0].astype(int), camera.disparity(distance)
        pair = layered_pair(SIZE, camera.disparity(distance + 0.35), [person], seed)
        depth = Depth(np.fmax(matcher.match(*pair, camera), ground), camera)
        assert implausibilities(depth, box, ONE).tolist() == [""], distance


def test_a_small_step_that_the_matcher_has_shrunk_is_not_flat():
    depth, box = staged(*CAMERAS["car"], 13, 0, (0.6, 1.8), gap=0.2, noise=0.01)
    assert implausibilities(depth, box, ONE).tolist() == [""]


def test_clamped_depth_is_not_flat():
    depth, box = staged(*CAMERAS["car"], 18, 0.2, (1.8, 1.4))
    clamped = Depth(np.maximum(depth.disparity, depth.camera.disparity(15.0)), depth.camera)
    assert implausibilities(clamped, box, np.array([VEHICLE])).tolist() == [""]
