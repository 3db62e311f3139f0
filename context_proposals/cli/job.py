"""One recording through the pipeline, into one folder."""

from __future__ import annotations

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
from context_proposals.messages.detections import detections_stamp_ns
from context_proposals.messages.stamps import NS_PER_SECOND
from context_proposals.messages.verdicts import NO_FRAME

if TYPE_CHECKING:
    from context_proposals.cli.outputs import Item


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
        tally = Tally()
        with (
            write_behind(outputs) as write,
            read_ahead(recording.with_unmatched()) as inputs,
            tqdm(
                desc=Path(self.input).name, total=len(recording), unit="frame", position=bar_row,
                leave=False, disable=None,
            ) as bar,
        ):  # fmt: skip
            for item in self._results(inputs, tracks):
                write(item)
                tally.add(*item)
                bar.update(isinstance(item[0], Frame))
        return tally.finish(self.out)

    def _results(
        self, inputs: Iterator[Frame | UnmatchedDetections], tracks: bool
    ) -> Iterator[Item]:
        # Imported late: bad input is refused at once, and the first frames decode meanwhile.
        from context_proposals.fusion import Verdict
        from context_proposals.pipeline import Pipeline
        from context_proposals.tracker import Tracker

        detector = load_detector(self.detector, self.settings) if self.detector else None
        pipeline = Pipeline(self.settings)
        tracker = Tracker(self.settings, pipeline) if tracks else None
        shape = None
        for frame in inputs:
            if isinstance(frame, UnmatchedDetections):
                verdict = Verdict.unjudged(frame.detections, NO_FRAME)
                # As in the nodes, a recorded array takes the verdicts of fresh tracks.
                stamp = frame.detection_array and detections_stamp_ns(frame.detection_array)
                if tracker and shape and stamp:
                    in_left = self.detection_format.to_left(frame.detections, shape)
                    verdict = tracker.recall(stamp / NS_PER_SECOND, in_left, NO_FRAME)
                yield frame, verdict
                continue
            shape = frame.left.shape
            if detector:
                frame = replace(frame, detections=detector.detect(frame.left))
            boxes = frame.detections
            if boxes is not None:
                boxes = self.detection_format.to_left(boxes, frame.left.shape)
            result = pipeline.process(frame.left, frame.right, frame.camera, boxes, frame.disparity)
            if tracker:
                result = tracker.update(frame.stamp_ns / NS_PER_SECOND, result)
            yield frame, result
