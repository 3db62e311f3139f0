"""PNG and JPEG images, from files and from compressed messages."""

from __future__ import annotations

import io
import os
from pathlib import Path

import cv2
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from context_proposals.errors import InputError
from context_proposals.images import check_size

SUFFIXES = (".png", ".jpg", ".jpeg")
_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """uint8 (H, W, 3) BGR, or (H, W) if the file is grey."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}): check the path.") from None
    return eight_bit(decode(data, str(path)))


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
