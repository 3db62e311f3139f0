"""A node that synchronizes its inputs into frames, and processes them on a worker thread."""

from __future__ import annotations

import gc
import math
import threading
import time
from functools import partial
from typing import Any

from rclpy.lifecycle import TransitionCallbackReturn

from context_proposals.core.settings import Settings
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros.diagnostics import RateMeter, milliseconds
from context_proposals.ros.frame_cache import CachedFrame, FrameCache
from context_proposals.ros.nodes.base import BaseNode
from context_proposals.ros.settings import NodeSettings
from context_proposals.ros.stereo_sync import FrameSynchronizer, Partner
from context_proposals.ros.subscription import SILENT_SECONDS, AdaptiveSubscription
from context_proposals.ros.topics import LEFT

# Results of one frame carry the same header.
SAME_STAMP = 1e-6


class StageNode(BaseNode):
    """A subclass says how to `load` its stage and `process` a frame. If slow, it skips frames.

    Attributes:
        stage: what `load` returned, while the node is configured.
        is_prepared: False from a `load` that needs the camera's first frame, until `prepare` ends.
        source: the subscription whose every message starts a frame.
        repeated_stamp: the latest that two frames in a row have had, in nanoseconds.
    """

    def __init__(
        self, name: str, source: str = LEFT, without: str = "no frame is processed"
    ) -> None:
        super().__init__(name)
        self.stage: Any = None
        self.is_prepared = True
        self.repeated_stamp = 0
        self.frames = FrameCache()
        self.processed = RateMeter()
        self.synchronizer = FrameSynchronizer(self._on_frame, self.options.partner_wait)
        self.source = AdaptiveSubscription(self, source, self._on_image, without)
        self._partners: dict[str, AdaptiveSubscription] = {}
        self._last_stamp: int | None = None
        self._loading_since = math.inf
        self._has_work, self._working = threading.Event(), threading.Lock()
        threading.Thread(target=self._work, name="worker", daemon=True).start()

    @property
    def options(self) -> NodeSettings:
        return self.settings[NodeSettings]

    def load(self, settings: Settings) -> Any:
        """Build the stage, and compile its kernels."""
        raise NotImplementedError

    def prepare(self, frame: CachedFrame) -> None:
        """Do what a GPU needs once for the camera's size, which may take minutes."""
        raise NotImplementedError

    def process(self, frame: CachedFrame) -> None:
        """Convert, call the stage and publish."""
        raise NotImplementedError

    def process_pending(self, preferred: CachedFrame | None = None) -> None:
        """The worker's job after each `wake`."""
        if frame := self.frames.take(preferred):
            with self.diagnostics.guard("a frame"):
                if not self.is_prepared:
                    self._prepare(frame)
                self.process(frame)
            frame.others.clear()
            self.processed.add(time.monotonic(), time.monotonic() - frame.arrived)
            self.wake()

    def announce(self) -> None:
        if self.is_prepared:
            super().announce()
        else:
            self.get_logger().info("Waiting for the first frame, to prepare the GPU for its size.")

    def wake(self) -> None:
        self._has_work.set()

    def add_partner(
        self, name: str, without: str = "", slop: float = SAME_STAMP
    ) -> AdaptiveSubscription:
        """Subscribe to a topic whose messages join the frame with their stamp."""
        subscription = AdaptiveSubscription(self, name, partial(self._on_partner, name), without)
        self._partners[name] = subscription
        self.synchronizer.partners[name] = Partner(slop, subscription.is_expected)
        return subscription

    def on_configure(self, state: Any) -> Any:
        if self.has_bad_setting:
            return TransitionCallbackReturn.FAILURE
        self.diagnostics.note("model", "")
        self._loading_since = time.monotonic()
        with self.diagnostics.guard("model", math.inf):
            self.stage = self.load(self.settings[Settings])
        self._loading_since = math.inf
        # A full collection of the compiler's objects would stop every thread for 100 ms.
        gc.freeze()
        return TransitionCallbackReturn.SUCCESS if self.stage else TransitionCallbackReturn.FAILURE

    def on_cleanup(self, state: Any) -> Any:
        with self._working:
            self.stage = None
        return TransitionCallbackReturn.SUCCESS

    def tick(self, now: float) -> None:
        self.synchronizer.advance(now)

    def report(self, now: float) -> dict[str, str]:
        loading = "Loading the models. The first start also compiles kernels."
        is_slow = now - self._loading_since > SILENT_SECONDS
        self.diagnostics.note("loading", loading if is_slow else "")
        for name, partner in self._partners.items():
            offset = self.synchronizer.stamp_offset(name, now, SILENT_SECONDS)
            if offset is not None and partner.without:
                self.diagnostics.note(
                    f"stamps of {name}",
                    f"The stamps of {self.source.resolved} and {partner.resolved} never match "
                    f"(the latest are {offset:.3f} s apart), so {partner.without}: synchronise "
                    "the cameras, or raise stamp_gap.",
                )
        return {
            "device": getattr(self.stage, "device", "cpu") if self.stage else "none yet",
            "frame rate (Hz)": f"{self.processed.rate(now):.1f}",
            "latency (ms)": milliseconds(self.processed.median(now)),
            "frames": str(self.processed.count),
            "dropped frames": str(self.frames.dropped + self.synchronizer.dropped),
        }

    def _prepare(self, frame: CachedFrame) -> None:
        self._loading_since = time.monotonic()
        try:
            self.prepare(frame)
        finally:
            self._loading_since = math.inf
        self.is_prepared = True
        self.announce()

    def _on_image(self, message: Any) -> None:
        stamp = stamp_ns(message.header)
        if stamp == self._last_stamp:
            self.repeated_stamp = stamp
        if stamp == self._last_stamp and not self.options.match_newest:
            self.diagnostics.note(
                "stamps",
                f"Frames have {'repeated' if stamp else 'zero'} stamps, so detections cannot be "
                "matched to them: stamp each image when it is taken, or set match_newest.",
            )
        self._last_stamp = stamp
        if self.is_active:
            self.synchronizer.add_image(message, time.monotonic())

    def _on_partner(self, name: str, message: Any) -> None:
        if self.is_active:
            self.synchronizer.add_partner(name, message, time.monotonic())

    def _on_frame(self, frame: CachedFrame) -> None:
        self.frames.add(frame)
        self.wake()

    def _work(self) -> None:
        while self._has_work.wait():
            self._has_work.clear()
            with self._working, self.diagnostics.guard("the worker"):
                if self.is_active:
                    self.process_pending()
