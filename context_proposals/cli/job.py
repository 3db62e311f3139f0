"""One recording through the pipeline, into one folder."""

from __future__ import annotations

import logging
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from context_proposals.cli.outputs import writing_outputs
from context_proposals.cli.prefetch import read_ahead, write_behind
from context_proposals.core.camera import size_suspicion
from context_proposals.core.frame import UnmatchedDetections
from context_proposals.core.settings import Settings
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.io import Frame, Topics, open_recording
from context_proposals.messages.detections import complaints

if TYPE_CHECKING:
    from context_proposals.pipeline import Result

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """Plain values only, so that it can be sent to another process or machine."""

    input: str
    out: Path
    settings: Settings
    detections: str | None
    calibration: str | None
    classes: str
    topics: Topics
    detector: DetectorSettings | None
    bag_storage: str | None
    video: bool
    overwrite: bool

    def run(self, bar_row: int = 0) -> str:
        """Write every frame's outputs, and return a line that sums them up."""
        recording = open_recording(
            self.input, self.detections, self.calibration, self.topics, self.classes
        )
        totals: Counter[str] = Counter()
        strays: deque[UnmatchedDetections] = deque()
        if hasattr(recording, "on_unmatched"):  # A bag.
            recording.on_unmatched = strays.append
        with (
            writing_outputs(
                self.out, bag_storage=self.bag_storage, video=self.video, overwrite=self.overwrite
            ) as write_now,
            read_ahead(recording) as frames,
            write_behind(write_now) as write,
            tqdm(
                desc=Path(self.input).name, total=len(recording), unit="frame", position=bar_row,
                leave=False, disable=None,
            ) as bar,
        ):  # fmt: skip
            said: set[str] = set()
            for frame, result in self._results(frames):
                write((frame, result))
                while strays:
                    write(strays.popleft())
                bar.update()
                if not totals["pairs"]:
                    _diagnose_pair(frame)
                for text in [text for text in _faults(frame, result) if text and text not in said]:
                    said.add(text)
                    _log.warning("Frame %s: %s", frame.name, text)
                totals.update(
                    frames=1,
                    pairs=int(frame.right is not None),
                    depth=int(result.disparity is not None),
                    judged=int(frame.detections is not None),
                    kept=len(result.detections),
                    rejected=len(result.rejected),
                    missed=len(result.missed),
                )
            for last in strays:
                write(last)
        count = "1 frame" if totals["frames"] == 1 else f"{totals['frames']} frames"
        boxes = "{kept} detections kept, {rejected} rejected, {missed} missed".format_map(totals)
        return (
            f"Wrote {count} ({totals['depth']} with disparity) to {self.out}: "
            f"{boxes if totals['judged'] else 'there were no detections to filter'}."
        )

    def _results(self, frames: Iterator[Frame]) -> Iterator[tuple[Frame, Result]]:
        # Imported late: bad input is refused at once, and the first frames decode meanwhile.
        from context_proposals.pipeline import Pipeline

        detector = load_detector(self.detector, self.settings) if self.detector else None
        pipeline = Pipeline(self.settings)
        for frame in frames:
            if detector:
                frame = replace(frame, detections=detector.detect(frame.left))
            result = pipeline.process(
                frame.left, frame.right, frame.camera, frame.detections, disparity=frame.disparity
            )
            yield frame, result


def _diagnose_pair(frame: Frame) -> None:
    from context_proposals.depth import diagnose

    if frame.right is not None and (fault := diagnose(frame.left, frame.right, frame.camera)):
        _log.warning("Frame %s: %s", frame.name, fault)


def _faults(frame: Frame, result: Result) -> Iterator[str]:
    size = frame.left.shape[0], frame.left.shape[1]
    if frame.detections is not None:
        yield from complaints(frame.detections)
        yield from result.warnings
    if frame.detections and result.standing_aside:
        yield f"The learned cues stand aside on this frame and any like it: {result.standing_aside}"
    if frame.camera:
        yield size_suspicion(frame.camera, size)
