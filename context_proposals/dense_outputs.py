"""A frame's outputs with a value for each pixel, which are built only for those who read them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from context_proposals.context import full_size
from context_proposals.proposals.evidence import Evidence
from context_proposals.semantics import labels

_BUILDERS: dict[str, Callable[[Evidence, int], Any]] = {
    "points": lambda evidence, _: evidence.depth and evidence.depth.points,
    "labels": lambda evidence, threads: labels(evidence.scene, threads),
    "context": lambda evidence, _: {
        name: full_size(each, evidence.scene.size) for name, each in evidence.context.items()
    },
    "obstacles": lambda evidence, _: evidence.depth and evidence.depth.obstacles,
}


@dataclass(eq=False)
class DenseOutputs:
    """Those of one frame. `demand`, the names that are being read, is shared between frames."""

    threads: int = 1
    demand: set[str] = field(default_factory=set)
    _built: dict[str, Any] = field(default_factory=dict)

    def read(self, name: str, evidence: Evidence) -> Any:
        self.demand.add(name)
        if name not in self._built:
            self.build(name, evidence, self.threads)
        return self._built[name]

    def build(self, name: str, evidence: Evidence, threads: int = 1) -> None:
        self._built[name] = _BUILDERS[name](evidence, threads)

    def take_demand(self) -> list[str]:
        """What was read since the last call."""
        names = [name for name in _BUILDERS if name in self.demand]
        self.demand.clear()
        return names
