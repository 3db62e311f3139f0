"""PNG and JPEG files."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from context_proposals.core.errors import InputError
from context_proposals.core.image_codec import decode, eight_bit

SUFFIXES = (".png", ".jpg", ".jpeg")


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """uint8 (H, W, 3) BGR, or (H, W) if the file is grey."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}): check the path.") from None
    return eight_bit(decode(data, str(path)))
