import time

import numpy as np
import pytest

from context_proposals import Boxes
from context_proposals.ros.diagnostics import Diagnostics
from context_proposals.ros.filter_status import LOADING, NO_FRAME, WINDOW_SECONDS, FilterStatus


@pytest.mark.parametrize(
    ("count", "name", "reason", "warning"),
    [
        (5, "person", NO_FRAME, ""),
        (6, "person", NO_FRAME, f"pass unjudged ({NO_FRAME}): slow down."),
        (6, "car", "the place is dark", "pass unjudged (the place is dark)."),
        (60, "chair", "an unknown class", ""),
        (60, "person", LOADING, ""),
    ],
)
def test_it_warns_once_more_than_5_percent_go_unjudged(count, name, reason, warning):
    diagnostics = Diagnostics()
    status, rest = FilterStatus(diagnostics), 100 - count
    boxes = Boxes(np.zeros((100, 4)), np.ones(100), [name] * count + ["person"] * rest)
    status.add(boxes, [f"unjudged: {reason}"] * count + ["kept"] * rest, is_judged=True)
    assert status.report(time.monotonic(), "", "slow down.")["filtering"] == "active"
    texts = [fault.text for fault in diagnostics.faults()]
    assert texts == ([f"More than 5 % of the detections {warning}"] if warning else [])
    status.report(time.monotonic() + 2 * WINDOW_SECONDS, "", "slow down.")
    assert not diagnostics.faults()
