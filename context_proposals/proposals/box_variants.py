"""Offering each proposal in other shapes and places too.

A likely object with other edges, such as a bicycle under a rider, is a better bet than the
hundredth candidate.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from context_proposals.proposals.regression import shifted

_PREFIX = "variants."


class BoxVariants(NamedTuple):
    """By default there are none, and the boxes keep their scores.

    Attributes:
        table: V rows. Each has the centre's move across and down in box sides, factors on the
            width and the height, and factors on a vehicle's score and on a person's.
        power: of the score that those factors multiply. It is under 1, as sure boxes fit well.
        full_height: pixels. A shorter box keeps the square of its share of this as that of its
            score, so that specks in the distance do not take the places of nearer objects.
    """

    table: np.ndarray | Sequence[Sequence[float]] = ()
    power: float = 1.0
    full_height: float = 0.0

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> BoxVariants:
        if (hedges := arrays.get("hedges")) is not None:  # Format 1: one factor, and no moves.
            return cls(np.hstack([np.zeros((len(hedges), 2)), hedges[:, [0, 1, 2, -1]]]))
        table, power, full_height = (arrays[_PREFIX + field] for field in cls._fields)
        return cls(table, float(power), float(full_height))

    def arrays(self) -> dict[str, np.ndarray]:
        return {_PREFIX + field: np.array(value) for field, value in self._asdict().items()}

    def best(
        self, xyxy: np.ndarray, scores: np.ndarray, people: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best `count` of N boxes and their variants, with their scores, best first."""
        table = np.vstack([(0, 0, 1, 1, 1, 1), np.reshape(self.table, (-1, 6))])
        scores = np.minimum(table[:, 4 + people] * scores**self.power, scores)
        heights = xyxy[:, 3] - xyxy[:, 1]
        scores = (scores * (heights / np.maximum(heights, self.full_height)) ** 2).ravel()
        best = np.argsort(-scores, kind="stable")[:count]
        variant, row = np.divmod(best, max(len(xyxy), 1))
        shifts = np.hstack([table[:, :2], np.log(table[:, 2:4])])
        return shifted(xyxy[row], shifts[variant]), scores[best]
