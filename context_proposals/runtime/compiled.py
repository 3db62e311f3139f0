"""How kernels are compiled: once, for one signature, and kept on disk."""

from __future__ import annotations

import inspect
import logging
import zlib
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import event
from numpy.typing import ArrayLike, DTypeLike


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and with NumPy's rules for division by zero."""
    return cached(partial(numba.njit, nogil=True, error_model="numpy"), function)


def kernel_part(function: Callable[..., Any]) -> Any:
    """Inline into the CPU's kernels. Python cannot call the result, which saves compile time."""
    return numba.njit(
        error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(function)


def cached(jit: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply `numba.njit` or `cuda.jit`, keeping the machine code on disk where possible.

    Numba caches beside the source, or in the user's cache folder if the install is read-only.
    """
    try:
        return jit(function, cache=True)
    except RuntimeError:  # Neither place is writable.
        _warn_of_no_cache()
        return jit(function)


def depends_on(*modules: ModuleType) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Put this below `@kernel` to compile anew when code that it calls in these modules changes.

    Numba watches the kernel's own file alone, and names the cache after the function.
    """
    digest = zlib.crc32("".join(map(inspect.getsource, modules)).encode())

    def rename(function: Callable[..., Any]) -> Callable[..., Any]:
        function.__qualname__ += f"_{digest:08x}"
        return function

    return rename


def read_only(array: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    """A contiguous, read-only view for a kernel's input.

    Numba compiles a kernel anew for each layout and writability that it meets.
    """
    view = np.asarray(array, dtype, "C")
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "Compiled kernels cannot be cached, so every start is slow: "
        "set NUMBA_CACHE_DIR to a writable folder."
    )


class _Progress(event.Listener):
    """Logs each stage as its kernels begin to compile. Loading them from the cache is no event."""

    def __init__(self) -> None:
        self._begun: set[str] = set()

    def on_start(self, started: Any) -> None:
        package, *path = str(started.data["dispatcher"].py_func.__module__).split(".")
        if package == "context_proposals" and path[0] not in self._begun:
            self._begun.add(path[0])
            logging.getLogger(__name__).info("Compiling the %s kernels, this once.", path[0])

    def on_end(self, ended: Any) -> None:
        """The next stage's line, or the work itself, shows that."""


event.register("numba:compile", _Progress())
