"""The stages' results between separate nodes, bit for bit, which the public topics are not."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from sensor_msgs.msg import CameraInfo

from context_proposals.core.camera import StereoCamera
from context_proposals.core.classes import LABELS, OBJECTS
from context_proposals.core.errors import InputError
from context_proposals.core.images import check_size
from context_proposals.messages.verdicts import LazyMessages
from context_proposals.ros.conversion import bridge, build
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.topics import CAMERA, IMAGE_SIZE

if TYPE_CHECKING:
    from context_proposals.depth import Depth
    from context_proposals.proposals.evidence import Evidence
    from context_proposals.semantics import NetworkOutput

DISPARITY = "depth/internal/disparity"
DEPTH = (CAMERA, DISPARITY)
PROBABILITIES, FEATURES, DENSE = (
    f"semantics/internal/{name}" for name in ("probabilities", "features", "dense")
)
NETWORK = (IMAGE_SIZE, PROBABILITIES, FEATURES, DENSE)
CONTEXT = "context/internal/maps"

NO_NETWORK = "no frame comes from semantics_node"
# What joins the probabilities in fusion_node, and what the lack of each costs.
FUSION_PARTNERS = {
    **dict.fromkeys((IMAGE_SIZE, FEATURES, DENSE, CAMERA), ""),
    CONTEXT: "no frame is judged without context_node",
    DISPARITY: "fusion has no depth from depth_node",
}


def from_depth(header: Any, depth: Depth, pair_fault: str) -> LazyMessages:
    camera = asdict(depth.camera) if depth.camera else {}
    values = [KeyValue(key=key, value=repr(float(value))) for key, value in camera.items()]
    status = DiagnosticStatus(message=pair_fault, values=values)
    return {
        CAMERA: lambda: DiagnosticArray(header=header, status=[status]),
        DISPARITY: lambda: build.image(header, depth.disparity),
    }


def from_network(header: Any, output: NetworkOutput) -> LazyMessages:
    return {
        IMAGE_SIZE: lambda: CameraInfo(header=header, height=output.size[0], width=output.size[1]),
        PROBABILITIES: lambda: build.image(header, output.probabilities),
        FEATURES: lambda: build.image(header, output.features),
        DENSE: lambda: build.image(header, output.dense),
    }


def from_context(header: Any, maps: dict[str, np.ndarray]) -> LazyMessages:
    return {CONTEXT: lambda: build.image(header, np.dstack([maps[name] for name in OBJECTS]))}


def to_probabilities(frame: CachedFrame) -> tuple[tuple[int, int], np.ndarray]:
    """The left image's (height, width), and the class probabilities."""
    size = frame.others[IMAGE_SIZE].height, frame.others[IMAGE_SIZE].width
    check_size(*size, "left")
    return size, _grid(frame.image, PROBABILITIES, (None, None, len(LABELS)))


def to_evidence(frame: CachedFrame, left: np.ndarray | None) -> Evidence | None:
    """None if semantics_node's or context_node's result is missing."""
    from context_proposals.depth import Depth
    from context_proposals.proposals.evidence import Evidence
    from context_proposals.semantics import NetworkOutput
    from context_proposals.semantics.layout import DENSE_CHANNELS

    others, depth, pair_fault = frame.others, None, ""
    if not {IMAGE_SIZE, FEATURES, DENSE, CONTEXT} <= others.keys():
        return None
    size, probabilities = to_probabilities(frame)
    rows, columns = probabilities.shape[:2]
    features = _grid(others[FEATURES], FEATURES, (rows // 2, columns // 2, None))
    dense = _grid(others[DENSE], DENSE, (rows, columns, DENSE_CHANNELS))
    maps = np.moveaxis(_values(others[CONTEXT], CONTEXT), 2, 0).copy()
    # Only repeated stamps can bring together the results of two image sizes.
    if set(DEPTH) <= others.keys() and (others[DISPARITY].height, others[DISPARITY].width) == size:
        (status,) = others[CAMERA].status
        values, pair_fault = {each.key: float(each.value) for each in status.values}, status.message
        camera = StereoCamera(**values) if values else None
        depth = Depth(_values(others[DISPARITY], DISPARITY), camera, left)
    output = NetworkOutput(size, probabilities, features, dense)
    return Evidence(output, dict(zip(OBJECTS, maps, strict=True)), depth, left, pair_fault)


def _values(message: Any, name: str) -> np.ndarray:
    """(h, w), or (h, w, c) for more than one channel."""
    try:
        return bridge(message, "passthrough")
    except (TypeError, ValueError):
        raise InputError(f"A message on {name} is malformed: correct its publisher.") from None


def _grid(message: Any, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """uint8 of this shape, where None is any length: the kernels do not check their bounds."""
    grid = _values(message, name)
    fits = grid.ndim == 3 and all(n in (None, m) for n, m in zip(shape, grid.shape, strict=True))
    if not (fits and grid.size and grid.dtype == np.uint8):
        raise InputError(
            f"{name} is {grid.dtype} of shape {grid.shape}: run every node with the same version "
            "and model."
        )
    return grid
