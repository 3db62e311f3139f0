"""How glibc's allocator is set in the processes that are ours alone."""

import ctypes

# mallopt's parameters, from malloc.h.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8
_KEPT_BYTES = 256 << 20


def keep_freed_memory() -> None:
    """Call this before any thread starts.

    Each large message is copied several times on its way through ROS. By default every copy gets
    fresh pages from the system, which at 1920x1080 takes longer than all the stages together.
    """
    mallopt = ctypes.CDLL(None).mallopt
    for parameter, value in {_ARENA_MAX: 1, _MMAP_MAX: 0, _TRIM_THRESHOLD: _KEPT_BYTES}.items():
        mallopt(parameter, value)
