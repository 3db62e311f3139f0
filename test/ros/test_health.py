import logging
import threading

import pytest

from context_proposals.core.errors import InputError
from context_proposals.ros.health import FAULT_SECONDS, LOG_SECONDS, Health, Meter
from context_proposals.ros.worker import Worker


def test_a_recurring_fault_is_logged_seldom_and_lapses_when_it_stops(caplog):
    now = 0.0
    health = Health(lambda: now)
    with caplog.at_level(logging.WARNING):
        while now < 1.5 * LOG_SECONDS:
            now += 0.1
            health.note("camera", "No\ncamera.")
    assert caplog.messages == ["No camera."] * 2
    assert [fault.text for fault in health.faults()] == ["No camera."]
    now += FAULT_SECONDS + 0.1
    assert health.faults() == []


def test_an_exception_becomes_an_error_that_is_listed_first():
    health = Health()
    health.note("mild", "A warning.")
    with health.guard("image"):
        raise InputError("Cause: remedy.")
    with health.guard("stage"):
        raise KeyError(3)
    first, second, third = health.faults()
    assert (first.text, first.is_error, third.is_error) == ("Cause: remedy.", True, False)
    assert second.text.startswith("Unexpected KeyError in stage (test_health.py:")


def test_a_meter_gives_the_recent_rate_and_median():
    meter = Meter()
    for number in range(100):
        meter.add(number / 10, number % 3)
    assert (meter.rate(10), meter.median(10)) == (pytest.approx(10), 1)
    assert meter.rate(60) == 0


def test_a_busy_worker_takes_only_the_newest_frame():
    worker, done = Worker(), []
    busy, free, finished = threading.Event(), threading.Event(), threading.Event()
    worker.offer("frame", lambda: (busy.set(), free.wait()))
    assert busy.wait(60)
    displaced = [worker.offer("frame", lambda n=n: done.append(n)) for n in range(5)]
    worker.offer("end", finished.set)
    free.set()
    assert finished.wait(60)
    assert (done, displaced) == ([4], [False, True, True, True, True])
