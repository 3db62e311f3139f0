"""Arrays that stay on the GPU, and the stream on which each thread works on them."""

from __future__ import annotations

import math
import threading
import warnings
import weakref
from collections import deque
from functools import lru_cache
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

from context_proposals.runtime.recycling import lent

_PIXEL_BLOCK = (32, 8)
# Arrays of one shape and type that are kept for reuse, on the GPU and in page-locked memory.
_SPARES = 16
# A frame uses about 15 kinds of array. A change of image size lets the old size's memory go.
_KINDS = 32

_local = threading.local()

# Warm-up and small images cannot fill a GPU, and a user can do nothing about that.
warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")


class DeviceBuffer:
    """An array that stays on the GPU for as long as this object lives.

    Allocating takes longer than most kernels, so the memory then serves a later frame, perhaps
    another thread's: hold the object until `synchronize` has waited for the kernels that use it.

    Attributes:
        array, grid: the device array, flat and in its shape. Do not keep them beyond this object.
    """

    def __init__(self, *shape: int, dtype: DTypeLike = np.float32) -> None:
        self.shape = shape
        self._spares = _spares(shape, np.dtype(dtype))
        self.array, self.grid = views = self._spares.on_device()
        weakref.finalize(self, self._spares.device.append, views)

    @classmethod
    def of(cls, host: np.ndarray) -> DeviceBuffer:
        """Start sending an array. The driver has read ordinary memory by the time it returns."""
        buffer = cls(*host.shape, dtype=host.dtype)
        buffer.array.copy_to_device(host.reshape(-1), stream=stream())
        return buffer

    @property
    def address(self) -> int:
        return self.array.device_ctypes_pointer.value

    def start_download(self) -> np.ndarray:
        """A host array that nothing else uses, and that is filled once `synchronize` returns."""
        host = self._spares.on_host()
        self.array.copy_to_host(host, stream=stream())
        return host.reshape(self.shape)

    def download(self) -> np.ndarray:
        """A host array that nothing else uses, after waiting for this thread's kernels."""
        host = self.start_download()
        synchronize()
        return host


class _Spares:
    """The idle memory of one shape and type."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._shape, self._size, self._dtype = shape, math.prod(shape), dtype
        self.device: deque[Any] = deque(maxlen=_SPARES)
        self._host: deque[np.ndarray] = deque()
        self._lockable = threading.Semaphore(_SPARES)

    def on_device(self) -> tuple[Any, Any]:
        try:
            return self.device.pop()
        except IndexError:
            array = cuda.device_array(self._size, self._dtype)
            return array, array.reshape(self._shape)

    def on_host(self) -> np.ndarray:
        """Page-locked, which the GPU fills directly, unless the caller hoards earlier results."""
        try:
            locked = self._host.pop()
        except IndexError:
            if not self._lockable.acquire(blocking=False):
                return np.empty(self._size, self._dtype)
            locked = cuda.pinned_array(self._size, self._dtype)
        return lent(locked, self._dtype, self._host)


_spares = lru_cache(maxsize=_KINDS)(_Spares)


def stream() -> Any:
    """Each thread has its own, so that frames on different threads overlap."""
    if not hasattr(_local, "stream"):
        _local.stream = cuda.stream()
    return _local.stream


def synchronize() -> None:
    """Wait for this thread's transfers and kernels."""
    stream().synchronize()


def over(height: int, width: int, images: int = 1) -> tuple[Any, ...]:
    """The launch configuration that has a thread for each pixel."""
    grid = (math.ceil(width / _PIXEL_BLOCK[0]), math.ceil(height / _PIXEL_BLOCK[1]), images)
    return grid, _PIXEL_BLOCK, stream()
