"""The message types that we read and write, as rosbags' classes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.image import image_to_cvimage
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from context_proposals.messages.builder import Builder

# vision_msgs 4, the same from Humble on. rosbags lacks it, and Humble's bags hold no definitions.
_VISION_MSGS = {
    "Point2D": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "ObjectHypothesis": "string class_id; float64 score",
    "ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
    ),
    "Detection2D": (
        "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; string id"
    ),
    "Detection3D": (
        "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id"
    ),
    "Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
    "Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
    "VisionClass": "uint16 class_id; string class_name",
    "LabelInfo": "std_msgs/Header header; VisionClass[] class_map; float32 threshold",
}
# yolo_ros's own, for its bags.
_YOLO_MSGS = {
    "Point2D": "float64 x; float64 y",
    "Vector2": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "BoundingBox2D": "Pose2D center; Vector2 size",
    "BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size; string frame_id",
    "Mask": "int32 height; int32 width; Point2D[] data",
    "KeyPoint2D": "int32 id; Point2D point; float64 score",
    "KeyPoint3D": "int32 id; geometry_msgs/Point point; float64 score",
    "KeyPoint2DArray": "KeyPoint2D[] data",
    "KeyPoint3DArray": "KeyPoint3D[] data; string frame_id",
    "Detection": (
        "int32 class_id; string class_name; float64 score; string id; BoundingBox2D bbox; "
        "BoundingBox3D bbox3d; Mask mask; KeyPoint2DArray keypoints; KeyPoint3DArray keypoints3d"
    ),
    "DetectionArray": "std_msgs/Header header; Detection[] detections",
}
_PACKAGES = {"vision_msgs": _VISION_MSGS, "yolo_msgs": _YOLO_MSGS}
_ZEROS = {"string": str, "bool": bool, "float32": float, "float64": float}


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for package, types in _PACKAGES.items():
        for name, fields in types.items():
            store.register(get_types_from_msg(fields.replace("; ", "\n"), f"{package}/msg/{name}"))
    return store


def bridge(message: Any, encoding: str) -> np.ndarray:
    """rosbags-image with the signature of cv_bridge's `imgmsg_to_cv2`."""
    return image_to_cvimage(message, None if encoding == "passthrough" else encoding)


def new_message(kind: str) -> Any:
    """A message such as "sensor_msgs/Image" with ROS's defaults, which rosbags' classes lack."""
    return _factory(kind.replace("/", "/msg/"))()


BUILDER = Builder(new_message, octets=np.asarray)


@cache
def _factory(kind: str) -> Callable[[], Any]:
    cls: Any = typestore().types[kind]
    if kind == "geometry_msgs/msg/Quaternion":
        return partial(cls, 0.0, 0.0, 0.0, 1.0)
    makers = [_field_factory(*description) for _, description in typestore().fielddefs[kind][1]]
    return lambda: cls(*[make() for make in makers])


def _field_factory(node: Nodetype, detail: Any) -> Callable[[], Any]:
    if node == Nodetype.NAME:
        return _factory(detail)
    if node == Nodetype.BASE:
        return _ZEROS.get(detail[0], int)
    (element_node, element), length = detail
    if element_node == Nodetype.NAME or element[0] == "string":
        return list
    return partial(np.zeros, length if node == Nodetype.ARRAY else 0, element[0])
