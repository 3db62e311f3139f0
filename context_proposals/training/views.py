"""The held-out frames as several cameras would see them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import TypeVar

from tqdm import tqdm

from context_proposals.core.boxes import Boxes
from context_proposals.core.images import grey
from context_proposals.core.settings import Settings
from context_proposals.evaluation.perturbations import UNCHANGED, Perturbation, damaged
from context_proposals.io.kitti import Labels
from context_proposals.pipeline import Observer
from context_proposals.proposals.evidence import Evidence
from context_proposals.synthetic.damage import DAMAGES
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
    damage: str = ""


def thinned(frames: Sequence[Item], most: int = MOST_FRAMES) -> Sequence[Item]:
    count = min(most, len(frames))
    return [frames[row * len(frames) // count] for row in range(count)]


def balanced(frames: Sequence[BoxedFrame], most: int = MOST_FRAMES) -> list[BoxedFrame]:
    """Up to `most`, evenly spread. The largest data sets are thinned first."""
    sources: dict[str, list[BoxedFrame]] = {}
    for frame in frames:
        sources.setdefault(frame.source, []).append(frame)
    chosen: list[BoxedFrame] = []
    for number, own in enumerate(sorted(sources.values(), key=len)):
        chosen += thinned(own, (most - len(chosen)) // (len(sources) - number))
    return chosen


def views(
    frames: Sequence[BoxedFrame],
    settings: Settings,
    task: str,
    cameras: Cameras = VARIED,
    damages: int = 0,
) -> Iterator[View]:
    """Each frame through each camera, and with this many kinds of damage, taken in turn."""
    turns = cycle(DAMAGES)
    observer = Observer(settings)
    for source in tqdm(frames, task, disable=None):
        original, labels = source.folder[source.index], source.folder.labels(source.name)
        size, found = original.left.shape, source.detections()
        spoilt = [(damaged(name), True, name) for name in islice(turns, damages)]
        for camera, stereo, damage in [*((*each, "") for each in cameras), *spoilt]:
            frame = camera.frame(original)
            moved = camera.forward(labels.boxes, size)
            moved.names[~camera.in_view(labels.boxes, size)] = "DontCare"
            yield View(
                source,
                observer.observe(frame.left, frame.right if stereo else None, frame.camera),
                replace(labels, boxes=moved),
                {k: camera.forward(b[camera.in_view(b, size)], size) for k, b in found.items()},
                damage,
            )
