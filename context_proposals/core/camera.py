"""The calibration of a rectified stereo pair."""

from __future__ import annotations

import logging
import math
from dataclasses import astuple, dataclass, fields
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from context_proposals.core.errors import InputError, warn_once
from context_proposals.core.images import same_aspect

# Metres. From below the narrowest depth camera (18 mm) to above the width of a lorry.
MIN_BASELINE, MAX_BASELINE = 0.01, 5.0
# Pixels. Rectification gives both cameras one fx, fy and cy; files round them.
RECTIFIED_TOLERANCE = 0.5
# In shares of the image's sides. An uncropped image has its principal point in the middle third.
_MAX_OFF_CENTRE = 1 / 6
# KITTI's image size changes from day to day, which moves that point by less than this share.
_DRIFT = 0.02
# How much the principal point's two shares of the image may differ for scaling to explain both.
_SAME_SHARE = 0.2


@dataclass(frozen=True)
class StereoCamera:
    """The left camera's pinhole model, and where the right one is.

    A point at depth z has the disparity `fx * baseline / z + disparity_offset`.

    Attributes:
        fx, fy, cx, cy: focal lengths and principal point, in pixels.
        baseline: metres.
        disparity_offset: the left cx minus the right cx, in pixels.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    baseline: float
    disparity_offset: float = 0.0

    def __post_init__(self) -> None:
        for field in fields(self):
            try:
                object.__setattr__(self, field.name, float(getattr(self, field.name)))
            except (TypeError, ValueError):
                raise InputError(f"The camera's {field.name} must be a number.") from None
        if not all(map(math.isfinite, astuple(self))):
            raise InputError("The calibration holds NaN or infinity: calibrate the cameras again.")
        if min(self.fx, self.fy) < 1:
            raise InputError(
                f"The focal length is {min(self.fx, self.fy):g} px: calibrate the cameras."
            )
        if self.baseline == 0:
            raise InputError(
                "The stereo baseline is zero: set the right camera's P[0,3] (Tx) to "
                "-fx * baseline in metres, or calibrate the two cameras as a pair."
            )
        if not MIN_BASELINE <= self.baseline <= MAX_BASELINE:
            raise InputError(
                f"A stereo baseline of {self.baseline:.3g} m is impossible (expected "
                f"{MIN_BASELINE:g} to {MAX_BASELINE:g}): set the right camera's P[0,3] (Tx) to "
                "-fx * baseline in metres."
            )

    @classmethod
    def from_projections(cls, left_p: ArrayLike, right_p: ArrayLike) -> StereoCamera:
        """From the two 3x4 projection matrices of the rectified images.

        The baseline is the difference of both translations, since KITTI's left camera is not
        the origin. One with the wrong sign or in millimetres is corrected, with a warning.
        """
        left, right = _projection(left_p, "left"), _projection(right_p, "right")
        for name, entry in {"fx": (0, 0), "fy": (1, 1), "cy": (1, 2)}.items():
            if abs(left[entry] - right[entry]) > RECTIFIED_TOLERANCE:
                raise InputError(
                    f"The cameras' P differ in {name} ({left[entry]:g} and {right[entry]:g}), so "
                    "they are not a rectified pair: calibrate the two cameras together."
                )
        across, down = left[:2, 3] - right[:2, 3]
        if abs(down) > abs(across):
            raise InputError(
                "P puts one camera above the other (Ty exceeds Tx): only side-by-side pairs "
                "work, so set the right camera's P[0,3] to -fx * baseline in metres."
            )
        fx, fy, cx, cy = left[0, 0], left[1, 1], left[0, 2], left[1, 2]
        return cls(fx, fy, cx, cy, _metres(across / fx), cx - right[0, 2])

    def depth(self, disparity: ArrayLike) -> np.ndarray:
        """Metres along the optical axis for disparities in pixels; NaN at or beyond infinity."""
        parallax = np.asarray(disparity) - self.disparity_offset
        return self.fx * self.baseline / np.where(parallax > 0, parallax, np.nan)

    def disparity(self, depth: ArrayLike) -> np.ndarray:
        """Pixels for depths in metres; NaN where the depth is not positive and finite."""
        depth = np.asarray(depth)
        known = np.where(np.isfinite(depth) & (depth > 0), depth, np.nan)
        return self.fx * self.baseline / known + self.disparity_offset


def delivered_projection(
    projection: ArrayLike, roi_offset: tuple[int, int], binning: tuple[int, int]
) -> np.ndarray:
    """The 3x4 P of the image that a driver sends, from CameraInfo's P of the whole sensor.

    Both pairs are (x, y). As in image_geometry, the offset is in unbinned pixels and a binning
    of 0 means 1.
    """
    (x, y), (x_bin, y_bin) = roi_offset, np.maximum(binning, 1)
    crop_and_bin = np.array([[1 / x_bin, 0, -x / x_bin], [0, 1 / y_bin, -y / y_bin], [0, 0, 1]])
    return crop_and_bin @ np.reshape(projection, (3, 4))


def fitted_projection(
    projection: np.ndarray, stated: tuple[int, int] | None, size: tuple[int, int]
) -> np.ndarray:
    """The 3x4 P for images of `size`, from one that is `stated` to be for a (height, width).

    It is scaled if the two sizes have one shape. If it belongs to another size and cannot be
    scaled, that is an InputError, as every distance would be wrong.
    """
    if not (projection.any() and np.isfinite(projection).all()):
        return projection  # `from_projections` names these faults.
    centre, image = (projection[0, 2], projection[1, 2]), f"the image is {size[1]}x{size[0]}"
    if stated and stated != size:
        sizes = f"The calibration describes a {stated[1]}x{stated[0]} image, but {image}"
        if same_aspect(stated, size):
            warn_once(f"{sizes}. Scaling the calibration to match.")
            return np.diag([size[1] / stated[1], size[0] / stated[0], 1]) @ projection
        # KITTI's converters state the raw size, or width for height, with a right P.
        if _off_centre(centre, size) >= min(_off_centre(centre, stated) + _DRIFT, _MAX_OFF_CENTRE):
            raise InputError(f"{sizes}: give the CameraInfo or calibration file of this image.")
        warn_once(f"{sizes}. Its P fits the image, and is used as it is.")
    across, down = centre[0] / size[1], centre[1] / size[0]
    both_off = min(abs(across - 0.5), abs(down - 0.5)) >= _MAX_OFF_CENTRE
    if both_off and abs(across - down) < _SAME_SHARE * across:
        raise InputError(
            f"The calibration's principal point is that of an image of about {2 * centre[0]:.0f}x"
            f"{2 * centre[1]:.0f}, but {image}: calibrate at this size, or state the "
            "calibration's own width and height in it so that it can be scaled."
        )
    return projection


def size_suspicion(camera: StereoCamera, size: tuple[int, int]) -> str:
    """A warning if the calibration seems not to be for images of (height, width), or ""."""
    if _off_centre((camera.cx, camera.cy), size) < _MAX_OFF_CENTRE:
        return ""
    return (
        "The principal point is far from the image's centre: unless the images are cropped, "
        "the calibration is for another size, and distances are wrong."
    )


def _off_centre(point: tuple[float, float], size: tuple[int, int]) -> float:
    return max(abs(point[0] / size[1] - 0.5), abs(point[1] / size[0] - 0.5))


def _projection(values: ArrayLike, side: str) -> np.ndarray:
    try:
        matrix = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"The {side} camera's P is not numbers: pass a 3x4 array.") from None
    if matrix.shape not in ((3, 4), (12,)):
        raise InputError(f"The {side} camera's P has shape {matrix.shape}: pass a 3x4 array.")
    matrix = matrix.reshape(3, 4)
    if not matrix.any():
        raise InputError(f"The {side} camera's P is all zeros: calibrate the camera.")
    is_pinhole = np.allclose(matrix[2, :3], (0, 0, 1), atol=1e-3) and matrix.diagonal().min() > 0
    if not (np.isfinite(matrix).all() and is_pinhole):
        raise InputError(
            f"The {side} camera's P is not a rectified projection: it must read "
            "[fx 0 cx Tx, 0 fy cy Ty, 0 0 1 0], so correct it or supply a calibration file."
        )
    return matrix


@lru_cache(maxsize=16)  # CameraInfo comes with every frame; warn once.
def _metres(baseline: float) -> float:
    log = logging.getLogger(__name__)
    if baseline < 0:
        log.warning(
            "The calibration's Tx has the wrong sign, or left and right are swapped. "
            "Using its magnitude."
        )
    baseline = abs(baseline)
    if MIN_BASELINE <= baseline / 1000 <= MAX_BASELINE:
        log.warning("The calibration gives a baseline of %.4g. Reading it as mm.", baseline)
        return baseline / 1000
    return baseline
