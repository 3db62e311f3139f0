from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking_scenes import SEEN, UNJUDGED, at, boxes, frame, play

from context_proposals import Boxes, Settings, Tracker

FALSE = at(100, margin=-100, score=0.6, look=1)


def rejections(margins, rate=10, **settings):
    results = play(Tracker(Settings(**settings)), [[at(100, margin=m)] for m in margins], rate)
    return [len(result.rejected) == 1 for result in results]


@pytest.fixture
def after_false_alarm():
    """Its last frame is at 1.9 s."""
    tracker = Tracker()
    assert all(len(result.rejected) for result in play(tracker, [[FALSE]] * 20))
    return tracker


@pytest.mark.parametrize(("margin", "rejected"), [(-100, True), (-0.01, True), (0, False)])
def test_a_box_with_no_past_has_its_frames_verdict(margin, rejected):
    assert rejections([margin]) == [rejected]


def test_verdicts_that_waver_are_steadied():
    assert rejections([-3, 0.3, -2, -1, 0.2, -3] * 4) == [True] * 24
    assert rejections([5, -0.5, 2, -100, 3, 1] * 4) == [False] * 24


@pytest.mark.parametrize("rate", [5, 10, 60])
def test_evidence_counts_by_time_and_not_by_frames(rate):
    outcome = rejections([SEEN] * 2 * rate + [-100] * 4 * rate, rate)
    assert outcome.index(True) / rate - 2 == pytest.approx(3, abs=0.25)
    assert outcome[-1]


@pytest.mark.parametrize("rate", [10, 60])
def test_a_rejection_outlasts_its_last_finding_by_under_half_a_second(rate):
    outcome = rejections([-100] * rate + [0.01] * rate, rate)
    assert 0 < outcome.index(False) / rate - 1 < 0.5


def test_one_frame_of_clear_support_keeps_a_box_and_one_against_does_not_undo_it():
    assert rejections([-100] * 20 + [3, -100], 60)[-2:] == [False, False]


@pytest.mark.parametrize(
    "change",
    [{"look": 2}, {"z": 8}, {"margin": SEEN}, {"xyxy": (120, 60, 160, 180)}],
    ids=["other features", "nearer", "clear support", "beside it"],
)
@pytest.mark.parametrize("rate", [10, 60])
def test_a_person_who_steps_to_where_a_false_alarm_was_does_not_inherit_its_verdict(change, rate):
    false = replace(FALSE, z=12)
    person = replace(false, **{"margin": 0.05} | change)
    results = play(Tracker(), [[false]] * rate + [[person]] * 5, rate)
    assert [len(result.detections) for result in results] == [0] * rate + [1] * 5


def test_nor_does_one_who_comes_in_small_steps(after_false_alarm):
    before, after = (frame(replace(FALSE, look=n, margin=0.05)) for n in (1, 2))
    kept = []
    for step in range(1, 11):
        scene = before.evidence.scene
        mix = scene.features * (1 - step / 10) + after.evidence.scene.features * (step / 10)
        evidence = replace(before.evidence, scene=replace(scene, features=mix.astype(np.uint8)))
        result = after_false_alarm.update(1.9 + step / 100, replace(before, evidence=evidence))
        kept.append(len(result.detections))
    assert kept[0] == 0
    assert kept[-4:] == [1] * 4


@pytest.mark.parametrize(
    ("gap", "later"),
    [
        (0, at(100, look=3, margin=-100)),
        (0, at(100, 140, 120, 40, look=3, margin=-100)),
        (0, at(105, 60, 30, 30, look=3, margin=-5)),
        (10, at(100, margin=-5)),
    ],
    ids=["blurred", "fallen", "head only", "hidden for a second"],
)
def test_an_object_that_was_seen_well_stays_protected(gap, later):
    results = play(Tracker(), [[at(100)]] * 10 + [[]] * gap + [[later]] * 20)
    assert not any(len(result.rejected) for result in results)


def test_a_person_does_not_protect_the_false_alarm_beside_them():
    results = play(Tracker(), [[at(125)]] * 10 + [[at(125), FALSE]] * 5)
    assert [list(result.rejected.ids) for result in results[10:]] == [[1]] * 5


def test_a_held_rejection_keeps_its_reason(after_false_alarm):
    result = after_false_alarm.update(2, frame(replace(FALSE, margin=0.1)))
    assert list(result.outcomes) == ["rejected: a wall"]


def test_a_frame_that_cannot_judge_passes_a_rejected_box_and_ends_its_recall(after_false_alarm):
    result = after_false_alarm.update(2, frame(replace(FALSE, margin=UNJUDGED)))
    assert list(result.outcomes) == ["unjudged: poor view"]
    assert not after_false_alarm.recall(2.05, boxes([FALSE])).judged.any()


def test_the_papers_cascade_stays_frame_by_frame():
    assert rejections([0.1, -0.1, 0.1], filter_rule="cascade") == [False, True, False]


@pytest.mark.parametrize(
    ("stamp", "change", "outcome"),
    [
        (1.95, {}, "rejected: a wall"),
        (2.19, {}, "rejected: a wall"),
        (1.8, {}, "rejected: a wall"),
        (2.2, {}, "unjudged: late"),
        (0.5, {}, "unjudged: late"),
        (1.95, {"xyxy": (120, 60, 160, 180)}, "unjudged: late"),
        (1.95, {"xyxy": (np.nan,) * 4}, "unjudged: late"),
        (1.95, {"name": "car"}, "unjudged: late"),
        (1.95, {"name": "dog"}, "unjudged: late"),
        (1.95, {"score": 0.95}, "unjudged: late"),
        (1.95, {"score": np.nan}, "unjudged: late"),
    ],
)
def test_a_box_without_a_frame(after_false_alarm, stamp, change, outcome):
    verdict = after_false_alarm.recall(stamp, boxes([replace(FALSE, **change)]), "late")
    assert list(verdict.outcomes) == [outcome]


def test_frames_without_an_image_do_not_prolong_a_verdict(after_false_alarm):
    stamps = 1.9 + np.arange(1, 7) / 10
    results = [after_false_alarm.process(stamp, detections=boxes([FALSE])) for stamp in stamps]
    assert [len(result.rejected) for result in results] == [1, 1, 0, 0, 0, 0]


def test_moving_boxes_are_answered_steadily_when_one_frame_in_nine_is_processed():
    tracker, outcomes = Tracker(), set()
    for n in range(120):
        things = [at(20 + n, margin=-5, look=1), at(400 - n)]
        if n % 9 == 0:
            outcomes.add(tuple(tracker.update(n / 60, frame(*things)).outcomes))
        else:
            outcomes.add(tuple(tracker.recall(n / 60, boxes(things)).outcomes))
    assert outcomes == {("rejected: a wall", "kept")}


def test_recall_follows_a_box_further_than_its_own_width():
    tracker = Tracker()
    play(tracker, [[at(20 + 10 * n, margin=-5)] for n in range(10)], rate=20)
    assert len(tracker.recall(0.7, boxes([at(160)])).rejected) == 1


def test_recall_moves_the_fused_score_as_the_last_frame_did():
    tracker, single = Tracker(), frame(at(100, score=0.5))
    tracker.update(0, replace(single, verdict=replace(single.verdict, scores=np.array([0.8]))))
    verdict = tracker.recall(0.1, boxes([at(100, score=0.2)]))
    assert verdict.kept.scores == [0.2]
    assert verdict.rescored.scores == pytest.approx([0.5])


def test_recall_may_run_beside_update(after_false_alarm):
    frames = [frame(*[at(200 + 30 * k) for k in range(n % 7)], FALSE) for n in range(200)]
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(
            lambda: [after_false_alarm.update(2 + n / 1e3, f) for n, f in enumerate(frames)]
        )
        answers = {len(after_false_alarm.recall(2.1, boxes([FALSE])).rejected) for _ in range(500)}
    assert answers == {1}
    assert len(work.result()) == 200


things = st.builds(
    at,
    st.sampled_from([100, 104, 112, 125, 300]),
    margin=st.sampled_from([-100, -3, -0.2, 0, 0.4, 3, SEEN, UNJUDGED]),
    score=st.sampled_from([0.1, 0.5, 0.9]),
    look=st.integers(0, 1),
)
pasts = st.lists(st.lists(things, max_size=3), max_size=6)


@settings(max_examples=150)
@given(pasts, st.lists(things, min_size=1, max_size=3), st.floats(0, 5), st.floats(0, 0.1))
def test_more_evidence_or_a_higher_score_is_never_worse(past, now, evidence, score):
    better = [
        replace(now[0], margin=now[0].margin + evidence, score=now[0].score + score),
        *now[1:],
    ]
    rejected = []
    for last in (now, better):
        tracker = Tracker()
        play(tracker, past)
        recalled = tracker.recall(len(past) / 10, boxes(last))
        verdict = tracker.update(len(past) / 10, frame(*last)).verdict
        rejected.append(np.array([recalled.margins[0], verdict.margins[0]]) < 0)
    assert (rejected[1] <= rejected[0]).all()


@settings(max_examples=150)
@given(pasts)
def test_only_a_judged_box_is_rejected_and_only_after_a_finding(frames):
    has_finding = False
    for shown, result in zip(frames, play(Tracker(), frames), strict=True):
        margins = np.array([thing.margin for thing in shown])
        has_finding |= (margins < 0).any()
        assert list(result.judged) == list(margins < UNJUDGED)
        assert (margins[result.rejected.ids] < (2 if has_finding else 0)).all()
        both = Boxes.concatenate([result.detections, result.rejected])
        both = both[np.argsort(both.ids)]
        assert np.array_equal(both.xyxy, boxes(shown).xyxy)
        assert np.array_equal(both.scores, boxes(shown).scores)


def test_many_doubtful_frames_do_not_protect_as_a_sure_one_does():
    assert rejections([0.5] * 100 + [-100] * 3)[-1]


@pytest.mark.parametrize(("finding", "seconds"), [(-100, 3), (-0.1, 6)])
def test_a_false_alarm_is_rejected_again_after_a_person_has_crossed_it(finding, seconds):
    outcome = rejections([finding] * 10 + [SEEN] * 10 + [finding] * 70)
    assert outcome.index(True, 10) / 10 - 2 == pytest.approx(seconds, abs=0.15)
