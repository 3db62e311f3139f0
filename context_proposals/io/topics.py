"""Which of a bag's topics to read, and how those that the user leaves open are found."""

from __future__ import annotations

import logging
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from context_proposals.core.errors import InputError
from context_proposals.core.settings import setting, validate
from context_proposals.messages.detections import DETECTION_TYPES

NONE = "none"
_IMAGE_TYPES = ("Image", "CompressedImage")
_TYPES = {
    "left": _IMAGE_TYPES,
    "right": _IMAGE_TYPES,
    "depth": (*_IMAGE_TYPES, "DisparityImage"),
    "left_info": ("CameraInfo",),
    "right_info": ("CameraInfo",),
    "detections": ("Detection2DArray", "DetectionArray", "Detection3DArray"),
    "label_info": ("LabelInfo",),
}
# How drivers and converters name the two cameras of a pair.
_SIDES = (
    ("left", "right"), ("infra1", "infra2"), ("cam0", "cam1"), ("image_02", "image_03"),
    ("image_00", "image_01"),
)  # fmt: skip
# Words that tell one camera's streams apart, not one camera from another.
_VARIANTS = {"image", "raw", "rect", "color", "gray", "grey", "mono", "rgb", "left", "compressed"}
# Words in the names of images and labels that nodes derive from a camera's, ours among them.
_DERIVED = {"semantics", "segmentation", "context", "overlay", "debug", "dbg", "confidence"}
_OUR_BOXES = {
    "proposals", "detections_filtered", "detections_rejected", "detections_missed",
    "detections_rescored", "detections_verdicts",
}  # fmt: skip
_COMMON_BOXES = {"objects", "tracks", "tracks_3d", "detections_3d"}
_FOREIGN_BOXES = re.compile("Detect|ObjectsStamped|BoundingBoxes")  # In a message type's name.
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topics:
    """Topic names. An empty one is found unasked, and "none" is left out."""

    left: str = setting("", "The left, or only, camera's rectified image.")
    right: str = setting("", "The right camera's rectified image.")
    depth: str = setting("", "A driver's depth or disparity, aligned to the left image.")
    left_info: str = setting("", "The left camera's CameraInfo.")
    right_info: str = setting("", "The right camera's CameraInfo.")
    detections: str = setting("", "A detector's boxes.")
    label_info: str = setting("", "The LabelInfo that names the detector's class ids.")

    def __post_init__(self) -> None:
        validate(self)


def option(role: str) -> str:
    """The command-line option that names a role's topic."""
    return f"--{role.replace('_', '-')}-topic"


def find_topics(given: Topics, types: Mapping[str, str], first: Callable[[str], Any]) -> Topics:
    """Each role's topic, or "" where there is none.

    Args:
        types: each topic's message type.
        first: a topic's first message, or None if it is unreadable.
    """
    search = _Search(given, types, first)
    left = search.choose("left", search.best_cameras, required=True)
    named_depth = given.depth not in ("", NONE)
    right = search.choose("right", lambda: [] if named_depth else search.partners(left))
    depth = search.choose("depth", lambda: [] if right else search.aligned_depths(left)[:1])
    detections = search.choose("detections", search.detectors)
    if not (right or depth or given.depth or given.right):
        _log.warning(
            "No right image or aligned depth was found for %s, so there is no depth: name one "
            "with %s or %s.", left, option("right"), option("depth"),
        )  # fmt: skip
    others = [t for t in types if _FOREIGN_BOXES.search(types[t]) and not search.is_ours(t)]
    if others and not (detections or given.detections):
        _log.warning(
            "%s (%s) is not read: convert it to a vision_msgs/Detection2DArray in pixels.",
            others[0], types[others[0]],
        )  # fmt: skip
    return Topics(
        left,
        right,
        depth,
        search.choose("left_info", lambda: search.infos(left)),
        search.choose("right_info", lambda: search.infos(right) if right else []),
        detections,
        search.choose("label_info", lambda: search.label_infos(detections) if detections else []),
    )


class _Search:
    def __init__(
        self, given: Topics, types: Mapping[str, str], first: Callable[[str], Any]
    ) -> None:
        self._given, self._types, self._first = given, types, first
        self._of_role = {
            role.name: sorted(t for t in types if types[t].rpartition("/")[2] in _TYPES[role.name])
            for role in fields(Topics)
        }
        self._of_role["detections"] = [
            topic for topic in sorted(types) if types[topic].replace("/msg", "") in DETECTION_TYPES
        ]
        self._depths = [topic for topic in self._originals("depth") if self._is_depth(topic)]
        self._cameras = [topic for topic in self._originals("left") if topic not in self._depths]

    def choose(self, role: str, find: Callable[[], list[str]], required: bool = False) -> str:
        name, offered = getattr(self._given, role), self._of_role[role]
        if name == NONE and not required:
            return ""
        found = [t for t in offered if t.lstrip("/") == name.lstrip("/")] if name else find()
        if len(found) > 1:
            raise InputError(
                f"Several topics fit ({', '.join(found)}): choose with {option(role)}."
            )
        if not found and (name or required):
            remedy = f"give {option(role)} one of {', '.join(offered)}"
            raise InputError(
                f"The bag has no {' or '.join(_TYPES[role])} messages on {name or 'a camera topic'}"
                f": {remedy if offered else 'record some'}."
            )
        return "".join(found)

    def _originals(self, role: str) -> list[str]:
        return [topic for topic in self._of_role[role] if not _words(topic) & _DERIVED]

    def best_cameras(self) -> list[str]:
        """The one with depth, in colour, of a pair, rectified and uncompressed, in that order."""
        rights = {self._given.right, *(t for left in self._cameras for t in self.partners(left))}
        best = _best([topic for topic in self._cameras if topic not in rights], self._merit)
        if len({frozenset(_words(topic) - _VARIANTS) for topic in best}) > 1:
            return best  # Different cameras: the user must choose.
        return _best(best, lambda t: ("rect" in _words(t), "compressed" not in t, "left" in t))

    def partners(self, left: str) -> list[str]:
        """The right camera's topic. Its number may differ too: camera2/left, camera3/right."""
        names = [left.replace(one, other) for one, other in _SIDES if one in left]
        if exact := [name for name in names if name in self._cameras]:
            return exact[:1]
        if "left" not in left:
            return []
        return [t for t in self._cameras if _unnumbered(t) == _unnumbered(names[0])]

    def aligned_depths(self, left: str) -> list[str]:
        """Depth in the left image's frame, which is how REP 118 says that it is aligned."""
        frame = self._frame_id(left)
        return [topic for topic in self._depths if frame and self._frame_id(topic) == frame]

    def infos(self, image: str) -> list[str]:
        """image_transport's sibling, or else what is named after the same side."""
        offered, base = self._of_role["left_info"], image.removesuffix("/compressed")
        for folder in (base, posixpath.dirname(base)):
            if (sibling := posixpath.join(folder, "camera_info")) in offered:
                return [sibling]
        if side := _words(image) & {"left", "right"}:
            sided = [topic for topic in offered if side <= _words(topic)]
            return _best(sided, lambda topic: len(_words(topic) & _words(image)))
        return offered if len(self._cameras) == 1 else []

    def detectors(self) -> list[str]:
        """Any boxes in pixels but our own outputs."""
        offered = [topic for topic in self._of_role["detections"] if not self.is_ours(topic)]
        # Of all Detection3DArrays, only depthai_ros_driver's holds pixels.
        found = [t for t in offered if "3D" not in self._types[t] or "spatial_detections" in t]
        # yolo_ros repeats its boxes with ids on `tracking`, and with depth on `detections_3d`.
        if all(self._types[topic].startswith("yolo_msgs") for topic in found):
            return _best(found, lambda topic: posixpath.basename(topic) == "detections")
        return found

    def is_ours(self, topic: str) -> bool:
        """Names that other nodes use too are ours only beside one that they do not."""
        folder, name = posixpath.split(topic)
        beside = any(posixpath.join(folder, other) in self._types for other in _OUR_BOXES)
        return name in _OUR_BOXES or (beside and name in _COMMON_BOXES)

    def label_infos(self, detections: str) -> list[str]:
        offered = self._originals("label_info")
        return _best(offered, lambda topic: len(_words(topic) & _words(detections)))

    def _merit(self, topic: str) -> tuple[bool, bool, bool]:
        paired = bool(self.partners(topic))
        grey = re.match("mono|8UC1", self._encoding(topic)) or _words(topic) & {"gray", "grey"}
        return paired or bool(self.aligned_depths(topic)), not grey, paired

    def _is_depth(self, topic: str) -> bool:
        return bool(
            (
                _words(topic) & {"depth", "disparity"}
                and not re.match("bgr|rgb|jpeg|mono8", self._encoding(topic))
            )
            or self._encoding(topic).startswith(("32FC1", "16UC1"))
            or topic not in self._of_role["left"]
        )

    def _encoding(self, topic: str) -> str:
        return getattr(self._first(topic), "encoding", getattr(self._first(topic), "format", ""))

    def _frame_id(self, topic: str) -> str:
        return self._first(topic).header.frame_id if self._first(topic) else ""


def _best(topics: list[str], merit: Callable[[str], Any]) -> list[str]:
    highest = max(map(merit, topics), default=None)
    return [topic for topic in topics if merit(topic) == highest]


def _words(topic: str) -> set[str]:
    return set(re.findall("[a-z]+", topic.lower()))


def _unnumbered(topic: str) -> str:
    return re.sub(r"\d", "", topic)
