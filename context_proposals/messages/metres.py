"""When a result's boxes may be given positions in metres: in messages, files and the overlay."""

from __future__ import annotations

from context_proposals.depth import Depth
from context_proposals.pipeline import Result


def metric_depth(result: Result) -> Depth | None:
    """None without depth or a calibration, and where the inputs do not fit each other."""
    depth = result.trusted_depth
    return depth if depth and depth.camera else None
