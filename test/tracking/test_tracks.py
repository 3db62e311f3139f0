from dataclasses import replace

import numpy as np
import pytest
from tracking_scenes import at, frame, play, standing

from context_proposals import Tracker
from context_proposals.core.boxes import iou


def id_on(result, thing):
    overlaps = iou(np.array([thing.xyxy], float), result.tracks.xyxy)[0]
    assert overlaps.max(initial=0) > 0.5
    return result.tracks.ids[overlaps.argmax()]


def ids(results):
    return [list(result.tracks.ids) for result in results]


@pytest.mark.parametrize("rate", [5, 10, 60])
def test_people_who_cross_keep_their_ids(rate):
    steps = np.arange(3 * rate) * 100 / rate
    frames = [[at(350 - x, 55, look=1), at(50 + x, look=2)] for x in steps]
    shown = [
        [front] if abs(back.xyxy[0] - front.xyxy[0]) < 25 else [back, front]
        for back, front in frames
    ]
    results = play(Tracker(), shown, rate)
    assert [id_on(results[-1], t) for t in frames[-1]] == [id_on(results[0], t) for t in frames[0]]


@pytest.mark.parametrize(
    ("a", "b"), [({"look": 1}, {"look": 2}), ({"z": 5}, {"z": 12})], ids=["appearance", "depth"]
)
def test_two_who_swap_places_unseen_are_told_apart(a, b):
    before, after = [at(200, **a), at(245, **b)], [at(230, **a), at(200, 62, **b)]
    results = play(Tracker(), [before] * 10 + [[]] * 15 + [after] * 3)
    assert [id_on(results[-1], t) for t in after] == [id_on(results[0], t) for t in before]


def test_ids_outlast_a_jerk_of_the_camera_and_so_do_verdicts():
    def scene(shift, margin):
        row = [at(x + shift, 60, 24, 70) for x in (40, 95, 200, 270)]
        return [*row, at(330 + shift, margin=margin, look=1)]

    results = play(Tracker(), [scene(0, -5)] * 10 + [scene(55, 0.1)])
    assert [id_on(results[-1], thing) for thing in scene(55, 0)[:4]] == [1, 2, 3, 4]
    assert list(results[-1].rejected.ids) == [4]


def test_a_track_goes_on_through_a_blink_and_ends_when_its_object_has_gone():
    frames = [[at(50 + 5 * n)] if n != 8 else [] for n in range(12)] + [[]] * 35 + [[at(105)]] * 3
    results = play(Tracker(), frames)
    assert ids(results[:12]) == [[1]] * 12
    assert results[8].tracks.xyxy[0] == pytest.approx(at(90).xyxy, abs=1.5)
    assert ids(results[17:47]) == [[]] * 30
    assert ids(results)[-1] == [2]


def test_our_own_objects_carry_a_track_that_the_detector_drops():
    frames = [[at(50 + 3 * n, own=0.7, score=None if 5 <= n < 25 else 0.9)] for n in range(30)]
    results = play(Tracker(), frames)
    assert ids(results) == [[1]] * 30
    assert [list(result.missed.ids) for result in results] == [[]] * 5 + [[1]] * 20 + [[]] * 5
    assert {result.tracks.names[0] for result in results} == {"person"}


def test_missed_is_steady():
    wavering = [[at(100, score=None, own=own)] for own in [0.8, 0.35] * 6]
    assert [len(result.missed) for result in play(Tracker(), wavering)] == [1] * 12
    flash = [[], [], [at(100, score=None, own=0.5)], [], []]
    assert [len(result.missed) for result in play(Tracker(), flash)] == [0] * 5


@pytest.mark.parametrize(("score", "seconds"), [(0.9, 0), (0.65, 0.1), (0.5, 0.3)])
@pytest.mark.parametrize("rate", [10, 60])
def test_a_new_object_is_reported_the_sooner_the_surer(score, seconds, rate):
    results = play(Tracker(), [[]] + [[at(100, score=score)]] * rate, rate)[1:]
    assert ids(results).index([1]) / rate <= seconds


@pytest.mark.parametrize("thing", [at(100, margin=-5), at(100, score=0.1)], ids=["false", "weak"])
def test_some_boxes_make_no_track(thing):
    assert ids(play(Tracker(), [[thing]] * 10)) == [[]] * 10


def test_one_vehicle_under_two_names_is_one_track_and_a_dog_is_another():
    car = at(100, width=160, name="car")
    frames = [[car, replace(car, name="truck", score=0.5), replace(car, name="dog")]] * 5
    assert sorted(play(Tracker(), frames)[-1].tracks.names) == ["car", "dog"]


@pytest.mark.parametrize("rate", [10, 30])
def test_position_and_velocity_are_in_metres(rate):
    frames = [[standing(-1 + 1.2 * n / rate, 14 - 4 * n / rate)] for n in range(rate + 1)]
    results = play(Tracker(), frames, rate)
    assert np.isnan(results[0].track_velocities).all()
    assert results[-1].track_positions[0] == pytest.approx([0.2, 0, 10.3], abs=0.05)
    assert results[-1].track_velocities[0] == pytest.approx([1.2, 0, -4], abs=0.05)
    assert results[-1].track_sizes[0] == pytest.approx([0.6, 1.8, 0.6], abs=0.05)


def test_uncertainty_grows_with_range_and_along_the_ray():
    near, far = play(Tracker(), [[standing(-2, 6), standing(0, 25, look=1)]] * 5)[
        -1
    ].track_covariances
    assert far[2, 2] > 10 * near[2, 2]
    assert far[2, 2] > 5 * far[0, 0]


def test_one_wrong_depth_is_ignored_and_a_lasting_one_is_believed():
    person = standing(0, 12)
    results = play(Tracker(), [[person]] * 10 + [[replace(person, z=7)]] * 6)
    assert results[10].track_positions[0, 2] == pytest.approx(12.3, abs=0.05)
    assert results[-1].track_positions[0, 2] == pytest.approx(7.2, abs=0.05)
    assert np.nanmax(np.abs([result.track_velocities for result in results])) < 0.1


def test_a_position_is_unknown_soon_after_the_depth_ends_and_while_the_inputs_do_not_fit():
    person = standing(0, 12)
    results = play(Tracker(), [[person]] * 5 + [[replace(person, z=None)]] * 12)
    assert ids(results)[-1] == [1]
    assert np.isnan(results[-1].track_positions).all()
    single = frame(person)
    single = replace(single, verdict=replace(single.verdict, warnings=("Wrong baseline.",)))
    assert np.isnan(Tracker().update(0, single).track_positions).all()


def test_with_a_pose_a_standing_person_stands_while_the_camera_drives_and_turns():
    tracker, world = Tracker(), np.array([1.0, 0, 15])
    for n in range(15):
        cos, sin = np.cos(0.02 * n), np.sin(0.02 * n)
        pose = np.array([[cos, 0, sin, 0], [0, 1, 0, 0], [-sin, 0, cos, 0.4 * n], [0, 0, 0, 1]])
        x, _, z = pose[:3, :3].T @ (world - pose[:3, 3])
        result = tracker.update(n / 10, frame(standing(x, z - 0.3)), pose)
    assert result.track_positions[0] == pytest.approx(world, abs=0.1)
    assert result.track_velocities[0] == pytest.approx([0, 0, 0], abs=0.1)
    result = tracker.update(1.5, frame(standing(x, z - 0.3)))
    assert list(result.tracks.ids) == [1]
    assert result.track_positions[0] == pytest.approx([x, 0, z], abs=0.1)
    assert np.isnan(result.track_velocities).all()


def test_a_child_before_a_car_and_a_missed_person_behind_another_get_tracks():
    car, adult = at(20, width=200, name="car"), at(300, look=1)
    child, behind = at(80, 110, 25, 65, score=0.5, look=2), at(322, 55, score=None, own=0.4, look=3)
    result = play(Tracker(), [[car, adult]] * 3 + [[car, behind, adult, child]] * 7)[-1]
    assert len({id_on(result, thing) for thing in (car, adult, child, behind)}) == 4
    assert list(result.missed.ids) == [id_on(result, behind)]


def test_a_box_on_a_part_of_a_tracked_person_gets_no_track():
    frames = [[at(100)]] * 3 + [[at(100), at(100, height=55, score=0.6)]] * 20
    assert ids(play(Tracker(), frames))[-1] == [1]
