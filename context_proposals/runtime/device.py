"""Which processor the `device` setting means on this machine."""

from __future__ import annotations

import ctypes
import logging
import os
from functools import cache
from importlib.util import find_spec

from context_proposals.core.errors import InputError

_INSTALL = "install 'numba-cuda[cu13]' with pip ([cu12] for a CUDA 12 driver, as on JetPack 6)"


@cache
def resolve_device(name: str) -> str:
    """Turn auto, cpu or cuda into cpu or cuda. `auto` logs its choice and why, once."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device {name!r}: use auto, cpu or cuda.")
    # Numba's simulator is for tests, and far too slow to be chosen unasked.
    simulated = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
    if name == "cpu" or (name == "cuda" and simulated):
        return name
    obstacle = "CUDA is only simulated" if simulated else _cuda_obstacle()
    log = logging.getLogger(__name__)
    if obstacle is None:
        log.info("Computing on the GPU: numba-cuda found a CUDA device.")
        return "cuda"
    if name == "cuda":
        raise InputError(f"The device is set to cuda, but {obstacle}, or set the device to cpu.")
    log.info("Computing on the CPU. For the GPU, %s.", obstacle)
    return "cpu"


def _cuda_obstacle() -> str | None:
    """What keeps kernels from running on a GPU, and the remedy."""
    try:  # First, as importing numba-cuda is slow and most machines stop here.
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return f"NVIDIA's driver is missing: install it and then {_INSTALL}"
    if find_spec("numba_cuda") is None:
        return f"numba-cuda is missing: {_INSTALL}"
    try:
        from numba import cuda
    except (ImportError, AttributeError) as error:
        return f"numba-cuda does not load ({' '.join(str(error).split())}): {_INSTALL}"
    if not cuda.is_available() or not len(cuda.gpus):
        return f"no GPU or no CUDA compiler answers: check nvidia-smi and {_INSTALL}"
    return None
