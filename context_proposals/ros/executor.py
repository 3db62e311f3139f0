"""An executor that goes on while a lifecycle transition loads the models."""

from __future__ import annotations

import threading

from lifecycle_msgs.srv import ChangeState
from rclpy.executors import SingleThreadedExecutor, TimeoutException


class NodeExecutor(SingleThreadedExecutor):
    """Single-threaded but for transitions, as MultiThreadedExecutor stalls under load."""

    def spin_once(self, timeout_sec: float | None = None) -> None:
        try:
            handler, entity, _ = self.wait_for_ready_callbacks(timeout_sec)
        except TimeoutException:
            return
        if getattr(entity, "srv_type", None) is ChangeState:
            threading.Thread(target=handler, name="transition", daemon=True).start()
        else:
            handler()
            handler.result()
