"""The answers to one detection array, cut from that very message.

Each detection so keeps its id, its hypotheses and the coordinates in which it came.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable
from typing import Any

from context_proposals.core.boxes import Boxes
from context_proposals.messages.builder import Builder
from context_proposals.messages.detections import best_class, rescored

FILTERED, REJECTED = "detections_filtered", "detections_rejected"
RESCORED, VERDICTS = "detections_rescored", "detections_verdicts"
# Why detections pass unjudged when they meet no processed frame.
NO_FRAME = "the frame is missing or late"

# By topic, what builds its message. Nothing is built until it is called.
LazyMessages = dict[str, Callable[[], Any]]


def verdict_messages(
    build: Builder, array: Any, outcomes: Collection[str], fused: Boxes
) -> LazyMessages:
    """For a Detection2DArray of `build`'s library.

    Args:
        outcomes: for each row "kept", "rejected: REASON" or "unjudged: REASON".
        fused: the rows that stay, by their `ids`, with fused scores.
    """
    return {
        FILTERED: lambda: select(array, outcomes, rejected=False),
        REJECTED: lambda: select(array, outcomes, rejected=True),
        RESCORED: lambda: rescored(array, fused),
        VERDICTS: lambda: verdicts(build, array, outcomes),
    }


def verdicts(build: Builder, array: Any, outcomes: Iterable[str]) -> Any:
    """Each detection, with its outcome in place of its class."""

    def labelled(detection: Any, outcome: str) -> Any:
        verdict = copy.copy(detection)
        verdict.results = [build.hypothesis(outcome, best_class(detection)[1])]
        return verdict

    return build.array(array.header, [*map(labelled, array.detections, outcomes)])


def select(array: Any, outcomes: Collection[str], *, rejected: bool) -> Any:
    """An array of any type with only its rejected detections, or only the others."""
    chosen = copy.copy(array)
    chosen.detections = [
        detection
        for detection, outcome in zip(array.detections, outcomes, strict=True)
        if outcome.startswith("rejected") == rejected
    ]
    return chosen
