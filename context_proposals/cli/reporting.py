"""What `evaluate` and `bench` share: choosing sections, and saying what was measured."""

from __future__ import annotations

import argparse
import platform
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import cv2
import numba
import numpy as np
import onnxruntime
from llvmlite.binding import get_host_cpu_name

from context_proposals.core.settings import Settings


def add_sections(parser: argparse.ArgumentParser, names: Collection[str], default: str) -> None:
    parser.add_argument(
        "--sections",
        metavar="NAME",
        nargs="+",
        choices=list(names),
        help=f"Any of {', '.join(names)} (default: {default}).",
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace an earlier report.")


def count(text: str) -> int:
    """An argparse type."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def about(settings: Settings) -> dict[str, Any]:
    return {
        "settings": asdict(settings),
        "machine": f"{get_host_cpu_name()} ({platform.machine()}), {cv2.getNumberOfCPUs()} cores",
        "versions": ", ".join(
            [f"Python {platform.python_version()}"]
            + [f"{m.__name__} {m.__version__}" for m in (np, numba, cv2, onnxruntime)]
        ),
    }
