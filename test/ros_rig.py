"""Real node processes, and a camera, a detector and a listener that talk to them over DDS."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

import pytest

rclpy = pytest.importorskip("rclpy")

from rcl_interfaces.srv import SetParameters  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy  # noqa: E402

from context_proposals.core.settings import Settings  # noqa: E402
from context_proposals.messages.stamps import stamp_ns  # noqa: E402
from context_proposals.ros.conversion import build, message_class  # noqa: E402
from context_proposals.ros.settings import NodeSettings  # noqa: E402
from context_proposals.ros.topics import (  # noqa: E402
    ANSWERS,
    DETECTIONS,
    FILTERED,
    REJECTED,
    RESCORED,
    VERDICTS,
    topic,
)
from context_proposals.synthetic import Street  # noqa: E402

# The street's own size, at which stereo geometry rejects planted detections whatever the model.
SIZE = (375, 1242)
PERIOD_NS = 100_000_000
# Tests wait for conditions. This only ends a wait that has failed, even with kernels to compile.
PATIENCE = float(os.environ.get("CONTEXT_PROPOSALS_PATIENCE", 240))
# So that a busy machine does not turn a verdict into a timeout.
UNHURRIED = {"timeout": 5.0, "partner_wait": 1.0}
BEST_EFFORT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NODE_PROCESS = Path(__file__).with_name("node_process.py")
_NUMBERS = itertools.count()


@cache
def street(size=SIZE):
    return Street(frames=4, size=size)


def frame(index=0, size=SIZE):
    return _rendered(size)[index % 4]


@cache
def _rendered(size):
    return list(street(size))


class Process:
    def __init__(self, command, log, env):
        self._log = log
        with log.open("w") as output:
            self.popen = subprocess.Popen(command, stdout=output, stderr=output, env=env)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def resident_mb(self):
        """Its own memory: DDS's shared segments fill up slowly, but have a fixed size."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]) / 1000

    def stop(self, number=signal.SIGINT):
        self.popen.send_signal(number)
        try:
            return self.popen.wait(20)
        finally:
            self.popen.kill()


class Rig:
    """Everything is in a namespace of its own."""

    def __init__(self, folder):
        os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        self.folder = folder
        self.namespace = f"/test_{os.getpid()}_{next(_NUMBERS)}"
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context)
        self.node = rclpy.create_node("rig", namespace=self.namespace, context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.processes, self.publishers, self.subscriptions = [], {}, {}
        self.heard, self.sent = defaultdict(list), []
        self._probes = set()
        self.stamp = 1000 * PERIOD_NS
        self.named, self._changed = {}, {}
        self.fault = folder / "fault"
        self.fault.write_text("")
        self.listen("/diagnostics", *ANSWERS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        codes = [process.stop() for process in self.processes]
        self.executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self.context)
        self._check_logs()
        assert set(codes) <= {0, 2, -signal.SIGKILL}, self.logs()

    @contextmanager
    def lent(self):
        """To one test. No detection may be lost in it, and filtering must resume by itself."""
        self.withdraw(*self.publishers.keys() - {DETECTIONS})
        self.deafen(*self.subscriptions.keys() - {"/diagnostics", *ANSWERS})
        self.connect()
        self.leap()
        try:
            yield self
            if self.sent:
                self.audit()
        finally:
            for name, value in self._changed.items():
                self.set_parameter(name, value)
            self._changed.clear()
        self.withdraw(*self.publishers.keys() - {DETECTIONS})
        self.connect()
        self.leap()
        self.until_filtering()
        self._check_logs()

    def leap(self):
        """Move the stamps on, so that no track or cached frame is of use."""
        self.stamp += 100 * PERIOD_NS

    def set_parameter(self, name, value):
        """Of the node that judges. A lent rig puts it back."""
        defaults = {**asdict(Settings()), **asdict(NodeSettings()), **UNHURRIED}
        node = "fusion_node" if "fusion_node" in self.named else "pipeline_node"
        request = SetParameters.Request()
        request.parameters = [rclpy.Parameter(name, value=value).to_parameter_msg()]
        is_set = self.call(SetParameters, f"{node}/set_parameters", request).results[0].successful
        if is_set:
            self._changed[name] = defaults[name]
        return is_set

    def hurry(self):
        """For a test whose arrays find no frame, and so wait for their deadline."""
        assert self.set_parameter("timeout", 0.1)

    @contextmanager
    def faulty(self, fault):
        """One of node_process.py's faults, for as long as this block lasts."""
        self.fault.write_text(fault)
        try:
            yield
        finally:
            self.fault.write_text("")

    @contextmanager
    def stalled(self):
        """The worker hangs in a frame of its own for as long as this block lasts."""
        stalls = self.logs().count("Stalled.")
        with self.faulty("stall"):
            self.until(
                lambda: self.logs().count("Stalled.") > stalls,
                lambda: (self.feed(without=[DETECTIONS]), self.spin(0.2)),
            )
            yield

    def _check_logs(self):
        """A node logs an exception as "Unexpected", and any other thread prints a traceback."""
        lines = self.logs().splitlines()
        failures = sum("Unexpected" in line and "planted by" not in line for line in lines)
        assert not failures, self.logs()
        assert self.logs().count("Traceback") == self.logs().count("Unexpected"), self.logs()

    def logs(self):
        return "\n".join(process.log for process in self.processes)

    def start(self, name, *arguments, env=None, prefix=(), plain=False, **parameters):
        """`plain` runs the executable itself, without the changes of node_process.py."""
        entry = ["-m", "context_proposals.ros.main"] if plain else [NODE_PROCESS]
        command = [*prefix, sys.executable, *entry, name, "--ros-args", *map(str, arguments)]
        command += ["-r", f"__ns:={self.namespace}"]
        for key, value in parameters.items():
            command += ["-p", f"{key}:={json.dumps(value, default=str)}"]
        log = self.folder / f"{name}_{next(_NUMBERS)}.log"
        # On a GPU a node is not ready before its first frame, which the tests send after that.
        env = {
            **os.environ,
            "CUDA_VISIBLE_DEVICES": "",
            "FAULT_FILE": str(self.fault),
            **(env or {}),
        }
        self.named[name] = Process(command, log, env)
        self.processes.append(self.named[name])
        return self.named[name]

    def start_ready(self, *names, **parameters):
        processes = [self.start(name, **parameters) for name in names]
        self.until(lambda: all("Ready." in process.log for process in processes))
        self.until(lambda: all(self.status(name) for name in names))
        return processes

    def listen(self, *names, qos=1000):
        for name in (name for name in names if name not in self.subscriptions):
            kind = message_class(topic(name).kinds[0])
            hear = partial(self._hear, name)
            self.subscriptions[name] = self.node.create_subscription(kind, name, hear, qos)

    def _hear(self, name, message):
        """A probe sent during discovery can be retransmitted, and so answered, after later ones."""
        frame_id = message.header.frame_id if name in ANSWERS else ""
        if frame_id.startswith("probe"):
            self._probes.add((name, frame_id))
        else:
            self.heard[name].append(message)

    def deafen(self, *names):
        for name in names:
            self.node.destroy_subscription(self.subscriptions.pop(name))

    def advertise(self, name, kind=None, qos=None):
        if name not in self.publishers:
            kind = kind or message_class(topic(name).kinds[0])
            self.publishers[name] = self.node.create_publisher(kind, name, qos or topic(name).depth)
        return self.publishers[name]

    def withdraw(self, *names):
        for name in names:
            self.node.destroy_publisher(self.publishers.pop(name))

    def connect(self, qos=None):
        """Returns once detections make the round trip, and forgets those that did."""
        self.advertise(DETECTIONS, qos=qos)
        probe = message_class("vision_msgs/Detection2DArray")()

        def is_answered():
            return {(name, probe.header.frame_id) for name in ANSWERS} <= self._probes

        for number in itertools.count():
            probe.header.frame_id = f"probe {next(_NUMBERS)}"
            self.publishers[DETECTIONS].publish(probe)
            if self.spin(min(0.2 * (number + 1), 5), is_answered):
                break
            assert number < PATIENCE, self.logs()
        self.forget()

    def forget(self):
        for messages in (self.sent, *self.heard.values()):
            messages.clear()

    def messages(self, shown=None, stamp=None):
        """By topic. Each detection gets an id of its own."""
        self.stamp += PERIOD_NS
        header = build.header(self.stamp if stamp is None else stamp, "camera")
        messages = build.frame(header, shown or frame(self.stamp // PERIOD_NS))
        for detection in messages[DETECTIONS].detections:
            detection.id = f"box {next(_NUMBERS)}"
            detection.results[0].pose.covariance[0] = 0.5
        return messages

    def publish(self, messages, without=()):
        for name, message in messages.items():
            if name not in without:
                self.advertise(name, type(message)).publish(message)
                if name == DETECTIONS:
                    self.sent.append(message)

    def feed(self, without=(), change=None, **options):
        """One frame. It waits for the answer, so that a slow machine is not overrun."""
        messages = self.messages(**options)
        if change:
            change(messages)
        self.publish(messages, without)
        self.spin(0.05 if DETECTIONS in without else 0.01)
        self.settle()
        return messages

    def settle(self):
        self.until(lambda: min(len(self.heard[n]) for n in ANSWERS) >= len(self.sent))

    def spin(self, seconds, is_done=lambda: False):
        limit = time.monotonic() + seconds
        while not is_done():
            if time.monotonic() > limit:
                return False
            self.executor.spin_once(0.02)
        return True

    def until(self, condition, action=None):
        limit = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < limit, f"Waited in vain.\n{self.logs()}"
            assert all(each.popen.poll() != 1 for each in self.processes), self.logs()
            if action:
                action()
            self.executor.spin_once(0.02)

    def until_filtering(self, **options):
        """Feed frames until a planted detection is rejected."""
        count, rejected = len(self.sent), self.heard[REJECTED]
        self.until(
            lambda: any(a.detections for a in rejected[count:]), lambda: self.feed(**options)
        )

    def until_heard(self, name, **options):
        """Feed frames until a new message comes on this topic, and return it."""
        self.listen(name)
        first = self.stamp + PERIOD_NS

        def fresh():
            return [m for m in self.heard[name] if stamp_ns(header_of(m)) >= first]

        self.until(fresh, lambda: self.feed(**options))
        return fresh()[0]

    def until_said(self, text, name="pipeline_node", action=None):
        """Wait for a new diagnosis that holds the text, in its message or in a value."""
        self.heard["/diagnostics"].clear()

        def is_said():
            status = self.status(name)
            return status and text in f"{status.message} {self.values(name)}"

        self.until(is_said, action)
        return self.status(name)

    def status(self, name):
        statuses = (each for array in self.heard["/diagnostics"][::-1] for each in array.status)
        return next((s for s in statuses if s.name == f"{self.namespace[1:]}/{name}"), None)

    def values(self, name="pipeline_node"):
        return {each.key: each.value for each in self.status(name).values}

    def call(self, kind, name, request):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        # A reply is lost if the server has yet to discover the client.
        for _ in range(10):
            future = client.call_async(request)
            if self.spin(PATIENCE / 10, future.done):
                break
        self.node.destroy_client(client)
        return future.result()

    def audit(self):
        """The safety rule: one array on each output, in order, and each detection intact in one."""
        self.settle()
        assert self.sent
        count = len(self.sent)
        self.spin(0.1)  # For any second answer.
        assert [len(self.heard[name]) for name in ANSWERS] == [count] * len(ANSWERS)
        names = (FILTERED, REJECTED, RESCORED, VERDICTS)
        for sent, *answers in zip(self.sent, *(self.heard[name] for name in names), strict=True):
            assert all(answer.header == sent.header for answer in answers)
            kept, rejected, rescored, verdicts = (answer.detections for answer in answers)
            gone = [outcome.startswith("rejected: ") for outcome in outcomes(answers[-1])]
            rows = list(zip(map(_fields, sent.detections), gone, strict=True))
            assert [*map(_fields, kept)] == [row for row, is_gone in rows if not is_gone]
            assert [*map(_fields, rejected)] == [row for row, is_gone in rows if is_gone]
            assert [d.id for d in rescored] == [d.id for d in kept]
            assert [d.id for d in verdicts] == [d.id for d in sent.detections]


def outcomes(verdicts):
    return [detection.results[0].hypothesis.class_id for detection in verdicts.detections]


def header_of(message):
    return message.markers[0].header if hasattr(message, "markers") else message.header


def _fields(detection):
    """As text, in which NaN equals NaN."""
    results = [
        (r.hypothesis.class_id, r.hypothesis.score, r.pose.covariance[0]) for r in detection.results
    ]
    box, header = detection.bbox, detection.header
    place = (box.center.position.x, box.center.position.y, box.size_x, box.size_y)
    return repr((detection.id, stamp_ns(header), header.frame_id, place, results))
