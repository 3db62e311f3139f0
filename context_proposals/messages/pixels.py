"""Image messages as arrays.

A `bridge` does the conversion proper: cv_bridge's `imgmsg_to_cv2` in a node, rosbags-image in a
bag. Both misread padded rows, trust the sizes and refuse some common encodings, so this module
hands them a checked message.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.core.image_codec import decode, eight_bit
from context_proposals.core.images import check_size, checked_image

Bridge = Callable[[Any, str], np.ndarray]

_BAYER = ("bayer_rggb", "bayer_bggr", "bayer_gbrg", "bayer_grbg")
_CHANNELS = {"mono": 1, "bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4} | dict.fromkeys(_BAYER, 1)
_PIXEL_BYTES = {
    f"{layout}{bits}": channels * bits // 8
    for layout, channels in _CHANNELS.items()
    for bits in (8, 16)
} | {"yuv422": 2, "yuv422_yuy2": 2, "32FC1": 4}
# OpenCV's generic types, in OpenCV's channel order, and names that Humble's cv_bridge lacks.
_ALIASES = {
    "8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc1": "mono16", "16uc3": "bgr16",
    "uyvy": "yuv422", "yuyv": "yuv422_yuy2", "32fc1": "32FC1",
}  # fmt: skip
# compressed_depth_image_transport's ConfigHeader: a format, and depth = a / (value - b).
_DEPTH_HEADER = struct.Struct("<iff")
_ASPECT_TOLERANCE = 0.01  # Scaled sizes are rounded to whole pixels.


def to_image(message: Any, name: str, bridge: Bridge) -> np.ndarray:
    """uint8 (H, W, 3) BGR or (H, W) grey from an Image or a CompressedImage.

    Plain bgr8 and mono8 share the message's memory.
    """
    if hasattr(message, "format"):
        if "compressedDepth" in message.format:
            raise InputError(f"The {name} image is a depth map: give it as the depth topic.")
        return checked_image(eight_bit(decode(bytes(message.data), name)), name)
    plain = _unpadded(message, name)
    if plain.encoding == "32FC1":
        raise InputError(f"The {name} image is 32FC1, a depth map: give it as the depth topic.")
    if plain.encoding.endswith("16"):
        pixels = eight_bit(bridge(plain, "passthrough"))
        plain = _image(pixels.reshape(plain.height, -1), plain.width, plain.encoding[:-2] + "8")
    wanted = "passthrough" if plain.encoding in ("mono8", "bgr8") else "bgr8"
    return checked_image(bridge(plain, wanted), name)


def to_depth(message: Any, bridge: Bridge) -> np.ndarray:
    """(H, W) float32 metres, NaN where unknown, too near or too far (REP 117 and 118)."""
    if hasattr(message, "min_disparity"):
        if not message.f * abs(message.t) > 0:
            raise InputError("The disparity image has no f or t: calibrate the cameras as a pair.")
        with np.errstate(divide="ignore", over="ignore"):
            depth = message.f * abs(message.t) / _measured_disparity(message, bridge)
    elif hasattr(message, "format"):
        depth = _decompressed_depth(message)
    else:
        plain = _unpadded(message, "depth")
        if plain.encoding not in ("32FC1", "mono16"):
            raise InputError(
                f"The depth image is {message.encoding}: give 32FC1 metres or 16UC1 millimetres."
            )
        depth = bridge(plain, "passthrough")
    if depth.dtype.kind == "u":
        depth = depth * np.float32(0.001)
    return np.where(np.isfinite(depth) & (depth > 0), depth, np.nan).astype(np.float32, copy=False)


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


def same_aspect(size: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether one (height, width) is the other at another scale."""
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) < _ASPECT_TOLERANCE


def _unpadded(message: Any, name: str) -> SimpleNamespace:
    encoding = message.encoding.lower()
    encoding = _ALIASES.get(encoding, encoding)
    if encoding not in _PIXEL_BYTES:
        raise InputError(
            f"The {name} image's encoding is {message.encoding!r:.40}: set the driver to bgr8, "
            "rgb8, bgra8, mono8, mono16, Bayer or YUV 4:2:2."
        )
    height, width = message.height, message.width
    check_size(height, width, name)
    data, row = np.frombuffer(message.data, np.uint8), width * _PIXEL_BYTES[encoding]
    step = message.step or row
    if step < row or len(data) != height * step or (encoding.startswith("yuv") and width % 2):
        raise InputError(
            f"The {name} image has {len(data)} bytes in rows of {step}, which is not "
            f"{width}x{height} of {message.encoding}: correct its publisher."
        )
    return _image(data.reshape(height, step)[:, :row], width, encoding, message.is_bigendian)


def _image(rows: np.ndarray, width: int, encoding: str, big_endian: int = 0) -> SimpleNamespace:
    """An Image's fields, from (H, step) bytes."""
    return SimpleNamespace(
        height=rows.shape[0],
        width=width,
        step=rows.shape[1],
        encoding=encoding,
        is_bigendian=bool(big_endian),
        data=np.ascontiguousarray(rows).ravel(),
    )


def _measured_disparity(message: Any, bridge: Bridge) -> np.ndarray:
    plain = _unpadded(message.image, "disparity")
    if plain.encoding != "32FC1":
        raise InputError(f"The disparity image is {message.image.encoding}: it must be 32FC1.")
    disparity = bridge(plain, "passthrough")
    # The message's definition: a value below min_disparity is invalid.
    known = np.isfinite(disparity) & (disparity >= message.min_disparity) & (disparity > 0)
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
