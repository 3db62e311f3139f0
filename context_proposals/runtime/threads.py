"""One pool of sleeping threads for all compiled kernels.

Numba's own parallel loops spin while they wait, which takes cores from ONNX Runtime, and its
default threading layer aborts when two Python threads enter it at once.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import cv2

# The kernels last a few milliseconds, so more threads than this gain little, and the rest of a
# robot's computer has other work.
MAX_CHOSEN_THREADS = 4
_MAX_THREADS = 64


def thread_count(requested: int) -> int:
    """The `threads` setting, with 0 replaced by a count that suits the cores we may use."""
    # OpenCV's count respects both the affinity mask and a container's CPU quota.
    return requested or min(cv2.getNumberOfCPUs(), MAX_CHOSEN_THREADS)


def in_bands(kernel: Callable[..., Any], count: int, threads: int, *args: Any) -> None:
    """Call `kernel(start, stop, *args)` on up to `threads` even parts of `range(count)`.

    The kernel must release the GIL to gain from it. The calling thread takes the first part,
    and any part that no other thread has begun by the time it is free.
    """
    bands = max(1, min(threads, count))
    spans = [(count * band // bands, count * (band + 1) // bands) for band in range(bands)]
    pool = _pool(os.getpid())
    futures = [pool.submit(kernel, *span, *args) for span in spans[1:]]
    kernel(*spans[0], *args)
    for span, future in zip(spans[1:], futures, strict=True):
        if future.cancel():
            kernel(*span, *args)
        else:
            future.result()


@contextmanager
def beside(tasks: Sequence[Callable[[], Any]], threads: int) -> Iterator[None]:
    """Run the tasks in turn during the block, or after it if no other thread has begun them."""

    def run() -> None:
        for task in tasks:
            task()

    future = _pool(os.getpid()).submit(run) if tasks and threads > 1 else None
    yield
    if future is None or future.cancel():
        run()
    else:
        future.result()


@lru_cache(maxsize=1)
def _pool(_process: int) -> ThreadPoolExecutor:
    """Keyed by process, as a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(_MAX_THREADS, "context_proposals")
