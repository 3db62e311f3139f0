import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking_scenes import SEEN, UNJUDGED, Thing, at, boxes, frame, play, standing

from context_proposals import InputError, Tracker
from context_proposals.core.boxes import iou
from context_proposals.synthetic import Street
from context_proposals.tracking.tracks import MAX_TRACKS

DOUBTED = at(100, margin=-5)


@pytest.fixture
def tracker():
    """It has seen one person well, last at 100.9 s."""
    tracker = Tracker()
    play(tracker, [[at(100)]] * 10, start=100)
    return tracker


def test_on_the_street_each_road_user_has_one_track_and_no_planted_box_has():
    street, tracker = Street(8), Tracker()
    for shot in street:
        inputs = shot.left, shot.right, shot.camera, shot.detections
        result = tracker.process(shot.stamp_ns / 1e9, *inputs)
    truth, before, single = street.truth(7), street.truth(6), tracker.pipeline.process(*inputs)
    overlaps, real = iou(shot.detections.xyxy, result.tracks.xyxy), ~truth.planted
    assert list(overlaps.max(axis=1) > 0.5) == list(real)
    assert list(result.rejected.ids) == list(np.flatnonzero(truth.planted))
    rows = overlaps.argmax(axis=1)[real]
    misplaced = np.linalg.norm(result.track_positions[rows] - truth.centres[real], axis=1)
    velocities = 10 * (truth.centres - before.centres)[real]
    assert np.median(misplaced) < 0.5
    assert np.median(np.linalg.norm(result.track_velocities[rows] - velocities, axis=1)) < 0.5
    assert np.array_equal(result.proposals.xyxy, single.proposals.xyxy)
    assert np.array_equal(result.labels, single.labels)
    assert np.array_equal(result.obstacles, single.obstacles)


def test_any_argument_but_the_stamp_may_be_none():
    result = Tracker().process(0, None, None, None, None)
    assert len(result.detections) == len(result.tracks) == len(result.proposals) == 0
    assert result.track_positions.shape == result.track_velocities.shape == (0, 3)
    assert result.disparity is result.points is result.obstacles is result.labels is None


def test_without_images_the_detections_pass_and_are_still_followed(tracker):
    for n in range(10):
        result = tracker.process(101 + n / 10, detections=boxes([at(100 + 3 * n)]))
        assert list(result.tracks.ids) == [1]
    assert list(result.outcomes) == ["unjudged: there is no image"]
    assert list(tracker.update(102, frame(at(130))).tracks.ids) == [1]


def test_update_and_recall_load_no_model(tracker):
    tracker.warm_up()
    assert len(tracker.recall(101, boxes([at(100)])).kept) == 1
    assert "pipeline" not in vars(tracker)


@pytest.mark.parametrize(
    ("stamp", "size"),
    [(0, (240, 480)), (100.3, (240, 480)), (103, (240, 480)), (101, (480, 480))],
    ids=["loop", "set back", "pause", "other size"],
)
def test_the_state_resets_and_no_id_comes_twice(tracker, stamp, size):
    result = tracker.update(stamp, frame(DOUBTED, at(300), size=size))
    assert list(result.rejected.ids) == [0]
    assert list(result.tracks.ids) == [2]


def test_a_late_frame_is_answered_and_changes_nothing(tracker):
    twin = pickle.loads(pickle.dumps(tracker))
    late = tracker.update(100.7, frame(DOUBTED, at(300)))
    assert (len(late.rejected), list(late.tracks.ids)) == (0, [1])
    ours, theirs = (each.update(101, frame(at(103))) for each in (tracker, twin))
    assert np.array_equal(ours.tracks.xyxy, theirs.tracks.xyxy)
    assert np.array_equal(ours.verdict.margins, theirs.verdict.margins)


def test_a_repeated_frame_adds_no_evidence():
    tracker = Tracker()
    results = [tracker.update(5, frame(at(100, margin=1.5))) for _ in range(4)]
    assert len({(*result.verdict.margins, *result.tracks.ids) for result in results}) == 1


def test_a_second_array_for_a_frame_is_followed_too(tracker):
    result = tracker.update(100.9, frame(at(300, name="car")))
    assert list(result.tracks.ids) == [1, 2]


def test_a_stopped_clock_leaves_no_ghost_and_no_stale_verdict(tracker):
    results = [tracker.update(100.9, frame(DOUBTED)) for _ in range(6)]
    assert (len(results[-1].rejected), len(results[-1].tracks)) == (1, 0)


def test_a_result_shares_nothing_with_the_tracker():
    def arrays(r):
        metric = r.track_positions, r.track_velocities, r.track_sizes, r.track_covariances
        return r.tracks.xyxy, r.tracks.scores, r.verdict.margins, r.verdict.detections.xyxy, *metric

    plain, spoilt = Tracker(), Tracker()
    for n in range(4):
        expected, found = (
            t.update(n / 10, frame(standing(0, 10 - n / 5))) for t in (plain, spoilt)
        )
        for a, b in zip(arrays(expected), arrays(found), strict=True):
            np.testing.assert_array_equal(a, b)
            b[:] = 7


def test_the_state_stays_bounded():
    tracker, rng, sizes = Tracker(), np.random.default_rng(0), []
    for n in range(24):
        corners = rng.uniform(0, (470, 230), (700, 2))
        crowd = [at(x, y, 2, 3, name=("car", f"class {n}")[int(x) % 2]) for x, y in corners]
        result = tracker.update(n / 1000, frame(*crowd))
        sizes.append(len(pickle.dumps(tracker)))
        assert len(result.detections) == 700
        assert len(result.tracks) <= MAX_TRACKS
    assert max(sizes[12:]) < 1.05 * max(sizes[:12]) < 2e6


@pytest.mark.parametrize("stamp", [None, "1.5", np.nan, np.inf, [1, 2], 10**400])
def test_a_bad_stamp_is_refused_and_nothing_is_lost(tracker, stamp):
    with pytest.raises(InputError, match="seconds"):
        tracker.process(stamp)
    assert list(tracker.update(101, frame(at(100))).tracks.ids) == [1]


@pytest.mark.parametrize("pose", [np.eye(3), 2 * np.eye(4), np.full((4, 4), np.nan), "odom"])
def test_a_bad_pose_is_refused(pose):
    with pytest.raises(InputError, match="rigid"):
        Tracker().process(0, pose=pose)


def test_detections_of_another_type_are_refused():
    with pytest.raises(InputError, match="Boxes"):
        Tracker().process(0, detections=[[0, 0, 10, 10]])


corners = st.sampled_from([-1e300, -9e5, -50, 0, 1, 100, 140, 200, 479, 9e5, np.inf, np.nan])
odd_things = st.builds(
    Thing,
    st.tuples(*[corners] * 4) | st.sampled_from([(100, 60, 140, 180), (0, 0, 480, 240)]),
    margin=st.sampled_from([-100, 0.5, SEEN, UNJUDGED]),
    score=st.sampled_from([-1, 0, 0.4, 1, 90, np.inf, np.nan]),
    name=st.sampled_from(["person", " Car", "", 7]),
    z=st.sampled_from([None, 0.1, 10, 1e9, -5]),
)
steps = st.sampled_from([-10, -0.3, 0, 1e-9, 0.03, 0.1, 1.9, 1e9])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=200)
@given(st.lists(st.tuples(steps, st.lists(odd_things, max_size=4), st.booleans()), max_size=8))
def test_no_input_loses_a_detection_or_spoils_a_track(frames):
    tracker, stamp = Tracker(), 0
    for step, things, has_image in frames:
        stamp += step
        single = frame(*things)
        if has_image:
            result = tracker.update(stamp, single)
        else:
            result = tracker.process(stamp, detections=single.verdict.detections)
        assert sorted([*result.detections.ids, *result.rejected.ids]) == list(range(len(things)))
        assert len(set(result.tracks.ids)) == len(result.tracks) == len(result.track_positions)
        assert np.isfinite(result.tracks.xyxy).all()
        assert (result.tracks.widths > 0).all()
        assert ((result.tracks.scores >= 0) & (result.tracks.scores <= 1)).all()
        assert not np.isinf([result.track_positions, result.track_velocities]).any()


def test_grey_images_and_none_at_all_give_the_same_ids():
    for image in (lambda bgr: bgr[..., 0], lambda _: None):
        tracker = Tracker()
        for n in range(5):
            single = frame(at(100 + 4 * n), at(300, look=1))
            evidence = replace(single.evidence, image=image(single.evidence.image))
            result = tracker.update(n / 10, replace(single, evidence=evidence))
        assert list(result.tracks.ids) == [1, 2]
