"""Parallel arrays with one row for each box or track."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

T = TypeVar("T", bound="Table")


@dataclass(eq=False)
class Table:
    """Subclasses declare the columns. Indexing by rows and joining give copies."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self: T, rows: np.ndarray) -> T:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return type(self)(*(column.take(rows, axis=0) for column in vars(self).values()))

    def joined(self: T, other: T) -> T:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))
