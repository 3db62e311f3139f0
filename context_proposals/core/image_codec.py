"""Image files' bytes as pixels, for files and compressed messages alike."""

from __future__ import annotations

import io
from contextlib import suppress
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from context_proposals.core.errors import InputError
from context_proposals.core.images import check_size

_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
# Image.open would choose among these, but complains of a huge image before we can refuse it.
_FORMATS = (JpegImageFile, PngImageFile, BmpImageFile, TiffImageFile, PpmImageFile, WebPImageFile)
_FAULTS = (OSError, SyntaxError, ValueError, IndexError, RuntimeError, TypeError)  # Pillow's.
_EXIF_ORIENTATION, _FIRST_QUARTER_TURN = 0x0112, 5


def decode(data: bytes, name: str) -> np.ndarray:
    """Grey or BGR pixels of 8 or 16 bits. An oversized image is refused from its header."""
    header = _header(io.BytesIO(data), name)
    try:
        pages = header.n_frames if header.format == "TIFF" else 1
        header.verify()  # A PNG's checksums; libpng would print its own complaint.
    except _FAULTS:
        raise _damaged(name) from None
    if pages > 1:
        raise InputError(f"The {name} image has {pages} pages: save each as a file of its own.")
    if data.startswith(_JPEG_START) and data.rfind(_JPEG_END) < data.find(_JPEG_SCAN):
        raise _damaged(name)  # Older OpenCV fills in what is cut off.
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if image is None:
        raise _damaged(name)
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"The {name} image holds {image.dtype}: save it with 8 or 16 bits.")
    return image


def decoded_size(file: BinaryIO, name: str) -> tuple[int, int]:
    """The (height, width) that `decode` gives, from the header. OpenCV turns a photo upright."""
    header = _header(file, name)
    turned = header.format == "JPEG" and (
        header.getexif().get(_EXIF_ORIENTATION, 0) >= _FIRST_QUARTER_TURN
    )
    return (header.width, header.height) if turned else (header.height, header.width)


def _header(file: BinaryIO, name: str) -> Any:
    header = None
    for kind in _FORMATS:
        with suppress(*_FAULTS):
            file.seek(0)
            header = kind(file)
            break
    if header is None:
        raise _damaged(name)
    check_size(header.height, header.width, name)
    return header


def _damaged(name: str) -> InputError:
    return InputError(
        f"The {name} image is not a whole PNG or JPEG (or BMP, TIFF, PNM or WebP): replace or "
        "remove it."
    )


def eight_bit(image: np.ndarray) -> np.ndarray:
    """The top 8 of the bits in use: drivers put 10, 12 or 14 bits into 16 without scaling."""
    if image.dtype == np.uint8:
        return image
    spare = max(int(image.max()).bit_length() - 8, 0)
    return (image >> (spare + spare % 2)).astype(np.uint8)
