"""TensorRT's engine for one model and one input size: built once, kept on disk, and checked."""

from __future__ import annotations

import fcntl
import hashlib
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from context_proposals.core.settings import Settings
from context_proposals.runtime import onnx_session
from context_proposals.runtime.cuda import libraries
from context_proposals.runtime.onnx_session import CUDA, MOST_DEVIATION, TENSORRT, deviation

_log = logging.getLogger(__name__)


def engine(model: bytes, feed: Mapping[str, np.ndarray], session: Any, settings: Settings) -> Any:
    """A session for inputs of the feed's shapes alone. `session` is the CUDA provider's.

    That one is returned, and the log says why, unless the engine runs and answers as it does.
    """
    if TENSORRT not in onnxruntime.get_available_providers():
        _log.info("Not using TensorRT, which this build of ONNX Runtime lacks.")
        return session
    if missing := libraries.missing("tensorrt"):
        _log.info("Not using TensorRT, as these libraries are missing: %s.", missing)
        return session
    _log.info("Loading TensorRT's engine for this image size. Building it, once, takes minutes.")
    try:
        with _cache(model, feed) as options:
            providers = [(TENSORRT, {"trt_fp16_enable": "True", **options}), (CUDA, {})]
            built = onnx_session.open_on_gpu(model, settings, providers)
            # The first run builds, for just its shapes. With shapes given as options, opening
            # would build, and older releases hold the GIL for that, which stops a node's relay.
            pairs = zip(built.run(None, feed), session.run(None, feed), strict=True)
            if max(deviation(*pair) for pair in pairs) > MOST_DEVIATION:
                raise ArithmeticError("its results differ from the CUDA provider's")
    except Exception as error:  # ONNX Runtime's errors have no common base of their own.
        _log.warning("Not using TensorRT: %s.", onnx_session.brief(error).rstrip("."))
        return session
    _log.info("The network runs in TensorRT at this image size.")
    return built


@contextmanager
def _cache(model: bytes, feed: Mapping[str, np.ndarray]) -> Iterator[dict[str, str]]:
    """The options that keep the engine and the layers' timings. A failure discards both.

    ONNX Runtime names an engine after the graph and the GPU's generation, but not the weights,
    and it widens a stored one to each new size. Timings serve every model and size.
    """
    root = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    releases = f"{onnxruntime.__version__}-{libraries.tensorrt_release()}"
    timings = root / "context_proposals" / "tensorrt" / releases
    shapes = ("x".join(map(str, array.shape)) for array in feed.values())
    folder = timings / "-".join([hashlib.sha256(model).hexdigest()[:16], *shapes])
    try:
        timings.mkdir(parents=True, exist_ok=True)
        lock = (timings / "lock").open("w")
    except OSError:
        lock = None
    if lock is None:
        _log.warning(
            "TensorRT's engines cannot be cached, so every start is slow: set XDG_CACHE_HOME to a "
            "writable folder."
        )
        yield {}
        return
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another node must not read a half-written file.
        folder.mkdir(exist_ok=True)
        try:
            yield {
                "trt_engine_cache_enable": "True",
                "trt_engine_cache_path": str(folder),
                "trt_timing_cache_enable": "True",
                "trt_timing_cache_path": str(timings),
            }
        except Exception:  # A file that a power cut left short would else fail at every start.
            shutil.rmtree(folder)
            for file in timings.glob("*.timing"):
                file.unlink()
            raise
