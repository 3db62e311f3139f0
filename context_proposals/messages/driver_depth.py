"""A camera driver's own depth or disparity, whatever its sign, unit and ceiling."""

from __future__ import annotations

import struct
from typing import Any

import cv2
import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError, warn_once
from context_proposals.core.image_codec import decode
from context_proposals.core.images import same_aspect
from context_proposals.messages.pixels import Bridge, unpadded

# compressed_depth_image_transport's ConfigHeader: a format, and depth = a / (value - b).
_DEPTH_HEADER = struct.Struct("<iff")
_SATURATED = 65535  # RealSense
# No camera has nine tenths of its view nearer or farther than these, so the unit is another.
_NEAREST_METRES, _FARTHEST_METRES = 0.1, 100.0
# A clamp puts this share of the pixels at one greatest range, which someone typed: a round one.
_CLAMPED_SHARE, _ROUND_METRES, _LEAST_CEILING_METRES = 0.02, 0.5, 3.0
_SAMPLE_STRIDE = 7


def to_depth(message: Any, bridge: Bridge) -> np.ndarray:
    """(H, W) float32 metres, NaN where unknown, too near or too far (REP 117 and 118)."""
    if hasattr(message, "min_disparity"):
        if not abs(message.f * message.t) > 0:
            raise InputError("The disparity image has no f or t: calibrate the cameras as a pair.")
        with np.errstate(divide="ignore", over="ignore"):
            depth = abs(message.f * message.t) / _measured_disparity(message, bridge)
    elif hasattr(message, "format"):
        depth = _decompressed_depth(message)
    else:
        plain = unpadded(message, "depth")
        if plain.encoding not in ("32FC1", "mono16"):
            raise InputError(
                f"The depth image is {message.encoding}: give 32FC1 metres or 16UC1 millimetres."
            )
        depth = bridge(plain, "passthrough")
    if depth.dtype.kind == "u":
        depth = np.where(depth == _SATURATED, 0, depth) * np.float32(0.001)
    elif _has_negative_sign(depth):
        depth = -depth
    depth = np.where(np.isfinite(depth) & (depth > 0), depth, np.nan).astype(np.float32, copy=False)
    return _in_range(depth)


def to_disparity(
    message: Any, camera: StereoCamera | None, size: tuple[int, int], bridge: Bridge
) -> np.ndarray:
    """A driver's depth Image or DisparityImage as float32 disparity for `camera`, NaN unknown.

    `size` is the left image's (height, width). A map at another scale is resized to it.
    """
    if camera is not None:
        with np.errstate(over="ignore"):
            disparity = camera.disparity(to_depth(message, bridge))
    elif hasattr(message, "min_disparity"):
        disparity = _measured_disparity(message, bridge)
        disparity = disparity * (size[1] / disparity.shape[1])
    else:
        raise InputError("A depth image needs the left camera's CameraInfo or a calibration file.")
    (height, width), disparity = disparity.shape, disparity.astype(np.float32, copy=False)
    if (height, width) == tuple(size):
        return disparity
    if not same_aspect((height, width), size):
        raise InputError(
            f"The depth image is {width}x{height} and the left image {size[1]}x{size[0]}: use "
            "the driver's depth that is aligned (registered) to that image."
        )
    return cv2.resize(disparity, (size[1], size[0]), interpolation=cv2.INTER_NEAREST)


def _finite_sample(values: np.ndarray) -> np.ndarray:
    sample = values.ravel()[::_SAMPLE_STRIDE]
    return sample[np.isfinite(sample)]


def _has_negative_sign(values: np.ndarray) -> bool:
    """Whether all measurements are negative. One negative value alone is a mark for "unknown"."""
    sample = _finite_sample(values)
    return not (sample > 0).any() and len(np.unique(sample[sample < 0])) > 1


def _in_range(depth: np.ndarray) -> np.ndarray:
    """Without the wall that a clamp would put at the greatest range. Another unit is an error."""
    sample = _finite_sample(depth)
    if not len(sample):
        return depth
    ceiling = float(sample.max())
    nearer = sample[sample < ceiling]
    steps = ceiling / _ROUND_METRES
    if (
        ceiling >= _LEAST_CEILING_METRES
        and abs(steps - round(steps)) < 1e-5 * steps
        and len(nearer) <= (1 - _CLAMPED_SHARE) * len(sample)
        and nearer.max(initial=0) > 0.8 * ceiling  # The scene runs up to it.
    ):
        warn_once(
            f"The driver's depth is clamped at {ceiling:g} m, so those pixels count as unknown: "
            "raise the driver's greatest range to see farther."
        )
        depth, sample = np.where(depth < ceiling, depth, np.float32(np.nan)), nearer
    near, far = np.quantile(sample, (0.1, 0.9))
    if near > _FARTHEST_METRES or far < _NEAREST_METRES:
        raise InputError(
            f"The driver's depth is nearly all {'over 100' if near > 1 else 'under 0.1'} m, so it "
            "seems to be in another unit, and is left out: give 32FC1 in metres, 16UC1 in "
            "millimetres, or a disparity whose t is in metres."
        )
    return depth


def _measured_disparity(message: Any, bridge: Bridge) -> np.ndarray:
    plain = unpadded(message.image, "disparity")
    if plain.encoding != "32FC1":
        raise InputError(f"The disparity image is {message.image.encoding}: it must be 32FC1.")
    disparity, least = bridge(plain, "passthrough"), message.min_disparity
    # zed_wrapper before 5.4 sends negative disparities, with a negative t or with limits reversed.
    is_zed = message.t < 0 or least > message.max_disparity > 0
    if _has_negative_sign(disparity) or (is_zed and not (_finite_sample(disparity) > 0).any()):
        disparity = np.where(disparity == least - 1, np.float32(np.nan), -disparity)
        least = 0
    # The message's definition: a value below min_disparity is invalid.
    known = np.isfinite(disparity) & (disparity >= (0 if is_zed else least)) & (disparity > 0)
    return np.where(known, disparity, np.float32(np.nan))


def _decompressed_depth(message: Any) -> np.ndarray:
    """uint16 millimetres or float32 metres."""
    data = bytes(message.data)
    start = _DEPTH_HEADER.size if "compressedDepth" in message.format else 0
    is_png = "rvl" not in message.format
    values = decode(data[start:], "depth") if is_png else np.empty(0)
    if values.dtype != np.uint16 or values.ndim != 2:
        raise InputError(
            f"The depth image is compressed as {message.format!r:.60}: use the raw topic, or "
            "compressedDepth in PNG format."
        )
    if not (start and message.format.startswith("32FC1")):
        return values
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), np.nan)
