"""Image files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.core.image_codec import decode, decoded_size, eight_bit

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """uint8 (H, W, 3) BGR, or (H, W) if the file is grey."""
    with _opened(path) as file:
        return eight_bit(decode(file.read(), str(path)))


def read_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """That image's (height, width), without decoding it."""
    with _opened(path) as file:
        return decoded_size(file, str(path))


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    try:
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}): check the path.") from None
