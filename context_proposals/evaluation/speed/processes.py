"""Timings of whole processes: a fresh Python, the command line and the ROS node."""

from __future__ import annotations

import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
from tqdm import tqdm

from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame
from context_proposals.evaluation.report import Finding, Table
from context_proposals.evaluation.speed.workload import Workload, resized, with_detections

ENDURANCE_FRAMES, SETTLING_FRAMES = 10_000, 100
RATE_HZ = 10


def start(work: Workload) -> dict[str, Finding]:
    _fresh(work, 1)  # Fills the cache of compiled kernels.
    seconds, megabytes = _fresh(work, work.calls + 1)
    row = {
        "first result, s": seconds[0],
        "slowest later frame, ms": 1000 * np.diff(seconds).max(),
        "resident, MB": megabytes.max(),
    }
    return {"start": Table("A fresh process, with a warm cache", {"Python": row})}


def endurance(work: Workload) -> dict[str, Finding]:
    _, megabytes = _fresh(work, ENDURANCE_FRAMES)
    early, late = np.median(megabytes[:SETTLING_FRAMES]), np.median(megabytes[-SETTLING_FRAMES:])
    row = {"at first": early, "at last": late, "growth": late - early, "most": megabytes.max()}
    title = f"Resident memory over {ENDURANCE_FRAMES:,} frames, MB"
    return {"endurance": Table(title, {"Python": row})}


def command(work: Workload) -> dict[str, Finding]:
    from context_proposals.io.bag.writer import writing_bag

    settings = [f"--set={name}={value}" for name, value in asdict(work.settings).items()]
    seconds = []
    with TemporaryDirectory() as scratch:
        for count in (1, work.calls + 1):
            bag, out = Path(scratch, f"bag{count}"), Path(scratch, f"out{count}")
            with writing_bag(bag) as writer:
                for index in range(count):
                    frame = work.frames[index % len(work.frames)]
                    writer.write_frame(replace(frame, stamp_ns=(index + 1) * 10**9 // RATE_HZ))
            run = [sys.executable, "-m", "context_proposals.cli.main", "run", str(bag)]
            began = time.perf_counter()
            done = subprocess.run([*run, f"--out={out}", *settings], capture_output=True, text=True)
            seconds.append(time.perf_counter() - began)
            if done.returncode:
                raise InputError(f"`run` failed: {done.stderr}")
    row = {
        "one frame, s": seconds[0],
        "each further frame, ms": 1000 * (seconds[1] - seconds[0]) / work.calls,
    }
    return {"command": Table("The command line, from a bag to result files", {"run": row})}


def topics(work: Workload) -> dict[str, Finding]:
    from context_proposals.evaluation.speed.node import time_pipeline_node

    def timed(frames: Sequence[Frame], **changes: int) -> dict[str, float]:
        return time_pipeline_node(frames, RATE_HZ, work.calls, asdict(work.settings) | changes)

    rows = {
        "as given": timed(work.frames),
        "640x480": timed([resized(frame, (480, 640)) for frame in work.frames]),
        "1920x1080": timed([resized(frame, (1080, 1920)) for frame in work.frames]),
        "1000 detections": timed([with_detections(frame, 1000) for frame in work.frames]),
        "1000 proposals": timed(work.frames, proposals=1000),
    }
    return {"topics": Table(f"pipeline_node, fed at {RATE_HZ} Hz over DDS", rows)}


def _fresh(work: Workload, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(count,) seconds from a new process's start to each result, and its megabytes then."""
    with TemporaryFile() as job:
        pickle.dump((work.settings, work.frames[:2], count), job)
        job.seek(0)
        began = time.perf_counter()
        module = [sys.executable, "-m", "context_proposals.evaluation.speed.fresh"]
        with subprocess.Popen(module, stdin=job, stdout=subprocess.PIPE) as child:
            lines = tqdm(child.stdout, "fresh process", count, leave=False, disable=None)
            rows = [(time.perf_counter() - began, int(line) / 1e6) for line in lines]
    if child.returncode:
        raise InputError("The pipeline failed in a fresh process: see its message above.")
    seconds, megabytes = np.array(rows).T
    return seconds, megabytes
