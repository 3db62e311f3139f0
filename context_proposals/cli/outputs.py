"""What `run` writes for each frame: files, and on request a bag and a video."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import cv2
import numpy as np

from context_proposals.core.atomic_write import (
    atomic_write,
    exclusive_folder,
    refuse_to_replace,
    scratch_folder,
)
from context_proposals.core.boxes import Boxes
from context_proposals.core.frame import Frame, UnmatchedDetections
from context_proposals.io.kitti_text import format_boxes, format_tracks
from context_proposals.io.verdict_table import format_verdicts
from context_proposals.messages.builder import DETECTIONS

if TYPE_CHECKING:
    from context_proposals.fusion import Verdict
    from context_proposals.io.bag.writer import BagWriter
    from context_proposals.io.video import VideoWriter
    from context_proposals.pipeline import Result

    Item = tuple[Frame, Result] | tuple[UnmatchedDetections, Verdict]

DETECTORS_BOXES = ("detections", "rescored", "rejected")
FOLDERS = ("proposals", "objects", "missed", *DETECTORS_BOXES, "verdicts", "disparity", "labels")
BAG, VIDEO, TRACKS = "bag", "overlay.mp4", "tracks.txt"
_DISPARITY_SCALE = 256  # KITTI's stereo format.
# Compressing a disparity saves 60 % of it, and takes longer than matching it. The second pair is
# IMWRITE_PNG_FILTER and its NONE, which older releases of OpenCV have no names for, and ignore.
_UNCOMPRESSED = (cv2.IMWRITE_PNG_COMPRESSION, 0, 19, 8)
_CLOUD_STRIDE = 2  # A full KITTI cloud is 7 MB a frame; /depth keeps every pixel.
_MAX_FRAME_NUMBER = 1_000_000  # A larger number in a frame's name is a time.


@contextmanager
def writing_outputs(
    out: Path, *, bag_storage: str | None, video: bool, tracks: bool, overwrite: bool
) -> Iterator[Callable[[Item], None]]:
    """A function that writes. The bag, the video and the tracks appear when the block ends."""
    with ExitStack() as stack:
        stack.enter_context(exclusive_folder(out))
        if not overwrite:
            for name in FOLDERS:
                refuse_to_replace(out / name)
        outputs = _Outputs(out, stack.enter_context(scratch_folder(out)))
        if tracks:
            draft = stack.enter_context(atomic_write(out / TRACKS, overwrite))
            outputs.tracks = stack.enter_context(draft.open("w", encoding="utf-8"))
        if video:
            from context_proposals.io.video import writing_video

            outputs.video = stack.enter_context(writing_video(out / VIDEO, overwrite))
        if bag_storage:
            from context_proposals.io.bag.writer import writing_bag

            outputs.bag = stack.enter_context(writing_bag(out / BAG, bag_storage, overwrite))
        yield outputs.write


def disparity_png(disparity: np.ndarray) -> np.ndarray:
    """uint16 pixels × 256. Zero is unknown, or the 256 pixels and more that 16 bits cannot hold."""
    fits = (disparity >= 0) & (disparity < (2**16 - 0.5) / _DISPARITY_SCALE)
    return (
        cv2.multiply(cv2.max(disparity, 1 / _DISPARITY_SCALE), _DISPARITY_SCALE, dtype=cv2.CV_16U)
        * fits
    )


@dataclass
class _Outputs:
    out: Path
    scratch: Path
    bag: BagWriter | None = None
    video: VideoWriter | None = None
    tracks: TextIO | None = None
    frames: int = 0

    def write(self, item: Item) -> None:
        write: Any = self._write_frame if isinstance(item[0], Frame) else self._write_unmatched
        write(*item)

    def _write_frame(self, frame: Frame, result: Result) -> None:
        self._place(frame.name, _frame_files(frame, result))
        if result.disparity is None:  # That of the run which this one overwrites.
            (self.out / "disparity" / f"{frame.name}.png").unlink(missing_ok=True)
        if self.tracks:
            numbered = frame.name.isdecimal() and int(frame.name) < _MAX_FRAME_NUMBER
            self.tracks.write(_tracks_text(int(frame.name) if numbered else self.frames, result))
        if self.video:
            from context_proposals.messages.overlay import draw

            self.video.add(draw(frame.left, result), frame.stamp_ns)
        if self.bag:
            _write_messages(self.bag, frame, result)
        self.frames += 1

    def _write_unmatched(self, unmatched: UnmatchedDetections, verdict: Verdict) -> None:
        if given := unmatched.detections:
            texts = _verdict_texts(given, verdict, None)
            self._place(unmatched.name, {kind: text.encode() for kind, text in texts.items()})
        if self.bag and unmatched.stamp_ns:  # A result file without an image has no time.
            from context_proposals.messages.verdicts import verdict_messages

            build = self.bag.builder
            inputs = build.unmatched(unmatched)
            for topic, message in inputs.items():
                self.bag.write(f"/{topic}", unmatched.stamp_ns, message)
            self.bag.write_all(
                unmatched.stamp_ns,
                verdict_messages(build, inputs[DETECTIONS], verdict.outcomes, verdict.rescored),
            )

    def _place(self, name: str, files: dict[str, bytes]) -> None:
        """`files` are named FOLDER.SUFFIX."""
        for kind, content in files.items():
            folder, suffix = kind.split(".")
            (self.out / folder).mkdir(exist_ok=True)
            (self.scratch / "file").write_bytes(content)
            (self.scratch / "file").replace(self.out / folder / f"{name}.{suffix}")


def _frame_files(frame: Frame, result: Result) -> dict[str, bytes]:
    from context_proposals.depth import locate
    from context_proposals.messages.metres import metric_depth

    depth, given = metric_depth(result), frame.detections or Boxes.empty()
    texts = {"proposals.txt": format_boxes(result.proposals)}
    for name in ("objects", "missed"):
        texts[f"{name}.txt"] = format_boxes(
            getattr(result, name), *locate(depth, getattr(result, name))
        )
    texts |= _verdict_texts(given, result.verdict, depth)
    files = {kind: text.encode() for kind, text in texts.items()}
    files["labels.png"] = cv2.imencode(".png", result.labels)[1].tobytes()
    if result.disparity is not None:
        pixels = disparity_png(result.disparity)
        files["disparity.png"] = cv2.imencode(".png", pixels, _UNCOMPRESSED)[1].tobytes()
    return files


def _verdict_texts(given: Boxes, verdict: Verdict, depth: Any) -> dict[str, str]:
    from context_proposals.depth import locate

    centres, sizes = locate(depth, verdict.detections)
    texts = {
        "verdicts.csv": format_verdicts(given, list(verdict.outcomes), verdict.scores, centres)
    }
    for name, boxes in zip(
        DETECTORS_BOXES, (verdict.kept, verdict.rescored, verdict.rejected), strict=True
    ):
        rows = boxes.ids  # They lead back to the detector's own coordinates.
        texts[f"{name}.txt"] = format_boxes(
            replace(boxes, xyxy=given.xyxy[rows]), centres[rows], sizes[rows]
        )
    return texts


def _tracks_text(number: int, result: Any) -> str:
    return format_tracks(number, result.tracks, result.track_positions, result.track_sizes)


def _write_messages(bag: BagWriter, frame: Frame, result: Result) -> None:
    """The frame, then the results on the nodes' own topics."""
    from context_proposals.messages.results import result_messages

    build, depth = bag.builder, result.evidence.depth
    header = build.header(frame.stamp_ns, frame.frame_id)
    bag.write_frame(frame, depth.ground.height if depth and depth.ground else 0.0)
    bag.write("/semantics/label_info", frame.stamp_ns, build.label_info(header), latched=True)
    array = None if frame.detections is None else build.detections_of(header, frame)
    bag.write_all(frame.stamp_ns, result_messages(build, header, result, array, _CLOUD_STRIDE))
