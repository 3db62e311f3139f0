"""PNG and JPEG bytes as pixels, for files and compressed messages alike."""

from __future__ import annotations

import io

import cv2
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from context_proposals.core.errors import InputError
from context_proposals.core.images import check_size

_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"


def decode(data: bytes, name: str) -> np.ndarray:
    """Grey or BGR pixels of 8 or 16 bits. An oversized image is refused from its header."""
    damaged = InputError(f"The {name} image is not a whole PNG or JPEG: replace or remove it.")
    is_jpeg = data.startswith(_JPEG_START)
    try:
        header = (JpegImageFile if is_jpeg else PngImageFile)(io.BytesIO(data))
        check_size(header.height, header.width, name)
        header.verify()  # A PNG's checksums; libpng would print its own complaint.
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, IndexError):
        raise damaged from None
    if is_jpeg and data.rfind(_JPEG_END) < data.find(_JPEG_SCAN):
        raise damaged  # Older OpenCV fills in what is cut off.
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if image is None:
        raise damaged
    return image


def eight_bit(image: np.ndarray) -> np.ndarray:
    """The top 8 of the bits in use: drivers put 10, 12 or 14 bits into 16 without scaling."""
    if image.dtype == np.uint8:
        return image
    spare = max(int(image.max()).bit_length() - 8, 0)
    return (image >> (spare + spare % 2)).astype(np.uint8)
