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
from context_proposals.evaluation.predictions import progress
from context_proposals.evaluation.report import Finding, Table
from context_proposals.evaluation.speed.workload import RATE_HZ, Workload, with_detections

ENDURANCE_FRAMES, SETTLING_FRAMES = 10_000, 100
SIZES = ((480, 640), (1080, 1920))
MORE_TOPICS = ("obstacles", "detections_verdicts", "detections_3d", "tracks_3d", "overlay")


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
    cases: dict[str, tuple[Workload, list[str]]] = {"as given": (work, [])}
    for option in ("--tracking=off", "--video", "--bag"):
        cases[option] = work, [option]
    for file in work.detectors:
        cases[f"--detector {Path(file).stem}"] = work, [f"--detector={file}"]
    cases |= {f"{width}x{height}": (work.at_size((height, width)), []) for height, width in SIZES}
    rows = {}
    for name, (each, options) in progress(list(cases.items()), "run"):
        one, all_ = (_run(each, count, options) for count in (1, work.calls + 1))
        rows[name] = {
            "one frame, s": one,
            "each further frame, ms": 1000 * (all_ - one) / work.calls,
        }
    return {"command": Table("The command `run`, from a bag to result files", rows)}


def topics(work: Workload) -> dict[str, Finding]:
    from context_proposals.evaluation.speed.node import time_pipeline_node

    def timed(
        frames: Sequence[Frame], also: Sequence[str] = (), **changes: int
    ) -> dict[str, float]:
        return time_pipeline_node(
            frames, RATE_HZ, work.calls, asdict(work.settings) | changes, also
        )

    rows = {
        "as given": timed(work.frames),
        **{
            f"{width}x{height}": timed(work.at_size((height, width)).frames)
            for height, width in SIZES
        },
        "1000 detections": timed([with_detections(frame, 1000) for frame in work.frames]),
        "1000 proposals": timed(work.frames, proposals=1000),
        "more topics": timed(work.frames, MORE_TOPICS),
    }
    note = f"More topics are {', '.join(MORE_TOPICS)}."
    return {"topics": Table(f"pipeline_node, fed at {RATE_HZ} Hz over DDS", rows, note)}


def _run(work: Workload, count: int, options: Sequence[str]) -> float:
    """The seconds that `run` takes on a bag of so many frames."""
    from context_proposals.io.bag.writer import writing_bag

    settings = [f"--set={name}={value}" for name, value in asdict(work.settings).items()]
    with TemporaryDirectory() as scratch:
        with writing_bag(Path(scratch, "bag")) as writer:
            for index in range(count):
                frame = work.frames[index % len(work.frames)]
                writer.write_frame(replace(frame, stamp_ns=(index + 1) * 10**9 // RATE_HZ))
        run = [sys.executable, "-m", "context_proposals.cli.main", "run", f"{scratch}/bag"]
        run += [f"--out={scratch}/out", *options, *settings]
        began = time.perf_counter()
        done = subprocess.run(run, capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"`run` failed: {done.stderr}")
        return time.perf_counter() - began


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
