"""TF: an upright frame for RViz, and the camera's pose in the user's fixed frame."""

from __future__ import annotations

from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.duration import Duration
from rclpy.time import Time
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer, TransformException, TransformListener

from context_proposals.messages.stamps import NS_PER_SECOND, stamp_ns
from context_proposals.ros.nodes.stage import StageNode

# (x, y, z, w). REP 103: from a camera's z forward and y down to a body's x forward and z up.
_OPTICAL_TO_BODY = (0.5, -0.5, 0.5, 0.5)
# Odometry for a frame's stamp may come just after the frame.
_WAIT_SECONDS = 0.02


class Transforms:
    def __init__(self, node: StageNode) -> None:
        self._node, self._camera_frame, self._last_stamp = node, "", 0
        self._view_frame, self._fixed_frame = node.options.view_frame, node.options.fixed_frame
        if self._view_frame:
            node.outputs.advertise(["/tf_static"])
        if self._fixed_frame:
            from scipy.spatial.transform import Rotation

            self._rotation, self._buffer = Rotation.from_quat, Buffer()
            self._listener = TransformListener(self._buffer, node)

    def add_view_frame(self, header: Any) -> None:
        """A new leaf of the TF tree, which gives RViz an upright fixed frame on any robot."""
        if self._view_frame and header.frame_id not in ("", self._camera_frame):
            self._camera_frame = header.frame_id
            view = TransformStamped(header=header, child_frame_id=self._view_frame)
            turn = view.transform.rotation
            turn.x, turn.y, turn.z, turn.w = _OPTICAL_TO_BODY
            self._node.outputs.publish("/tf_static", TFMessage(transforms=[view]))

    def camera_pose(self, header: Any) -> tuple[np.ndarray | None, Any]:
        """From the image's frame to the fixed one, as (4, 4) and as a message. Else None twice."""
        if not self._fixed_frame:
            return None, None
        # After a jump back, as when a bag loops, TF would refuse every transform as too old.
        if stamp_ns(header) < self._last_stamp - NS_PER_SECOND:
            self._buffer.clear()
        self._last_stamp = stamp_ns(header)
        when, wait = Time.from_msg(header.stamp), Duration(seconds=_WAIT_SECONDS)
        try:
            found = self._buffer.lookup_transform(self._fixed_frame, header.frame_id, when, wait)
        except TransformException:
            self._node.diagnostics.note(
                "fixed frame",
                f"TF has no transform from {header.frame_id!r:.60} to {self._fixed_frame!r} at the "
                "images' stamps, so tracks stay in the camera's frame: publish it, or correct "
                "fixed_frame.",
            )
            return None, None
        shift, turn, pose = found.transform.translation, found.transform.rotation, np.eye(4)
        pose[:3, :3] = self._rotation([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        pose[:3, 3] = shift.x, shift.y, shift.z
        return pose, found
