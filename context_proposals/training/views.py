"""The held-out frames as several cameras would see them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from tqdm import tqdm

from context_proposals.context import Context
from context_proposals.core.boxes import Boxes
from context_proposals.core.images import grey
from context_proposals.core.settings import Settings
from context_proposals.depth import Depth, StereoMatcher
from context_proposals.evaluation.perturbations import UNCHANGED, Perturbation
from context_proposals.io.kitti import Labels
from context_proposals.proposals.evidence import Evidence
from context_proposals.semantics import Semantics
from context_proposals.training.dataset import BoxedFrame

# Each with whether it keeps the right image: one model serves frames with and without depth.
Cameras = Sequence[tuple[Perturbation, bool]]
PLAIN = ((UNCHANGED, True),)
VARIED = (
    *PLAIN,
    (Perturbation(scale=0.7), False),
    (Perturbation(top=0.2, tone=grey), True),
    (Perturbation(width=900, tone=lambda image: image // 3), False),
)
# More frames than this add little to models this small, and would not fit in memory.
MOST_FRAMES = 600

Item = TypeVar("Item")


@dataclass(frozen=True)
class View:
    """One frame through one camera, with its labels and detections moved to match."""

    frame: BoxedFrame
    evidence: Evidence
    labels: Labels
    detections: dict[str, Boxes]


def thinned(frames: Sequence[Item], most: int = MOST_FRAMES) -> Sequence[Item]:
    return frames[:: max(-(-len(frames) // most), 1)]


def views(
    frames: Sequence[BoxedFrame],
    settings: Settings,
    task: str,
    cameras: Cameras = VARIED,
) -> Iterator[View]:
    matcher, semantics, context = StereoMatcher(settings), Semantics(settings), Context(settings)
    for source in tqdm(thinned(frames), task, disable=None):
        original, labels = source.folder[source.index], source.folder.labels(source.name)
        size, found = original.left.shape, source.detections()
        for camera, stereo in cameras:
            frame, depth = camera.frame(original), None
            if stereo and frame.right is not None:
                depth = Depth(matcher.match(frame.left, frame.right, frame.camera), frame.camera)
            scene = semantics.infer(frame.left)
            moved = camera.forward(labels.boxes, size)
            moved.names[~camera.in_view(labels.boxes, size)] = "DontCare"
            yield View(
                source,
                Evidence(scene, context.maps(scene.probabilities), depth, frame.left),
                replace(labels, boxes=moved),
                {k: camera.forward(b[camera.in_view(b, size)], size) for k, b in found.items()},
            )
