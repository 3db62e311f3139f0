"""One recording through the pipeline, into one folder."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from context_proposals.cli.outputs import writing_outputs
from context_proposals.cli.prefetch import read_ahead, write_behind
from context_proposals.cli.tally import Tally
from context_proposals.core.detection_format import DetectionFormat
from context_proposals.core.frame import UnmatchedDetections
from context_proposals.core.settings import Settings
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.io import Frame, Topics, open_recording
from context_proposals.messages.stamps import NS_PER_SECOND

if TYPE_CHECKING:
    from context_proposals.pipeline import Result


@dataclass(frozen=True)
class Job:
    """Plain values only, so that it can be sent to another process or machine.

    Attributes:
        tracking: "on", "off", or "auto" for whether the recording is a sequence.
    """

    input: str
    out: Path
    settings: Settings
    right: str | None
    rate: float
    detections: str | None
    detection_format: DetectionFormat
    calibration: str | None
    topics: Topics
    detector: DetectorSettings | None
    tracking: str
    bag_storage: str | None
    video: bool
    overwrite: bool

    def run(self, bar_row: int = 0) -> str:
        """Write every frame's outputs, and return a line that sums them up."""
        recording = open_recording(
            self.input, self.detections, self.calibration, self.topics,
            self.detection_format.classes, self.right, self.rate,
        )  # fmt: skip
        tracks = recording.is_sequence if self.tracking == "auto" else self.tracking == "on"
        outputs = writing_outputs(
            self.out, bag_storage=self.bag_storage, video=self.video, tracks=tracks,
            overwrite=self.overwrite,
        )  # fmt: skip
        tally, unmatched = Tally(), deque[UnmatchedDetections]()
        recording.on_unmatched = unmatched.append
        with (
            write_behind(outputs) as write,
            read_ahead(recording) as frames,
            tqdm(
                desc=Path(self.input).name, total=len(recording), unit="frame", position=bar_row,
                leave=False, disable=None,
            ) as bar,
        ):  # fmt: skip

            def pass_on_unmatched() -> None:
                while unmatched:
                    tally.add_unmatched(unmatched[0])
                    write(unmatched.popleft())

            for frame, result in self._results(frames, tracks):
                write((frame, result))
                tally.add(frame, result)
                pass_on_unmatched()
                bar.update()
            pass_on_unmatched()
        return tally.finish(self.out)

    def _results(self, frames: Iterator[Frame], tracks: bool) -> Iterator[tuple[Frame, Result]]:
        # Imported late: bad input is refused at once, and the first frames decode meanwhile.
        from context_proposals.pipeline import Pipeline
        from context_proposals.tracker import Tracker

        detector = load_detector(self.detector, self.settings) if self.detector else None
        pipeline = Pipeline(self.settings)
        tracker = Tracker(self.settings, pipeline) if tracks else None
        for frame in frames:
            if detector:
                frame = replace(frame, detections=detector.detect(frame.left))
            boxes = frame.detections
            if boxes is not None:
                boxes = self.detection_format.to_left(boxes, frame.left.shape)
            result = pipeline.process(frame.left, frame.right, frame.camera, boxes, frame.disparity)
            if tracker:
                result = tracker.update(frame.stamp_ns / NS_PER_SECOND, result)
            yield frame, result
