"""Times a real pipeline_node process over topics."""

from __future__ import annotations

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header

from context_proposals.core.boxes import Boxes
from context_proposals.core.errors import InputError
from context_proposals.io import Frame
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros import topics
from context_proposals.ros.conversion import build, message_class

_START_SECONDS = 300.0  # With an empty cache, every kernel compiles.
_SETTLING_FRAMES = 5
_LAST_ANSWER_SECONDS = 2.0
_HEADER_BYTES = 256


def time_pipeline_node(
    frames: Sequence[Frame],
    rate_hz: float = 10.0,
    count: int = 100,
    parameters: Mapping[str, Any] | None = None,
) -> dict[str, float]:
    """Feed `count` frames, cycling through `frames`, which also set the image size.

    A frame is answered when its proposals, both detection outputs and, with stereo, its cloud
    have arrived. Its latency runs from publishing it to the last of those.

    Returns:
        answered: percent of the frames. median_ms, p99_ms: latency. resident_mb: the node's
        peak, with the shared memory of DDS. growth_mb: its rise over the second half.
        first_result_s: from starting the process to its first proposals.
    """
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    namespace = f"/bench_{os.getpid()}"
    with _Camera(frames, namespace) as camera, _pipeline_node(namespace, parameters or {}) as node:
        process, log = node
        began = time.monotonic()
        while not camera.arrivals["proposals"]:
            if process.poll() is not None or time.monotonic() - began > _START_SECONDS:
                raise InputError(f"pipeline_node gave no result: {_last_error(log)}")
            camera.feed(1, rate_hz)
            if _last_error(log, "[ERROR]"):
                raise InputError(f"pipeline_node gave no result: {_last_error(log, '[ERROR]')}")
        first_result = min(camera.arrivals["proposals"].values()) - began
        camera.feed(_SETTLING_FRAMES, rate_hz)
        sent = camera.feed(count // 2, rate_hz)
        halfway = _megabytes(process.pid, "VmRSS")
        sent |= camera.feed(count - count // 2, rate_hz)
        camera.spin(time.monotonic() + _LAST_ANSWER_SECONDS, lambda: camera.has(max(sent)))
        latencies = [1000 * (camera.answered(s) - at) for s, at in sent.items() if camera.has(s)]
        return {
            "answered": 100 * len(latencies) / count,
            "median_ms": float(np.median(latencies or [np.nan])),
            "p99_ms": float(np.percentile(latencies or [np.nan], 99)),
            "resident_mb": _megabytes(process.pid, "VmHWM"),
            "growth_mb": _megabytes(process.pid, "VmRSS") - halfway,
            "first_result_s": first_result,
        }


class _Camera:
    """Publishes the frames, and notes when each answer arrives without unpacking it."""

    def __init__(self, frames: Sequence[Frame], namespace: str) -> None:
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self._node = rclpy.create_node("camera", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)
        self._header = build.header(0, "camera")
        messages = [
            build.frame(self._header, replace(frame, detections=frame.detections or Boxes.empty()))
            for frame in frames
        ]
        self._messages = itertools.cycle(messages)
        self._publishers = {
            name: self._node.create_publisher(_class_of(name), name, topics.topic(name).depth)
            for name in set().union(*messages)
        }
        outputs = ["proposals", topics.FILTERED, topics.REJECTED]
        if all(frame.camera and frame.right is not None for frame in frames):
            outputs.append("points2")
        self.arrivals: dict[str, dict[int, float]] = defaultdict(dict)
        self._outputs = outputs
        for name in outputs:
            self._node.create_subscription(
                _class_of(name), name, partial(self._note, name), 5, raw=True
            )

    def __enter__(self) -> _Camera:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
        rclpy.shutdown(context=self._context)

    def feed(self, count: int, rate_hz: float) -> dict[int, float]:
        """When each stamp was sent."""
        sent, began = {}, time.monotonic()
        for number in range(1, count + 1):
            # Every message shares this one header.
            self._header.stamp = self._node.get_clock().now().to_msg()
            sent[stamp_ns(self._header)] = time.monotonic()
            for name, message in next(self._messages).items():
                with suppress(RuntimeError):  # Refused by DDS, the frame counts as unanswered.
                    self._publishers[name].publish(message)
            self.spin(began + number / rate_hz)
        return sent

    def spin(self, until: float, is_done: Callable[[], bool] = lambda: False) -> None:
        while (left := until - time.monotonic()) > 0 and not is_done():
            self._executor.spin_once(left)

    def has(self, stamp: int) -> bool:
        return all(stamp in self.arrivals[name] for name in self._outputs)

    def answered(self, stamp: int) -> float:
        return max(self.arrivals[name][stamp] for name in self._outputs)

    def _note(self, name: str, message: bytes) -> None:
        header = deserialize_message(message[:_HEADER_BYTES], Header)
        self.arrivals[name][stamp_ns(header)] = time.monotonic()


@contextmanager
def _pipeline_node(
    namespace: str, parameters: Mapping[str, Any]
) -> Iterator[tuple[subprocess.Popen[bytes], IO[str]]]:
    command = [sys.executable, "-m", "context_proposals.ros.main", "pipeline_node"]
    command += ["--ros-args", "-r", f"__ns:={namespace}"]
    for name, value in parameters.items():
        if value != "":
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    with (
        tempfile.NamedTemporaryFile("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            yield process, log
        finally:
            process.send_signal(signal.SIGINT)


def _class_of(name: str) -> Any:
    return message_class(topics.topic(name).kinds[0])


def _last_error(log: IO[str], mark: str = "") -> str:
    return "".join([line for line in Path(log.name).read_text().splitlines() if mark in line][-1:])


def _megabytes(process: int, key: str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{key}:\s*(\d+) kB", status)[0]) * 1024 / 1e6
