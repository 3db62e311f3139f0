"""What all our nodes have: a lifecycle, parameters, inputs that adapt, and diagnostics."""

from __future__ import annotations

import logging
import math
import socket
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from context_proposals.ros.health import Health
from context_proposals.ros.inlet import Inlet
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.parameters import Parameters, names_in
from context_proposals.ros.settings import GROUPS, SEPARATE_NODES, LifecycleSettings

TICK_SECONDS = 0.1
REPORT_SECONDS = 1.0
SUMMARY_SECONDS = 30.0

_log = logging.getLogger(__name__)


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
        exit_code: set it to end the process.
    """

    def __init__(self, name: str) -> None:
        self._clock_group = _OncePerTick()
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.is_active = False
        self.exit_code: int | None = None
        self.health = Health()
        self.inlets: list[Inlet] = []
        self.outlets: list[Outlet] = []
        self.settings = Parameters(self, GROUPS[name])
        self._siblings = SEPARATE_NODES if name in SEPARATE_NODES else ()
        self._diagnostics = Outlet(self, "/diagnostics")
        self._reported = self._summarised = time.monotonic()

    def start(self) -> None:
        """Subscribe. This comes after the publishers, so that no answer precedes its topic."""
        known = names_in(group for groups in GROUPS.values() for group in groups)
        for text in self.settings.complaints(known, self._siblings):
            self.health.note(text, text, seconds=math.inf)
        for inlet in self.inlets:
            inlet.refresh()
        if self.settings[LifecycleSettings].autostart:
            self.trigger_configure()
            self.trigger_activate()
        self.create_timer(TICK_SECONDS, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def tick(self, now: float) -> None:
        """Housekeeping, every TICK_SECONDS."""

    def report(self, now: float) -> dict[str, str]:
        """Note any faults, and return the figures for /diagnostics."""
        return {}

    def finish(self) -> None:
        """The process is about to end."""

    def on_activate(self, state: Any) -> Any:
        self.is_active = True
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

    def destroy_node(self) -> None:
        super().destroy_node()
        # rclpy forgets this. It keeps DDS alive, which then leaves its shared memory behind.
        self._state_machine = None

    def _tick(self) -> None:
        now = time.monotonic()
        self._clock_group.is_open = True
        for inlet in self.inlets:
            with self.health.guard(inlet.resolved):
                inlet.refresh()
        self.tick(now)
        if now - self._reported >= REPORT_SECONDS - TICK_SECONDS / 2:
            self._reported = now
            self._report(now)

    def _report(self, now: float) -> None:
        values = {"state": "active" if self.is_active else "inactive", **self.report(now)}
        for inlet in self.inlets:
            if text := inlet.fault(now):
                self.health.note(f"input {inlet.name}", text)
            else:
                self.health.clear(f"input {inlet.name}")
            if inlet.enabled and ((inlet.without and inlet.is_needed) or inlet.meter.count):
                values[f"{inlet.name} rate (Hz)"] = f"{inlet.meter.rate(now):.1f}"
                values[f"{inlet.name} latency (ms)"] = milliseconds(inlet.meter.median(now))
        for outlet in self.outlets:
            if text := outlet.fault():
                self.health.note(f"output {outlet.name}", text)
        self._diagnostics.offer(lambda: self._diagnosis(values))
        if now - self._summarised >= SUMMARY_SECONDS:
            self._summarised = now
            _log.info("%s", ", ".join(f"{key}: {value}" for key, value in values.items()))

    def _diagnosis(self, values: dict[str, str]) -> DiagnosticArray:
        faults = self.health.faults()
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


def milliseconds(seconds: float) -> str:
    return "unknown" if math.isnan(seconds) else f"{1000 * seconds:.0f}"
