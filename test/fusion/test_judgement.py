"""The fusion's rules, on scenes whose network output is made by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_scenes import as_bytes, random_scene

from context_proposals import Boxes, Settings
from context_proposals.core.classes import LABELS, OBJECTS
from context_proposals.core.model_folder import ModelFolder
from context_proposals.fusion import Fusion, Verdict
from context_proposals.fusion.cues import CUES
from context_proposals.fusion.scorer import FUSION_FILE, LinearScorer
from context_proposals.proposals.evidence import Evidence
from context_proposals.semantics.layout import BLIND

SIZE = (384, 1248)
CAR, WALKER, EMPTY = (200, 180, 360, 280), (800, 150, 850, 290), (500, 120, 560, 280)


def scene(background="road", objects=((CAR, 0, 2), (WALKER, 1, 2)), patches=()):
    """`patches` are (box, label)."""
    made = random_scene(SIZE, objects)
    made.probabilities[:] = 0
    painted = [((0, 0, *SIZE[::-1]), background), *((b, OBJECTS[k]) for b, k, _ in objects)]
    for box, label in (*painted, *patches):
        left, top, right, bottom = np.array(box) // 4
        made.probabilities[top:bottom, left:right] = 255 * np.equal(LABELS.index(label), range(12))
    return Evidence(made, dict.fromkeys(OBJECTS, np.full((25, 80), 0.5, np.float32)), None)


@pytest.fixture(scope="module")
def fusion():
    fusion = Fusion(Settings(device="cpu"))
    fusion.ood_detector.whitening[:] = 0  # Made features are like no real scene's.
    return fusion


def outcome(fusion, evidence, box=EMPTY, name="person", score=0.6):
    given = Boxes([CAR, WALKER, box], [0.3, 0.3, score], ["car", "person", name])
    return fusion.judge(evidence, given).outcomes[-1]


@pytest.mark.parametrize("name", ["person", "car"])
@pytest.mark.parametrize(
    ("label", "finding"),
    [("sky", "sky"), ("building", "wall"), ("vegetation", "foliage"), ("road", "road")],
)
def test_a_rejection_names_what_is_there_instead(fusion, name, label, finding):
    # Foliage could hide somebody, so a confident person's box stays there.
    score = 0.4 if (name, finding) == ("person", "foliage") else 0.6
    assert outcome(fusion, scene(label), name=name, score=score) == f"rejected: {finding}"


def margin_beside(fusion, *confident):
    """Two weak boxes show that all are in the image's pixels, and do not count for or against."""
    boxes, scores = [CAR, WALKER, EMPTY, *confident], [0.3, 0.3, 0.6] + [0.6] * len(confident)
    given = Boxes(boxes, scores, ["car"] + ["person"] * (len(boxes) - 1))
    return fusion.judge(scene(), given).margins[2]


def test_a_detector_that_is_right_about_its_other_boxes_is_believed_more(fusion):
    assert margin_beside(fusion, WALKER) > margin_beside(fusion, (1000, 120, 1060, 280)) + 1


def test_the_only_confident_box_is_believed_as_much_as_one_beside_a_true_one(fusion):
    assert margin_beside(fusion) == pytest.approx(margin_beside(fusion, WALKER))


def test_the_bonnet_is_named(fusion):
    assert "bonnet" in outcome(fusion, scene(), (100, 320, 1100, 384), "car")


def test_a_person_of_whom_a_part_shows_stays(fusion):
    head = (500, 120, 560, 160), "pedestrian"
    assert outcome(fusion, scene("vegetation", patches=[head]), score=0.4) == "kept"


@pytest.mark.parametrize(("box", "name"), [(WALKER, "car"), (CAR, "person")])
def test_a_road_user_under_the_wrong_name_stays(fusion, box, name):
    assert outcome(fusion, scene(), box, name, 0.1) == "kept"


def test_where_the_view_is_poor_nothing_is_judged(fusion):
    evidence = scene()
    evidence.scene.dense[:, 110:150, BLIND] = as_bytes("scores", 0)
    assert outcome(fusion, evidence) == "unjudged: the view is poor there"


def test_a_score_moves_less_as_the_view_worsens(fusion):
    given, moves = Boxes([CAR, WALKER], [0.5, 0.5], ["car", "person"]), []
    for logit in (-6, -2, -1):
        evidence = scene()
        evidence.scene.dense[..., BLIND] = as_bytes("scores", logit)
        moves.append(fusion.judge(evidence, given).scores - 0.5)
    assert (np.diff(moves, axis=0) < 0).all()
    assert (moves[-1] > 0).all()


def test_a_network_that_sees_none_of_the_sure_boxes_stands_aside(fusion):
    boxes = np.array([[100, 120, 160, 280]]) + np.outer(np.arange(5), (150, 0, 150, 0))
    sure, unsure = (Boxes(boxes, [score] * 5, ["person"] * 5) for score in (0.9, 0.55))
    assert "overlooks" in fusion.judge(scene(objects=()), sure).standing_aside
    assert len(fusion.judge(scene(objects=()), unsure).rejected) == 5


CORNER = st.floats(-50, 1300) | st.floats()
WILD = st.tuples(
    st.tuples(CORNER, CORNER, CORNER, CORNER),
    st.floats(0, 1) | st.floats(),
    st.sampled_from(["person", "Car", " CYCLIST", "dog", "0", ""]),
)
STREET = scene()


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(st.lists(WILD, min_size=1, max_size=12))
def test_each_detection_comes_out_once_and_unchanged(fusion, rows):
    detections = Boxes(*zip(*rows, strict=True))
    verdict = fusion.judge(STREET, detections)
    both = Boxes.concatenate([verdict.kept, verdict.rejected])
    both = both[np.argsort(both.ids)]
    for column in ("xyxy", "scores", "names"):
        np.testing.assert_array_equal(getattr(both, column), getattr(detections, column))
    foreign = np.isin(detections.names, ["dog", "0", ""]) | np.isnan(detections.xyxy).any(axis=1)
    assert not verdict.judged[
        foreign | ~((detections.scores >= 0) & (detections.scores <= 1))
    ].any()
    unjudged = ~verdict.judged
    np.testing.assert_array_equal(verdict.scores[unjudged], detections.scores[unjudged])
    np.testing.assert_array_equal(verdict.rescored.ids, verdict.kept.ids)
    assert not any(outcome.endswith(": ") for outcome in verdict.outcomes)


NEAR = st.tuples(
    st.sampled_from([CAR, WALKER, EMPTY]),
    st.tuples(*[st.floats(-20, 20)] * 4),
    st.floats(0, 1),
    st.sampled_from(["person", "car"]),
)


@given(st.lists(NEAR, min_size=1, max_size=8), st.floats(0, 1))
def test_a_higher_score_never_makes_a_boxs_outcome_worse(fusion, rows, score):
    boxes, shifts, scores, names = zip(*rows, strict=True)
    low, high = (
        fusion.judge(STREET, Boxes(np.add(boxes, shifts), [first, *scores[1:]], names))
        for first in sorted((score, scores[0]))
    )
    assert high.margins[0] >= low.margins[0] - 1e-9
    if high.judged[0]:
        assert high.scores[0] >= low.scores[0] - 1e-9


@given(st.floats(-9, 3), st.floats(0, 6), st.floats(0, 1))
def test_more_evidence_never_makes_it_worse(fusion, logit, more, score):
    given = Boxes([CAR, EMPTY], [0.9, score], ["car", "person"])
    verdicts = []
    for each in (logit, logit + more):
        evidence = scene(objects=((CAR, 0, 2), (EMPTY, 1, each)), patches=[(EMPTY, "road")])
        verdicts.append(fusion.judge(evidence, given))
    assert verdicts[1].margins[1] >= verdicts[0].margins[1] - 1e-3
    assert verdicts[1].scores[1] >= verdicts[0].scores[1] - 1e-3


def test_evidence_against_a_box_lowers_its_fused_score(fusion):
    given = Boxes([CAR, WALKER, EMPTY], [0.5] * 3, ["car", "person", "person"])
    car, walker, empty = fusion.judge(STREET, given).scores
    assert min(car, walker) > 0.5 > empty


def test_missed_leaves_out_parts_of_people_and_what_sure_boxes_cover(fusion):
    legs = (800, 250, 850, 290)
    objects = Boxes([CAR, WALKER, legs], [0.9, 0.8, 0.7], ["Car", "Pedestrian", "Pedestrian"])

    def missed(score):
        given = Boxes([WALKER], [score], ["person"])
        return fusion.missed(objects, given, fusion.judge(STREET, given)).ids.tolist()

    assert (missed(0.5), missed(0.49)) == ([0], [0, 1])
    assert not len(fusion.missed(objects, Boxes.empty(), Verdict.unjudged(Boxes.empty(), "blind")))


def test_no_weight_is_negative(fusion):
    assert fusion.scorer.weights.min() >= 0
    assert fusion.scorer.quality[:, :-1].min() >= 0


def test_a_scorer_of_format_1_gives_the_margins_that_it_gave_a_sure_box(request):
    arrays = ModelFolder(request.config.rootpath / "test/models/format_1").arrays(FUSION_FILE)
    arrays |= {
        "thresholds": np.array([-3.0, 2.5]),
        "active": np.array([True, False]),
    }  # Calibrated.
    old = np.random.default_rng(0).normal(size=(2, 6))
    cues = np.zeros((2, len(CUES)))
    cues[:, :6], cues[:, CUES.index("strength")], cues[:, CUES.index("cut")] = old, 1.5, 1
    expected = old[0] @ arrays["presence"][0] + 4 * arrays["protection"][0] + 4 + 3
    margins = LinearScorer.from_arrays(arrays).margins(cues, np.array([0, 1]))
    assert margins.tolist() == pytest.approx([expected, np.inf])


def test_a_frame_without_evidence_passes_whole(fusion):
    given = replace(Boxes([CAR], [0.7], ["car"]), ids=[41])
    verdict = fusion.judge(None, given)
    assert verdict.outcomes.tolist() == ["unjudged: there is no image"]
    assert (verdict.kept.ids.tolist(), verdict.rescored.scores.tolist()) == ([41], [0.7])
