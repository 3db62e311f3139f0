"""The stages' one link to CUDA: a result that was computed on the GPU keeps its copy there.

Stages take and return NumPy arrays. One that finds a `device_copy` of its input hands the work to
the `gpu` module beside it, which `attach`es a copy to its own result. Only those modules and
`device_buffer` import numba-cuda, which is optional.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

# By the identity of the host's array, as arrays cannot be hashed.
_copies: dict[int, Any] = {}


def attach(host: np.ndarray, copy: Any) -> np.ndarray:
    """Keep the GPU's form of an array for as long as the array lives, and return the array."""
    _copies[id(host)] = copy
    weakref.finalize(host, _copies.pop, id(host), None)
    return host


def device_copy(host: np.ndarray) -> Any:
    """What was attached to this very array, or None. A slice or a copy of it has nothing."""
    return _copies.get(id(host))
