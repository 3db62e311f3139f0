"""What following objects over time gains: identities, steady verdicts and velocities."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.errors import InputError
from context_proposals.evaluation.peer_trackers import PEERS, peer_tracks
from context_proposals.evaluation.predictions import Sample, progress
from context_proposals.evaluation.report import Finding, Table
from context_proposals.io.kitti import TrackingSequence, find_sequences
from context_proposals.io.kitti_text import Labels
from context_proposals.messages.stamps import NS_PER_SECOND
from context_proposals.metrics.filtering import Outcomes, usual_threshold
from context_proposals.metrics.flicker import flips
from context_proposals.metrics.hota import ALL, hota
from context_proposals.metrics.speed_error import MAX_RANGE, speed_error, velocity_pairs
from context_proposals.pipeline import Pipeline, Result
from context_proposals.proposals.proposer import Proposed
from context_proposals.tracker import Tracker

DETECTOR = "yolov8n"
# The layout has no times. Other sequences are at KITTI's 10 Hz.
PERIODS_NS = {"TUD-Campus": 80_000_000}
OURS, SINGLE = "Tracker", "single frames"
TIMED_DETECTIONS = 100


@dataclass
class Followed:
    """One sequence, with one entry a frame."""

    rate: float
    numbers: list[int] = field(default_factory=list)
    stamps: list[float] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)
    detections: list[Boxes] = field(default_factory=list)
    margins: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    tracks: list[Boxes] = field(default_factory=list)
    velocities: list[np.ndarray] = field(default_factory=list)
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, path: Path, sample: Sample) -> Followed:
        sequence = TrackingSequence(path, sample.path / "detections" / DETECTOR)
        sequence.period_ns = PERIODS_NS.get(path.name, sequence.period_ns)
        followed, pipeline = cls(NS_PER_SECOND / sequence.period_ns), sample.pipeline
        tracker, crowded = Tracker(pipeline=pipeline), Tracker(pipeline=pipeline)
        tracker.warm_up()
        for index in progress(range(len(sequence))[: sample.limit or None], path.name):
            frame = sequence[index]
            stamp = frame.stamp_ns / NS_PER_SECOND
            single = pipeline.process(frame.left, frame.right, frame.camera, frame.detections)
            start = time.perf_counter()
            steady = tracker.update(stamp, single)
            followed.seconds["as given"].append(time.perf_counter() - start)
            padded, start = _padded(single, pipeline), time.perf_counter()
            crowded.update(stamp, padded)
            followed.seconds[f"{TIMED_DETECTIONS} detections"].append(time.perf_counter() - start)
            followed.numbers.append(frame.stamp_ns // sequence.period_ns - 1)
            followed.stamps.append(stamp)
            followed.labels.append(sequence.labels(frame.name))
            followed.detections.append(single.verdict.detections)
            followed.margins[SINGLE].append(single.verdict.margins)
            followed.margins[OURS].append(steady.verdict.margins)
            followed.tracks.append(steady.tracks)
            followed.velocities.append(steady.track_velocities)
        return followed


def tracking(sample: Sample) -> dict[str, Finding]:
    """With a limit, the first frames of each sequence are used."""
    if not (paths := find_sequences(sample.path)):
        raise InputError(f"{sample.path} has no sequence: put its images in image_02/NAME.")
    sequences = {path.name: Followed.of(path, sample) for path in paths}
    tables = {
        "tracking": _identities(sequences, sample.path / "label_02"),
        "flicker": _verdicts(sequences),
        "velocities": _velocities(sequences),
        "tracking_time": _times(sequences),
    }
    split = sample.path.name
    return {f"{key}_{split}": replace(t, title=f"{t.title} ({split})") for key, t in tables.items()}


def _identities(sequences: dict[str, Followed], labels: Path) -> Table:
    rows = {}
    peers = PEERS if find_spec("trackers") else {}
    for tracker in (OURS, *peers) if find_spec("trackeval") else ():
        tracks = {}
        for name, each in sequences.items():
            found = (
                each.tracks if tracker == OURS else peer_tracks(tracker, each.detections, each.rate)
            )
            tracks[name] = dict(zip(each.numbers, found, strict=True))
        figures = hota(labels, tracks)
        rows[tracker] = figures[ALL] | {f"HOTA {name}": figures[name]["HOTA"] for name in tracks}
    note = "By TrackEval with KITTI's protocol, over cars and pedestrians."
    if not (rows and peers):
        note += " The packages trackeval and trackers give the missing rows: see docs/tracking.md."
    return Table(f"Tracks from {DETECTOR}", rows, note)


def _verdicts(sequences: dict[str, Followed]) -> Table:
    rows = {}
    for kind in (SINGLE, OURS):
        counts: Counter[str] = Counter()
        for each in sequences.values():
            threshold = usual_threshold(DETECTOR)
            outcomes = Outcomes.of(each.detections, each.margins[kind], each.labels, threshold)
            true, false, rejected = outcomes.true, outcomes.false, outcomes.rejected
            masks = {
                "true": true,
                "true lost": true & rejected,
                "false": false,
                "false rejected": false & rejected,
            }
            counts.update({name: int(mask.sum()) for name, mask in masks.items()})
            counts.update(flips(outcomes, each.detections, each.labels))
        rows[kind] = dict(counts)
    note = "A flip is a change between rejected and not, from one frame to the next."
    return Table(f"Verdicts on {DETECTOR}'s boxes, as counts", rows, note)


def _velocities(sequences: dict[str, Followed]) -> Table:
    rows: dict[str, dict[str, float]] = {}
    for name, each in sequences.items():
        if any(np.isfinite(velocities).any() for velocities in each.velocities):
            found = velocity_pairs(each.stamps, each.labels, each.tracks, each.velocities)
            rows |= {f"{name} {kind}": speed_error(pairs) for kind, pairs in found.items()}
    note = "The velocity's error is the length of the difference of the two vectors."
    return Table(f"Median relative speeds within {MAX_RANGE:g} m, m/s", rows, note)


def _times(sequences: dict[str, Followed]) -> Table:
    rows = {
        name: {kind: 1000 * np.median(seconds) for kind, seconds in each.seconds.items()}
        for name, each in sequences.items()
    }
    return Table("Median time that the tracker adds to a frame, ms", rows)


def _padded(result: Result, pipeline: Pipeline) -> Result:
    """The frame again, with its proposals as weak detections up to `TIMED_DETECTIONS`."""
    extra = result.proposals
    names = np.where(extra.heights > extra.widths, "person", "car")
    boxes = Boxes.concatenate(
        [result.verdict.detections, Boxes(extra.xyxy, extra.scores / 4, names)]
    )
    return pipeline.conclude(
        result.evidence, Proposed(extra, result.objects), boxes[:TIMED_DETECTIONS]
    )
