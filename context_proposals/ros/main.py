"""The executables: a node's process, from its arguments to its exit."""

from __future__ import annotations

import gc
import logging
import os
import signal
import sys
import threading
import time
from functools import partial
from importlib import import_module
from typing import NoReturn

from context_proposals.core.errors import InputError
from context_proposals.runtime.allocator import keep_freed_memory

BAD_INPUT = 2
# Python's 5 ms, paid at each call into rclpy while a stage runs, would eat into the timeout.
_SWITCH_SECONDS = 0.001
# At the end, to take in and pass on the detections that DDS already holds.
_LAST_SPIN_SECONDS = 0.1


def run(name: str) -> NoReturn:
    """Run the node of this name until it ends or is interrupted."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    sys.setswitchinterval(_SWITCH_SECONDS)
    keep_freed_memory()
    try:
        code = _spin(name)
    except InputError as error:
        print(f"{name}: {error}", file=sys.stderr)
        code = BAD_INPUT
    gc.collect()  # DDS gives back its shared memory when the last handle on the node goes.
    sys.stdout.flush()
    sys.stderr.flush()
    # The worker may be inside a compiler or a network, and the interpreter cannot end under it.
    os._exit(code)


def _spin(name: str) -> int:
    # Imported late, so that Ctrl-C during these imports is as clean as any other.
    try:
        import rclpy
    except ImportError:
        raise InputError("ROS 2 is not sourced: source its setup.bash, or `make env`.") from None
    from rclpy.signals import SignalHandlerOptions

    from context_proposals.ros.executor import NodeExecutor

    module = name.removesuffix("_node")
    node_class = getattr(import_module(f"{__package__}.nodes.{module}"), f"{module.title()}Node")

    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    try:
        # rclpy's own handler ends the context at once, with detections still unanswered.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = " ".join(str(error).split(", at ")[0].split())
        raise InputError(f"Bad ROS arguments ({cause}): correct them.") from None
    node = None
    try:
        node, executor = node_class(), NodeExecutor()
        node.start()
        executor.add_node(node)
        while node.exit_code is None and not interrupted.is_set():
            with node.diagnostics.guard("a callback"):
                executor.spin_once()
        node.is_active, limit = False, time.monotonic() + _LAST_SPIN_SECONDS
        while time.monotonic() < limit:
            with node.diagnostics.guard("a callback"):
                executor.spin_once(_LAST_SPIN_SECONDS / 10)
        node.finish()
        return node.exit_code or 0
    finally:
        # The other threads may yet trip over the node's remains.
        logging.disable()
        threading.excepthook = lambda _: None
        if node is not None:
            node.destroy_node()
            vars(node).clear()  # Those threads keep the node alive, but now none of its handles.
        rclpy.shutdown()


pipeline_node, depth_node, semantics_node, context_node, fusion_node, detector_node, replay_node = (
    partial(run, f"{name}_node")
    for name in ("pipeline", "depth", "semantics", "context", "fusion", "detector", "replay")
)

if __name__ == "__main__":
    run(sys.argv[1])
