"""The one type in which boxes travel, and their overlap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from context_proposals.core.errors import InputError


@dataclass(frozen=True, eq=False, init=False)
class Boxes:
    """N image boxes as parallel arrays. Index it as you would a NumPy array.

    Attributes:
        xyxy: (N, 4) float64 pixels: left, top, right, bottom. May hold NaN or have no area, as
            detectors send such boxes and they must not be lost.
        scores: (N,) float64.
        names: (N,) class names.
        ids: (N,) int64, by default 0 to N - 1. Indexing and fusion keep them, so they lead back
            to the rows of the input.
        reasons: (N,) why each box was rejected, or "".
    """

    xyxy: np.ndarray
    scores: np.ndarray
    names: np.ndarray
    ids: np.ndarray
    reasons: np.ndarray

    def __init__(
        self,
        xyxy: ArrayLike,
        scores: ArrayLike,
        names: ArrayLike,
        ids: ArrayLike | None = None,
        reasons: ArrayLike | None = None,
    ) -> None:
        try:
            edges = np.array(xyxy, np.float64)
            scores = np.array(scores, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"Box corners and scores must be numbers ({error}).") from None
        if edges.size == 0:
            edges = edges.reshape(0, 4)
        if edges.ndim != 2 or edges.shape[1] != 4:
            raise InputError(f"xyxy has shape {edges.shape}: pass an (N, 4) array.")
        count = len(edges)
        columns = {
            "scores": scores,
            "names": np.array(names, object),
            "ids": np.arange(count) if ids is None else np.array(ids, np.int64),
            "reasons": np.full(count, "", object) if reasons is None else np.array(reasons, object),
        }
        object.__setattr__(self, "xyxy", edges)
        for name, column in columns.items():
            if column.shape != (count,):
                raise InputError(
                    f"{name} has shape {column.shape} for {count} boxes: pass one value a box."
                )
            object.__setattr__(self, name, column)

    @classmethod
    def empty(cls) -> Boxes:
        return cls([], [], [])

    @classmethod
    def concatenate(cls, parts: Sequence[Boxes]) -> Boxes:
        parts = [cls.empty(), *parts]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, index: Any) -> Boxes:
        rows = np.atleast_1d(np.arange(len(self))[index])
        return Boxes(*(getattr(self, f.name)[rows] for f in fields(self)))

    @property
    def widths(self) -> np.ndarray:
        return self.xyxy[:, 2] - self.xyxy[:, 0]

    @property
    def heights(self) -> np.ndarray:
        return self.xyxy[:, 3] - self.xyxy[:, 1]

    def best_first(self) -> Boxes:
        return self[np.argsort(-self.scores, kind="stable")]


def corners(centred: np.ndarray) -> np.ndarray:
    """(N, 4) corners from centre x, centre y, width and height."""
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


def areas(xyxy: np.ndarray) -> np.ndarray:
    """(N,) areas of (N, 4) boxes; zero for an inverted box."""
    return np.maximum(xyxy[:, 2] - xyxy[:, 0], 0) * np.maximum(xyxy[:, 3] - xyxy[:, 1], 0)


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(N, M) areas shared by (N, 4) and (M, 4) boxes."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(N, M) intersection over union of (N, 4) and (M, 4) boxes; zero where both are empty."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-9)
