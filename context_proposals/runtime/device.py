"""Which processor the `device` setting means on this machine."""

from __future__ import annotations

import ctypes
import logging
import os
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np

from context_proposals.core.errors import InputError

INSTALL = "run the repository's tools/install_gpu.py with this Python"
# The check begins its last line with this, as libraries print too. A fault may follow.
CHECKED = "checked:"
# It has a process of its own: a faulty kernel or library can crash or hang one, and spoils its
# CUDA context for good. Each stage can so rely on a check that needs all the stages.
_CHECK = "from context_proposals.evaluation.gpu_check import main; main()"
_CHECK_SECONDS = 900  # The first start compiles both devices' kernels, perhaps on a busy Jetson.

_log = logging.getLogger(__name__)


@cache
def resolve_device(name: str) -> str:
    """Turn auto, cpu or cuda into cpu or cuda. `auto` checks a GPU and logs its choice, once."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device {name!r}: use auto, cpu or cuda.")
    # Numba's simulator is for tests, and far too slow to be chosen unasked.
    simulated = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
    if name == "cpu" or (name == "cuda" and simulated):
        return name
    if name == "cuda":
        if obstacle := cuda_obstacle():
            raise InputError(f"The device is set to cuda, but {obstacle}, or set it to cpu.")
        return "cuda"
    if obstacle := "CUDA is only simulated" if simulated else _not_installed():
        _log.info("Computing on the CPU. For the GPU, %s.", obstacle)
        return "cpu"
    _log.info("Checking the GPU against the CPU. The first time, this compiles their kernels.")
    if fault := _checked():
        _log.warning("Computing on the CPU, as the GPU failed its check: %s.", fault.rstrip("."))
        return "cpu"
    _log.info("Computing on the GPU, whose results agree with the CPU's.")
    return "cuda"


def cuda_obstacle() -> str:
    """What keeps kernels from running on a GPU, and the remedy; or ""."""
    if obstacle := _not_installed():
        return obstacle
    driver = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(driver))
    try:
        if (wanted := _release("cuda-bindings")[0]) > (offered := driver.value // 1000):
            return f"the packages are for CUDA {wanted} and the driver for {offered}: {INSTALL}"
        if _release("numba-cuda") <= (0, 30) and not hasattr(np, "row_stack"):
            return f"numba-cuda does not work with NumPy {np.__version__}: {INSTALL}"
        from numba import cuda
        from numba.cuda.cudadrv import nvrtc, nvvm
    except (ImportError, AttributeError) as error:
        return f"numba-cuda does not load ({' '.join(str(error).split())}): {INSTALL}"
    if not nvvm.is_available():
        return f"the CUDA library libnvvm.so is missing: {INSTALL}"
    if not cuda.is_available() or not len(cuda.gpus):
        return "the driver finds no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES"
    if cuda.gpus[0].compute_capability < nvrtc.get_lowest_supported_cc():
        return f"CUDA {wanted} does not compile for a GPU this old: {INSTALL}"
    return ""


def _release(package: str) -> tuple[int, ...]:
    return tuple(map(int, version(package).split(".")[:2]))


def _not_installed() -> str:
    """This imports nothing, as most machines stop here."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return f"NVIDIA's driver is missing: install it and then {INSTALL}"
    return "" if find_spec("numba_cuda") else f"numba-cuda is missing: {INSTALL}"


def _checked() -> str:
    """What the check found wrong, or how it ended early; or ""."""
    program = f"import sys; sys.path[:] = sys.argv[1:]; {_CHECK}"
    try:
        done = subprocess.run(
            [sys.executable, "-c", program, *map(str, sys.path)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_CHECK_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"it did not end in {_CHECK_SECONDS} s"
    except OSError as error:
        return f"it did not start ({error})"
    _, finished, said = done.stdout.rpartition(CHECKED)
    if finished:
        return said.partition("\n")[0].strip()
    last = done.stderr.strip().rpartition("\n")[2][:300]
    return f"it crashed with code {done.returncode} ({last or 'no message'})"
