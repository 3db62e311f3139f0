"""What a node says about itself: faults that lapse when they stop recurring, and rates."""

from __future__ import annotations

import logging
import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from context_proposals.core.errors import InputError

FAULT_SECONDS = 2.5  # Long enough to appear in two reports.
LOG_SECONDS = 30.0
REWORDED_LOG_SECONDS = 5.0
WINDOW_SECONDS = 2.0
_MAX_SAMPLES = 2000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fault:
    text: str
    is_error: bool
    until: float


class Diagnostics:
    """A node's current faults, each under a key. Any thread may call any method."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._faults: dict[str, Fault] = {}
        self._logged: dict[str, tuple[str, float]] = {}
        self._lock = threading.Lock()

    def note(
        self,
        key: str,
        text: str,
        *,
        is_error: bool = False,
        seconds: float = FAULT_SECONDS,
        cause: Exception | None = None,
    ) -> None:
        """Record a fault for some seconds, and log it unless that was done lately.

        An empty text ends the fault. `cause` is an exception whose traceback is logged too.
        """
        now, text = self._clock(), " ".join(text.split())
        with self._lock:
            if not text:
                self._faults.pop(key, None)
                return
            self._faults[key] = Fault(text, is_error, now + seconds)
            logged_text, logged = self._logged.get(key, ("", -math.inf))
            if now - logged < (LOG_SECONDS if text == logged_text else REWORDED_LOG_SECONDS):
                return
            # Several outputs may trip over one cause.
            if any(text == said and now - at < LOG_SECONDS for said, at in self._logged.values()):
                return
            self._logged[key] = (text, now)
        _log.log(logging.ERROR if is_error else logging.WARNING, "%s", text, exc_info=cause)

    def faults(self) -> list[Fault]:
        """Errors first."""
        with self._lock:
            current = [fault for fault in self._faults.values() if fault.until > self._clock()]
        distinct = {fault.text: fault for fault in current}.values()
        return sorted(distinct, key=lambda fault: not fault.is_error)

    @contextmanager
    def guard(self, key: str, seconds: float = FAULT_SECONDS) -> Iterator[None]:
        """Turn an exception into a fault: a node outlives any message."""
        try:
            yield
        except InputError as error:
            self.note(key, str(error), is_error=True, seconds=seconds)
        except Exception as error:
            text = f"Unexpected {type(error).__name__} in {key}: {error!s:.300}"
            self.note(key, text, is_error=True, seconds=seconds, cause=error)


class RateMeter:
    """The rate of recent events, and the median of a value that comes with each."""

    def __init__(self) -> None:
        self.last = -math.inf
        self.count = 0
        self._samples: deque[tuple[float, float]] = deque(maxlen=_MAX_SAMPLES)

    def add(self, now: float, value: float = math.nan) -> None:
        self.last = now
        self.count += 1
        self._samples.append((now, value))

    def rate(self, now: float) -> float:
        """Hertz."""
        times = [at for at, _ in self._recent(now)]
        if len(times) < 2 or times[-1] == times[0]:
            return len(times) / WINDOW_SECONDS
        return (len(times) - 1) / (times[-1] - times[0])

    def median(self, now: float) -> float:
        values = [value for _, value in self._recent(now) if not math.isnan(value)]
        return statistics.median(values) if values else math.nan

    def _recent(self, now: float) -> list[tuple[float, float]]:
        # A copy is atomic, while another thread's append would break an iteration.
        return [sample for sample in self._samples.copy() if now - sample[0] <= WINDOW_SECONDS]


def milliseconds(seconds: float) -> str:
    return "unknown" if math.isnan(seconds) else f"{1000 * seconds:.0f}"


def forward_log(logger: Any) -> None:
    """Send the package's log to the node's, and so to /rosout."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            # rclpy allows one severity for each calling line.
            if record.levelno >= logging.ERROR:
                logger.error(self.format(record))
            elif record.levelno >= logging.WARNING:
                logger.warning(self.format(record))
            else:
                logger.info(self.format(record))

    package = logging.getLogger("context_proposals")
    package.handlers = [Handler()]
    package.setLevel(logging.INFO)
    package.propagate = False
