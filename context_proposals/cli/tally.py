"""What `run` tells its user: each warning once, and the counts at the end."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from context_proposals.core.camera import size_suspicion
from context_proposals.core.frame import Frame, UnmatchedDetections
from context_proposals.messages.detections import ClassCheck, complaints

_REASONS_SHOWN = 3
_log = logging.getLogger(__name__)


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._unjudged: Counter[str] = Counter()
        self._classes, self._said = ClassCheck(), set[str]()

    def add(self, frame: Frame | UnmatchedDetections, result: Any) -> None:
        """A frame and its `Result`, or detections without a frame and their `Verdict`."""
        self._count(result.outcomes)
        if isinstance(frame, UnmatchedDetections):
            self._counts.update(arrays=1)
            return
        self._counts.update(
            frames=1,
            depth=int(result.disparity is not None),
            arrays=int(frame.detections is not None),
            missed=len(result.missed),
        )
        faults = list(result.warnings)
        if frame.detections:
            self._classes.add(frame.detections)
            faults += complaints(frame.detections)
            if result.standing_aside and not result.warnings:
                faults.append(f"Nothing is judged in such frames: {result.standing_aside}")
        if frame.camera:
            faults.append(size_suspicion(frame.camera, (frame.left.shape[0], frame.left.shape[1])))
        for text in filter(None, faults):
            kind = re.sub(r"[\d.]+", "", text)  # Its figures may change from frame to frame.
            if kind not in self._said:
                self._said.add(kind)
                _log.warning("Frame %s: %s", frame.name, text)

    def finish(self, out: Path) -> str:
        """Give the last warnings, and return a line that sums the run up."""
        if text := self._classes.warning():
            _log.warning(text)
        counts = self._counts
        frames = "1 frame" if counts["frames"] == 1 else f"{counts['frames']} frames"
        wrote = f"Wrote {frames} ({counts['depth']} with disparity) to {out}"
        if not counts["arrays"]:
            return f"{wrote}: there were no detections to filter."
        reasons = "; ".join(f"{n}: {why}" for why, n in self._unjudged.most_common(_REASONS_SHOWN))
        return (
            f"{wrote}: {counts['kept']} detections kept, {counts['rejected']} rejected, "
            f"{counts['unjudged']} unjudged{f' ({reasons})' if reasons else ''}, "
            f"{counts['missed']} missed."
        )

    def _count(self, outcomes: Iterable[str]) -> None:
        for verdict, _, reason in (outcome.partition(": ") for outcome in outcomes):
            self._counts[verdict] += 1
            if verdict == "unjudged":
                self._unjudged[reason] += 1
