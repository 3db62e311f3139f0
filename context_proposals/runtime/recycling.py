"""Large arrays whose memory serves a later frame, once nothing refers to them.

The allocator hands such memory back to the system, and having it cleared and mapped again takes
longer than filling it: 4 ms a frame at 1920x1080.
"""

from __future__ import annotations

import math
import weakref
from collections import deque
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

# Idle blocks of one size, and sizes. A change of image size lets the old size's memory go.
_SPARES, _SIZES = 4, 12
_LEAST_BYTES = 1 << 20


def recycled(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Like `np.empty`. No array that is still in use, or a view of one, shares its memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _LEAST_BYTES:
        return np.empty(shape, dtype)
    spares = _spares(size)
    try:
        block = spares.pop()
    except IndexError:
        block = np.empty(size, np.uint8)
    return lent(block, dtype, spares).reshape(shape)


def lent(block: np.ndarray, dtype: DTypeLike, spares: deque[np.ndarray]) -> np.ndarray:
    """A flat array in the block's memory. The block joins the spares when its last view goes."""
    # NumPy makes this array, and not the one behind the buffer, the base of all its views.
    array = np.frombuffer(block.data, dtype)
    weakref.finalize(array, spares.append, block)
    return array


@lru_cache(maxsize=_SIZES)
def _spares(_size: int) -> deque[np.ndarray]:
    return deque(maxlen=_SPARES)
