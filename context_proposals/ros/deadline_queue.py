"""The safety rule: each detection array is answered once, in order, by its deadline."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

# Arrays that left unjudged are remembered, so that their frame can still be drawn when it comes.
_REMEMBERED = 8


class HasDeadline(Protocol):
    deadline: float  # in `time.monotonic` seconds


Entry = TypeVar("Entry", bound=HasDeadline)


class DeadlineQueue(Generic[Entry]):
    """The arrays that await an answer. Any thread may call any method.

    Answers are sent under one lock, so a verdict and a timeout cannot both answer an array.
    """

    def __init__(self, pass_on: Callable[[Entry], None]) -> None:
        """`pass_on` answers an array without its frame, and must not raise."""
        self._pass_on = pass_on
        self._waiting: deque[Entry] = deque()
        self._passed: deque[Entry] = deque(maxlen=_REMEMBERED)
        self._changed = threading.Condition()

    def enter(self, entry: Entry) -> None:
        with self._changed:
            self._waiting.append(entry)
            self._changed.notify()

    def unseen(self) -> list[Entry]:
        """The arrays that have not met their frame, oldest first, whether answered or not."""
        with self._changed:
            return [*self._passed, *self._waiting]

    def settle(self, entry: Entry, send: Callable[[], None] | None) -> None:
        """Answer with `send`, or pass it on for None, unless it has already left.

        Older arrays are passed on first: a tracker downstream needs them in order.
        """
        with self._changed:
            if entry not in self._waiting:
                while entry in self._passed:
                    self._passed.popleft()
                return
            self._pass_first(self._waiting.index(entry) + (send is None))
            self._passed.clear()
            if send is not None:
                self._waiting.popleft()  # First, or a `send` that raises would be repeated.
                send()

    def expire(self, now: float) -> None:
        """Pass on the arrays whose deadline has come, and any before them."""
        with self._changed:
            due = [at for at, entry in enumerate(self._waiting, 1) if entry.deadline <= now]
            self._pass_first(max(due, default=0))

    def keep_deadlines(self) -> None:
        """Expire arrays for ever. With a thread of its own, no stage or callback can delay it."""
        with self._changed:
            while True:
                self.expire(time.monotonic())
                soonest = min((entry.deadline for entry in self._waiting), default=None)
                self._changed.wait(None if soonest is None else soonest - time.monotonic())

    def _pass_first(self, count: int) -> None:
        for _ in range(count):
            self._passed.append(self._waiting.popleft())
            self._pass_on(self._passed[-1])
