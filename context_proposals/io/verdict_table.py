"""What became of each detection of a frame, as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence

import numpy as np

from context_proposals.core.boxes import Boxes

COLUMNS = (
    "class", "score", "left", "top", "right", "bottom", "verdict", "reason", "rescored",
    "x", "y", "z",
)  # fmt: skip


def format_verdicts(
    detections: Boxes, outcomes: Sequence[str], rescored: np.ndarray, centres: np.ndarray
) -> str:
    """A row for each detection, in order. What is unknown is left empty.

    Args:
        outcomes: "kept", "rejected: REASON" or "unjudged: REASON".
        rescored: (N,) fused scores.
        centres: (N, 3) metres in the left optical frame.
    """
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(COLUMNS)
    for row, outcome in enumerate(outcomes):
        verdict, _, reason = outcome.partition(": ")
        given = _cells([detections.scores[row], *detections.xyxy[row]], ".8g")
        found = _cells([rescored[row]], ".4f") + _cells(centres[row], ".2f")
        table.writerow([_as_text(str(detections.names[row])), *given, verdict, reason, *found])
    return text.getvalue()


def _cells(values: Sequence[float] | np.ndarray, form: str) -> list[str]:
    return ["" if np.isnan(value) else format(value, form) for value in values]


def _as_text(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    name = " ".join(name.split())
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
