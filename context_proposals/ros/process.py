"""A node's process, from its arguments to its exit."""

from __future__ import annotations

import gc
import logging
import os
import signal
import sys
import threading
from typing import Any, NoReturn

from context_proposals.core.errors import InputError

BAD_INPUT = 2
# Python's 5 ms, paid at each call into rclpy while a stage runs, would eat into the timeout.
_SWITCH_SECONDS = 0.001


def run(name: str) -> NoReturn:
    """Run the node of this name until it ends or is interrupted."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        code = _spin(name)
    except InputError as error:
        print(f"{name}: {error}", file=sys.stderr)
        code = BAD_INPUT
    if code == BAD_INPUT:
        gc.collect()  # A half-built node gives back its shared memory.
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
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from context_proposals.ros.graph import create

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
        node = create(name)
        _log_through(node)
        node.start()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while node.exit_code is None and not interrupted.is_set():
            with node.health.guard("a callback"):
                executor.spin_once()
        node.finish()
        return node.exit_code or 0
    finally:
        logging.disable()  # The worker may yet trip over a destroyed publisher.
        if node is not None:
            node.destroy_node()
        rclpy.shutdown()


def _log_through(node: Any) -> None:
    """Send the package's log to the node's, and so to /rosout."""
    logger = node.get_logger()

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            # rclpy allows one severity for each calling line.
            if record.levelno >= logging.ERROR:
                logger.error(record.getMessage())
            elif record.levelno >= logging.WARNING:
                logger.warning(record.getMessage())
            else:
                logger.info(record.getMessage())

    package = logging.getLogger("context_proposals")
    package.addHandler(Handler())
    package.setLevel(logging.INFO)
    package.propagate = False
