"""Times a real pipeline_node process over topics."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.io import Frame
from context_proposals.ros.probe import Probe

_START_SECONDS = 300.0  # With an empty cache, every kernel compiles.
_SETTLING_FRAMES = 5
_LAST_ANSWER_SECONDS = 2.0


def time_pipeline_node(
    frames: Sequence[Frame],
    rate_hz: float = 10.0,
    count: int = 100,
    parameters: Mapping[str, Any] | None = None,
    also: Sequence[str] = (),
) -> dict[str, float]:
    """Feed `count` frames, cycling through `frames`, which also set the image size.

    A frame is answered when its proposals, both detection outputs, the topics in `also` and, with
    stereo, its cloud have arrived. Its latency runs from publishing it to the last of those.

    Returns:
        answered: percent of the frames. median_ms, p99_ms: latency. resident_mb: the node's
        peak, with the shared memory of DDS. growth_mb: its rise over the second half.
        first_result_s: from starting the process to its first proposals.
    """
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    namespace = f"/bench_{os.getpid()}"
    with (
        closing(Probe(frames, namespace, also)) as camera,
        _pipeline_node(namespace, parameters or {}) as (process, log),
    ):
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


def _last_error(log: IO[str], mark: str = "") -> str:
    return "".join([line for line in Path(log.name).read_text().splitlines() if mark in line][-1:])


def _megabytes(process: int, key: str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{key}:\s*(\d+) kB", status)[0]) * 1024 / 1e6
