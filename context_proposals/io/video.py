"""Video files: read as recordings, and written as the MP4 that browsers play."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from context_proposals.core.atomic_write import atomic_write
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame
from context_proposals.core.images import check_size
from context_proposals.io.calibration import read_calibration
from context_proposals.io.detection_files import DetectionFolder
from context_proposals.io.file_recording import (
    PERIOD_NS,
    FileRecording,
    PathLike,
    check_partner,
    pass_on,
    warn_of_unmatched,
)
from context_proposals.messages.stamps import NS_PER_SECOND

_PROBE_FRAMES = 9  # Their median period gives the frame rate.
_MIN_RATE, _MAX_RATE = 0.1, 240
_log = logging.getLogger(__name__)


class VideoFile(FileRecording):
    """Frames named 000000, 000001 and so on, with the video's own times."""

    def __init__(
        self,
        path: Path,
        detections: PathLike | None = None,
        calibration: PathLike | None = None,
        classes: ClassList | None = None,
        right: PathLike | None = None,
    ) -> None:
        super().__init__(path)
        self._right, self._count = Path(right) if right else None, _count_frames(path)
        if self._right and (count := _count_frames(self._right)) != self._count:
            raise InputError(
                f"{right} has {count} frames and {path} {self._count}: cut the two cameras' "
                "videos to the same moments."
            )
        self._calibration = read_calibration(calibration) if calibration else None
        self._prefix = ""
        if detections:
            self.detections = results = DetectionFolder(detections, classes)
            if any(key.startswith(f"{path.stem}_") for key in results.files):
                self._prefix = f"{path.stem}_"
            if results.files and len(self._unmatched(self._count)) == len(results.files):
                raise InputError(
                    f"No file in {detections} is named after a frame: name the first frame's "
                    f"000000.txt, or {path.stem}_1.txt as Ultralytics does."
                )

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        rights = (image for _, image in _decoded(self._right)) if self._right else iter(())
        count = 0
        for count, (stamp_ns, left) in enumerate(_decoded(self.path), 1):
            right = next(rights, None)
            if self._right and right is not None:
                check_partner(left, right, self._right)
            yield self._frame(f"{count - 1:06}", stamp_ns, left, right)
        if not count:
            raise InputError(f"{self.path} holds no whole frame: copy or record it again.")
        if self.detections:
            warn_of_unmatched(self.detections, self._unmatched(count))
            pass_on(self, self.detections, self._unmatched(count), left.shape)

    def _result_name(self, name: str) -> str:
        return f"{self._prefix}{int(name) + 1}" if self._prefix else name

    def _unmatched(self, count: int) -> list[str]:
        names = (self._result_name(f"{number:06}") for number in range(count))
        return self.detections.unmatched(names) if self.detections else []


@contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    try:
        container = av.open(str(path.absolute()))
    except (av.FFmpegError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a video ({error.strerror}): copy or record it again."
        ) from None
    with container:
        if not container.streams.video:
            raise InputError(f"{path} has no video track: give a video.")
        stream = container.streams.video[0]
        check_size(stream.codec_context.height, stream.codec_context.width, str(path))
        yield stream


def _count_frames(path: Path) -> int:
    """By its packets, as many containers state no count."""
    count = 0
    with _video_stream(path) as stream:
        try:
            for packet in stream.container.demux(stream):
                count += bool(packet.size) and not packet.is_discard
        except av.FFmpegError:
            pass  # Decoding stops at the same place, and says so.
        if count < stream.frames - _PROBE_FRAMES:  # An edit list may hide a few.
            _log.warning("%s has %d of the %d frames that it states.", path, count, stream.frames)
    return count


def _decoded(path: Path) -> Iterator[tuple[int, np.ndarray]]:
    """(stamp, upright BGR image). The first stamp is not zero, which in ROS means none."""
    count = 0
    with _video_stream(path) as stream:
        try:
            for count, frame in enumerate(stream.container.decode(stream), 1):
                seconds = (count - 1) / float(stream.guessed_rate or 10)
                seconds = seconds if frame.time is None else max(frame.time, 0)
                image = np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
                yield PERIOD_NS + round(seconds * NS_PER_SECOND), np.ascontiguousarray(image)
        except av.FFmpegError as error:
            _log.warning(
                "%s is damaged after %d frames (%s): skipping the rest.",
                path, count, error.strerror,
            )  # fmt: skip


class VideoWriter:
    """H.264. It takes its size from the first image and its rate from the first stamps."""

    def __init__(self, container: Any) -> None:
        self._container, self._stream = container, None
        self._waiting: list[tuple[np.ndarray, int]] = []
        self._numbers = itertools.count()

    def add(self, image: np.ndarray, stamp_ns: int) -> None:
        """`image` is (H, W, 3) BGR."""
        self._waiting.append((image, stamp_ns))
        if self._stream or len(self._waiting) == _PROBE_FRAMES:
            self._flush()

    def finish(self) -> None:
        self._flush()
        if self._stream:
            self._container.mux(self._stream.encode(None))

    def _flush(self) -> None:
        for image, _ in self._waiting:
            self._stream = stream = self._stream or self._add_stream()
            fitted = _padded(image, stream.codec_context.height, stream.codec_context.width)
            frame = av.VideoFrame.from_ndarray(fitted, format="bgr24")
            frame.pts = next(self._numbers)
            self._container.mux(stream.encode(frame))
        self._waiting.clear()

    def _add_stream(self) -> Any:
        periods = np.diff([stamp for _, stamp in self._waiting])
        period = np.median(periods[periods > 0]) if (periods > 0).any() else PERIOD_NS
        rate = Fraction(np.clip(NS_PER_SECOND / period, _MIN_RATE, _MAX_RATE).item())
        stream = self._container.add_stream(
            "libx264", rate.limit_denominator(1001), options={"preset": "veryfast", "crf": "20"}
        )
        # Browsers need 4:2:0, and that needs even sides.
        codec, size = stream.codec_context, self._waiting[0][0].shape[:2]
        codec.height, codec.width = (side + side % 2 for side in size)
        codec.pix_fmt = "yuv420p"
        return stream


def _padded(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """An odd side repeats its last line, which keeps text sharp. Another size is stretched."""
    if not (0 <= height - image.shape[0] <= 1 and 0 <= width - image.shape[1] <= 1):
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    return np.pad(image, [(0, height - len(image)), (0, width - image.shape[1]), (0, 0)], "edge")


@contextmanager
def writing_video(path: Path, overwrite: bool = False) -> Iterator[VideoWriter]:
    """A video that appears when the block ends. Its index comes first, so that it streams."""
    with (
        atomic_write(path, overwrite) as draft,
        av.open(str(draft), "w", "mp4", options={"movflags": "faststart"}) as container,
    ):
        video = VideoWriter(container)
        yield video
        video.finish()
