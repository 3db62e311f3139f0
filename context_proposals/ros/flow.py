"""Takes each frame through a node's steps, on a thread of their own."""

from __future__ import annotations

import gc
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from rclpy.lifecycle import TransitionCallbackReturn

from context_proposals.core.settings import Settings
from context_proposals.messages.stamps import NS_PER_SECOND, stamp_ns
from context_proposals.ros.health import Meter
from context_proposals.ros.inlet import SILENT_SECONDS, Inlet
from context_proposals.ros.node import BaseNode, milliseconds
from context_proposals.ros.pairing import Bundle, Pairing, Partner
from context_proposals.ros.settings import NodeSettings
from context_proposals.ros.worker import Worker

if TYPE_CHECKING:
    from context_proposals.depth import Depth
    from context_proposals.semantics.network_output import NetworkOutput

# Results of one frame carry the same header.
SAME_STAMP = 1e-6
_REHEARSAL_SIZE = (192, 320)

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Work:
    """One frame on its way through the steps. What is missing or failed stays None.

    Attributes:
        messages: the frame's input messages, by topic.
        size, probabilities: the part of the scene that context needs.
        is_depth_sound: False if the cameras look swapped or unrectified. Such depth is still
            published, but must not reject anything.
    """

    header: Any
    messages: dict[str, Any] = field(default_factory=dict)
    left: np.ndarray | None = None
    depth: Depth | None = None
    is_depth_sound: bool = True
    size: tuple[int, int] | None = None
    probabilities: np.ndarray | None = None
    scene: NetworkOutput | None = None
    context: dict[str, np.ndarray] | None = None


class Step:
    """The ROS side of one stage, the same in its own node and in pipeline_node.

    `tick`, `report` and `finish` run on the executor's thread and the others on the worker's.
    A step imports its stage in `load`, so that the node is up long before the stage is.

    Attributes:
        gives, uses: the fields of Work that it fills and that it reads.
    """

    gives: ClassVar[frozenset[str]] = frozenset()
    uses: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, node: FlowNode) -> None:
        self.node = node
        self.stage: Any = None

    def load(self, settings: Settings) -> Any:
        """Build and return the stage."""

    def rehearse(self, work: Work) -> None:
        """Compile every kernel on a made-up frame, publishing nothing."""

    def is_wanted(self) -> bool:
        """Whether its own outputs call for `compute`."""
        return False

    def compute(self, work: Work) -> None:
        """Fill its fields of `work`."""

    def publish(self, work: Work) -> None:
        """Build and send the outputs that have subscribers."""

    def attend(self) -> None:
        """Do what cannot wait for the end of a frame. Called between steps, and on `wake`."""

    def tick(self, now: float) -> None:
        """Housekeeping, ten times a second."""

    def report(self, now: float) -> dict[str, str]:
        """Note any faults, and return the figures for /diagnostics."""
        return {}

    def finish(self) -> None:
        """The process is about to end."""


class FlowNode(BaseNode):
    """A chain of steps. If they are slow it takes the newest frame, and counts the others."""

    def __init__(self, name: str, steps: Sequence[type[Step]]) -> None:
        super().__init__(name)
        self.is_loaded = False
        self._worker = Worker()
        self._pairing = Pairing(self._offer, self.options.partner_wait)
        self._leader: Inlet | None = None
        self._followers: dict[str, Inlet] = {}
        self._frames = Meter()
        self._displaced = 0
        self._last_stamp: int | None = None
        self._newest_header: Any = None
        self._computed_header: Any = None
        self._loading_since = math.inf
        self._steps = [step(self) for step in steps]
        self._working: list[Step] = []

    @property
    def options(self) -> NodeSettings:
        return self.settings[NodeSettings]

    @property
    def is_whole(self) -> bool:
        """Whether every stage has loaded."""
        return len(self._working) == len(self._steps)

    @property
    def has_camera(self) -> bool:
        return self._leader is not None and self._leader.is_expected()

    @property
    def is_frame_coming(self) -> bool:
        """Whether the newest frame has yet to pass through the steps."""
        return self._newest_header is not self._computed_header

    def lead(self, name: str, without: str) -> None:
        """Each message on this topic starts a frame."""
        self._leader = Inlet(self, name, partial(self._on_leader, name), without)

    def follow(self, name: str, without: str = "", slop: float = SAME_STAMP) -> Inlet:
        """This topic's messages join the frame whose stamp is within `slop` seconds."""
        self._pairing.partners[name] = Partner(slop)
        self._followers[name] = Inlet(self, name, partial(self._on_follower, name), without)
        return self._followers[name]

    def wake(self) -> None:
        self._worker.offer("attend", self._attend)

    def on_configure(self, state: Any) -> Any:
        self._loading_since = time.monotonic()
        self._worker.offer("lifecycle", self._load)
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self._worker.offer("lifecycle", self._unload)
        return TransitionCallbackReturn.SUCCESS

    def tick(self, now: float) -> None:
        for step in self._steps:
            step.tick(now)
        for name, inlet in self._followers.items():
            self._pairing.partners[name].connected = inlet.connected
        self._pairing.advance(now)

    def report(self, now: float) -> dict[str, str]:
        if now - self._loading_since > SILENT_SECONDS:
            self.health.note(
                "loading", "Loading the models. The first start also compiles kernels."
            )
        for name in self._followers:
            self._check_stamps_match(name, now)
        devices = {str(step.stage.device) for step in self._steps if hasattr(step.stage, "device")}
        values = {
            "device": ", ".join(sorted(devices)) or ("cpu" if self.is_loaded else "none yet"),
            "frame rate (Hz)": f"{self._frames.rate(now):.1f}",
            "latency (ms)": milliseconds(self._frames.median(now)),
            "frames": str(self._frames.count),
            "dropped frames": str(self._displaced + self._pairing.dropped),
        }
        for step in self._steps:
            values |= step.report(now)
        return values

    def finish(self) -> None:
        for step in self._steps:
            step.finish()

    def _on_leader(self, name: str, message: Any) -> None:
        stamp = stamp_ns(message.header)
        if stamp == self._last_stamp and not self.options.match_newest:
            self.health.note(
                "stamps",
                f"Frames have {'repeated' if stamp else 'zero'} stamps, so detections cannot be "
                "matched to them: stamp each image when it is taken, or set match_newest.",
            )
        self._last_stamp = stamp
        if self.is_active:
            self._newest_header = message.header
            for follower, inlet in self._followers.items():
                self._pairing.partners[follower].connected = inlet.is_expected()
            self._pairing.lead(name, message, time.monotonic())

    def _on_follower(self, name: str, message: Any) -> None:
        if self.is_active:
            self._pairing.follow(name, message, time.monotonic())

    def _offer(self, bundle: Bundle) -> None:
        self._displaced += self._worker.offer("frame", partial(self._process, bundle))

    def _load(self) -> None:
        self._unload()
        noise = np.random.default_rng(0).integers(0, 256, (*_REHEARSAL_SIZE, 3), np.uint8)
        rehearsal, working = Work(None, left=noise), []
        for step in self._steps:
            with self.health.guard(f"loading {type(step).__name__}", math.inf):
                step.stage = step.load(self.settings[Settings])
                step.rehearse(rehearsal)
                working.append(step)
        # A full collection of the compiler's objects would stop every thread for 100 ms.
        gc.freeze()
        self._working, self.is_loaded, self._loading_since = working, True, math.inf
        self.health.clear("loading")
        if self.is_whole:
            _log.info("Ready.")

    def _unload(self) -> None:
        self._working, self.is_loaded = [], False
        for step in self._steps:
            step.stage = None
            self.health.clear(f"loading {type(step).__name__}")

    def _process(self, bundle: Bundle) -> None:
        if not (self.is_active and self.is_loaded):
            return
        work, steps = Work(bundle.header, bundle.messages), []
        with self.health.guard("planning"):
            steps = self._needed_steps()
        for step in steps:
            with self.health.guard(type(step).__name__):
                if hasattr(step.stage, "settings"):
                    step.stage.settings = self.settings[Settings]
                step.compute(work)
            self._attend()
        self._computed_header = bundle.header
        # The last steps' results are the small, urgent ones.
        for step in reversed(steps):
            with self.health.guard(type(step).__name__):
                step.publish(work)
            self._attend()
        now = time.monotonic()
        self._frames.add(now, now - bundle.arrived)

    def _needed_steps(self) -> list[Step]:
        steps: list[Step] = []
        for step in reversed(self._working):
            if step.is_wanted() or any(step.gives & later.uses for later in steps):
                steps.insert(0, step)
        return steps

    def _attend(self) -> None:
        for step in self._working:
            with self.health.guard(f"{type(step).__name__} between frames"):
                step.attend()

    def _check_stamps_match(self, name: str, now: float) -> None:
        last, inlet = self._pairing.partners[name].last, self._followers[name]
        if self._leader is None or len(last) < 2 or not inlet.without:
            return
        (leading, leading_time), (own, own_time) = last[True], last[False]
        both_arrive = now - min(leading_time, own_time) < SILENT_SECONDS
        unmatched = min(leading_time, own_time) - self._pairing.partners[name].unmatched_since
        if both_arrive and unmatched > max(self.options.partner_wait, SILENT_SECONDS / 2):
            self.health.note(
                f"stamps of {name}",
                f"The stamps of {self._leader.resolved} and {inlet.resolved} never match (the "
                f"latest are {abs(leading - own) / NS_PER_SECOND:.3f} s apart), so "
                f"{inlet.without}: synchronise the cameras, or raise stamp_gap.",
            )
