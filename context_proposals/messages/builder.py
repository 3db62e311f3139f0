"""Our values as messages."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.class_list import numeric_id
from context_proposals.core.classes import LABELS, PEOPLE
from context_proposals.core.frame import Frame, UnmatchedDetections
from context_proposals.messages.detections import best_class, extent
from context_proposals.messages.stamps import NS_PER_SECOND, stamp_ns

# The nodes' input topics.
LEFT, RIGHT, DRIVER_DEPTH = "left/image_rect", "right/image_rect", "left/depth"
LEFT_INFO, RIGHT_INFO, DETECTIONS = "left/camera_info", "right/camera_info", "detections"
DETECTION_CLASSES = "detections/label_info"

BASE_FRAME = "base_link"
# (x, y, z, w). REP 103: from a body's x forward and z up to a camera's z forward and y down.
_BODY_TO_OPTICAL = (-0.5, 0.5, -0.5, 0.5)
_FLOAT32 = 7  # PointField
_ARROW, _CUBE, _TEXT, _DELETE_ALL = 0, 1, 9, 3  # Marker
# If the frames stop, so do the orders to delete the markers.
_MARKER_SECONDS = 2
_ARROW_METRES = (0.1, 0.25, 0.0)  # The shaft's and the head's diameter; RViz chooses the rest.
_PERSON_RGB, _OTHER_RGB = (1.0, 0.35, 0.2), (0.2, 0.75, 1.0)
_BOX_ALPHA = 0.4  # The cloud shows through.
_TEXT_METRES = 0.5
_LEAST_METRES = 0.05  # RViz complains of a marker with a scale of zero.


def context_topic(class_name: str) -> str:
    """A class name may hold characters, or begin with a digit, as a topic name may not."""
    return "context/" + re.sub(r"[^A-Za-z0-9]+|^(?=\d)", "_", class_name)


@dataclass(frozen=True)
class Builder:
    """Builds messages of either library. Numbers are set as Python floats, which rclpy needs.

    Attributes:
        new: a default message for a name such as "sensor_msgs/Image".
        octets: the value for a uint8[] field, from a flat, contiguous uint8 array.
    """

    new: Callable[[str], Any]
    octets: Callable[[np.ndarray], Any]

    def header(self, stamp_ns: int, frame_id: str) -> Any:
        header = self._make("std_msgs/Header", frame_id=frame_id)
        header.stamp.sec, header.stamp.nanosec = divmod(int(stamp_ns), NS_PER_SECOND)
        return header

    def frame(self, header: Any, frame: Frame) -> dict[str, Any]:
        """What a camera and a detector would publish for this frame, by topic and in order."""
        messages, camera = {}, frame.camera
        if camera:
            infos = self.camera_infos(header, camera, frame.left.shape[:2])
            messages[LEFT_INFO], messages[RIGHT_INFO] = infos
        if frame.disparity is not None and camera:
            metres = camera.depth(frame.disparity).astype(np.float32)
            messages[DRIVER_DEPTH] = self.image(header, metres)
        elif frame.right is not None:
            messages[RIGHT] = self.image(header, frame.right)
        messages[LEFT] = self.image(header, frame.left)
        return messages if frame.detections is None else messages | self._detector(header, frame)

    def unmatched(self, source: UnmatchedDetections) -> dict[str, Any]:
        """What the detector published, by topic. An array without a stamp is never given one."""
        return self._detector(self.header(0, source.frame_id), source)

    def _detector(self, header: Any, source: Any) -> dict[str, Any]:
        """`detections_of` by topic, after the names of its numeric class ids if they are known."""
        array = self.detections_of(header, source)
        ids = (numeric_id(best_class(detection)[0]) for detection in array.detections)
        names = {
            number: name
            for number, name in zip(ids, source.detections.names, strict=True)
            if number is not None and number < 2**16 and numeric_id(name) is None
        }
        named = {DETECTION_CLASSES: self.label_info(header, names)} if names else {}
        return named | {DETECTIONS: array}

    def detections_of(self, header: Any, source: Any) -> Any:
        """The Detection2DArray of a `Frame` or of unmatched detections: as recorded, if it was."""
        if source.detection_array is None:
            return self.detections(header, source.detections or Boxes.empty())
        return self.standard_array(source.detection_array)

    def standard_array(self, array: Any) -> Any:
        """A new Detection2DArray from a message of any of `DETECTION_TYPES`, of either library."""
        detections = []
        for source in array.detections:
            header = getattr(source, "header", array.header)
            detection = self._make(
                "vision_msgs/Detection2D", header=self._copied_header(header), id=source.id
            )
            box = detection.bbox
            box.center.position.x, box.center.position.y, box.size_x, box.size_y = extent(source)
            box.center.theta = getattr(source.bbox.center, "theta", 0.0)
            if hasattr(source, "results"):
                detection.results = [self._copied_result(result) for result in source.results]
            else:
                detection.results = [self.hypothesis(*best_class(source))]
            detections.append(detection)
        return self.array(self._copied_header(array.header), detections)

    def array(self, header: Any, detections: list[Any]) -> Any:
        return self._make("vision_msgs/Detection2DArray", header=header, detections=detections)

    def hypothesis(self, name: str, score: float) -> Any:
        result = self.new("vision_msgs/ObjectHypothesisWithPose")
        result.hypothesis.class_id, result.hypothesis.score = str(name), float(score)
        return result

    def image(self, header: Any, pixels: np.ndarray) -> Any:
        """uint8 or float32 pixels: mono8, bgr8, or OpenCV's name such as 32FC1."""
        height, width, channels = np.atleast_3d(pixels).shape
        encoding = {"uint8": "8UC", "float32": "32FC"}[pixels.dtype.name] + str(channels)
        return self._make(
            "sensor_msgs/Image",
            header=header,
            height=height,
            width=width,
            encoding={"8UC1": "mono8", "8UC3": "bgr8"}.get(encoding, encoding),
            step=width * channels * pixels.itemsize,
            data=self._bytes(pixels),
        )

    def disparity(self, header: Any, disparity: np.ndarray, camera: StereoCamera | None) -> Any:
        """As stereo_image_proc's: depth is f * t / d, and an unknown d is below min_disparity."""
        parallax = disparity - np.float32(camera.disparity_offset if camera else 0)
        parallax = np.where(parallax >= 0, parallax, np.float32(-1))
        message = self._make(
            "stereo_msgs/DisparityImage",
            header=header,
            image=self.image(header, parallax),
            f=camera.fx if camera else 0.0,
            t=camera.baseline if camera else 0.0,
            max_disparity=max(float(parallax.max()), 1.0),
            delta_d=1 / 16,
        )
        message.valid_window.height, message.valid_window.width = disparity.shape
        return message

    def cloud(self, header: Any, points: np.ndarray, image: np.ndarray, stride: int = 1) -> Any:
        """An organised cloud of (H, W, 3) metres, NaN where unknown, coloured by `image`."""
        points = np.ascontiguousarray(points[::stride, ::stride])
        table = np.empty((*points.shape[:2], 4), np.float32)
        # OpenCV interleaves several times as fast as NumPy's strided assignment.
        cv2.mixChannels(
            [points, _packed(image[::stride, ::stride])], [table], [0, 0, 1, 1, 2, 2, 3, 3]
        )
        return self._point_cloud(header, table)

    def points(self, header: Any, points: np.ndarray) -> Any:
        """An unorganised cloud of (N, 3) finite metres."""
        cloud = self._point_cloud(header, points.astype(np.float32)[None])
        cloud.is_dense = True
        return cloud

    def _point_cloud(self, header: Any, table: np.ndarray) -> Any:
        fields = [
            self._make(
                "sensor_msgs/PointField", name=name, offset=4 * at, datatype=_FLOAT32, count=1
            )
            for at, name in enumerate(("x", "y", "z", "rgb")[: table.shape[2]])
        ]
        return self._make(
            "sensor_msgs/PointCloud2",
            header=header,
            height=table.shape[0],
            width=table.shape[1],
            fields=fields,
            point_step=4 * len(fields),
            row_step=4 * len(fields) * table.shape[1],
            data=self._bytes(table),
        )

    def detections(self, header: Any, boxes: Boxes) -> Any:
        detections = self._hypotheses("vision_msgs/Detection2D", header, boxes)
        for detection, (left, top, right, bottom) in zip(
            detections, boxes.xyxy.tolist(), strict=True
        ):
            box = detection.bbox
            box.center.position.x, box.center.position.y = (left + right) / 2, (top + bottom) / 2
            box.size_x, box.size_y = right - left, bottom - top
        return self.array(header, detections)

    def detections_3d(
        self, header: Any, boxes: Boxes, centres: np.ndarray, sizes: np.ndarray
    ) -> Any:
        """The boxes whose (N, 3) centre and size, metres in the optical frame, are known."""
        boxes, centres, sizes = _located(boxes, centres, sizes)
        detections = self._hypotheses("vision_msgs/Detection3D", header, boxes)
        for detection, centre, size in zip(detections, centres, sizes, strict=True):
            _place(detection.bbox.center, centre)
            _place(detection.results[0].pose.pose, centre)
            _set_xyz(detection.bbox.size, size)
        return self._make("vision_msgs/Detection3DArray", header=header, detections=detections)

    def markers(self, header: Any, boxes: Boxes, centres: np.ndarray, sizes: np.ndarray) -> Any:
        """A cube and a caption for each located box, after an order to delete the old ones."""
        boxes, centres, sizes = _located(boxes, centres, sizes)
        markers = [self._make("visualization_msgs/Marker", header=header, action=_DELETE_ALL)]
        for row, (name, centre, size) in enumerate(zip(boxes.names, centres, sizes, strict=True)):
            cube = self._marker(header, "boxes", row, centre, (*_rgb(name), _BOX_ALPHA))
            above = centre - (0, size[1] / 2 + _TEXT_METRES, 0)
            caption = self._marker(header, "captions", row, above, (1.0, 1.0, 1.0, 1.0))
            cube.type, caption.type = _CUBE, _TEXT
            # Two lines, as RViz draws a space far too wide.
            caption.text = f"{name}\n{np.linalg.norm(centre):.1f}m"
            _set_xyz(cube.scale, np.maximum(size, _LEAST_METRES))
            caption.scale.z = _TEXT_METRES
            markers += [cube, caption]
        return self._make("visualization_msgs/MarkerArray", markers=markers)

    def velocities(
        self, header: Any, tracks: Boxes, positions: np.ndarray, velocities: np.ndarray
    ) -> Any:
        """Each track's id, (N, 3) metres and (N, 3) metres a second, NaN where unknown."""
        transforms = [self.new("geometry_msgs/Transform") for _ in positions]
        twists = [self.new("geometry_msgs/Twist") for _ in positions]
        for row, (transform, twist) in enumerate(zip(transforms, twists, strict=True)):
            _set_xyz(transform.translation, positions[row])
            _set_xyz(twist.linear, velocities[row])
        return self._make(
            "sensor_msgs/MultiDOFJointState",
            header=header,
            joint_names=[*map(str, tracks.ids)],
            transforms=transforms,
            twist=twists,
        )

    def arrows(
        self, header: Any, tracks: Boxes, positions: np.ndarray, velocities: np.ndarray
    ) -> Any:
        """Each track's id and speed, and an arrow to where it will be in a second."""
        markers = [self._make("visualization_msgs/Marker", header=header, action=_DELETE_ALL)]
        for row, (number, name) in enumerate(zip(tracks.ids, tracks.names, strict=True)):
            speed = np.linalg.norm(velocities[row])
            caption = self._marker(header, "ids", row, positions[row], (1.0, 1.0, 1.0, 1.0))
            caption.type, caption.scale.z = _TEXT, _TEXT_METRES
            caption.text = f"#{number}" + (f"\n{speed:.1f}m/s" if np.isfinite(speed) else "")
            markers.append(caption)
            if speed > _LEAST_METRES:
                arrow = self._marker(header, "velocities", row, positions[row], (*_rgb(name), 1.0))
                arrow.type, arrow.points = (
                    _ARROW,
                    [self.new("geometry_msgs/Point") for _ in range(2)],
                )
                _set_xyz(arrow.points[1], velocities[row])
                _set_xyz(arrow.scale, _ARROW_METRES)
                markers.append(arrow)
        return self._make("visualization_msgs/MarkerArray", markers=markers)

    def label_info(self, header: Any, names: Mapping[int, str] | None = None) -> Any:
        """Class names by id; by default those of the pixel labels."""
        classes = [
            self._make("vision_msgs/VisionClass", class_id=number, class_name=name)
            for number, name in (names or dict(enumerate(LABELS))).items()
        ]
        return self._make("vision_msgs/LabelInfo", header=header, class_map=classes)

    def camera_infos(
        self, header: Any, camera: StereoCamera, size: tuple[int, int]
    ) -> tuple[Any, Any]:
        """Left and right, for rectified (height, width) images.

        The left camera is the origin, so ROS's usual -Tx / fx gives the true baseline.
        """
        right_cx, right_tx = camera.cx - camera.disparity_offset, -camera.fx * camera.baseline
        infos = []
        for cx, tx in ((camera.cx, 0.0), (right_cx, right_tx)):
            p = np.array([[camera.fx, 0, cx, tx], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
            info = self._make("sensor_msgs/CameraInfo", header=header, distortion_model="plumb_bob")
            info.height, info.width = size
            info.d = np.zeros(5) if isinstance(info.d, np.ndarray) else [0.0] * 5
            info.k[:], info.r[:], info.p[:] = p[:, :3].ravel(), np.eye(3).ravel(), p.ravel()
            infos.append(info)
        return infos[0], infos[1]

    def transforms(self, header: Any, height: float = 0.0) -> Any:
        """For /tf_static: a level camera `height` metres above base_link, looking forward.

        One optical frame serves both images, as ROS asks of a rectified pair.
        """
        mount = self._make("geometry_msgs/TransformStamped", child_frame_id=header.frame_id)
        mount.header.stamp, mount.header.frame_id = header.stamp, BASE_FRAME
        mount.transform.translation.z = float(height)
        turn = mount.transform.rotation
        turn.x, turn.y, turn.z, turn.w = _BODY_TO_OPTICAL
        return self._make("tf2_msgs/TFMessage", transforms=[mount])

    def _make(self, kind: str, **fields: Any) -> Any:
        message = self.new(kind)
        for name, value in fields.items():
            setattr(message, name, value)
        return message

    def _bytes(self, array: np.ndarray) -> Any:
        return self.octets(np.ascontiguousarray(array).ravel().view(np.uint8))

    def _hypotheses(self, kind: str, header: Any, boxes: Boxes) -> list[Any]:
        detections = []
        for number, name, score in zip(boxes.ids, boxes.names, boxes.scores.tolist(), strict=True):
            results = [self.hypothesis(name, score)]
            detections.append(self._make(kind, header=header, id=str(number), results=results))
        return detections

    def _copied_header(self, header: Any) -> Any:
        return self.header(stamp_ns(header), header.frame_id)

    def _copied_result(self, source: Any) -> Any:
        result = self.hypothesis(source.hypothesis.class_id, source.hypothesis.score)
        ours, theirs = result.pose.pose, source.pose.pose
        for part, axes in (("position", "xyz"), ("orientation", "xyzw")):
            for axis in axes:
                setattr(getattr(ours, part), axis, getattr(getattr(theirs, part), axis))
        result.pose.covariance[:] = source.pose.covariance
        return result

    def _marker(self, header: Any, space: str, row: int, at: Any, rgba: Any) -> Any:
        marker = self._make("visualization_msgs/Marker", header=header, ns=space, id=row)
        _place(marker.pose, at)
        marker.lifetime.sec = _MARKER_SECONDS
        marker.color.r, marker.color.g, marker.color.b, marker.color.a = rgba
        return marker


def _rgb(name: str) -> tuple[float, float, float]:
    return _PERSON_RGB if name.lower() in PEOPLE else _OTHER_RGB


def _packed(image: np.ndarray) -> np.ndarray:
    """(H, W) float32 whose bytes are blue, green, red and zero: the `rgb` field."""
    code = cv2.COLOR_GRAY2BGRA if image.ndim == 2 else cv2.COLOR_BGR2BGRA
    packed = cv2.cvtColor(image, code).view(np.uint32)[..., 0]
    # With an alpha of 255, bright colours read as NaN, and readers that skip NaN lose the point.
    packed &= 0x00FFFFFF
    return packed.view(np.float32)


def _located(boxes: Boxes, centres: np.ndarray, sizes: np.ndarray) -> tuple[Boxes, Any, Any]:
    known = np.isfinite(centres).all(axis=1) & np.isfinite(sizes).all(axis=1)
    return boxes[known], centres[known], sizes[known]


def _set_xyz(vector: Any, values: Any) -> None:
    vector.x, vector.y, vector.z = map(float, values)


def _place(pose: Any, position: Any) -> None:
    _set_xyz(pose.position, position)
    pose.orientation.w = 1.0
