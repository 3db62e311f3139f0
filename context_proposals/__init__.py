"""Depth, semantics, context, object proposals and detection filtering from a stereo camera."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from context_proposals.core.boxes import Boxes
    from context_proposals.core.camera import StereoCamera
    from context_proposals.core.errors import InputError
    from context_proposals.core.settings import Settings
    from context_proposals.depth import StereoMatcher
    from context_proposals.pipeline import Pipeline, Result
    from context_proposals.tracker import Tracker

# ONNX Runtime reads this as it is imported, and else uploads telemetry and stores a device id.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Boxes",
    "InputError",
    "Pipeline",
    "Result",
    "Settings",
    "StereoCamera",
    "StereoMatcher",
    "Tracker",
]

# Imported on first use: a node must pass detections on before Numba and ONNX Runtime have loaded.
_HOMES = {
    "Boxes": "core.boxes",
    "InputError": "core.errors",
    "Pipeline": "pipeline",
    "Result": "pipeline",
    "Settings": "core.settings",
    "StereoCamera": "core.camera",
    "StereoMatcher": "depth",
    "Tracker": "tracker",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
