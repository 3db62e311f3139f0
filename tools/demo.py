"""Play a recording through the real nodes, and save their topics as a video and a bag."""

from __future__ import annotations

import argparse
import json
import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rosbags.image import message_to_cvimage
from tqdm import tqdm

from context_proposals.core.errors import InputError
from context_proposals.io import STREET, open_recording
from context_proposals.io.bag.definitions import typestore
from context_proposals.io.bag.writer import BagWriter, writing_bag
from context_proposals.io.video import VideoWriter, writing_video
from context_proposals.messages.overlay import FONT, WHITE
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros.conversion import message_class
from context_proposals.ros.topics import BOXES, DETECTION_CLASSES, DRIVER_DEPTH, NATIVE, TOPICS
from context_proposals.tracker import Tracker

# Never published here, or large and nearly the same as another topic.
UNRECORDED = (
    DRIVER_DEPTH,
    DETECTION_CLASSES,
    *NATIVE.values(),
    "/clock",
    "depth",
    "semantics/points2",
    "context/cyclist",
)
# Under the overlay, each with the values at the two ends of its colour scale.
PANELS = {
    "disparity": (0, 80),
    "semantics/color": None,
    "context/car": (0, 1),
    "context/pedestrian": (0, 1),
}
BACKLOG = 10  # messages a topic
# Replay sends a frame when it hears the last one's proposals. It hears them from the recorder, so
# that a slow disk slows it down and loses nothing.
PACE = "demo/recorded_proposals"
PATIENCE = 10.0  # seconds that a detection waits for its frame, as recording slows the nodes
LAST_FRAME_SECONDS, DRAIN_SECONDS = 3.0, 0.5


class Recorder:
    """Writes every topic to the bag, and each frame's pictures to the video."""

    def __init__(self, bag: BagWriter, video: VideoWriter, caption: str, bar: tqdm) -> None:
        self.node = rclpy.create_node("demo_recorder")
        self.frames, self.complete = 0, rclpy.Future()
        self._bar = bar
        self._pace: Any = None
        self._bag, self._video, self._caption = bag, video, caption
        self._pictures: dict[int, dict[str, np.ndarray]] = {}
        self._stamp = 0
        self._undated: list[tuple[str, Any]] = []
        for name, topic in TOPICS.items():
            if name not in UNRECORDED and "internal" not in name:
                qos = QoSProfile(depth=BACKLOG)
                if topic.latched and topic.source != "in":
                    qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
                kind = message_class(topic.kinds[0])
                self.node.create_subscription(kind, name, partial(self._take, name), qos, raw=True)

    def begin_when_heard(self) -> None:
        """Replay waits for the pace topic, which appears once DDS has found the pipeline."""
        if self._pace is None and self.node.count_publishers("proposals"):
            self._pace = self.node.create_publisher(message_class(BOXES), PACE, BACKLOG)

    def _take(self, name: str, data: bytes) -> None:
        if name == "proposals":
            self._pace.publish(data)
        topic = TOPICS[name]
        message: Any = typestore().deserialize_cdr(data, topic.kinds[0].replace("/", "/msg/"))
        # Only these carry the recording's time. The rest take that of the newest frame.
        if hasattr(message, "header") and name not in ("/diagnostics", "semantics/label_info"):
            self._stamp = stamp_ns(message.header)
        self._undated.append((name, message))
        while self._stamp and self._undated:
            other, waiting = self._undated.pop(0)
            latched = TOPICS[other].latched and TOPICS[other].source != "in"
            self._bag.write("/" + other.lstrip("/"), self._stamp, waiting, latched)
        if name == "overlay" or name in PANELS:
            image = message_to_cvimage(message.image if name == "disparity" else message)
            self._pictures.setdefault(self._stamp, {})[name] = image
            self.film(keep=BACKLOG)
        if name == "overlay":
            self.frames += 1
            self._bar.update()
            if self.frames == self._bar.total:
                self.complete.set_result(None)

    def film(self, keep: int = 0) -> None:
        """Write all but the newest frames, whose pictures may still be on their way."""
        for stamp in list(self._pictures)[: max(len(self._pictures) - keep, 0)]:
            pictures = self._pictures.pop(stamp)
            if "overlay" in pictures:
                self._video.add(_composed(pictures, self._caption), stamp)


def _composed(pictures: dict[str, np.ndarray], caption: str) -> np.ndarray:
    overlay = _captioned(pictures["overlay"].copy(), caption)
    height, width = overlay.shape[:2]
    size, panels = (width // 2, height // 2), []
    for name, scale in PANELS.items():
        panel = cv2.resize(pictures[name], size) if name in pictures else None
        if panel is None:
            panel = np.zeros((*size[::-1], 3), np.uint8)
        elif scale:
            levels = np.interp(panel, scale, (0, 255)).astype(np.uint8)
            panel = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)
        panels.append(_captioned(panel, name))
    below = np.vstack([np.hstack(panels[:2]), np.hstack(panels[2:])])
    return np.vstack([overlay[:, : below.shape[1]], below])


def _captioned(picture: np.ndarray, text: str) -> np.ndarray:
    (width, height), _ = cv2.getTextSize(text, FONT, 0.5, 1)
    picture[-height - 12 :, -width - 12 :] //= 3  # The overlay has its legend on the left.
    return cv2.putText(
        picture,
        text,
        (picture.shape[1] - width - 6, len(picture) - 7),
        FONT,
        0.5,
        WHITE,
        1,
        cv2.LINE_AA,
    )


@contextmanager
def running(node: str, *options: str, **parameters: object) -> Iterator[subprocess.Popen]:
    # Parameters are read as YAML, in which JSON keeps any path a string.
    values = [
        f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in parameters.items()
    ]
    arguments = [word for value in values for word in ("-p", value)]
    with subprocess.Popen([node, "--ros-args", *options, *arguments]) as process:
        try:
            yield process
        finally:
            process.terminate()


def demonstrate(source: str, out: Path) -> None:
    expected = len(open_recording(source))
    caption = (
        "synthetic street, with four planted false detections" if source == STREET else "overlay"
    )
    video_path, bag_path = out / "demo.mp4", out / "bag"
    print("Loading the kernels. The first time, they take a minute to compile.", flush=True)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # Here, or the nodes would report each other's silence meanwhile.
    tracker = Tracker()
    tracker.pipeline.warm_up()
    tracker.warm_up()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with (
        writing_bag(bag_path, overwrite=True) as bag,
        writing_video(video_path, overwrite=True) as video,
        running("pipeline_node", timeout=PATIENCE) as pipeline,
        running(
            "replay_node", "-r", f"proposals:={PACE}", input=source, loop=False, lockstep=True
        ) as replay,
        tqdm(total=expected, unit="frame", disable=None) as bar,
    ):
        recorder, executor = Recorder(bag, video, caption, bar), SingleThreadedExecutor()
        executor.add_node(recorder.node)
        while replay.poll() is None and pipeline.poll() is None:
            recorder.begin_when_heard()
            executor.spin_once(timeout_sec=0.1)
        if replay.returncode or pipeline.poll() is not None:
            raise InputError("A node stopped early: see its message above.")
        executor.spin_until_future_complete(recorder.complete, LAST_FRAME_SECONDS)
        pipeline.terminate()  # Before it warns that its inputs have gone.
        executor.spin_until_future_complete(rclpy.Future(), DRAIN_SECONDS)
        recorder.film()
        if not recorder.frames:
            raise InputError("No frame was answered: see the nodes' messages above.")
    rclpy.shutdown()
    print(f"Wrote {recorder.frames} of {expected} frames to {video_path} and {bag_path}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help=f"A KITTI raw drive, a bag, or {STREET}.")
    parser.add_argument("out", type=Path, help="For demo.mp4 and bag, which are replaced.")
    args = parser.parse_args()
    try:
        demonstrate(args.input, args.out)
    except (InputError, OSError) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit("demo: interrupted.")
