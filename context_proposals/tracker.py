"""The flow over time: steady verdicts and tracks, from the pipeline's single frames."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings
from context_proposals.depth import Depth
from context_proposals.fusion import Verdict
from context_proposals.pipeline import Pipeline, Result, _check_type
from context_proposals.proposals.evidence import Evidence
from context_proposals.semantics.layout import FEATURE_CHANNELS
from context_proposals.semantics.network_output import NetworkOutput
from context_proposals.tracking import kalman, positions
from context_proposals.tracking.measurements import Measurements
from context_proposals.tracking.observations import Observations
from context_proposals.tracking.tracks import LOST, Tracks
from context_proposals.tracking.verdicts import VerdictHistory

# A stamp that is not newer than the newest is of a late or a repeated frame. If it is older by more
# seconds than this, or if more than so many come in a row, the clock was set back or has stopped.
MOST_LATE, MOST_STALLED = 0.5, 4
LEAST_OWN_SCORE = 0.2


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
        nothing = Observations.of(Boxes.empty())
        self._history = VerdictHistory.start(0, nothing, Verdict.unjudged(Boxes.empty(), ""))
        self._tracks = Tracks.start(Measurements.merge(nothing, nothing, np.zeros(0, bool)))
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
            _check_type("detections", detections, Boxes, "Boxes(xyxy, scores, names)")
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
        seconds = self._advance(stamp, evidence, pose is not None)
        detections = Observations.of(verdict.detections, evidence)
        objects = Observations.of(result.objects, evidence)
        missed = np.isin(result.objects.ids[objects.rows], result.missed.ids)
        own = (objects.scores >= LEAST_OWN_SCORE) | missed

        tracks = self._tracks.predicted(seconds)
        shift = tracks.follow_camera(detections.joined(objects[own]), seconds)
        # The paper's cascade has no evidence to add up.
        if evidence and self.settings.filter_rule == "evidence":
            self._history, verdict = self._history.update(stamp, detections, verdict, shift)
        if seconds >= 0:
            detections.scores = verdict.scores[detections.rows]
            kept = detections[~(verdict.margins[detections.rows] < 0)]
            seen = Measurements.merge(kept, objects[own], missed[own])
            self._tracks = tracks = tracks.updated(
                seen, seconds, evidence.depth if evidence else None, pose
            )
            from context_proposals.tracking import tracks as m

            confirmed = (tracks.ids == 0) & (
                tracks.support >= (0.2 if self._is_first else m.CONFIRM)
            )
            tracks.ids[confirmed] = self._last_id + 1 + np.arange(confirmed.sum())
            self._last_id += int(confirmed.sum())

        shown = tracks[tracks.visible(self._size or (10**6, 10**6))]
        xyxy = shown.xyxy.clip(0, (self._size or (10**6, 10**6))[::-1] * 2)
        boxes = Boxes(xyxy, shown.scores, shown.names, shown.ids)
        single: dict[str, Any] = {each.name: getattr(result, each.name) for each in fields(Result)}
        return (TrackedResult if evidence else _WithoutImage)(
            **single | {"verdict": verdict, "missed": boxes[shown.missed]},
            tracks=boxes,
            track_positions=kalman.mean(shown.places),
            track_velocities=positions.velocities(shown.places),
            track_covariances=shown.places[:, :3, :3],
            track_sizes=shown.sizes,
        )

    def recall(self, stamp: float, detections: Boxes, reason: str = "there is no image") -> Verdict:
        """The verdict on boxes whose frame is not processed. It changes nothing.

        A box that continues one judged within 0.3 s takes its outcome. The others are unjudged,
        for the given reason.
        """
        return self._history.recall(_checked_stamp(stamp), Verdict.unjudged(detections, reason))

    def warm_up(self) -> None:
        """Load or compile the kernels of `update` now. The pipeline has its own `warm_up`."""
        grid = np.ones((8, 8, FEATURE_CHANNELS), np.uint8)
        depth = Depth(np.full((64, 64), 8, np.float32), StereoCamera(64, 64, 32, 32, 0.5))
        evidence = Evidence(NetworkOutput((64, 64), grid, grid, grid), {}, depth)
        boxes = Boxes([[8, 8, 40, 56]], [0.9], ["person"])
        Tracker(self.settings).update(
            0, Result(boxes, boxes, Verdict.unjudged(boxes, ""), boxes, evidence)
        )

    def _advance(self, stamp: float, evidence: Evidence | None, has_pose: bool) -> float:
        """Seconds since the newest frame, after a reset if this one cannot continue it."""
        seconds, size = stamp - self._stamp, evidence.scene.size if evidence else self._size
        self._stalled = 0 if seconds > 0 else self._stalled + 1
        self._is_first = (
            not -MOST_LATE <= seconds <= LOST
            or self._stalled > MOST_STALLED
            or self._size not in (size, None)
        )
        if self._is_first:
            self.reset()
            seconds = 0.0
        if has_pose != self._has_pose:
            self._tracks.places = positions.unknown(len(self._tracks))
        self._stamp, self._size, self._has_pose = max(stamp, self._stamp), size, has_pose
        return seconds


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
