"""Fusion: matches each detection array to its frame, and judges it."""

from __future__ import annotations

import math
import time
import zlib
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.settings import Settings
from context_proposals.messages.detections import Reach, complaints, rescored, to_boxes
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros.flow import FlowNode, Step, Work
from context_proposals.ros.health import Meter
from context_proposals.ros.history import MAX_AGE_SECONDS, History
from context_proposals.ros.inlet import SILENT_SECONDS
from context_proposals.ros.ledger import Entry
from context_proposals.ros.steps.gate import Gate
from context_proposals.ros.steps.views import Seen, Views, needs_image

# A detector that has said nothing for so long, and for so many of its own periods, is taken to see
# nothing. A slow one's skipped frames are not shown: everything in them would look missed.
_QUIET_SECONDS, _QUIET_PERIODS, _QUIET_FRAMES = 1.0, 3, 3
_RECURRING_HZ = 1.0


class FusionStep(Step):
    uses = frozenset({"left", "depth", "scene", "context"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._views = Views(node)
        self._gate = Gate(node)
        self._proposer: Any = None
        self._history: History[Seen] = History()
        self._current: Seen | None = None
        self._is_rehearsed = False
        self._frames, self._matches, self._misfits = Meter(), Meter(), Meter()
        self._reach = Reach()
        self._unmatched_frames = 0
        self._heard, self._period = -math.inf, math.inf
        self._is_frame_new = False
        self._reported: Counter[str] = Counter()
        self._standing_aside = ""

    def load(self, settings: Settings) -> Any:
        from context_proposals.fusion import Fusion
        from context_proposals.proposals import Proposer

        self._proposer, self._history = Proposer(settings), History()
        return Fusion(settings)

    def rehearse(self, work: Work) -> None:
        """fusion_node has no scene to rehearse on until its first frame."""
        from context_proposals.depth import Depth, locate
        from context_proposals.proposals.evidence import Evidence

        if work.scene is None or work.context is None:
            return
        self._is_rehearsed = True
        height, width = work.scene.size
        camera = StereoCamera(width, width, width / 2, 0, baseline=0.5)
        ground = np.tile(np.arange(height, dtype=np.float32)[:, None] / 3, width)
        boxes = Boxes([[0, 0, width / 2, height]] * 2, [0.5, 0.5], ["person", "car"])
        for depth in (Depth(ground, camera), None):
            evidence = Evidence(work.scene, work.context, depth, work.left)
            self.stage.judge(evidence, boxes)
            self.stage.missed(self._propose(evidence).objects, boxes)
            locate(depth, boxes)

    def is_wanted(self) -> bool:
        return self._views.wanted or self._gate.inlet.is_expected()

    def compute(self, work: Work) -> None:
        from context_proposals.proposals.evidence import Evidence

        evidence, fingerprint, pixels = None, None, 0
        if not self._is_rehearsed:
            with self.node.health.guard("rehearsal"):
                self.rehearse(work)
        left = work.left if needs_image(self.node) else None
        if work.scene is not None and work.context is not None:
            depth = work.depth if work.is_depth_sound else None
            evidence = Evidence(work.scene, work.context, depth, left)
            fingerprint = zlib.crc32(np.ascontiguousarray(work.scene.probabilities).data)
            pixels = math.prod(work.scene.size)
        self._current, now = Seen(work.header, left, evidence, self._propose), time.monotonic()
        self._history.add(self._current, stamp_ns(work.header), fingerprint, pixels, now)
        self._frames.add(now)
        self._unmatched_frames += 1
        self._is_frame_new = True

    def publish(self, work: Work) -> None:
        seen, self._current = self._current, None
        if seen is None:
            return
        self._views.show_frame(seen)
        now, nothing = time.monotonic(), Boxes.empty()
        if self._is_detector_quiet(now):
            self._views.show_detections(seen, nothing, nothing, self._missed(seen, nothing), [])
        elif now - self._matches.last > MAX_AGE_SECONDS and self._unmatched_frames > _QUIET_FRAMES:
            self._views.show_detections(seen, nothing, nothing, Boxes.empty, [])

    def attend(self) -> None:
        now = time.monotonic()
        # A fast detector answers while its frame is still on its way through the steps.
        takes_newest = self._is_frame_new or not self.node.is_frame_coming
        self._is_frame_new = False
        for entry in self._gate.ledger.unseen():
            seen = self._history.find(entry.stamp_ns, now)
            if seen is None and self.node.options.match_newest and takes_newest:
                seen = self._history.newest(now)
            if seen is not None:
                self._matches.add(now)
                self._unmatched_frames = 0
                with self.node.health.guard("fusion"):
                    self._judge(entry, seen)
                # Whatever went wrong, the array leaves, and is not looked at again.
                self._gate.ledger.settle(entry, None)

    def report(self, now: float) -> dict[str, str]:
        counts = self._gate.counts.copy()
        new, self._reported = counts - self._reported, counts
        obstacle = self._gate.obstacle() or self._hindrance(new, now)
        return {
            "filtering": f"inactive: {obstacle}" if obstacle else "active",
            "arrays judged": str(counts["judged"]),
            "arrays passed unjudged": str(counts["passed"]),
        }

    def finish(self) -> None:
        self._gate.finish()

    def _is_detector_quiet(self, now: float) -> bool:
        inlet = self._gate.inlet
        if inlet.meter.last > self._heard:
            self._heard, self._period = inlet.meter.last, inlet.meter.last - self._heard
        patience = min(max(_QUIET_PERIODS * self._period, _QUIET_SECONDS), MAX_AGE_SECONDS)
        silent = now - self._heard > patience and self._unmatched_frames > _QUIET_FRAMES
        return silent or not inlet.connected

    def _judge(self, entry: Entry, seen: Seen) -> None:
        array = self._gate.read(entry)
        kept = boxes = to_boxes(array, self._gate.classes)
        rejected = Boxes.empty()
        if self._can_judge(boxes, seen) and self._gate.ledger.waits(entry):
            self.stage.settings = self.node.settings[Settings]
            verdict = self.stage.judge(seen.evidence, boxes)
            self._note_standing_aside(verdict.standing_aside)
            answers = rescored(array, verdict.kept), rescored(array, verdict.rejected)
            if self._gate.answer(entry, *answers):
                kept, rejected, boxes = verdict.kept, verdict.rejected, verdict.all
        self._gate.ledger.settle(entry, None)
        names = [detection.id for detection in array.detections]
        self._views.show_detections(seen, kept, rejected, self._missed(seen, boxes), names)

    def _can_judge(self, boxes: Boxes, seen: Seen) -> bool:
        """Not in another image's pixels, where a real person would be judged by the wrong place.

        Only some arrays give that away, so none is judged while they recur.
        """
        from context_proposals.fusion import MAX_DETECTIONS

        if seen.evidence is None:
            return False
        now, faults = time.monotonic(), complaints(boxes, seen.evidence.scene.size)
        misfit = bool(faults) and faults != complaints(boxes, None)
        if misfit:
            self._misfits.add(now)
        if len(boxes) > MAX_DETECTIONS:
            faults.append(
                f"Detections past the first {MAX_DETECTIONS} of an array pass unjudged: raise "
                "the detector's score threshold."
            )
        faults += filter(None, [self._reach.suspicion(boxes, seen.evidence.scene.size[1])])
        for text in faults:
            self.node.health.note(text, text)
        return not misfit and self._misfits.rate(now) < _RECURRING_HZ

    def _propose(self, evidence: Any) -> Any:
        self._proposer.settings = self.node.settings[Settings]
        return self._proposer.propose(evidence)

    def _missed(self, seen: Seen, detections: Boxes) -> Callable[[], Boxes]:
        if seen.evidence is None:
            return Boxes.empty
        return cache(lambda: self.stage.missed(seen.proposed.objects, detections))

    def _note_standing_aside(self, reason: str) -> None:
        self._standing_aside = reason
        if reason:
            self.node.health.note("standing aside", f"The learned cues stand aside: {reason}")

    def _hindrance(self, new: Counter[str], now: float) -> str:
        """Why detections are not being judged, with a fault if that needs the user's help."""
        if now - self._frames.last > SILENT_SECONDS:
            return "no frames arrive" if self._gate.inlet.connected else "there is no detector"
        if now - self._gate.inlet.meter.last > SILENT_SECONDS:
            return "no detections arrive"
        if self._misfits.rate(now) >= _RECURRING_HZ:
            return "the boxes are in another image size"
        if new["passed"] <= new["judged"]:
            return "only geometry is judged" if self._standing_aside else ""
        if self._unmatched_frames > _QUIET_FRAMES and now - self._matches.last > SILENT_SECONDS:
            self.node.health.note(
                "detections' stamps",
                f"The stamps of {self._gate.inlet.resolved} never match a recent frame's, so "
                "detections pass unjudged: copy the image's header in the detector, or set "
                "match_newest.",
            )
            return "the detections' stamps match no frame"
        if new["passed"] > _QUIET_FRAMES:
            self.node.health.note(
                "late frames",
                "Most detections pass unjudged, as their frames are dropped, incomplete or late: "
                "lower the camera's rate or size, or raise timeout.",
            )
        return "" if new["judged"] else "frames are dropped, incomplete or late"
