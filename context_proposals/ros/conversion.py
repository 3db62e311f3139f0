"""rclpy's side of `messages`."""

from __future__ import annotations

import array
import importlib
import importlib.util
from functools import cache
from typing import Any

import numpy as np
from cv_bridge import CvBridge

from context_proposals.core.errors import InputError
from context_proposals.messages.builder import Builder

_DEPTH_LETTERS = {"u": "U", "i": "S", "f": "F"}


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


def from_array(header: Any, values: np.ndarray) -> Any:
    """An Image of any depth and channel count, from (h, w) or (h, w, c) values."""
    height, width, channels = np.atleast_3d(values).shape
    message = message_class("sensor_msgs/Image")(header=header, height=height, width=width)
    message.encoding = f"{8 * values.itemsize}{_DEPTH_LETTERS[values.dtype.kind]}C{channels}"
    message.step = width * channels * values.itemsize
    message.data = _octets(np.ascontiguousarray(values).ravel().view(np.uint8))
    return message


def to_array(message: Any, name: str) -> np.ndarray:
    """The inverse of `from_array`: (h, w), or (h, w, c) for more than one channel."""
    try:
        return bridge(message, "passthrough")
    except (TypeError, ValueError):
        raise InputError(f"A message on {name} is malformed: correct its publisher.") from None
