"""Carries stages' results between separate nodes, bit for bit. pipeline_node needs none of it."""

from __future__ import annotations

from dataclasses import astuple, fields
from functools import partial

import numpy as np
from sensor_msgs.msg import CameraInfo

from context_proposals.camera import StereoCamera
from context_proposals.classes import OBJECTS
from context_proposals.recordings.messages.pixels import to_image
from context_proposals.ros.conversion import bridge, from_array, to_array
from context_proposals.ros.flow import FlowNode, Step, Work
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.topics import LEFT, SCENE_SIZE, context_topic

_DISPARITY, _CAMERA = "depth/internal/disparity", "depth/internal/camera"
_SCENE = "semantics/internal/{}"
_SCENE_ARRAYS = ("probabilities", "features", "dense")


class SendDepth(Step):
    """The public topics round the camera and shift the disparity, so they would not agree."""

    uses = frozenset({"depth"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._disparity, self._camera = Outlet(node, _DISPARITY), Outlet(node, _CAMERA)

    def is_wanted(self) -> bool:
        return self._disparity.wanted

    def publish(self, work: Work) -> None:
        if work.depth is not None and work.is_depth_sound:
            camera = work.depth.camera
            values = astuple(camera) if camera else [np.nan] * len(fields(StereoCamera))
            self._camera.send(from_array(work.header, np.array([values], np.float64)))
            self._disparity.send(from_array(work.header, work.depth.disparity))


class ReceiveDepth(Step):
    gives = frozenset({"depth"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        node.follow(_DISPARITY, "fusion has no depth from depth_node")
        node.follow(_CAMERA)

    def compute(self, work: Work) -> None:
        from context_proposals.depth import Depth

        if {_DISPARITY, _CAMERA} <= work.messages.keys():
            values = to_array(work.messages[_CAMERA], _CAMERA).ravel()
            camera = None if np.isnan(values).all() else StereoCamera(*values)
            work.depth = Depth(to_array(work.messages[_DISPARITY], _DISPARITY), camera)


class SendScene(Step):
    uses = frozenset({"scene"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._arrays = {name: Outlet(node, _SCENE.format(name)) for name in _SCENE_ARRAYS}
        self._size = Outlet(node, SCENE_SIZE)

    def is_wanted(self) -> bool:
        return any(outlet.wanted for outlet in self._arrays.values())

    def publish(self, work: Work) -> None:
        if work.scene is not None:
            height, width = work.scene.size
            self._size.send(CameraInfo(header=work.header, height=height, width=width))
            for name, outlet in self._arrays.items():
                outlet.offer(partial(from_array, work.header, getattr(work.scene, name)))


class ReceiveProbabilities(Step):
    gives = frozenset({"probabilities"})
    _NAME = _SCENE.format("probabilities")

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        node.lead(self._NAME, "no frame comes from semantics_node")

    def compute(self, work: Work) -> None:
        work.probabilities = to_array(work.messages[self._NAME], self._NAME)


class ReceiveScene(Step):
    gives = frozenset({"scene"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        node.lead(SCENE_SIZE, "no frame comes from semantics_node")
        self._topics = {name: _SCENE.format(name) for name in _SCENE_ARRAYS}
        for name in self._topics.values():
            node.follow(name)

    def compute(self, work: Work) -> None:
        from context_proposals.semantics.scene import Scene

        if set(self._topics.values()) <= work.messages.keys():
            arrays = {name: to_array(work.messages[at], at) for name, at in self._topics.items()}
            size = work.messages[SCENE_SIZE]
            work.scene = Scene((size.height, size.width), **arrays)


class ReceiveContext(Step):
    gives = frozenset({"context"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._topics = {name: context_topic(name) for name in OBJECTS}
        for row, name in enumerate(self._topics.values()):
            node.follow(name, "" if row else "no frame is judged without context_node")

    def compute(self, work: Work) -> None:
        if set(self._topics.values()) <= work.messages.keys():
            work.context = {n: to_array(work.messages[at], at) for n, at in self._topics.items()}


class ReceiveImage(Step):
    """fusion_node needs the left image only to draw the overlay."""

    gives = frozenset({"left"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._inlet = node.follow(LEFT)
        self._inlet.enabled = False

    def tick(self, now: float) -> None:
        self._inlet.enabled = any(o.name == "overlay" and o.wanted for o in self.node.outlets)

    def compute(self, work: Work) -> None:
        if LEFT in work.messages:
            work.left = to_image(work.messages[LEFT], "left", bridge)
