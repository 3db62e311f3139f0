from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.depth import Depth
from context_proposals.messages import overlay

NONE = Boxes.empty()
IMAGE = np.zeros((160, 400), np.uint8)


def cars(*lefts, ids=None):
    xyxy = [[left, 60, left + 40, 110] for left in lefts]
    return Boxes(xyxy, [0.9] * len(lefts), ["car"] * len(lefts), ids)


def result(boxes, outcomes, missed=NONE, standing_aside="", depth=None, **more):
    return SimpleNamespace(
        verdict=SimpleNamespace(detections=boxes),
        trusted_depth=depth,
        warnings=(),
        outcomes=outcomes,
        missed=missed,
        standing_aside=standing_aside,
        **more,
    )


def texts(monkeypatch, *args, **kwargs):
    """What is written, but for the legend, each with its label's corner."""
    written = []
    monkeypatch.setattr(overlay.cv2, "putText", lambda _, text, at, *r: written.append((text, at)))
    overlay.draw(IMAGE, result(*args, **kwargs))
    assert [text for text, _ in written[:4]] == ["verified", "unjudged", "rejected", "missed"]
    return written[4:]


def test_each_kind_has_its_colour_and_the_image_is_untouched():
    outcomes = ["kept", "rejected: flat", "unjudged: late"]
    picture = overlay.draw(IMAGE, result(cars(10, 110, 210), outcomes, cars(310)))
    edges = [{*map(tuple, picture[110, left : left + 40])} for left in (10, 110, 210, 310)]
    dashes = {overlay.UNJUDGED, (0, 0, 0)}
    assert edges == [{overlay.KEPT}, {overlay.REJECTED}, dashes, {overlay.MISSED}]
    assert not IMAGE.any()


def test_captions_give_the_reason_the_track_and_the_distance(monkeypatch):
    camera = StereoCamera(400, 400, 30, 80, 0.5)
    depth = Depth(np.full(IMAGE.shape, camera.disparity(12.0)), camera)
    outcomes, tracks = ["kept", "rejected: a wall"], cars(11, ids=[7])
    written = texts(monkeypatch, cars(10, 200), outcomes, depth=depth, tracks=tracks)
    assert {text for text, _ in written} == {"#7 car 12m", "car: a wall"}


def test_standing_aside_is_announced(monkeypatch):
    written = texts(monkeypatch, NONE, [], standing_aside="fog")
    assert " ".join(text for text, _ in written).endswith("nothing is rejected: fog")


def test_captions_of_a_crowd_do_not_cover_each_other(monkeypatch):
    places = sorted(at[::-1] for _, at in texts(monkeypatch, cars(*range(0, 90, 3)), ["kept"] * 30))
    (width, _), _ = overlay.cv2.getTextSize("car", overlay.FONT, overlay.TEXT_SCALE, 1)
    steps = np.diff(places, axis=0)
    assert len(places) > 3
    assert ((steps[:, 0] > 10) | (steps[:, 1] > width)).all()


@given(
    st.lists(st.tuples(st.tuples(*[st.floats()] * 4), st.floats(), st.text()), max_size=5),
    st.sampled_from(["kept", "rejected: flat", "unjudged: late"]),
    st.text(),
)
def test_any_box_that_a_detector_sends_can_be_drawn(rows, outcome, aside):
    boxes = Boxes(*zip(*rows, strict=True)) if rows else NONE
    shown = result(boxes, [outcome] * len(boxes), boxes, aside, tracks=cars(0))
    assert overlay.draw(np.zeros((16, 30), np.uint8), shown).shape == (16, 30, 3)
