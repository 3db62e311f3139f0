"""A stand-in for ROS 2's message_filters, which has no wheel. Never installed on a robot.

It has upstream's names and keeps the faults that a node must cope with: a full queue drops its
lowest stamp, so it starves after time jumps back, and a callback that raises keeps the lock.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.duration import Duration


class SimpleFilter:
    def __init__(self) -> None:
        self.callbacks: dict[int, tuple[Callable[..., Any], tuple[Any, ...]]] = {}

    def registerCallback(self, callback: Callable[..., Any], *args: Any) -> int:
        self.callbacks[len(self.callbacks)] = (callback, args)
        return len(self.callbacks) - 1

    def signalMessage(self, *messages: Any) -> None:
        for callback, args in self.callbacks.values():
            callback(*messages, *args)


class TimeSynchronizer(SimpleFilter):
    """Signals one message of each input when their stamps are equal."""

    def __init__(self, fs: Sequence[SimpleFilter], queue_size: int) -> None:
        super().__init__()
        self.queue_size = queue_size
        self.lock = threading.Lock()
        self.queues: list[dict[int, Any]] = [{} for _ in fs]
        self.slop = Duration(nanoseconds=1)
        for source, queue in zip(fs, self.queues, strict=True):
            source.registerCallback(self._add, queue)

    def _add(self, message: Any, queue: dict[int, Any]) -> None:
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        self.lock.acquire()
        queue[stamp] = message
        if len(queue) > self.queue_size:
            del queue[min(queue)]
        if stamp in queue:
            self._signal_nearest_set(stamp, queue)
        self.lock.release()

    def _signal_nearest_set(self, stamp: int, source: dict[int, Any]) -> None:
        choices = [
            [stamp] if queue is source else sorted(queue, key=lambda other: abs(other - stamp))
            for queue in self.queues
        ]
        for stamps in itertools.product(*choices):
            if max(stamps) - min(stamps) < self.slop.nanoseconds:
                chosen = list(zip(self.queues, stamps, strict=True))
                self.signalMessage(*(queue[key] for queue, key in chosen))
                for queue, key in chosen:
                    del queue[key]
                return


class ApproximateTimeSynchronizer(TimeSynchronizer):
    """Signals one message of each input when their stamps lie within `slop` seconds."""

    def __init__(self, fs: Sequence[SimpleFilter], queue_size: int, slop: float) -> None:
        super().__init__(fs, queue_size)
        self.slop = Duration(seconds=slop)
