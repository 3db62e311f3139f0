"""The shared libraries that ONNX Runtime's GPU providers need."""

from __future__ import annotations

import ctypes
import re
import subprocess
from pathlib import Path

import onnxruntime

_JETSON = Path("/etc/nv_tegra_release")


def preload() -> None:
    """Load the CUDA that pip installs, which is not on the loader's path.

    A Jetson must use JetPack's: pip's ARM libraries are built for servers' GPUs.
    """
    if hasattr(onnxruntime, "preload_dlls") and not _JETSON.exists():  # From 1.21 on.
        onnxruntime.preload_dlls()


def missing(provider: str) -> str:
    """Those that "cuda" or "tensorrt" lacks, as text. ONNX Runtime's error blames the model."""
    linked = _linked(provider)
    absent = [name for name, file in linked.items() if file == "not found"]
    # Release 1.32 does not link cuDNN, and fails without it only at the first convolution.
    if provider == "cuda" and not any(name.startswith("libcudnn") for name in linked):
        absent.append("libcudnn.so.9")
    return ", ".join(name for name in absent if not _loads(name))


def tensorrt_release() -> int:
    """Such as 100900 for 10.9.0."""
    name = next(name for name in _linked("tensorrt") if name.startswith("libnvinfer.so"))
    return ctypes.CDLL(name).getInferLibVersion()


def _linked(provider: str) -> dict[str, str]:
    """Where the loader finds each. Only ONNX Runtime itself can safely load the provider."""
    file = Path(onnxruntime.__file__).parent / "capi" / f"libonnxruntime_providers_{provider}.so"
    listed = subprocess.run(["ldd", file], capture_output=True, text=True).stdout
    return dict(re.findall(r"(\S+) => (.*)", listed))


def _loads(name: str) -> bool:
    """A library that was preloaded does, although the loader would not find it."""
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True
