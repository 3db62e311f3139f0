"""Opening an ONNX model on the device that the settings name, with no silent fallback."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime

from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings
from context_proposals.runtime.cuda import libraries
from context_proposals.runtime.device import INSTALL, resolve_device
from context_proposals.runtime.threads import thread_count

TENSORRT, CUDA, CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"
# The `deviation` that two precisions of our network may have. Half precision is 0.03 to 0.07 from
# int8, and an image with red and blue swapped 0.3 from the right one.
MOST_DEVIATION = 0.2
_LEAST_SPREAD = 8  # Of bytes. A blank image's outputs hardly vary, and still differ by rounding.
_FATAL_ONLY = 4  # ONNX Runtime would print each error that it also raises.

_log = logging.getLogger(__name__)


def on_cpu(model: str | bytes, name: str, settings: Settings, spin: bool = False) -> Any:
    """A session for a path or a file's content. With `spin`, threads stay awake between layers."""
    try:
        return _open(model, settings, [(CPU, {})], {"session.intra_op.allow_spinning": spin})
    except Exception as error:  # ONNX Runtime's errors have no common base of their own.
        raise InputError(
            f"{name} is not a usable ONNX model ({brief(error)}): export it again, or upgrade "
            "onnxruntime."
        ) from None


def wants_gpu(settings: Settings) -> bool:
    return resolve_device(settings.device) == "cuda"


def gpu_obstacle() -> str:
    """What ONNX Runtime lacks to run any model on the GPU, or ""."""
    if CUDA not in onnxruntime.get_available_providers():
        return "this build has no CUDA provider, which onnxruntime-gpu has"
    libraries.preload()
    missing = libraries.missing("cuda")
    return missing and f"these CUDA libraries are missing: {missing}"


def on_gpu(model: str | bytes, name: str, settings: Settings) -> Any | None:
    """A session in the CUDA provider. Failing that, `cuda` is an error and `auto` says so: None."""
    if not (fault := gpu_obstacle()):
        try:
            session = open_on_gpu(model, settings, [(CUDA, {})])
        except Exception as error:
            fault = brief(error)
        else:
            _log.info("%s runs on the GPU, in ONNX Runtime's CUDA provider.", name)
            return session
    fault = f"ONNX Runtime cannot run {name} on the GPU ({fault}): {INSTALL}"
    if settings.device == "cuda":
        raise InputError(f"{fault}, or set the device to cpu.")
    _log.warning("%s. It runs on the CPU.", fault)
    return None


def open_on_gpu(model: str | bytes, settings: Settings, providers: list[Any]) -> Any:
    """A session that has the first of these providers, or an exception.

    A file's content is taken for our own half-precision network, whose every layer must be on the
    GPU. A path is a user's model, which may leave some to the CPU.
    """
    switches = {"session.intra_op.allow_spinning": False}
    switches["session.disable_cpu_ep_fallback"] = isinstance(model, bytes)
    first = providers[0][0]
    # A provider that does not start is left out without an error, and its layers go to the CPU.
    try:
        session = _open(model, settings, providers, switches)
    except Exception as error:
        if "assigned to the default CPU EP" in str(error):
            raise RuntimeError(f"its {first} does not start, or lacks a layer") from error
        raise
    if first not in session.get_providers():
        raise RuntimeError(f"its {first} does not start")
    return session


def deviation(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The RMS difference of two channels-last outputs, over the spread within their channels."""
    ours, theirs = (each.reshape(-1, each.shape[-1]).astype(float) for each in (ours, theirs))
    return math.sqrt(
        np.square(ours - theirs).mean() / max(theirs.var(axis=0).mean(), _LEAST_SPREAD**2)
    )


def run_in_place(
    session: Any, device: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]
) -> None:
    """Run on uint8 memory of "cpu" or "cuda", each with a `shape` and an `address`, and wait.

    The inputs must be complete: ONNX Runtime works on a stream of its own.
    """
    binding = session.io_binding()
    for bind, tensors in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, tensor in tensors.items():
            bind(name, device, 0, np.uint8, tensor.shape, tensor.address)
    try:
        session.run_with_iobinding(binding)
    except Exception as error:
        raise InputError(
            f"ONNX Runtime fails on {device} ({brief(error)}): check the free memory and that its "
            "release suits the installed CUDA, or set the device to cpu."
        ) from None


def brief(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:200]


def _open(
    model: str | bytes, settings: Settings, providers: list[Any], switches: Mapping[str, bool]
) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count(settings.threads)
    options.log_severity_level = _FATAL_ONLY
    # No thread spins after the last layer, when our kernels need the cores.
    for key, value in {"session.force_spinning_stop": True, **switches}.items():
        options.add_session_config_entry(key, str(int(value)))
    session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    session.disable_fallback()  # Older releases ignore the keyword.
    return session
