"""Opening an ONNX model on the device that the settings name, with no silent fallback."""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings
from context_proposals.runtime.device import resolve_device
from context_proposals.runtime.threads import thread_count

TENSORRT, CUDA, CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"
_REMEDY = "replace onnxruntime by 'onnxruntime-gpu[cuda,cudnn]' with pip"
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


def on_gpu(model: str | bytes, name: str, settings: Settings) -> Any | None:
    """A session on the GPU. If there can be none, `cuda` is an error and `auto` says so: None.

    A file's content is taken for our own half-precision network: TensorRT is tried first, and
    every layer must be on the GPU. A path is a user's model, which may leave some to the CPU.
    """
    offered, own = onnxruntime.get_available_providers(), isinstance(model, bytes)
    fault = "this build has no CUDA provider"
    if CUDA in offered:
        if hasattr(onnxruntime, "preload_dlls"):  # From 1.21, it finds the CUDA that pip installs.
            onnxruntime.preload_dlls()
        for first in (TENSORRT, CUDA) if own and TENSORRT in offered else (CUDA,):
            providers: list[tuple[str, dict[str, str]]] = [(CUDA, {})]
            if first == TENSORRT and isinstance(model, bytes):
                providers.insert(0, (TENSORRT, _tensorrt_options(model)))
            switches = {"session.intra_op.allow_spinning": False}
            switches["session.disable_cpu_ep_fallback"] = own
            try:
                session = _open(model, settings, providers, switches)
            except Exception as error:
                fault = brief(error)
            else:
                # A provider whose libraries are missing is left out without an error.
                if first in session.get_providers():
                    _log.info("%s runs on the GPU, in ONNX Runtime's %s.", name, first)
                    return session
                fault = f"the libraries of its {first} do not load"
            if first == TENSORRT:
                _log.info("Trying CUDA without TensorRT: %s.", fault)
    fault = f"ONNX Runtime cannot run {name} on the GPU ({fault}): {_REMEDY}"
    if settings.device == "cuda":
        raise InputError(f"{fault}, or set the device to cpu.")
    _log.warning("%s. It runs on the CPU.", fault)
    return None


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
    except Exception as error:  # TensorRT builds its engine here, at the first image of a size.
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


def _tensorrt_options(model: bytes) -> dict[str, str]:
    """ONNX Runtime names an engine after the graph and not its weights, so each has a folder."""
    key = f"{hashlib.sha256(model).hexdigest()[:16]}-{onnxruntime.__version__}"
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    folder = folder / "context_proposals" / "tensorrt" / key
    options = {"trt_fp16_enable": "True"}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        _log.warning(
            "TensorRT's engines cannot be cached, so every start is slow: set XDG_CACHE_HOME to a "
            "writable folder."
        )
        return options
    return {**options, "trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
