"""CameraInfo messages as a stereo camera.

Only P is read. It describes the rectified image, while K and D describe the lens, even in bags
whose `image_raw` is already rectified.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from context_proposals.core.camera import StereoCamera, delivered_projection, fitted_projection
from context_proposals.core.errors import InputError

# Metres, typical of depth cameras. It only turns a driver's depth into disparity and back.
NOMINAL_BASELINE = 0.1


def to_camera(left: Any, right: Any | None, size: tuple[int, int] | None = None) -> StereoCamera:
    """The camera of two CameraInfo messages, for images of `size` (height, width) if given.

    Without `right` the baseline is nominal, which serves one camera with or without its driver's
    depth, but not a stereo pair.
    """
    left_p = to_projection(left, size)
    if right is None:
        right_p = left_p.copy()
        right_p[0, 3] -= left_p[0, 0] * NOMINAL_BASELINE
        return StereoCamera.from_projections(left_p, right_p)
    right_p = to_projection(right, size)
    if left_p[0, 3] < 0 < right_p[0, 3]:
        # kitti2rosbag2 sends KITTI's P1 and P2 with the images of cameras 0 and 1. The magnitude
        # of their difference is plausible, and 11 % too long.
        raise InputError(
            "The left CameraInfo's P is that of a right camera, so the two are swapped or belong "
            "to other cameras, as in kitti2rosbag2's bags: give a calibration file."
        )
    return StereoCamera.from_projections(left_p, right_p)


def to_projection(info: Any, size: tuple[int, int] | None = None) -> np.ndarray:
    """The 3x4 P of the image as it is sent: after its region of interest, binning and scaling."""
    if not np.isfinite(info.p).all():
        raise InputError("CameraInfo's P holds NaN or infinity: calibrate the cameras again.")
    roi, binning = info.roi, (max(info.binning_x, 1), max(info.binning_y, 1))
    projection = delivered_projection(info.p, (roi.x_offset, roi.y_offset), binning)
    height, width = (
        (roi.height or info.height) // binning[1],
        (roi.width or info.width) // binning[0],
    )
    # A region of interest may leave the principal point anywhere.
    if size is None or ((roi.x_offset or roi.y_offset) and (height, width) == tuple(size)):
        return projection
    return fitted_projection(projection, (height, width) if height and width else None, size)
