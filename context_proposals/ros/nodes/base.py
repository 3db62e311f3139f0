"""What all our nodes have: a lifecycle, parameters, inputs that adapt, and diagnostics."""

from __future__ import annotations

import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from context_proposals.core.errors import InputError
from context_proposals.ros.diagnostics import Diagnostics, forward_log, milliseconds
from context_proposals.ros.parameters import Parameters, names_in
from context_proposals.ros.publishers import LazyPublishers
from context_proposals.ros.settings import GROUPS, SEPARATE_NODES, LifecycleSettings
from context_proposals.ros.subscription import AdaptiveSubscription

TICK_SECONDS, REPORT_SECONDS, SUMMARY_SECONDS = 0.1, 1.0, 30.0


class _OncePerTick(ReentrantCallbackGroup):
    """Keeps /clock out of the wait set between ticks: at 1000 Hz it costs a third of a core."""

    is_open = True

    def can_execute(self, entity: Any) -> bool:
        return self.is_open

    def ending_execution(self, entity: Any) -> None:
        self.is_open = False


class BaseNode(LifecycleNode):
    """Deadlines and rates use the steady clock, so they hold while a bag is paused.

    Attributes:
        is_active: whether the lifecycle state is active.
        has_bad_setting: whether the node stayed up although it cannot be configured.
        exit_code: set it to end the process.
    """

    def __init__(self, name: str) -> None:
        self._clock_group, self._main_group = _OncePerTick(), ReentrantCallbackGroup()
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        forward_log(self.get_logger())
        self.is_active = self.has_bad_setting = False
        self.exit_code: int | None = None
        self.diagnostics = Diagnostics()
        self.settings = Parameters(self, GROUPS[name])
        for error in self.settings.errors:
            with self.checking_settings():
                raise error
        known = names_in(group for groups in GROUPS.values() for group in groups)
        siblings = SEPARATE_NODES if name in SEPARATE_NODES else ()
        for text in self.settings.complaints(known, siblings):
            self.diagnostics.note(text, text, seconds=math.inf)
        self.inputs: list[AdaptiveSubscription] = []
        self.outputs = LazyPublishers(self)
        self.outputs.advertise(["/diagnostics"])

    @property
    def default_callback_group(self) -> ReentrantCallbackGroup:
        """Reentrant, so that a slow transition holds up no other callback."""
        return self._main_group

    @contextmanager
    def checking_settings(self) -> Iterator[None]:
        """A bad setting ends the process. With `stay_up`, it keeps the node unconfigured."""
        try:
            yield
        except InputError as error:
            if not self.settings[LifecycleSettings].stay_up:
                raise
            self.has_bad_setting = True
            self.diagnostics.note(str(error), str(error), is_error=True, seconds=math.inf)

    def start(self) -> None:
        """Subscribe. This comes after the publishers, so that no answer precedes its topic."""
        for subscription in self.inputs:
            subscription.refresh()
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(TICK_SECONDS, self._tick, clock=steady)
        self.create_timer(REPORT_SECONDS, self._report, clock=steady)
        if self.settings[LifecycleSettings].autostart:
            threading.Thread(target=self._autostart, name="transition", daemon=True).start()

    def tick(self, now: float) -> None:
        """Housekeeping, every TICK_SECONDS."""

    def report(self, now: float) -> dict[str, str]:
        """Note any faults, and return the figures for /diagnostics."""
        return {}

    def finish(self) -> None:
        """The process is about to end."""

    def announce(self) -> None:
        self.get_logger().info("Ready.")

    def on_activate(self, state: Any) -> Any:
        self.is_active = True
        self.announce()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> Any:
        self.is_active = False
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        return self.on_deactivate(state)

    def create_subscription(self, kind: Any, name: str, *args: Any, **options: Any) -> Any:
        if name == "/clock":
            options["callback_group"] = self._clock_group
        return super().create_subscription(kind, name, *args, **options)

    def _autostart(self) -> None:
        if self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()

    def _tick(self) -> None:
        self._clock_group.is_open = True
        for subscription in self.inputs:
            with self.diagnostics.guard(subscription.resolved):
                subscription.refresh()
        self.tick(time.monotonic())

    def _report(self) -> None:
        now = time.monotonic()
        values = {"state": "active" if self.is_active else "inactive", **self.report(now)}
        for each in self.inputs:
            self.diagnostics.note(f"input {each.name}", each.fault(now))
            if each.enabled and ((each.without and each.is_needed) or each.meter.count):
                values[f"{each.name} rate (Hz)"] = f"{each.meter.rate(now):.1f}"
                values[f"{each.name} latency (ms)"] = milliseconds(each.meter.median(now))
        for name in self.outputs.names:
            self.diagnostics.note(f"output {name}", self.outputs.fault(name))
        self.outputs.offer({"/diagnostics": lambda: self._diagnostic_array(values)})
        summary = ", ".join(f"{key}: {value}" for key, value in values.items())
        self.get_logger().info(summary, throttle_duration_sec=SUMMARY_SECONDS, skip_first=True)

    def _diagnostic_array(self, values: dict[str, str]) -> DiagnosticArray:
        faults = self.diagnostics.faults()
        status = DiagnosticStatus(
            name=f"{self.get_namespace().rstrip('/')}/{self.get_name()}".lstrip("/"),
            hardware_id=socket.gethostname(),
            message=" ".join(fault.text for fault in faults) or "OK",
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        if faults:
            status.level = DiagnosticStatus.ERROR if faults[0].is_error else DiagnosticStatus.WARN
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        return array
