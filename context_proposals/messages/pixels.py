"""Image messages as arrays.

A `bridge` does the conversion proper: cv_bridge's `imgmsg_to_cv2` in a node, rosbags-image in a
bag. Both misread padded rows, trust the sizes and refuse some common encodings, so this module
hands them a checked message.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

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
} | {"yuv422": 2, "yuv422_yuy2": 2, "32FC1": 4, "nv12": 1, "nv21": 1}
# OpenCV's generic types, in OpenCV's channel order, and names that Humble's cv_bridge lacks.
_ALIASES = {
    "8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc1": "mono16", "16uc3": "bgr16",
    "uyvy": "yuv422", "yuyv": "yuv422_yuy2", "32fc1": "32FC1",
}  # fmt: skip
# A plane of brightness, then one of half the height that holds both colour differences.
_SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}


def to_image(message: Any, name: str, bridge: Bridge) -> np.ndarray:
    """uint8 (H, W, 3) BGR or (H, W) grey from an Image or a CompressedImage.

    Plain bgr8 and mono8 share the message's memory.
    """
    if hasattr(message, "format"):
        if "compressedDepth" in message.format:
            raise InputError(f"The {name} image is a depth map: give it as the depth topic.")
        pixels = checked_image(eight_bit(decode(bytes(message.data), name)), name)
        layout = message.format.lower().partition(";")[0].strip().rstrip("0123456789")
        if layout not in _BAYER:
            return pixels
        mosaic = np.atleast_3d(pixels)[..., 0]  # A colour JPEG of it has three equal channels.
        return bridge(_image(mosaic, mosaic.shape[1], f"{layout}8"), "bgr8")
    plain = unpadded(message, name)
    if plain.encoding in _SEMI_PLANAR:
        return cv2.cvtColor(plain.data.reshape(plain.height, -1), _SEMI_PLANAR[plain.encoding])
    if plain.encoding == "32FC1":
        raise InputError(f"The {name} image is 32FC1, a depth map: give it as the depth topic.")
    if plain.encoding.endswith("16"):
        pixels = eight_bit(bridge(plain, "passthrough"))
        plain = _image(pixels.reshape(plain.height, -1), plain.width, plain.encoding[:-2] + "8")
    wanted = "passthrough" if plain.encoding in ("mono8", "bgr8") else "bgr8"
    return checked_image(bridge(plain, wanted), name)


def unpadded(message: Any, name: str) -> SimpleNamespace:
    """An Image's fields, checked, with rows of no more than their pixels."""
    encoding = message.encoding.lower()
    encoding = _ALIASES.get(encoding, encoding)
    if encoding not in _PIXEL_BYTES:
        raise InputError(
            f"The {name} image's encoding is {message.encoding!r:.40}: set the driver to bgr8, "
            "rgb8, bgra8, mono8, mono16, Bayer, nv12 or YUV 4:2:2."
        )
    height, width = message.height, message.width
    check_size(height, width, name)
    data, row = np.frombuffer(message.data, np.uint8), width * _PIXEL_BYTES[encoding]
    step = message.step or row
    rows = height * 3 // 2 if encoding in _SEMI_PLANAR else height
    is_odd = (width | height) % 2 if rows != height else encoding.startswith("yuv") and width % 2
    if step < row or len(data) != rows * step or is_odd:
        raise InputError(
            f"The {name} image has {len(data)} bytes in rows of {step}, which is not "
            f"{width}x{height} of {message.encoding}: correct its publisher."
        )
    return _image(data.reshape(rows, step)[:, :row], width, encoding, message.is_bigendian)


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
