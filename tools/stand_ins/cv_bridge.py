"""A stand-in for ROS 2's cv_bridge, which has no wheel. Never installed on a robot.

It does no more than upstream, so that code which passes here passes there: padded rows are not
understood, "8UC3" is not a colour, and only "passthrough" writes more than four channels.
"""

from __future__ import annotations

import re
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image

_DEPTHS = {
    "8U": "uint8",
    "8S": "int8",
    "16U": "uint16",
    "16S": "int16",
    "32S": "int32",
    "32F": "float32",
    "64F": "float64",
}
# Each family's channels and its name in cv2.COLOR_*, which reads Bayer's second row.
_FAMILIES = {
    "mono": (1, "GRAY"),
    "bgr": (3, "BGR"),
    "rgb": (3, "RGB"),
    "bgra": (4, "BGRA"),
    "rgba": (4, "RGBA"),
    "bayer_rggb": (1, "BayerBG"),
    "bayer_bggr": (1, "BayerRG"),
    "bayer_gbrg": (1, "BayerGR"),
    "bayer_grbg": (1, "BayerGB"),
}
_YUV = {"yuv422": "_UYVY", "yuv422_yuy2": "_YUY2"}


class CvBridgeError(TypeError):
    """An encoding is unknown, or cannot be converted as asked."""


class CvBridge:
    def encoding_to_dtype_with_channels(self, encoding: str) -> tuple[str, int]:
        family = encoding.rstrip("0123456789")
        if encoding in _YUV:
            return "uint8", 2
        if family in _FAMILIES and encoding[len(family) :] in ("8", "16"):
            return f"uint{encoding[len(family) :]}", _FAMILIES[family][0]
        if generic := re.fullmatch(rf"({'|'.join(_DEPTHS)})(?:C(\d+))?", encoding):
            return _DEPTHS[generic[1]], int(generic[2] or 1)
        raise CvBridgeError(f"Unrecognized image encoding [{encoding}]")

    def imgmsg_to_cv2(self, img_msg: Image, desired_encoding: str = "passthrough") -> np.ndarray:
        name, channels = self.encoding_to_dtype_with_channels(img_msg.encoding)
        stored = np.dtype(name).newbyteorder(">" if img_msg.is_bigendian else "<")
        shape = (img_msg.height, img_msg.width, *([channels] if channels > 1 else []))
        image = np.ndarray(shape, stored, img_msg.data).astype(name, copy=False)
        return self._converted(image, img_msg.encoding, desired_encoding)

    def compressed_imgmsg_to_cv2(
        self, cmprs_img_msg: CompressedImage, desired_encoding: str = "passthrough"
    ) -> Any:
        image: Any = cv2.imdecode(np.frombuffer(cmprs_img_msg.data, np.uint8), cv2.IMREAD_UNCHANGED)
        return self._converted(image, "bgr8", desired_encoding)

    def cv2_to_imgmsg(
        self, cvim: np.ndarray, encoding: str = "passthrough", header: Any = None
    ) -> Image:
        channels = cvim.shape[2] if cvim.ndim == 3 else 1
        if encoding == "passthrough":
            encoding = {name: f"{code}C{channels}" for code, name in _DEPTHS.items()}[
                cvim.dtype.name
            ]
        elif channels > 4:
            raise KeyError(encoding)
        elif self.encoding_to_dtype_with_channels(encoding) != (cvim.dtype.name, channels):
            raise CvBridgeError(f"The image's type does not suit the encoding {encoding}")
        message = Image(height=cvim.shape[0], width=cvim.shape[1], encoding=encoding)
        if header is not None:
            message.header = header
        message.data.frombytes(cvim.tobytes())
        message.step = len(message.data) // message.height
        return message

    def _converted(self, image: np.ndarray, source: str, target: str) -> np.ndarray:
        if target in ("passthrough", source):
            return image
        try:
            to = _FAMILIES[target.rstrip("0123456789")][1]
            start = "YUV" if source in _YUV else _FAMILIES[source.rstrip("0123456789")][1]
            if start != to:
                image = cv2.cvtColor(
                    image, getattr(cv2, f"COLOR_{start}2{to}{_YUV.get(source, '')}")
                )
        except (KeyError, AttributeError, cv2.error):
            raise CvBridgeError(f"Cannot convert [{source}] to [{target}]") from None
        wanted = np.dtype(self.encoding_to_dtype_with_channels(target)[0])
        if image.dtype == wanted:
            return image
        return np.rint(image * (np.iinfo(wanted).max / np.iinfo(image.dtype).max)).astype(wanted)
