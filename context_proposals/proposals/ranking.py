"""The trained part of the proposal stage: the forests and the regressors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from context_proposals.core.classes import OBJECTS
from context_proposals.proposals.box_variants import BoxVariants
from context_proposals.proposals.dense import CLASS_SCORES, NEARBY_SCORES
from context_proposals.proposals.forest import Forest
from context_proposals.proposals.regression import Regressors
from context_proposals.runtime.cuda import device_copy

# No forest's vote is quite zero, so that the head still orders the boxes that it dismisses.
FOREST_FLOOR = 0.02


def ranking_file(candidates: str) -> str:
    return f"proposals_{candidates}.npz"


@dataclass(frozen=True)
class Ranking:
    """Scores are weighted geometric means of a forest's vote and of the dense head's score.

    Attributes:
        objectness: the forest of section 2.3, or None if the head alone ranks the proposals.
        detectors: those of section 3.3, in the order of `OBJECTS`.
        forest_share: the forests' weight in those means; 1 leaves the head out.
    """

    objectness: Forest | None
    detectors: tuple[Forest, ...]
    regressors: Regressors
    forest_share: float
    box_variants: BoxVariants

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Ranking:
        return cls(
            Forest.from_arrays(arrays, "objectness") if "objectness.roots" in arrays else None,
            tuple(Forest.from_arrays(arrays, name) for name in OBJECTS),
            Regressors(*(arrays[field] for field in Regressors._fields)),
            float(arrays["forest_share"]),
            BoxVariants.from_arrays(arrays),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = self.regressors._asdict() | self.box_variants.arrays()
        arrays["forest_share"] = np.array(self.forest_share)
        for name, forest in zip(OBJECTS, self.detectors, strict=True):
            arrays |= forest.arrays(name)
        return arrays | (self.objectness.arrays("objectness") if self.objectness else {})

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(N,) how likely each box is to hold any object."""
        head = features[:, CLASS_SCORES:NEARBY_SCORES].max(axis=1, initial=0)
        if self.objectness is None:
            return head
        return self._blend(_predict(self.objectness, features, slice(None)), head)

    def class_scores(
        self, features: np.ndarray, index: int, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """How likely each box of these rows is to hold one of `OBJECTS[index]`."""
        vote = _predict(self.detectors[index], features, rows)
        return self._blend(vote, features[rows, CLASS_SCORES + index])

    def highest_class_scores(self, features: np.ndarray) -> np.ndarray:
        """(N, len(OBJECTS)) what those would be if every tree agreed."""
        return self._blend(np.ones(1), features[:, CLASS_SCORES : CLASS_SCORES + len(OBJECTS)])

    def _blend(self, vote: np.ndarray, head: np.ndarray) -> np.ndarray:
        vote = FOREST_FLOOR + (1 - FOREST_FLOOR) * vote
        return vote**self.forest_share * head ** (1 - self.forest_share)


def _predict(forest: Forest, features: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """A GPU walks for all boxes at once. On the CPU it pays to ask only about those needed."""
    if on_device := device_copy(features):
        from context_proposals.proposals import gpu

        return gpu.predict(forest, on_device, len(features))[rows]
    return forest.predict(features[rows])
