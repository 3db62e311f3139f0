import logging

import pytest

from context_proposals.core.errors import InputError
from context_proposals.ros.diagnostics import FAULT_SECONDS, LOG_SECONDS, Diagnostics, RateMeter


def test_a_recurring_fault_is_logged_seldom_and_lapses_when_it_stops(caplog):
    now = 0.0
    diagnostics = Diagnostics(lambda: now)
    with caplog.at_level(logging.WARNING):
        while now < 1.5 * LOG_SECONDS:
            now += 0.1
            diagnostics.note("camera", "No\ncamera.")
    assert caplog.messages == ["No camera."] * 2
    assert [fault.text for fault in diagnostics.faults()] == ["No camera."]
    now += FAULT_SECONDS + 0.1
    assert diagnostics.faults() == []


def test_an_exception_becomes_an_error_that_is_listed_first(caplog):
    diagnostics = Diagnostics()
    diagnostics.note("mild", "A warning.")
    with diagnostics.guard("image"):
        raise InputError("Cause: remedy.")
    with diagnostics.guard("stage"):
        raise KeyError(3)
    first, second, third = diagnostics.faults()
    assert (first.text, first.is_error, third.is_error) == ("Cause: remedy.", True, False)
    assert second.text == "Unexpected KeyError in stage: 3"
    assert "raise KeyError(3)" in caplog.text
    assert caplog.text.count("Traceback") == 1


def test_a_meter_gives_the_recent_rate_and_median():
    meter = RateMeter()
    for number in range(100):
        meter.add(number / 10, number % 3)
    assert (meter.rate(10), meter.median(10)) == (pytest.approx(10), 1)
    assert meter.rate(60) == 0
