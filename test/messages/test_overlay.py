import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.core.boxes import Boxes
from context_proposals.messages import overlay

NONE = Boxes.empty()


def box(left, reason=""):
    return Boxes([[left, 60, left + 40, 110]], [0.9], ["car"], reasons=[reason])


def test_each_kind_has_its_colour_and_the_image_is_untouched():
    image = np.zeros((120, 400), np.uint8)
    picture = overlay.draw(image, box(10), box(140, "flat"), box(270))
    edges = [tuple(picture[110, left + 20]) for left in (10, 140, 270)]
    assert edges == [overlay.KEPT, overlay.REJECTED, overlay.MISSED]
    assert not image.any()


def test_the_reason_is_written():
    image = np.zeros((120, 400, 3), np.uint8)
    flat, large = (overlay.draw(image, NONE, box(10, why), NONE) for why in ("flat", "wrong size"))
    assert (flat != large).any()


@given(st.lists(st.tuples(st.tuples(*[st.floats()] * 4), st.floats(), st.text()), max_size=5))
def test_any_box_that_a_detector_sends_can_be_drawn(rows):
    boxes = Boxes(*zip(*rows, strict=True)) if rows else NONE
    assert overlay.draw(np.zeros((16, 30), np.uint8), boxes, boxes, boxes).shape == (16, 30, 3)
