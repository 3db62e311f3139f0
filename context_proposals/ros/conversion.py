"""rclpy's side of `messages`."""

from __future__ import annotations

import array
import importlib
import importlib.util
from functools import cache
from typing import Any

import numpy as np
from cv_bridge import CvBridge

from context_proposals.messages.builder import Builder


@cache
def message_class(kind: str) -> Any:
    """The class of a name such as "sensor_msgs/Image"."""
    package, name = kind.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


def is_installed(kind: str) -> bool:
    return importlib.util.find_spec(kind.split("/")[0]) is not None


def _octets(flat: np.ndarray) -> array.array:
    """rclpy takes an array as it is, but checks `bytes` one by one."""
    octets = array.array("B")
    octets.frombytes(flat.data)
    return octets


build = Builder(lambda kind: message_class(kind)(), _octets)
bridge = CvBridge().imgmsg_to_cv2
