"""A bag as frames."""

from __future__ import annotations

import itertools
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

from rosbags.serde import SerdeError

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.core.frame import Frame, Recording, UnmatchedDetections
from context_proposals.core.images import check_pair
from context_proposals.io.bag.definitions import bridge, typestore
from context_proposals.io.bag.pairing import LATCHED, Entry, Moment, Pairing
from context_proposals.io.bag.storage import Storage
from context_proposals.io.calibration import read_calibration
from context_proposals.io.detection_files import DetectionFolder
from context_proposals.io.file_recording import pass_on, warn_of_unmatched
from context_proposals.io.topics import NONE, Topics, find_topics
from context_proposals.messages.builder import BASE_FRAME
from context_proposals.messages.cameras import to_camera
from context_proposals.messages.detections import detections_stamp_ns, to_boxes
from context_proposals.messages.driver_depth import to_disparity
from context_proposals.messages.pixels import to_image
from context_proposals.messages.stamps import MAX_STEREO_GAP_NS, stamp_ns

# With this many unreadable images before a readable one, the topic as a whole is at fault.
MAX_BAD_FIRST_IMAGES = 10
_log = logging.getLogger(__name__)


class Bag(Recording):
    """One frame for each readable left image, named after its stamp in nanoseconds.

    A bag cannot be corrected, so a fault in any other message is logged, once, and the frame goes
    without that input.

    Attributes:
        topics: those being read.
    """

    def __init__(
        self,
        storage: Storage,
        detections: str | os.PathLike[str] | None,
        calibration: str | os.PathLike[str] | None,
        topics: Topics,
        classes: ClassList,
    ) -> None:
        self._storage, self._classes = storage, classes
        self._folder = DetectionFolder(detections, classes) if detections else None
        self._calibration = read_calibration(calibration) if calibration else None
        self._firsts: dict[str, Any] = {}
        self._said: set[str] = set()
        if detections:
            topics = replace(topics, detections=NONE)
        if calibration:
            topics = replace(topics, left_info=NONE, right_info=NONE)
        self.topics = find_topics(topics, storage.types, self._first)
        self._roles = {topic: role for role, topic in asdict(self.topics).items() if topic}
        if self.topics.left == self.topics.right:
            raise InputError(f"{self.topics.left} is given as both cameras: name two topics.")
        _log.info("Reading %s.", ", ".join(f"{role} {t}" for t, role in self._roles.items()))

    def __len__(self) -> int:
        return self._storage.counts[self.topics.left]

    def __iter__(self) -> Iterator[Frame]:
        # CameraInfo may come once, and later than the first images.
        early = {role: self._first(t) for t, role in self._roles.items() if role in LATCHED}
        numbers, stamps, alone, names = itertools.count(), Counter[int](), 0, list[str]()

        def unjudged(moment: Moment) -> None:
            boxes, array = self._detections(moment)
            if boxes is not None:
                stamp, frame_id = moment.stamp_ns, array.header.frame_id
                name = f"{stamp}_unjudged_{next(numbers)}"
                self.on_unmatched(UnmatchedDetections(name, stamp, boxes, frame_id, array))

        pairing = Pairing(
            bool(self.topics.detections),
            lambda entry: unjudged(Moment(entry, early, [entry.message])),
        )
        for position, moment in enumerate(pairing.moments(self._entries()), 1):
            moment.others = early | moment.others
            stamp = moment.stamp_ns
            if not moment.left.stamp_ns:
                self._warn(
                    "The images have no stamps: using the times at which they were recorded."
                )
            name = f"{stamp}_{stamps[stamp]}" if stamps[stamp] else str(stamp)
            try:
                frame = self._frame(name, stamp, moment)
            except InputError as error:
                if not stamps and position >= min(MAX_BAD_FIRST_IMAGES, len(self)):
                    raise InputError(f"{self.topics.left}: {error}") from None
                self._warn(f"Skipping such frames. {error}")
                unjudged(moment)
                continue
            stamps[stamp] += 1
            alone += not moment.others.keys() & {"right", "depth"}
            names += [name] if self._folder else []
            yield frame
        if not stamps:
            raise InputError(f"{self._storage.path} holds no whole image: record it again.")
        if self._folder:
            keys = self._folder.unmatched(names)
            if len(keys) == len(self._folder.files):
                self._warn(f"No file in {self._folder.path} is named after a stamp, like {name}.")
            warn_of_unmatched(self._folder, keys)
            pass_on(self, self._folder, keys, frame.left.shape)
        self._sum_up(pairing, stamps.total(), alone)

    def _entries(self) -> Iterator[Entry]:
        for topic, recorded_ns, data in self._storage.messages(self._roles):
            if message := self._decoded(topic, data):
                role = self._roles[topic]
                stamp = (
                    detections_stamp_ns(message)
                    if role == "detections"
                    else stamp_ns(message.header)
                )
                yield Entry(role, stamp, recorded_ns, len(data), message)

    def _decoded(self, topic: str, data: bytes) -> Any:
        try:
            return typestore().deserialize_cdr(data, self._storage.types[topic])
        except (SerdeError, KeyError):
            self._warn(f"Skipping messages on {topic} that are damaged, or older than Humble's.")
            return None

    def _first(self, topic: str) -> Any:
        if topic not in self._firsts:
            messages = (
                self._decoded(topic, data) for _, _, data in self._storage.messages([topic])
            )
            self._firsts[topic] = next(messages, None)
        return self._firsts[topic]

    def _frame(self, name: str, stamp: int, moment: Moment) -> Frame:
        left = to_image(moment.left.message, "left", bridge)
        size, others = (left.shape[0], left.shape[1]), moment.others

        def read_right() -> Any:
            right = to_image(others["right"], "right", bridge)
            check_pair(left, right)
            return right

        right = self._attempt("the right image", read_right) if "right" in others else None
        camera = self._attempt("calibration", self._camera, others, size)
        disparity = None
        if "depth" in others:
            disparity = self._attempt("depth", to_disparity, others["depth"], camera, size, bridge)
        frame_id = moment.left.message.header.frame_id
        if frame_id in ("", BASE_FRAME):  # Some converters name no optical frame.
            frame_id = Frame.frame_id
        boxes, array = self._detections(moment)
        boxes = self._folder.boxes(name, size) if self._folder else boxes
        return Frame(name, stamp, left, right, camera, boxes, disparity, frame_id, array)

    def _camera(self, others: dict[str, Any], size: tuple[int, int]) -> StereoCamera:
        if self._calibration:
            return self._calibration.camera(size)
        left, right = others.get("left_info"), others.get("right_info")
        if left is None or (self.topics.right and right is None):
            raise InputError(
                f"The bag has no CameraInfo for the {'right' if left else 'left'} camera, so "
                "there is no metric depth: give a calibration file with --calibration."
            )
        return to_camera(left, right, size)

    def _detections(self, moment: Moment) -> tuple[Boxes | None, Any]:
        """The boxes, and the one array whose rows they are."""
        if not moment.detections:
            return None, None
        classes, label_info = self._classes, moment.others.get("label_info")
        if label_info and not classes.names:
            classes = ClassList.from_label_info(label_info)
        rows = [detection for message in moment.detections for detection in message.detections]
        array = replace(moment.detections[0], detections=rows)
        return to_boxes(array, classes), array

    def _attempt(self, what: str, read: Callable[..., Any], *args: Any) -> Any:
        try:
            return read(*args)
        except InputError as error:
            self._warn(f"Going on without {what}. {error}")
            return None

    def _sum_up(self, pairing: Pairing, frames: int, alone: int) -> None:
        if frames < len(self):
            self._warn(f"{len(self) - frames} of {len(self)} left images could not be read.")
        if alone and (partner := self.topics.right or self.topics.depth):
            self._warn(
                f"{alone} of {frames} frames have no message on {partner} stamped within "
                f"{MAX_STEREO_GAP_NS / 1e6:g} ms, and so no depth: it was lost, or the cameras are "
                "not synchronised."
            )
        if lost := pairing.unmatched["detections"]:
            self._warn(
                f"{lost} detection arrays belong to no recorded image, and go unjudged: record "
                "every left image, and make the detector copy the image's header."
            )

    def _warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            _log.warning(text)
