"""Carries stages' results between separate nodes, bit for bit. pipeline_node needs none of it."""

from __future__ import annotations

from dataclasses import astuple, fields
from functools import partial

import numpy as np
from sensor_msgs.msg import CameraInfo

from context_proposals.core.camera import StereoCamera
from context_proposals.core.classes import LABELS, OBJECTS
from context_proposals.core.errors import InputError
from context_proposals.core.images import check_size
from context_proposals.messages.pixels import to_image
from context_proposals.ros.conversion import bridge, from_array, to_array
from context_proposals.ros.flow import FlowNode, Step, Work
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.steps.views import needs_image
from context_proposals.ros.topics import LEFT, SCENE_SIZE

_DISPARITY, _CAMERA = "depth/internal/disparity", "depth/internal/camera"
_CONTEXT = "context/internal/maps"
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
            depth = Depth(to_array(work.messages[_DISPARITY], _DISPARITY), camera)
            # Only repeated stamps can bring together the results of two image sizes.
            work.depth = depth if depth.disparity.shape == work.size else None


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


class ReceiveScene(Step):
    gives = frozenset({"scene", "probabilities"})
    arrays: tuple[str, ...] = _SCENE_ARRAYS

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        node.lead(SCENE_SIZE, "no frame comes from semantics_node")
        self._topics = {name: _SCENE.format(name) for name in self.arrays}
        for name in self._topics.values():
            node.follow(name)

    def compute(self, work: Work) -> None:
        from context_proposals.semantics.network_output import NetworkOutput

        if not set(self._topics.values()) <= work.messages.keys():
            return
        size = (work.messages[SCENE_SIZE].height, work.messages[SCENE_SIZE].width)
        arrays = {name: to_array(work.messages[at], at) for name, at in self._topics.items()}
        check_size(*size, "left")
        _check_shapes(arrays)
        work.size, work.probabilities = size, arrays["probabilities"]
        if self.arrays == _SCENE_ARRAYS:
            work.scene = NetworkOutput(
                size, arrays["probabilities"], arrays["features"], arrays["dense"]
            )


class ReceiveProbabilities(ReceiveScene):
    arrays = ("probabilities",)


class SendContext(Step):
    """The maps as they are computed. The public topics enlarge them."""

    uses = frozenset({"context"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._maps = Outlet(node, _CONTEXT)

    def is_wanted(self) -> bool:
        return self._maps.wanted

    def publish(self, work: Work) -> None:
        if work.context is not None:
            maps = np.dstack([work.context[name] for name in OBJECTS])
            self._maps.send(from_array(work.header, maps))


class ReceiveContext(Step):
    gives = frozenset({"context"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        node.follow(_CONTEXT, "no frame is judged without context_node")

    def compute(self, work: Work) -> None:
        if _CONTEXT in work.messages:
            maps = np.moveaxis(to_array(work.messages[_CONTEXT], _CONTEXT), 2, 0).copy()
            work.context = dict(zip(OBJECTS, maps, strict=True))


class ReceiveImage(Step):
    """fusion_node needs the left image only for the overlay, and for EdgeBoxes."""

    gives = frozenset({"left"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._inlet = node.follow(LEFT)
        self._inlet.enabled = False

    def tick(self, now: float) -> None:
        self._inlet.enabled = needs_image(self.node)

    def compute(self, work: Work) -> None:
        if LEFT in work.messages:
            work.left = to_image(work.messages[LEFT], "left", bridge)


def _check_shapes(arrays: dict[str, np.ndarray]) -> None:
    """The kernels do not check their bounds."""
    from context_proposals.semantics.layout import DENSE_CHANNELS

    rows, columns = arrays["probabilities"].shape[:2]
    expected = {
        "probabilities": (rows, columns, len(LABELS)),
        "features": (rows // 2, columns // 2, *arrays.get("features", np.empty(0)).shape[2:]),
        "dense": (rows, columns, DENSE_CHANNELS),
    }
    for name, array in arrays.items():
        if (array.shape, array.ndim, array.dtype) != (
            expected[name],
            3,
            np.uint8,
        ) or not array.size:
            raise InputError(
                f"{_SCENE.format(name)} is {array.dtype} of shape {array.shape}: run every node "
                "with the same version and model."
            )
