"""The flow over time: steady verdicts and tracks, from the pipeline's single frames."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from context_proposals.core.boxes import Boxes, iou
from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings
from context_proposals.depth import Depth
from context_proposals.fusion import Verdict
from context_proposals.fusion.judgement import CONFIDENT, MATCH
from context_proposals.pipeline import Pipeline, Result, check_type
from context_proposals.proposals.evidence import Evidence
from context_proposals.semantics.layout import FEATURE_CHANNELS
from context_proposals.semantics.network_output import NetworkOutput
from context_proposals.tracking import kalman
from context_proposals.tracking.measurements import Measurements
from context_proposals.tracking.observations import Observations
from context_proposals.tracking.tracks import Tracks
from context_proposals.tracking.verdicts import VerdictHistory

# A stamp that is not newer than the newest is of a late or a repeated frame. If it is older by more
# seconds than this, or if more than so many come in a row, the clock was set back or has stopped.
MOST_LATE, MOST_STALLED = 0.5, 4
# Seconds between two frames, past which nothing is carried over.
LONGEST_PAUSE = 2.0
# Our own objects continue a track from this score on. Only the missed ones start one.
LEAST_OWN_SCORE = 0.3


@dataclass(frozen=True, eq=False, kw_only=True)
class TrackedResult(Result):
    """A `Result` whose verdicts and `missed` are steady. The `ids` of `missed` are its tracks'.

    The arrays follow the T tracks, and are NaN where unknown. They are in the left optical frame,
    or in the fixed frame if the camera's pose was given.

    Attributes:
        tracks: the objects in view, whose `ids` stay theirs from frame to frame.
        track_positions, track_velocities: (T, 3) metres, and metres a second.
        track_covariances: (T, 3, 3) square metres, of the positions.
        track_sizes: (T, 3) metres, always along the axes of the left optical frame.
    """

    tracks: Boxes
    track_positions: np.ndarray
    track_velocities: np.ndarray
    track_covariances: np.ndarray
    track_sizes: np.ndarray


class _WithoutImage(TrackedResult):
    disparity = points = obstacles = labels = context = None  # type: ignore[assignment]


class Tracker:
    """Follows one camera's objects over time. Only `recall` may be called from other threads."""

    def __init__(self, settings: Settings | None = None, pipeline: Pipeline | None = None) -> None:
        self.settings = settings or (pipeline.settings if pipeline else Settings())
        if pipeline:
            self.pipeline = pipeline
        self._last_id = 0
        self.reset()

    @cached_property
    def pipeline(self) -> Pipeline:
        """Loaded when first needed, which it is not for `update` and `recall`."""
        return Pipeline(self.settings)

    def reset(self) -> None:
        """Forget every object. No id is given a second time."""
        self._history, self._tracks = VerdictHistory.empty(), Tracks.empty()
        self._stamp, self._stalled = -math.inf, 0
        self._size: tuple[int, int] | None = None
        self._has_pose = False

    def process(
        self,
        stamp: float,
        left: np.ndarray | None = None,
        right: np.ndarray | None = None,
        camera: StereoCamera | None = None,
        detections: Boxes | None = None,
        disparity: np.ndarray | None = None,
        pose: ArrayLike | None = None,
    ) -> TrackedResult:
        """`Pipeline.process` and then `update`.

        Without a left image the verdict is `recall`'s, and all that is read from pixels is None.
        """
        if left is not None:
            result = self.pipeline.process(left, right, camera, detections, disparity)
        else:
            check_type("detections", detections, Boxes, "Boxes(xyxy, scores, names)")
            nothing = Boxes.empty()
            verdict = self.recall(stamp, detections or nothing)
            result = Result(nothing, nothing, verdict, nothing, None)  # type: ignore[arg-type]
        return self.update(stamp, result, pose)

    def update(self, stamp: float, result: Result, pose: ArrayLike | None = None) -> TrackedResult:
        """Take in a single frame's result.

        Args:
            stamp: when the frame was taken, in seconds.
            pose: (4, 4) from the left optical frame at that time to a fixed frame, in metres.
        """
        stamp, pose = _checked_stamp(stamp), _checked_pose(pose)
        evidence, verdict = result.evidence, result.verdict
        seconds, is_first = self._advance(stamp, evidence, pose is not None)
        detections = Observations.of(verdict.detections, evidence)
        missed = (result.objects.ids[:, None] == result.missed.ids).any(axis=1)
        objects = Observations.of(
            result.objects, evidence, missed | (result.objects.scores >= LEAST_OWN_SCORE)
        )

        tracks, shift = self._tracks.predicted(seconds, detections or objects)
        # The paper's cascade has no evidence to add up.
        if evidence and self.settings.filter_rule == "evidence":
            self._history, verdict = self._history.update(stamp, detections, verdict, shift)
        if seconds >= 0:
            image = evidence.image if evidence else None
            seen = Measurements.merge(detections, verdict, objects, missed[objects.rows], image)
            self._tracks = tracks = tracks.updated(seen, seconds, result.trusted_depth, pose)
            self._last_id = tracks.confirm(self._last_id, is_first)
            if tracks.missed.any():
                found = detections.xyxy[detections.scores >= CONFIDENT]
                tracks.missed &= ~(iou(tracks.xyxy, found) >= MATCH).any(axis=1)
                tracks.missed &= not (evidence and verdict.standing_aside)
        return self._result(result, verdict, tracks)

    def recall(self, stamp: float, detections: Boxes, reason: str = "there is no image") -> Verdict:
        """The verdict on boxes whose frame is not processed. It changes nothing.

        A box that continues one judged within 0.3 s takes its outcome. The others are unjudged,
        for the given reason.
        """
        return self._history.recall(_checked_stamp(stamp), detections, reason)

    def warm_up(self) -> None:
        """Load or compile the kernels of `update` now. The pipeline has its own `warm_up`."""
        grid = np.ones((8, 8, FEATURE_CHANNELS), np.uint8)
        depth = Depth(np.full((64, 64), 8, np.float32), StereoCamera(64, 64, 32, 32, 0.5))
        evidence = Evidence(
            NetworkOutput((64, 64), grid, grid, grid), {}, depth, np.zeros((64, 64, 3), np.uint8)
        )
        boxes = Boxes([[8, 8, 40, 56]], [0.9], ["person"])
        Tracker(self.settings).update(
            0, Result(boxes, boxes, Verdict.unjudged(boxes, ""), boxes, evidence)
        )

    def _advance(
        self, stamp: float, evidence: Evidence | None, has_pose: bool
    ) -> tuple[float, bool]:
        """Seconds since the newest frame, and whether this one cannot continue it and resets."""
        seconds, size = stamp - self._stamp, evidence.scene.size if evidence else self._size
        self._stalled = 0 if seconds > 0 else self._stalled + 1
        is_first = (
            not -MOST_LATE <= seconds <= LONGEST_PAUSE
            or self._stalled > MOST_STALLED
            or self._size not in (size, None)
        )
        if is_first:
            self.reset()
        if has_pose != self._has_pose:
            self._tracks.positions.forget()
        self._stamp, self._size, self._has_pose = max(stamp, self._stamp), size, has_pose
        return 0.0 if is_first else seconds, is_first

    def _result(self, result: Result, verdict: Verdict, tracks: Tracks) -> TrackedResult:
        limits = np.array([(0,) * 4, (self._size or (np.inf, np.inf))[::-1] * 2])
        rows = tracks.reported(limits)
        xyxy, places = tracks.xyxy[rows].clip(*limits), tracks.places[rows]
        boxes = Boxes(xyxy, tracks.scores[rows], tracks.names[rows], tracks.ids[rows])
        single: dict[str, Any] = {each.name: getattr(result, each.name) for each in fields(Result)}
        single.update(verdict=verdict, missed=boxes[tracks.missed[rows]])
        return (TrackedResult if result.evidence else _WithoutImage)(
            **single,
            tracks=boxes,
            track_positions=kalman.mean(places).copy(),
            track_velocities=tracks.positions.velocities[rows],
            track_covariances=places[:, :3, :3].copy(),
            track_sizes=tracks.sizes[rows],
        )


def _checked_stamp(stamp: float) -> float:
    try:
        if math.isfinite(stamp):
            return float(stamp)
    except (TypeError, OverflowError):
        pass
    raise InputError(f"The stamp is {stamp!r:.40}: pass the frame's time in seconds, as a number.")


def _checked_pose(pose: ArrayLike | None) -> np.ndarray | None:
    if pose is None:
        return None
    try:
        matrix = np.array(pose, np.float64).reshape(4, 4)
        rotation = matrix[:3, :3]
        rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) and np.allclose(
            matrix[3], (0, 0, 0, 1)
        )
        if rigid and np.isfinite(matrix).all():
            return matrix
    except (TypeError, ValueError):
        pass
    raise InputError(
        "The pose is not a rigid transform: pass a (4, 4) matrix with a rotation at its top left "
        "and metres in its last column, or None."
    )
